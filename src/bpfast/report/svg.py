"""A plot as inline SVG. Its text stays text, so the browser finds fonts for any script."""

from __future__ import annotations

import warnings
from io import StringIO

import matplotlib.style
from matplotlib.figure import Figure
from matplotlib.layout_engine import TightLayoutEngine

from bpfast.report.page import Plot

STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "bpfast",  # the same plot gives the same bytes
    "font.size": 9,
    "axes.formatter.useoffset": False,
    "axes.edgecolor": "#888888",
}
INCHES = {"third": (3.4, 2.5), "half": (5.2, 3.4), "whole": (6.2, 3.6)}
NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))


def render(plot: Plot, size: str) -> str:
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        figure = Figure(INCHES[size])
        plot(ax=figure.subplots())
        TightLayoutEngine(pad=0.5).execute(figure)  # once: a figure's own engine draws twice
        text = StringIO()
        figure.savefig(text, format="svg", dpi=170, metadata=NO_METADATA)
    svg = text.getvalue()
    return svg[svg.index("<svg") :]
