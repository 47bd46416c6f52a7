"""Dynamic systems. ``records`` reads the measurements, and ``segments`` divides them. ``lags``
chooses what a step looks back on, and ``regressors`` turns that into a kernel's rows. ``linear``
and ``nets`` train on the free run, ``selection`` picks what is returned, and ``stability`` vetoes
what runs away. ``run`` does all of that, and gives a ``system``."""
