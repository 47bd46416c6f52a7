"""How a model responds to its inputs. This describes the model, not causes in the process."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from matplotlib.axes import Axes

from bpfast.model.model import Model
from bpfast.report.effects import Effects
from bpfast.report.grids import Grid
from bpfast.report.plots.style import BLUE, GREY, axes_or_new, column_number, finish, literal
from bpfast.utils.arrays import Array

if TYPE_CHECKING:
    from bpfast.training.result import Fit

MAX_BARS = 20
CURVES_SHOWN = 20


def output_named(model: Model, given: Any) -> tuple[int, str]:
    if model.classes is not None:
        k = column_number("output", given, list(map(str, model.classes)))
        return k, f"probability of {literal(model.classes[k])}"
    names = model.outputs.labels("y")
    k = column_number("output", given, names)
    return k, literal(names[k])


def importance(
    fit: Fit | Model, X: Any = None, *, output: int | str = 0, ax: Axes | None = None
) -> Axes:
    """Plot how far the prediction moves when each input is shuffled among the rows.

    Parameters
    ----------
    fit : Fit or Model
        The model to describe.
    X : array or DataFrame, optional
        Typical rows. A ``Model`` needs them, and a ``Fit`` otherwise uses its training rows.
    output : int or str
        The target to show, by its number or its name.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, new ones are made.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import bpfast
    >>> X, y = bpfast.datasets.steel()
    >>> fit = bpfast.train_restarts(X[:24], y[:24], n_starts=4, method="lm")
    >>> ax = bpfast.plots.importance(fit)
    """
    effects = Effects.of(fit, X)
    model = effects.model
    k, name = output_named(model, output) if model.classes is None else (0, "class probability")
    ax, sizes, inputs = axes_or_new(ax), effects.importance[:, k], model.inputs.variables
    order = effects.ranking(k)[:MAX_BARS][::-1]
    ax.barh(range(len(order)), sizes[order], color=BLUE)
    ax.set_yticks(range(len(order)), [literal(inputs[i].name) for i in order], fontsize="small")
    title = "Input importance" + f" ({len(order)} of {len(sizes)})" * (len(order) < len(sizes))
    return finish(ax, title, f"RMS change in {name}", "", legend=False)


def response(
    fit: Fit | Model,
    input: int | str,
    X: Any = None,
    *,
    output: int | str = 0,
    ax: Axes | None = None,
) -> Axes:
    """Plot the prediction as one input crosses its range.

    The grey curves belong to single rows, and the blue curve is the mean over the rows. If the
    model has intervals, the band is the mean of the rows' 90% intervals for the true curve.

    Parameters
    ----------
    fit, X, ax
        As in ``importance``.
    input : int or str
        The input to vary, by its number or its name.
    output : int or str
        The target to show, or the class whose probability is shown, by its number or its name.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import bpfast
    >>> X, y = bpfast.datasets.steel()
    >>> fit = bpfast.train_restarts(X[:24], y[:24], n_starts=4, method="lm")
    >>> ax = bpfast.plots.response(fit, 2)
    """
    effects = Effects.of(fit, X)
    k, name = output_named(effects.model, output)
    grid = effects.grid(column_number("input", input, effects.names))
    ax, found, at = axes_or_new(ax), effects.response(grid), grid.values
    if found.band is not None:
        draw_band(ax, grid, at, found.band[:, :, k], alpha=0.2)
    ax.plot(at, found.each[:, :CURVES_SHOWN, k], color=GREY, linewidth=0.5, alpha=0.4)
    ax.plot(at, found.mean[:, k], "o" if grid.dotted else "-", color=BLUE, linewidth=2)
    if len(marks := grid.marks):
        ax.plot(marks, [0.02] * len(marks), "|", color=GREY, transform=ax.get_xaxis_transform())
    label_input(ax, grid)
    return finish(ax, "", literal(grid.variable.name), name, legend=False)


def draw_band(ax: Axes, grid: Grid, at: Array, band: Array, **style: Any) -> None:
    low, high = band
    if grid.dotted:
        ax.vlines(at, low, high, color=BLUE, linewidth=10, **style)
    else:
        ax.fill_between(at, low, high, color=BLUE, linewidth=0, **style)


def label_input(ax: Axes, grid: Grid) -> None:
    if grid.span.log:
        ax.set_xscale("log")
    elif not (levels := grid.variable.levels):
        ax.locator_params(axis="x", nbins=5)
    elif len(levels) <= MAX_BARS:
        ax.set_xticks(grid.values, list(map(literal, levels)), rotation=30, ha="right")
