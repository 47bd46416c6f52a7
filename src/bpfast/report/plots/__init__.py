"""Plots of fits and studies, public as ``bpfast.plots``.

Each draws on the matplotlib axes ``ax``, or on new ones, and returns them. ``output`` and
``series`` choose a column by name or number.
"""

from bpfast.report.plots.accuracy import by_row, confusion, regression
from bpfast.report.plots.inputs import importance, response
from bpfast.report.plots.one_input import curve
from bpfast.report.plots.starts import error_curves, final_errors
from bpfast.report.plots.studies import backtest, forecast, sweep

__all__ = [
    "backtest",
    "by_row",
    "confusion",
    "curve",
    "error_curves",
    "final_errors",
    "forecast",
    "importance",
    "regression",
    "response",
    "sweep",
]
