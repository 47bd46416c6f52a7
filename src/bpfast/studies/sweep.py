"""Parameter studies: the same folds and starts under each setting of some options."""

from __future__ import annotations

import math
import time
from collections.abc import Iterable, Mapping
from contextlib import closing
from itertools import product
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from bpfast.data.dataset import Dataset
from bpfast.data.splits import Folds
from bpfast.model.model import Model
from bpfast.model.predictions import Predictions
from bpfast.model.scores import AnyScores, Scores
from bpfast.studies.baselines import BASELINES
from bpfast.studies.cross_validation import (
    USUAL_FOLDS,
    held_out,
    out_of_fold,
    parts,
    plan_folds,
    require_fresh_starts,
)
from bpfast.studies.sweep_result import Errors, Setting, Sweep
from bpfast.training.job import Diverged
from bpfast.training.keywords import TrainingOptions
from bpfast.training.options import UNSET, Options, parse_options, with_keywords
from bpfast.training.pilot.survey import screened
from bpfast.training.restarts import train
from bpfast.training.result import Fit
from bpfast.utils.arrays import Array
from bpfast.utils.errors import InputError, Option
from bpfast.utils.limits import require_at_most
from bpfast.utils.progress import Progress

if TYPE_CHECKING:
    from typing_extensions import Unpack

NAMED_STARTS = 20  # enough to show their spread, and each setting and fold pays for them
MAX_SETTINGS = 10_000
BASELINE_OPTIONS = ("sample_weight", "missing", "x_transform", "y_transform")


@with_keywords(TrainingOptions.__annotations__)
def sweep(
    X: Any,
    Y: Any,
    grid: Mapping[str, Iterable[Any]],
    *,
    folds: int | Literal["auto"] = USUAL_FOLDS,
    run_folds: int | None = None,
    n_starts: int | None = None,
    **options: Unpack[TrainingOptions],
) -> Sweep:
    """Cross-validate ``train_restarts(X, Y, **options)`` under each setting in ``grid``.

    Parameters
    ----------
    X, Y : array or DataFrame
        As in ``train_restarts``.
    grid : dict
        The values to try for one option, as in ``{"hidden": [4, 8, 16]}``. With several options,
        every combination is run.
    folds, run_folds
        As in ``cross_validate``. All settings share the same folds.
    n_starts : int, optional
        The number of random starts in each fit: 20 under a named method, and otherwise 200.

    Returns
    -------
    Sweep

    Examples
    --------
    >>> import numpy as np
    >>> import bpfast
    >>> x = np.linspace(0, 9, 60)
    >>> bpfast.sweep(x, np.sin(x), {"hidden": [1, 6]}, method="lm").best
    {'hidden': 6}
    """
    fixed: dict[str, Any] = {**options, **({} if n_starts is None else {"n_starts": n_starts})}
    settings = _settings(grid, fixed)
    checked = [_parse({**fixed, **values}) for values in settings]
    if len({each.output == "softmax" for each in checked}) > 1:
        raise InputError(Option("output", "softmax"), " cannot share a sweep with other outputs")
    # The baselines serve every setting, so they take none of the values that vary.
    unvaried = checked[0].replace(
        **{name: fixed.get(name, UNSET[name]) for name in BASELINE_OPTIONS}
    )
    data = screened(unvaried.read(X, Y), unvaried)
    plan = plan_folds(data, folds, run_folds, unvaried)
    baselines = {
        name: _headline(held_out(data, plan, outputs).scores("held-out"))
        for name, outputs in out_of_fold(BASELINES, data, plan, unvaried).items()
    }
    results = []
    with closing(Progress(unvaried.progress)) as progress:
        progress.total = len(settings) * plan.count
        for values, each in zip(settings, checked, strict=True):
            reread = {"sample_weight", "sigma", "gradients", "missing", "loss"} & set(values)
            screening = each if "loss" in values else unvaried
            own = screened(each.read(X, Y), screening) if reread else data
            quiet = each.replace(progress=False, split=plan.split.kind)
            results.append(_run(values, own, quiet, plan, progress))
    if data.outputs.classes is not None:
        return Sweep(tuple(results), "log loss", ("class",), plan.count, baselines, data.wild)
    return Sweep(
        tuple(results), "RMSE", tuple(data.outputs.labels("y")), plan.count, baselines, data.wild
    )


def _settings(grid: Any, options: Mapping[str, Any]) -> list[dict[str, Any]]:
    if not isinstance(grid, Mapping) or not grid:
        raise InputError("grid must map an option to its values, as in {'hidden': [4, 8, 16]}")
    lists = []
    for name, values in grid.items():
        if name in options:
            raise InputError(Option(name), " is both in grid and given as a fixed option")
        if name in ("split", "groups"):
            raise InputError(Option(name), " cannot vary, since all settings share their folds")
        if isinstance(values, str) or not isinstance(values, Iterable):
            raise InputError(f"grid[{name!r}] must be a list of values, not {values!r}")
        lists.append(values if isinstance(values, range) else list(values))
        if not lists[-1]:
            raise InputError(f"grid[{name!r}] has no values")
    require_at_most("grid has", math.prod(map(len, lists)), MAX_SETTINGS, "settings")
    return [dict(zip(grid, values, strict=True)) for values in product(*lists)]


def _parse(options: dict[str, Any]) -> Options:
    named = options.get("method") not in (None, "auto") and not isinstance(
        options.get("init"), Model
    )
    checked = parse_options(**{"n_starts": NAMED_STARTS if named else None, **options})
    require_fresh_starts(checked)
    return checked


def _run(
    values: dict[str, Any], data: Dataset, options: Options, folds: Folds, progress: Progress
) -> Setting:
    """Start k has the same first weights in every fold, so its errors are pooled over them."""
    began = time.monotonic()
    power, outputs = (2, len(data.outputs)) if data.outputs.classes is None else (1, 1)
    # [training or held-out, the starts and then the chosen model, output]
    sums, weights = np.zeros((2, options.n_starts + 1, outputs)), np.zeros((2, 1, outputs))
    for seen, held in parts(data, folds):
        progress.show()
        progress.done += 1
        try:
            fit = train(seen, options)
        except Diverged:
            sums[:], weights[:] = np.inf, 1
            continue
        kinds = fit.plotted_rows["training"].data, held.take(held.weight > 0)
        for kind, rows in enumerate(kinds):
            cells = rows.weight[:, None] * ~np.isnan(rows.y[:, :outputs])
            weights[kind] += cells.sum(axis=0)
            for k, status in enumerate([*fit.status, "chosen"]):
                if status in ("diverged", "not_run"):
                    sums[kind, k] += np.inf if status == "diverged" else np.nan
                elif len(rows):
                    sums[kind, k] += _summed_loss(_predicted(fit, k, rows, options), cells)
    with np.errstate(invalid="ignore"):  # a target may have no held-out value
        training, unseen = (Errors(each[-1], each[:-1]) for each in (sums / weights) ** (1 / power))
    return Setting(values, training, unseen, time.monotonic() - began)


def _predicted(fit: Fit, start: int, rows: Dataset, options: Options) -> Predictions:
    """By the model, past the last start. NaN for outputs that a start does not serve."""
    if start == len(fit.status):
        return Predictions.of(fit.model, rows, options.local_jobs)
    own, outputs = list(fit.outputs_of(start)), np.full(rows.y.shape, np.nan)
    outputs[:, own] = Predictions.of(fit.start(start), rows, options.local_jobs).outputs
    return Predictions(rows, outputs)


@np.errstate(over="ignore")
def _summed_loss(rows: Predictions, cell_weights: Array) -> Array:
    """Each output's weighted squared error, or the log loss."""
    if rows.data.outputs.classes is not None:
        return cell_weights.sum() * _headline(rows.scores(""))
    errors = np.where(cell_weights > 0, rows.outputs - rows.data.y, 0)
    return np.einsum("rc,rc->c", cell_weights, errors**2)


def _headline(scores: AnyScores) -> Array:
    return scores.rmse if isinstance(scores, Scores) else np.array([scores.log_loss])
