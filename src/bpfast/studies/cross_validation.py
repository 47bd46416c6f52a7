"""Held-out error, with scaling and every choice made inside each fold."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from bpfast.data.dataset import WEIGHTS, Dataset, require_targets
from bpfast.data.splits import Folds, Split
from bpfast.model.calibration import bands_of
from bpfast.model.model import Model
from bpfast.model.predictions import Predictions, sample_of
from bpfast.model.scores import CLEAR_MARGIN, AnyScores, ClassScores, Scores
from bpfast.studies.baselines import BASELINES
from bpfast.training.keywords import TrainingOptions
from bpfast.training.options import Options, parse_options, with_keywords
from bpfast.training.pilot.survey import screened
from bpfast.training.restarts import briefly, train
from bpfast.utils.arrays import Array, divide_up
from bpfast.utils.checks import is_auto, whole_number
from bpfast.utils.errors import InputError, Message, Option

if TYPE_CHECKING:
    from typing_extensions import Unpack

# Learns from some rows, and gives ``[row, output]`` for others.
Learner = Callable[[Dataset, Options, Dataset], Array]

USUAL_FOLDS = 5
ENOUGH_HELD_OUT = 10_000  # independent rows, which measure an RMSE to within about 1%


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation:
    """The held-out error of a fit. Each row's prediction comes from a fit that never saw it.

    Attributes
    ----------
    predictions : array
        Shaped like ``Y``. Rows that were only trained on, under ``split="time"`` or ``run_folds``,
        hold NaN, or None among class labels.
    probabilities : array of shape (rows, classes) or None
        A classifier's held-out probabilities.
    scores : Scores
        The held-out errors.
    baselines : dict
        The same for "mean" and "linear", which is ridge regression, or logistic regression for
        classes.
    other : CrossValidation or None
        If the rows can be read in two ways, such as a log and a sorted table, a run with fewer
        starts under the less likely one.

    Examples
    --------
    >>> import bpfast
    >>> folded = bpfast.cross_validate(*bpfast.datasets.steel(), n_starts=20)
    >>> folded.predictions.shape, sorted(folded.baselines)
    ((30,), ['linear', 'mean'])
    """

    predictions: Array
    probabilities: Array | None
    scores: AnyScores
    baselines: dict[str, AnyScores]
    folds: Folds
    held_out: Predictions  # of the rows that count in the scores, without their inputs
    sample: Predictions  # some of those, with their inputs
    other: CrossValidation | None = None

    @property
    def fold(self) -> Array:
        """Each row's fold, or -1 if it was only trained on."""
        return self.folds.fold

    @property
    def classes(self) -> Array | None:
        """A classifier's labels, in the order of ``probabilities``."""
        return self.held_out.data.outputs.classes

    @property
    def rmse(self) -> Any:
        """A number for a flat ``Y``, else one for each output."""
        if not isinstance(self.scores, Scores):
            raise AttributeError("a classifier has no rmse: see scores.log_loss")
        return float(self.scores.rmse[0]) if self.predictions.ndim == 1 else self.scores.rmse

    def unbeaten(self, output: int = 0, margin: float = CLEAR_MARGIN) -> list[str]:
        """List the baselines that the network does not clearly beat.

        Parameters
        ----------
        output : int
            The target's number.
        margin : float
            The share of a baseline's error that the network has to stay under.

        Returns
        -------
        list of str

        Examples
        --------
        >>> import bpfast
        >>> "linear" in bpfast.cross_validate(*bpfast.datasets.steel()).unbeaten(margin=0.9)
        True
        """
        ours = _error(self.scores, output)
        return [name for name, s in self.baselines.items() if not ours < margin * _error(s, output)]

    def conclusion(self, output: int = 0) -> str:
        """:meta private:"""
        mean = "predicting the mean" if self.classes is None else "guessing by class frequency"
        words, unbeaten = {"mean": mean, "linear": "a linear model"}, self.unbeaten(output)
        if not unbeaten:
            return f"on held-out rows, the network beats both {' and '.join(words.values())}."
        listed = " or ".join(words[name] for name in unbeaten)
        text = f"on held-out rows, the network is no better than {listed}"
        slight = self.unbeaten(output, margin=1) != unbeaten
        return text + f" (a gain of under {1 - CLEAR_MARGIN:.0%} does not count)" * slight + "."

    def doubts(self) -> list[Message]:
        """:meta private:"""
        errors = [each.scores.headline() for each in (self, self.other) if each]
        return [self.folds.split.doubt(errors)] if self.folds.split.other else []

    def calibrate(self, model: Model) -> Model:
        """Give a model the intervals that these held-out errors call for.

        A model that has intervals keeps them if the rows are independent, since its own errors
        then say the same. A classifier is returned as it is.

        Parameters
        ----------
        model : Model
            One that was trained on the same table, with the same options.

        Returns
        -------
        Model

        Examples
        --------
        >>> import bpfast
        >>> X, y = bpfast.datasets.steel()
        >>> options = {"method": "lbfgs", "n_starts": 2, "weight_decay": 10}
        >>> model = bpfast.train_restarts(X, y, **options).model
        >>> low, high = bpfast.cross_validate(X, y, **options).calibrate(model).predict_interval(X)
        """
        ours = self.held_out.data.outputs
        if (len(model.outputs), model.outputs.names) != (len(ours), ours.names):
            raise InputError("this cross-validation was made for other targets than the model's")
        inputs = [
            [(v.name, v.levels, v.embedding is None) for v in each.inputs.variables]
            for each in (model, self.sample.data)
        ]
        if inputs[0] != inputs[1]:
            raise InputError("this cross-validation was made for other inputs than the model's")
        if model.uncertainty is not None and self.folds.split.independent:
            return model
        if not self.sample.can_calibrate:
            return model
        trained = Predictions.of(model, self.sample.data)
        held = self.sample._replace(data=trained.data)
        bands = bands_of(model, held, trained, self.folds.split.independent)
        return replace(model, uncertainty=bands)

    def __repr__(self) -> str:
        count = len(self.scores.rmse) if isinstance(self.scores, Scores) else 1
        folds, outputs = self.folds, self.held_out.data.outputs
        kind = f"{folds.count}-fold cross-validation" if folds.count > 1 else "one held-out fold"
        lines = [f"bpfast: {kind} on {self.scores.rows:,} rows"]
        if not folds.split.independent:
            lines.append(f"held-out rows: {folds.split.describe()}")
        lines += self.held_out.data.id_notes()
        for output in range(count):
            if outputs.names or count > 1:
                lines.append(f"{outputs.label(output, 'y')}:")
            rows = {"network": self.scores, **self.baselines}
            lines += [f"  {name:8}{scores.line(output)}" for name, scores in rows.items()]
            if unbeaten := self.unbeaten(output):
                lines.append(
                    f"  The network is no clear gain over the {' or the '.join(unbeaten)} baseline."
                )
        return "\n".join([*lines, *map(str, [*self.doubts(), *self.held_out.data.wild])])


def _error(scores: AnyScores, output: int) -> float:
    return scores.log_loss if isinstance(scores, ClassScores) else float(scores.rmse[output])


@with_keywords(TrainingOptions.__annotations__)
def cross_validate(
    X: Any,
    Y: Any,
    folds: int | Literal["auto"] = USUAL_FOLDS,
    *,
    run_folds: int | None = None,
    n_starts: int | None = None,
    **options: Unpack[TrainingOptions],
) -> CrossValidation:
    """Estimate how well ``train_restarts(X, Y, **options)`` predicts new rows.

    Parameters
    ----------
    X, Y : array or DataFrame
        As in ``train_restarts``.
    folds : int or "auto"
        The number of folds; ``len(X)`` leaves one row out at a time. Under "auto" there are five,
        or as many as the rows allow, and a long table runs only as many as its error needs.
    run_folds : int, optional
        Run only this many of the folds, the last ones.
    n_starts : int, default 200
        The number of random starts in each fold.

    Returns
    -------
    CrossValidation

    Examples
    --------
    >>> import bpfast
    >>> X, y = bpfast.datasets.steel()
    >>> folded = bpfast.cross_validate(X, y, folds=3, split="blocks", n_starts=20)
    >>> folded.fold[[0, 15, 29]].tolist()
    [0, 1, 2]
    """
    checked = parse_options(n_starts, **options)
    require_fresh_starts(checked)
    data = screened(checked.read(X, Y), checked)
    plan = plan_folds(data, folds, run_folds, checked)
    result = _run(data, plan, checked)
    if other := plan.split.other:
        with suppress(InputError):  # a second figure is not worth the first
            count = min(plan.planned, USUAL_FOLDS, other.max_folds)
            second = other.folds(count, checked.seed).last(min(plan.count, count))
            result = replace(result, other=_run(data, second, briefly(checked, other)))
    return result


def _run(data: Dataset, plan: Folds, options: Options) -> CrossValidation:
    outputs = out_of_fold({"network": _network, **BASELINES}, data, plan, options)
    held = {name: held_out(data, plan, values) for name, values in outputs.items()}
    ours, classes = outputs["network"], data.outputs.classes
    predictions, probabilities = ours[:, 0] if data.outputs.flat else ours, None
    if classes is not None:
        predictions, probabilities = classes[ours.argmax(axis=1)], ours
        if plan.fold.min() < 0:
            predictions = np.where(plan.fold >= 0, predictions.astype(object), np.array(None))
    scores = {name: rows.scores("held-out") for name, rows in held.items()}
    network = scores.pop("network")
    counted = held["network"]
    rows = counted.data.numbers[sample_of(counted.data)]
    sample = Predictions(replace(data, group=plan.split.units), ours).take(rows)
    return CrossValidation(predictions, probabilities, network, scores, plan, counted, sample)


def require_fresh_starts(options: Options) -> None:
    if options.model:
        raise InputError(
            Option("init"),
            " from a model cannot be cross-validated: it may have seen the held-out rows",
        )


def plan_folds(data: Dataset, folds: Any, run_folds: Any, options: Options) -> Folds:
    """The arguments are those of ``cross_validate``."""
    split = Split.of(data, options.split)
    if is_auto(folds):
        count = max(2, min(USUAL_FOLDS, split.max_folds))
        # Each block or group may be a regime of its own, so more of their rows are needed.
        enough = ENOUGH_HELD_OUT * (1 if split.independent else 4)
        run = min(count, divide_up(enough * count, len(data)))
    else:
        count = whole_number(Option("folds"), folds, 2)
        given = data.group is not None and data.grouped_by is None
        if not given and split.kind == "shuffle" and count <= len(data):
            count = min(count, split.count)  # the user could not know of these groups
        run = count
    if data.group is not None and data.group.max() == 0:
        raise InputError(Option("groups"), " has only one group, so none can be held out")
    if run_folds is not None:
        run = whole_number(Option("run_folds"), run_folds, 1, count)
    return split.folds(count, options.seed).last(run)


def parts(data: Dataset, folds: Folds) -> Iterator[tuple[Dataset, Dataset]]:
    """Fold by fold, the rows to train on and the rows held out. What stays together in the folds
    also does in each fit's own validation."""
    data = folds.split.imposed_on(data)
    for index in range(folds.count):
        seen, held = map(data.take, folds.masks(index))
        if not seen.weight.any():
            raise InputError(WEIGHTS, f" is zero in every row that fold {index} trains on")
        require_targets(seen.take(seen.weight > 0))
        yield seen, held


def out_of_fold(
    learners: Mapping[str, Learner], data: Dataset, folds: Folds, options: Options
) -> dict[str, Array]:
    """Each learner's held-out ``[row, output]``."""
    outputs = {name: np.full(data.y.shape, np.nan) for name in learners}
    for seen, held in parts(data, folds):
        for name, learner in learners.items():
            outputs[name][held.numbers] = learner(
                seen, options.replace(split=folds.split.kind), held
            )
    return outputs


def held_out(data: Dataset, folds: Folds, outputs: Array) -> Predictions:
    counted = np.flatnonzero((folds.fold >= 0) & (data.weight > 0))
    if not len(counted):
        raise InputError("the folds that were run hold no row with a target and a weight")
    return Predictions(data.without_inputs(), outputs).take(counted)


def _network(seen: Dataset, options: Options, held: Dataset) -> Array:
    return Predictions.of(train(seen, options).model, held, options.local_jobs).outputs
