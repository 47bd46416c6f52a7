"""What a solver asks of a model beyond accuracy: a size, a tolerance, and physical constraints.

The automatic search gives a committee, the *teacher*. Where that is too large, or has a wrong
slope, ``finish`` replaces it by one small net, the *student*, which learns its predictions at as
many points as it needs. That is distillation (Hinton and others, 2015).
"""
