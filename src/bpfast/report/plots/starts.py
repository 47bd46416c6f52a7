"""What became of the starts."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from bpfast.report.plots.style import BLUE, INK, RED, axes_or_new, finish
from bpfast.utils.arrays import Array

if TYPE_CHECKING:
    from bpfast.training.result import Fit

MAX_CURVES = 500
CURVE_POINTS = 150
FLOOR = 1e-32  # an exact fit still needs a place on a logarithmic axis


def _loss_name(fit: Fit) -> str:
    return "training MSE, scaled" if fit.model.classes is None else "training cross-entropy"


def error_curves(fit: Fit, *, ax: Axes | None = None) -> Axes:
    """Plot each start's training loss by epoch, with the best start on top.

    Parameters
    ----------
    fit : Fit
        The result of ``train_restarts``.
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
    >>> ax = bpfast.plots.error_curves(fit)
    """

    def curve(start: int) -> Array:
        count = len(fit.history[start])
        early = np.geomspace(1, count, CURVE_POINTS // 3) - 1
        kept = np.unique(np.append(early, np.linspace(0, count - 1, CURVE_POINTS)).round())
        points = np.column_stack([fit.history_epochs[start], np.maximum(fit.history[start], FLOOR)])
        return points[kept.astype(int)]

    ax, ran = axes_or_new(ax), np.flatnonzero(fit.status != "not_run")
    starts = ran[:MAX_CURVES]
    lost, alpha = fit.status[starts] == "diverged", float(np.clip(20 / len(starts), 0.15, 0.7))
    ax.set_yscale("log")
    for chosen, colour, label in (starts[~lost], BLUE, "starts"), (starts[lost], RED, "diverged"):
        if len(chosen):
            curves = LineCollection(
                list(map(curve, chosen)), colors=colour, linewidths=0.6, alpha=alpha
            )
            curves.set_rasterized(len(chosen) > 20)
            ax.add_collection(curves, autolim=label == "starts")
            ax.plot([], [], color=colour, label=f"{len(chosen)} {label}")
    end: dict[str, Any] = {"marker": ".", "markevery": [-1]}  # a solved start has no more
    ax.plot(*curve(fit.committee[0]).T, color=INK, linewidth=1.2, label="best start", **end)
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
    title = "Error curves" + f" ({len(starts)} of {len(ran):,} starts)" * (len(starts) < len(ran))
    finish(ax, title, "epoch", _loss_name(fit), legend=False)
    ax.legend(fontsize="small", framealpha=0.8, edgecolor="none", loc="upper right")
    return ax


def final_errors(fit: Fit, *, ax: Axes | None = None) -> Axes:
    """Plot a histogram of the starts' final losses, and mark the starts that are in the model.

    Parameters
    ----------
    fit : Fit
        The result of ``train_restarts``.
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
    >>> ax = bpfast.plots.final_errors(fit)
    """
    ax, losses = axes_or_new(ax), np.maximum(fit.losses, FLOOR)
    kept = losses[np.isfinite(losses) & (fit.status != "diverged")]
    wide = kept.max() > 10 * kept.min()
    spacing = np.geomspace if wide else np.linspace
    edges = spacing(kept.min() * 0.99, kept.max() * 1.01, 26)
    ax.stairs(*np.histogram(kept, edges), fill=True, color=BLUE, alpha=0.6)
    chosen = losses[fit.committee]
    ax.plot(chosen, 0 * chosen, "^", color=INK, clip_on=False, label="in the model")
    ax.set_xscale("log" if wide else "linear")
    # Matplotlib's own labels of a few decades, or of many digits, run into each other.
    decades = np.log10(edges[-1] / edges[0])
    logarithmic = LogLocator(subs=(1, 3) if decades < 3 else (1,), numticks=6)
    ax.xaxis.set_major_locator(logarithmic if wide else MaxNLocator(4))
    ax.xaxis.set_major_formatter("{x:.4g}")
    ax.xaxis.set_minor_formatter(NullFormatter())
    ax.yaxis.set_major_locator(MaxNLocator("auto", integer=True))
    lost = np.sum(fit.status == "diverged")
    title = "Final errors" + f" ({lost} diverged)" * bool(lost)
    return finish(ax, title, _loss_name(fit), "starts")
