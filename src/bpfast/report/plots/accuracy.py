"""Outputs against targets. Rows ``X, Y`` that the fit has not seen are drawn as held-out."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from bpfast.model.scores import ClassScores, Scores
from bpfast.report.evaluation import Evaluation
from bpfast.report.plots.style import (
    GREY,
    INK,
    KIND_COLOURS,
    axes_or_new,
    column_number,
    finish,
    literal,
)
from bpfast.utils.display import cell_text
from bpfast.utils.errors import InputError

if TYPE_CHECKING:
    from bpfast.training.result import Fit

MAX_MARKERS = 150
MAX_CLASSES_SHOWN = 20


def _regression_evaluation(fit: Fit | Evaluation, X: Any, Y: Any) -> Evaluation:
    evaluation = Evaluation.of(fit, X, Y)
    if evaluation.model.classes is not None:
        raise InputError("this plot needs a numeric target: for a classifier, use confusion")
    return evaluation


def by_row(
    fit: Fit | Evaluation,
    X: Any = None,
    Y: Any = None,
    *,
    kind: str | None = None,
    output: int | str = 0,
    ax: Axes | None = None,
) -> Axes:
    """Plot the target and the model's output, row by row.

    Parameters
    ----------
    fit : Fit
        The result of ``train_restarts``.
    X, Y : array or DataFrame, optional
        Rows to test on. Those that the fit has not seen are the held-out rows.
    kind : {"training", "validation", "held-out"}, optional
        The rows to show. The default is the last of these kinds that there are rows for.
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
    >>> ax = bpfast.plots.by_row(fit, X[24:], y[24:])
    """
    evaluation = _regression_evaluation(fit, X, Y)
    kind, k = evaluation.choose(kind), column_number("output", output, evaluation.names)
    (data, outputs), scores = evaluation.rows[kind], evaluation.scores[kind]
    assert isinstance(scores, Scores)
    ax, few = axes_or_new(ax), len(outputs) <= MAX_MARKERS
    size: dict[str, Any] = {"markersize": 4, "linewidth": 1 if few else 0.5}
    ax.plot(data.row_numbers(), data.y[:, k], "o-" * few, color=INK, label="target", **size)
    ax.plot(
        data.row_numbers(),
        outputs[:, k],
        "x--" * few,
        color=KIND_COLOURS[kind],
        label="output",
        **size,
    )
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
    rows = "row" if len(outputs) == scores.rows else f"row ({len(outputs):,} of {scores.rows:,})"
    return finish(
        ax, f"{kind} RMSE {cell_text(scores.rmse[k])}", rows, literal(evaluation.names[k])
    )


def regression(
    fit: Fit | Evaluation,
    X: Any = None,
    Y: Any = None,
    *,
    kind: str | None = None,
    output: int | str = 0,
    ax: Axes | None = None,
) -> Axes:
    """Plot the model's output against the target, with its regression line and correlation.

    Parameters
    ----------
    fit, X, Y, kind, output, ax
        As in ``by_row``.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import bpfast
    >>> X, y = bpfast.datasets.steel()
    >>> fit = bpfast.train_restarts(X[:24], y[:24], n_starts=4, method="lm")
    >>> bpfast.plots.regression(fit, X[24:], y[24:]).figure.savefig("regression.png")
    """
    evaluation = _regression_evaluation(fit, X, Y)
    kind, k = evaluation.choose(kind), column_number("output", output, evaluation.names)
    (data, outputs), scores = evaluation.rows[kind], evaluation.scores[kind]
    assert isinstance(scores, Scores)
    ax, colour, few = axes_or_new(ax), KIND_COLOURS[kind], len(outputs) <= MAX_MARKERS
    target, slope, intercept = data.y[:, k], scores.slope[k], scores.intercept[k]
    ax.plot(
        target, outputs[:, k], "o", color=colour, markeredgewidth=0,
        markersize=5 if few else 3, alpha=0.8 if few else 0.35, rasterized=not few,
    )  # fmt: skip
    ends = np.array([np.fmin.reduce(target), np.fmax.reduce(target)])
    ax.plot(ends, ends, ":", color=GREY, label="output = target")
    if np.isfinite(slope):
        line = f"{slope:.3g} target {'-+'[int(intercept >= 0)]} {cell_text(abs(intercept), 3)}"
        ax.plot(ends, slope * ends + intercept, color=INK, linewidth=1, label=f"output = {line}")
    title = f"{kind} correlation {scores.correlation[k]:.4f}"
    return finish(ax, title, f"target: {literal(evaluation.names[k])}", "output")


def confusion(
    fit: Fit | Evaluation,
    X: Any = None,
    Y: Any = None,
    *,
    kind: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot a classifier's rows, counted by true and by predicted class.

    Each count is shaded by its share of the true class.

    Parameters
    ----------
    fit, X, Y, kind, ax
        As in ``by_row``.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import bpfast
    >>> X, y = bpfast.datasets.steel()
    >>> fit = bpfast.train_restarts(X, y > 1570, n_starts=4, output="softmax")
    >>> ax = bpfast.plots.confusion(fit)
    """
    evaluation = Evaluation.of(fit, X, Y)
    scores = evaluation.scores[evaluation.choose(kind)]
    if not isinstance(scores, ClassScores):
        raise InputError("a confusion matrix needs a fit with output='softmax'")
    ax, counts = axes_or_new(ax), scores.confusion
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-300)
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="none")
    if len(counts) <= MAX_CLASSES_SHOWN:
        labels = list(map(literal, scores.classes))
        slanted = sum(map(len, labels)) > 30
        slant: dict[str, Any] = {"rotation": 40, "ha": "right"} if slanted else {}
        ax.set_xticks(range(len(labels)), labels, **slant)
        ax.set_yticks(range(len(labels)), labels)
        for true, said in np.argwhere(counts if len(counts) > 10 else counts + 1):
            ax.text(
                said, true, cell_text(counts[true, said]), ha="center", va="center",
                fontsize="small", color="white" if shares[true, said] > 0.6 else INK,
            )  # fmt: skip
    title = f"{scores.kind} rows: {scores.accuracy:.1%} right"
    return finish(ax, title, "predicted class", "true class", legend=False)
