"""Writes a dynamic system. One step is a plain model, which the other modules of ``export`` render.
``state`` says how that model reads the past and how the past moves on, and the rest write that out.
"""
