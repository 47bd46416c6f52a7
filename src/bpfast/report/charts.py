"""Small charts of an output against an input, in plain HTML and SVG.

A page may hold hundreds, for which matplotlib would take a minute. The profiler's script fills in
blank ones.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np
from matplotlib.ticker import MaxNLocator

from bpfast.report.grids import Axis, Grid
from bpfast.report.markup import Html, join, tag
from bpfast.utils.arrays import Array
from bpfast.utils.text import counted

SIZE = 1000  # of a chart's square, which the style sheet stretches
MAX_SERIES = 8  # the colours in the style sheet
MAX_LEVELS = 12  # whose names fit under a chart
MAX_TICKS, MAX_CHARACTERS = 5, 18  # that fit along a chart on a phone's screen
MAX_UNFOLDED = 16  # inputs that are in view at first


def number_text(value: float) -> str:
    """With every digit that is not a rounding error, in the shorter notation."""
    plain = f"{value + 0.0:.12g}"
    powers = np.format_float_scientific(float(plain), trim="-", exp_digits=1).replace("+", "")
    return powers if len(plain) > max(6, len(powers)) else plain


def ticks(axis: Axis, whole: bool = False) -> Array:
    """As many round values as have room for their labels, and at least two."""
    ends = np.log10(axis[:2]) if axis.log else axis[:2]

    def round_values(bins: int) -> Array:
        locator = MaxNLocator(bins, steps=[1, 2, 5, 10], integer=whole or axis.log)
        values = np.asarray(locator.tick_values(*ends))
        values = 10**values if axis.log else values
        return values[abs(axis.places(values) - 0.5) < 0.5 + 1e-9]

    for values in map(round_values, range(MAX_TICKS + 1, 2, -1)):
        widest = max(map(len, map(number_text, values)), default=0)
        room = np.diff(axis.places(values)).min(initial=1) * MAX_CHARACTERS
        if len(values) <= MAX_TICKS and room >= widest + 1:
            return values
    values = round_values(4 * MAX_TICKS)  # the outermost of many lie far apart
    return values[:: max(len(values) - 1, 1)]


def _labels(axis: Axis, values: Array, side: str) -> Iterable[Html]:
    for value, place in zip(values, axis.places(values), strict=True):
        yield tag("span", number_text(value), style=f"{side}:{place:.1%}")


def _pixels(places: Array) -> list[int]:
    """What lies far beyond the chart is cut off anyway."""
    return (SIZE * np.clip(places, -9, 9)).round().astype(int).tolist()


def _path(steps: Iterable[str], kind: str) -> Html:
    return tag("path", d="".join(steps), class_=kind)


def _line(xs: Sequence[int], ys: Sequence[int], drawn: Iterable[bool]) -> Iterable[str]:
    """A point that is alone becomes a dot, by the line's round ends."""
    before = False
    for x, y, now in zip(xs, ys, drawn, strict=True):
        if now:
            yield f" {x},{y}" if before else f"M{x},{y} {x},{y}"
        before = now


def chart(grid: Grid, y: Axis, curves: Array, inside: Array, band: Array | None = None) -> Html:
    """``curves`` and ``inside`` are ``[value, series]``, and ``band`` is ``[end, value]``."""
    xs, levels = _pixels(grid.axis.places(grid.positions)), ticks(y)

    def heights(values: Array) -> list[int]:
        return _pixels(1 - y.places(values))

    paths = [_path((f"M0,{height}H{SIZE}" for height in heights(levels)), "rules")]
    if band is not None:
        lows, highs = map(heights, band)
        if grid.dotted:
            bars = (f"M{x},{low}V{high}" for x, low, high in zip(xs, lows, highs, strict=True))
            paths.append(_path(bars, "band"))
        else:
            outline = _line(xs + xs[::-1], lows + highs[::-1], [True] * 2 * len(xs))
            paths.append(_path(outline, "band"))
    for series, (curve, known) in enumerate(zip(curves.T, inside.T, strict=True)):
        ys = heights(curve)
        for drawn, kind in (known | ~known, "outside"), (known, "inside"):
            if kind == "inside" or not known.all():
                dots = (f"M{x},{y}h0" for x, y, on in zip(xs, ys, drawn, strict=True) if on)
                paths.append(
                    _path(dots if grid.dotted else _line(xs, ys, drawn), f"{kind} s{series}")
                )
    return _frame(grid, _labels(y, levels, "bottom"), paths)


def blank_chart(grid: Grid) -> Html:
    return _frame(grid, [], [])


def _frame(grid: Grid, labels: Iterable[Html], paths: Sequence[Html]) -> Html:
    picture = tag("svg", *paths, viewBox=f"0 0 {SIZE} {SIZE}", preserveAspectRatio="none")
    kind = "chart dotted" if grid.dotted else "chart"
    return tag("div", tag("div", *labels, class_="y"), picture, class_=kind)


def _x_axis(grid: Grid) -> Html:
    if levels := grid.variable.levels:
        names = (tag("div", tag("span", levels[k], title=levels[k])) for k in grid.values)
        widest = max(len(levels[k]) for k in grid.values)
        turned = " turned" * (len(grid.values) * (widest + 1) > MAX_CHARACTERS)
        return tag("div", *names, class_=f"levels{turned}")
    axis = grid.axis
    marks = _path((f"M{x},0v1" for x in _pixels(axis.places(grid.marks))), "rug")
    rug = tag("svg", marks, viewBox=f"0 0 {SIZE} 1", preserveAspectRatio="none")
    values = grid.values if grid.dotted else ticks(axis, grid.whole)
    return tag("div", rug, *_labels(axis, values, "left"), class_="x")


def figure(grid: Grid, above: Iterable[Html], below: str = "", more: str = "") -> Html:
    """An input's name and ``more``, over its axis and what stands above and below that."""
    shown, levels = len(grid.values), len(grid.variable.levels)
    note = f" (the {shown} commonest of {levels:,} levels)" if shown < levels else ""
    caption = tag("figcaption", tag("b", grid.variable.name), note + more)
    return tag("figure", caption, tag("div", *above, _x_axis(grid), below))


def legend(names: Iterable[str], title: str = "") -> Html:
    keys = (tag("span", name, class_=f"key s{k}") for k, name in enumerate(names))
    return tag("div", title, *keys, class_="legend")


def gallery(figures: Sequence[Html]) -> Html:
    """Of one figure for each input, in the order of their importance."""
    first, rest = figures[:MAX_UNFOLDED], figures[MAX_UNFOLDED:]
    return join(
        tag("div", *first, class_="gallery"),
        folded(len(rest), tag("div", *rest, class_="gallery")),
    )


def folded(inputs: int, content: Html) -> Html:
    if not inputs:
        return Html()
    return tag("details", tag("summary", f"Show {counted(inputs, 'more input')}"), content)
