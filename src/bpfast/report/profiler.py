"""The profiler's controls and blank charts, which ``profiler.js`` brings to life.

The script is given numbers alone. It takes any name that it shows from the page, as text.
"""

from __future__ import annotations

import json
from math import ceil, floor, log10
from typing import Any

import numpy as np

from bpfast.export import javascript
from bpfast.export.intervals import why_no_intervals
from bpfast.model.model import Model
from bpfast.report import charts
from bpfast.report.effects import LEVEL, Effects
from bpfast.report.grids import Grid
from bpfast.report.inputs import View
from bpfast.report.markup import Html, join, start_tag, tag
from bpfast.report.page import Page, resource
from bpfast.utils.arrays import Array
from bpfast.utils.text import counted, list_names

MAX_WEIGHTS = 1_000_000  # they take 11 MB of the page, and 30 ms for each curve
MIN_STEPS = 200  # of a slider: about one for each pixel
MAX_VIEWS_AT_FIRST = 3  # more would not fit on a screen
NO_READING = "no reading"


def add_profiler(page: Page, effects: Effects, grids: dict[int, Grid], views: list[View]) -> None:
    model = effects.model
    if model.n_weights > MAX_WEIGHTS:
        page.findings(f"There is no profiler for a model of over {MAX_WEIGHTS:,} weights.")
        return
    _explain(page, model, held=len(model.inputs.variables) - len(grids))
    cards = [_card(grid, model, views) for grid in grids.values()]
    page.add(
        tag(
            "noscript",
            tag("p", "The profiler needs a browser that runs scripts.", class_="finding"),
        ),
        tag("div", _tools(views), _readout(model, views), charts.gallery(cards), class_="profiler"),
    )
    setup = {
        "start": _central_row(effects).tolist(),
        "inputs": list(map(_input_setup, grids.values())),
        "views": [
            {"outputs": view.outputs, "axis": view.axis.padded(0)._asdict()} for view in views
        ],
        "bands": javascript.interval_kinds(model),
        "classifier": model.classes is not None,
        "size": charts.SIZE,
    }
    arguments = f"{json.dumps(setup, separators=(',', ':'))}, {javascript.function(model, LEVEL)}"
    page.add(tag("script", resource("profiler.js"), Html(f"profiler({arguments});")))


def _explain(page: Page, model: Model, held: int) -> None:
    bands = {
        "observation": f"The pale band is meant to hold {LEVEL:.0%} of new readings. ",
        "curve": "The darker one is for the true curve, without the noise. ",
    }
    why = None if model.classes is not None else why_no_intervals(model)
    page.text(
        "Move a slider, drag in a chart or type a value. Each curve shows what one input would do "
        "while the others stay as they are set, and is dashed outside the data. "
        + "".join(bands[kind] for kind in javascript.interval_kinds(model))
        + (f"There are no bands: {why}. " if why else "")
        + "The settings start at the training row that is nearest to the medians."
    )
    if held:
        page.findings(
            f"The {counted(held, 'input')} of least importance stay at that row's values."
        )
    for involved in np.unique(model.known_domain.ties.involved(model.inputs), axis=0):
        names = [v.name for v in model.inputs.variables if involved[v.columns[0]]]
        page.findings(
            f"The training rows never varied {list_names(names, 12)} independently, as in a "
            "mixture. The sliders do not keep that relation, and the flag may miss a breach of it."
        )


def _central_row(effects: Effects) -> Array:
    """The medians themselves may be a combination that never occurs."""
    x, distances = effects.x, np.zeros(len(effects.x))
    for column in x.T:
        known = np.sort(column[~np.isnan(column)])
        if len(known):  # by rank, which no unit or tail sways; a gap is as far as can be
            ranks = sum(np.searchsorted(known, column, side) for side in ("left", "right"))
            distances += (ranks / len(known) - 1) ** 2
    return x[distances.argmin()]


def _tools(views: list[View]) -> Html:
    choices = [
        _checkbox(view.name, class_="shown", checked=k < MAX_VIEWS_AT_FIRST)
        for k, view in enumerate(views)
    ]
    headers = (tag("th", name) for name in ("", "prediction", "changes from the start"))
    kept = tag("table", tag("thead", tag("tr", *headers)), tag("tbody"))
    buttons = tag("button", "Reset", class_="reset"), tag("button", "Remember", class_="remember")
    zoom = _checkbox("zoom to the curves", class_="zoom")
    return join(
        tag("div", *buttons, zoom, *choices * (len(views) > 1), class_="tools"),
        tag("div", kept, class_="table remembered", hidden=True),
    )


def _checkbox(label: str, **attributes: Any) -> Html:
    return tag("label", start_tag("input", type="checkbox", **attributes), label)


def _readout(model: Model, views: list[View]) -> Html:
    """Has every output, whether or not it has a chart."""
    if model.classes is None:
        names = [tag("span", name, class_="name") for name in model.outputs.labels("y")]
    else:
        keys = {output: f" key s{k}" for k, output in enumerate(views[0].outputs)}
        names = [
            tag("span", c, class_="name" + keys.get(k, "")) for k, c in enumerate(model.classes)
        ]
    band = Html()
    if javascript.interval_kinds(model):
        ends = tag("data", class_="low"), " to ", tag("data", class_="high")
        band = tag("span", f"{LEVEL:.0%} band: ", tag("span", *ends), class_="ends")
    readings = (tag("div", name, tag("data", class_="value"), band) for name in names)
    flag = tag("p", class_="flag", role="status")
    return tag("div", tag("div", *readings, class_="readings"), flag, class_="readout")


def _card(grid: Grid, model: Model, views: list[View]) -> Html:
    name, columns, levels, _ = grid.variable
    gaps = bool(model.inputs.gaps[columns[0]])
    if levels:
        options = (tag("option", level, value=k) for k, level in enumerate(levels))
        gap = [tag("option", f"({NO_READING})", value="NaN")] * gaps
        controls = [tag("select", *options, *gap, aria_label=name)]
    else:
        controls = [
            start_tag("input", type="range", aria_label=name, **_slider(grid)),
            start_tag("input", type="number", step="any", aria_label=name),
            *[_checkbox(NO_READING, class_="gap")] * gaps,
        ]
    titles = [tag("p", view.name) if len(views) > 1 else "" for view in views]
    blanks = (tag("div", title, charts.blank_chart(grid), class_="view") for title in titles)
    return charts.figure(grid, blanks, tag("div", *controls, class_="controls"))


def _slider(grid: Grid) -> dict[str, Any]:
    """In the input's own units and in round steps, or else along a logarithmic axis."""
    low, high, log = grid.span
    if log:
        return {"min": 0, "max": 1, "step": 1 / MIN_STEPS}
    if low == high:
        return {"min": low, "max": high, "disabled": True}
    power = floor(log10(high - low) - log10(MIN_STEPS))
    power = max(power, 0) if grid.whole else power
    first, last = (round(end / 10.0**power, 6) for end in (low, high))  # 0.3 / 0.1 is not quite 3
    ends = (repr(float(f"{steps}e{power}")) for steps in (ceil(first), floor(last), 1))
    return dict(zip(("min", "max", "step"), ends, strict=True))


def _input_setup(grid: Grid) -> dict[str, Any]:
    return {
        "columns": grid.variable.columns,
        "embedding": None if grid.variable.embedding is None else grid.variable.embedding.tolist(),
        "values": grid.values.tolist(),
        "range": grid.span[:2],
        "axis": grid.axis._asdict(),
        "dotted": grid.dotted,
        "whole": grid.whole,
    }
