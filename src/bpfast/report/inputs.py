"""The part of a fit's page that tells which inputs matter, and how."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bpfast.report import charts
from bpfast.report.effects import (
    LEVEL,
    MAX_PAIRED_INPUTS,
    MIN_INTERACTION,
    Effects,
    Interaction,
    Response,
)
from bpfast.report.grids import Axis, Grid
from bpfast.report.markup import Html, join, tag
from bpfast.report.page import Page, table_markup
from bpfast.report.summaries import MAX_PLOTTED_TARGETS
from bpfast.utils.display import TextTable, cell_text
from bpfast.utils.text import counted, list_names

if TYPE_CHECKING:
    from bpfast.training.result import Fit

MAX_INPUTS = 200  # with six targets, their charts take 3 MB
MAX_INTERACTIONS = 4  # for each target: one row of charts
MARGIN = 0.04  # of an axis, so that no curve runs along its edge


class View(NamedTuple):
    """What one chart shows: a target, or the probabilities of a classifier's commonest classes."""

    name: str
    outputs: list[int]
    axis: Axis  # over the training range


def views_of(fit: Fit) -> list[View]:
    outputs, y = fit.model.outputs, fit.plotted_rows["training"].data.y
    if outputs.classes is not None:
        commonest = np.argsort(-y.sum(axis=0), kind="stable")[: charts.MAX_SERIES]
        return [View("probability", sorted(commonest.tolist()), Axis(0, 1))]
    return [
        View(name, [k], Axis.of_target(fit.model, k, y))
        for k, name in enumerate(fit.target_names[:MAX_PLOTTED_TARGETS])
    ]


def charted_grids(effects: Effects) -> dict[int, Grid]:
    """By the input's number, the most important first."""
    return {i: effects.grid(i, charts.MAX_LEVELS) for i in effects.ranking()[:MAX_INPUTS]}


def add_effects(page: Page, effects: Effects, grids: dict[int, Grid], views: list[View]) -> None:
    count = len(effects.names)
    if len(grids) < count:
        page.findings(
            f"This page has room for the {len(grids)} most important of the {count:,} inputs. "
            "bpfast.plots.response draws any other, and bpfast fit --json ranks them all."
        )
    _importance(page, effects, grids, views)
    responses = {i: effects.response(grid) for i, grid in grids.items()}
    banded = all(response.band is not None for response in responses.values())
    page.text(
        "Each curve moves one input through its range, and averages the predictions for "
        f"{counted(len(effects.averaged_rows), 'row')} whose other inputs stay as they were. "
        + f"The band is the mean of their {LEVEL:.0%} intervals for the true curve, without the "
        "noise. "
        * banded
        + "A curve is dashed, or a dot pale, where most of those rows would be unlike the data. "
        "The marks under a chart show where the rows lie."
    )
    levelling = " Some of it arises only because a probability levels off at 0 and 1."
    page.text(
        "Two inputs interact if the effect of one depends on the other, so that its curves are not "
        "parallel. The size of that is the standard deviation of what the two do beyond the sum of "
        "their own effects." + levelling * (effects.model.classes is not None)
    )
    for target, view in enumerate(views):
        page.subheading(f"How each input moves {_subject(effects, view)}")
        if (classes := effects.model.classes) is not None:
            some = f"The {len(view.outputs)} commonest of {len(classes):,} classes:"
            title = some * (len(view.outputs) < len(classes))
            page.add(charts.legend(map(str, classes[view.outputs]), title))
        order = [i for i in effects.ranking(target) if i in grids]
        page.add(_responses(view, [grids[i] for i in order], [responses[i] for i in order]))
        _interactions(page, effects, target, view)


def _subject(effects: Effects, view: View) -> str:
    return view.name if effects.model.classes is None else "the probability of each class"


def _importance(page: Page, effects: Effects, grids: dict[int, Grid], views: list[View]) -> None:
    unit = "in the target's units" if effects.model.classes is None else "as a probability"
    page.text(
        "An input's importance is how far the prediction moves when that input is shuffled among "
        f"the rows (the root mean square, {unit}). It describes the model, and proves no cause."
    )
    sizes = effects.importance[:, : len(views)]
    shares = sizes / np.where(sizes.any(axis=0), sizes.max(axis=0), 1)
    rows = [
        [grid.variable.name, *map(_bar, sizes[i], shares[i]), _range_text(grid)]
        for i, grid in grids.items()
    ]
    titles = [view.name for view in views] if len(views) > 1 else ["importance"]
    header, rest = ["input", *titles, "training range"], rows[charts.MAX_UNFOLDED :]
    page.table(TextTable("", header, rows[: charts.MAX_UNFOLDED]), "importance")
    page.add(charts.folded(len(rest), table_markup(TextTable("", header, rest), "importance")))
    tied = [grid.variable.name for i, grid in grids.items() if effects.moves_with_others(i)]
    if tied:
        page.findings(
            f"These inputs move together with others in the table: {list_names(tied, 12)}. "
            "Changing one alone often leaves the data, so its importance and its curve are less "
            "certain, and the credit may belong to another."
        )


def _bar(size: float, share: float) -> Html:
    bar = tag("span", tag("span", style=f"width:{share:.1%}"), class_="bar")
    return join(tag("span", cell_text(size, 3), class_="size"), bar)


def _range_text(grid: Grid) -> str:
    if grid.variable.levels:
        return counted(len(grid.variable.levels), "level")
    if not len(grid.known):
        return "only gaps"
    return f"{cell_text(grid.span.low, 5)} to {cell_text(grid.span.high, 5)}"


def _axis_around(view: View, curves: Sequence[Any], bands: Sequence[Any] = ()) -> Axis:
    """Bands count only within the training range, since one wide band would flatten all curves."""
    ends = [np.clip(band, view.axis.low, view.axis.high) for band in bands]
    values = np.concatenate([np.ravel(each) for each in (*curves, *ends)])
    low, high = values.min(), values.max()
    log = view.axis.log and 0 < low < high / 100  # so that two powers of ten label it
    return Axis(float(low), float(high), bool(log)).padded(MARGIN)


def _responses(view: View, grids: list[Grid], responses: list[Response]) -> Html:
    curves = [response.mean[:, view.outputs] for response in responses]
    bands = [None if r.band is None else r.band[:, :, view.outputs[0]] for r in responses]
    axis = _axis_around(view, curves, [band for band in bands if band is not None])
    figures = []
    for grid, response, curve, band in zip(grids, responses, curves, bands, strict=True):
        inside = np.broadcast_to(response.inside[:, None], curve.shape)
        drawn = charts.chart(grid, axis, curve, inside, band)
        figures.append(charts.figure(grid, [drawn]))
    return charts.gallery(figures)


def _interactions(page: Page, effects: Effects, target: int, view: View) -> None:
    found, names = effects.interactions(target), effects.names
    notable = [each for each in found if each.notable]
    page.subheading(f"The strongest interactions in {_subject(effects, view)}")
    if len(names) > MAX_PAIRED_INPUTS:
        page.text(f"The {MAX_PAIRED_INPUTS} most important inputs were tried in pairs.")
    if not found:
        page.text("No two inputs both matter and vary freely enough to show one.")
        return
    if not notable:
        a, b = (names[i] for i in found[0].inputs)
        page.text(
            f"In this model, no two inputs interact by more than {MIN_INTERACTION:.0%} "
            f"of the predictions' standard deviation. The nearest are {a} and {b}."
        )
        return
    view = view._replace(axis=view.axis._replace(log=False))  # where a product would be parallel
    figures = (_interaction(effects, view, each) for each in notable[:MAX_INTERACTIONS])
    page.add(tag("div", *figures, class_="gallery"))


def _interaction(effects: Effects, view: View, found: Interaction) -> Html:
    # The input with more values runs along the axis, and the other has a curve for a few of its.
    first, second = sorted(
        (effects.grid(i, charts.MAX_SERIES) for i in found.inputs),
        key=lambda grid: (grid.dotted, -len(grid.values)),
    )
    if levels := second.variable.levels:
        values, names = second.values, [levels[k] for k in second.values]
    else:
        values = np.unique(np.quantile(second.known, [0.1, 0.5, 0.9], method="nearest"))
        values = values if len(values) > 1 else second.values[[0, -1]]
        names = [cell_text(value, 3) for value in values]
    tables = second.tables(effects.averaged_rows, values)
    responses = [effects.response(first, rows) for rows in tables]
    curves = np.column_stack([response.mean[:, found.output] for response in responses])
    inside = np.column_stack([response.inside for response in responses])
    classes = effects.model.classes
    about = [f"size {cell_text(found.size, 3)}"]
    about += [] if classes is None else [f"probability of {classes[found.output]}"]
    some = f" ({len(values)} of {len(levels):,} levels)" * (len(values) < len(levels))
    return charts.figure(
        first,
        [
            tag("p", "; ".join(about)),
            charts.chart(first, _axis_around(view, [curves]), curves, inside),
        ],
        charts.legend(names, f"{second.variable.name}{some}:"),
        f" with {second.variable.name}",
    )
