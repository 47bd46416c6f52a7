"""Time series. ``series`` and ``timeline`` read them; ``transform``, ``season`` and ``trend`` take
out what a net cannot extrapolate; ``forecaster`` trains ``members`` on ``windows`` of the rest, and
``recursion`` runs them ahead. ``backtest`` repeats all of that on the past alone, and ``intervals``
come from its errors. Known ``inputs`` join the series as further channels, and ``fitted`` uses a
forecaster again. ``dynamics`` identifies plants, on the same windows."""
