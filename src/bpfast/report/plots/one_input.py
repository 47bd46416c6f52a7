"""A fit of one input, which a single plot shows whole."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes

from bpfast.model.predictions import outputs_of
from bpfast.report.effects import LEVEL, band_of
from bpfast.report.evaluation import Evaluation
from bpfast.report.grids import Axis, Grid
from bpfast.report.plots.accuracy import MAX_MARKERS
from bpfast.report.plots.inputs import draw_band, label_input, output_named
from bpfast.report.plots.style import BLUE, INK, KIND_COLOURS, axes_or_new, finish, literal
from bpfast.utils.errors import InputError

if TYPE_CHECKING:
    from bpfast.training.result import Fit

POINTS = 600  # about one for each pixel, since a net can follow a fast wave
BANDS = {"observation": ("a new reading", 0.15), "curve": ("the curve", 0.3)}  # with their opacity


def curve(
    fit: Fit | Evaluation,
    X: Any = None,
    Y: Any = None,
    *,
    output: int | str = 0,
    ax: Axes | None = None,
) -> Axes:
    """Plot a fit of one input: the rows, the model's curve, and its 90% bands if it has any.

    Parameters
    ----------
    fit, X, Y, ax
        As in ``by_row``.
    output : int or str
        The target to show, or the class whose probability is shown, by its number or its name.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import numpy as np
    >>> import bpfast
    >>> x = np.linspace(0, 3, 40)
    >>> ax = bpfast.plots.curve(bpfast.train_restarts(x, np.sin(x), n_starts=4))
    """
    evaluation = Evaluation.of(fit, X, Y)
    model = evaluation.model
    variable, *others = model.inputs.variables
    if others:
        raise InputError(
            f"this plot needs a fit of one input, not {len(others) + 1}: use response for each"
        )
    k, name = output_named(model, output)
    rows = {kind: each.data for kind, each in evaluation.rows.items()}
    x = np.vstack([data.x for data in rows.values()])
    grid = Grid.of(variable, x, model.inputs.widened(x))
    at = grid.values if grid.dotted else grid.span.at(np.linspace(0, 1, POINTS))
    table, ax = grid.tables(x[:1], at)[:, 0], axes_or_new(ax)
    for kind, (subject, alpha) in BANDS.items():
        if (band := band_of(model, table, kind)) is not None:
            label = f"{LEVEL:.0%} band for {subject}"
            draw_band(ax, grid, at, band[:, :, k], alpha=alpha, label=label)

    # The default call validates on rows that its final nets are also trained on.
    if "validation" in rows:
        apart = ~np.isin(rows["validation"].fingerprints(), rows["training"].fingerprints())
        rows["validation"] = rows["validation"].take(apart)
    few = sum(map(len, rows.values())) <= MAX_MARKERS
    for kind, data in rows.items():
        data = data.take(~np.isnan(data.x[:, 0]))
        if len(data):
            ax.plot(
                variable.places(data.x) if variable.levels else data.x[:, 0], data.y[:, k], "o",
                color=INK if kind == "training" else KIND_COLOURS[kind], label=f"{kind} rows",
                markeredgewidth=0, markersize=4 if few else 2.5, alpha=0.8 if few else 0.4,
                rasterized=not few,
            )  # fmt: skip
    ax.plot(at, outputs_of(model, table)[:, k], "D" if grid.dotted else "-", c=BLUE, label="model")
    if Axis.of_target(model, k, rows["training"].y).log:
        ax.set_yscale("log")
    label_input(ax, grid)
    return finish(ax, "", literal(variable.name), name)
