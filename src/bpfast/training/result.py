"""What ``train_restarts`` returns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from bpfast.data.dataset import Dataset
from bpfast.data.outliers import Screening, isolated_cells
from bpfast.kernels.contract import Status
from bpfast.model.member import output_shares
from bpfast.model.model import Model
from bpfast.model.scores import AnyScores, Scores
from bpfast.training.assessment import assess, model_of, validation_of
from bpfast.training.job import Job, Selection
from bpfast.training.surrogate.gradient_check import gradient_doubts
from bpfast.training.surrogate.tolerance import Tolerance, ToleranceCheck
from bpfast.utils.arrays import Array
from bpfast.utils.errors import Message, Option
from bpfast.utils.files import FilePath
from bpfast.utils.text import list_names

STATUS_NAMES = np.array([status.name for status in Status])
ENDINGS = {
    "goal": "reached the goal",
    "epochs": "ran all their epochs",
    "early_stop": "stopped early",
    "max_time": "ran out of time",
    "not_run": "not run",
}
CLEAR_GAIN = 0.05  # the R² under which a model is said to be no better than the mean


class Fit:
    """The chosen model, and what became of every start. Print it for a summary.

    Attributes
    ----------
    model : Model
        The mean of the committee.
    best : Model
        The best single start, or that of each output if they have nets of their own.
    committee : list of int
        The numbers of the starts in ``model``, the best first. If ``model`` is a distilled net,
        they are those of its teacher.
    losses : array
        Each start's mean squared error on the scaled training targets, or its cross-entropy,
        without penalty or noise. It is infinite if it is not a number or the start was not run.
    epochs, status : array
        How far each start went, and why it stopped.
    scores : dict
        The model's errors in original units, under "training" and, if there were such rows,
        "validation".
    tolerance : ToleranceCheck or None
        Under ``atol`` or ``rtol``: whether the tolerance is met, and else by how much it is missed
        and where.
    wild_values : list
        A message for each column that has outliers or codes for "no reading".
    other_scores : Scores or None
        If the rows can be read in two ways, such as a log and a sorted table, the validation
        errors of a shorter run under the less likely one.

    Examples
    --------
    >>> import bpfast
    >>> fit = bpfast.train_restarts(*bpfast.datasets.steel(), n_starts=20)
    >>> sorted(fit.scores), len(fit.losses)
    (['training', 'validation'], 20)
    """

    def __init__(
        self, job: Job, selection: Selection, model: Model | None = None, notes: Sequence[str] = ()
    ) -> None:
        data, log = job.data, job.log
        self._log, self._notes = log, [*notes, *data.data.notes()]
        self._notes += [
            f"{name!r} is not used: its levels show no effect that holds on other rows or groups"
            for name, table in data.data.inputs.embeddings.items()
            if not np.any(table)
        ]
        self._finished = bool(notes)
        self.committee, self.ranked_by = selection.committee, selection.ranked_by
        self.losses, self.epochs = log.losses, log.epochs
        self.status = STATUS_NAMES[log.records["status"]]
        self.backend, self.seconds = job.kernel.name, 0.0
        self.split = selection.split or data.split
        self.other_scores: AnyScores | None = None
        self.screening: Screening | None = None  # spares a study of the same table its own survey

        data.forget_packed()  # to make room for the rows below
        fitted, model = data.fitted(), model or model_of(job, selection)
        self.model, self.scores, self.plotted_rows = assess(model, job, selection, fitted)
        self.tolerance: ToleranceCheck | None = None
        tolerance, members = Tolerance.of(job.options, model.outputs), model.committee
        if tolerance and (held := validation_of(model, job, selection, fitted)):
            self.tolerance = ToleranceCheck.of(tolerance, held)
        self._used_rows = np.concatenate(
            [rows.fingerprints() for rows in (fitted, data.held) if rows]
        )
        self.wild_values = [*fitted.wild] if job.options.screens else isolated_cells(fitted)
        self.requirement_doubts = gradient_doubts(model, self.plotted_rows["training"])
        if self.tolerance and not self.tolerance.met:
            self.requirement_doubts.append(self.tolerance.message())
        if (old := job.options.model) and "monotone" in old.provenance.get("options", {}):
            self.requirement_doubts.append(
                Message("Going on from a monotone model does not keep it so.")
            )
        self.best = self._best()
        if len(members) > 1 and selection.out_of_fold is None and members[0].outputs == data.served:
            self.best = assess(self.best, job, selection, fitted)[0]

    def _best(self) -> Model:
        model = self.model
        firsts = (output_shares(model.committee, len(model.outputs)) > 0).argmax(axis=0)
        if not firsts.any():
            return model.members[0]
        leaders = [(k, model.committee[k]) for k in np.unique(firsts)]
        own = tuple(member.serving(1.0 * (firsts[[*member.outputs]] == k)) for k, member in leaders)
        return replace(model, committee=own, uncertainty=None, provenance={})

    def predict(self, X: Any) -> Array:
        """The same as ``fit.model.predict``."""
        return self.model.predict(X)

    def predict_proba(self, X: Any) -> Array:
        """The same as ``fit.model.predict_proba``."""
        return self.model.predict_proba(X)

    def predict_interval(
        self, X: Any, level: float = 0.9, kind: str = "observation"
    ) -> tuple[Array, Array]:
        """The same as ``fit.model.predict_interval``."""
        return self.model.predict_interval(X, level, kind)

    def save(self, path: FilePath) -> None:
        """The same as ``fit.model.save``."""
        self.model.save(path)

    def export(self, path: FilePath, *, dtype: Any = None, force: bool = False) -> None:
        """The same as ``fit.model.export``."""
        self.model.export(path, dtype=dtype, force=force)

    def start(self, k: int) -> Model:
        """Give one start as a model of its own.

        Parameters
        ----------
        k : int
            The start's number, from 0.

        Returns
        -------
        Model

        Examples
        --------
        >>> import bpfast
        >>> fit = bpfast.train_restarts(*bpfast.datasets.steel(), 3, method="lm", hidden=2)
        >>> fit.start(2)
        <bpfast.Model: one net, 13-2-1 tanh, 31 weights>
        """
        return self.model.of_member(self._log.member(k))

    def outputs_of(self, k: int) -> tuple[int, ...]:
        """:meta private:"""
        return self._log.member(k).outputs

    def has_seen(self, data: Dataset) -> Array:
        """For each row, whether one equal to it was used to train, stop or choose.

        :meta private:
        """
        return np.isin(data.fingerprints(), self._used_rows)

    def report(
        self, path: FilePath, X: Any = None, Y: Any = None, cross_validation: Any = None
    ) -> None:
        """Write the verdict, the effects of the inputs and a profiler into one HTML page.

        Parameters
        ----------
        path : str or Path
            The page to write.
        X, Y : array or DataFrame, optional
            Rows to test on. Those that the fit has not seen are shown as held-out.
        cross_validation : CrossValidation, optional
            The result of ``cross_validate`` on the fit's own table.

        Examples
        --------
        >>> import bpfast
        >>> X, y = bpfast.datasets.steel()
        >>> bpfast.train_restarts(X[:24], y[:24], n_starts=20).report("fit.html", X[24:], y[24:])
        """
        from bpfast.report.fit import Origin, fit_page

        fit_page(self, X, Y, cross_validation, Origin(self._notes)).write(path)

    def plot(self, X: Any = None, Y: Any = None, *, output: int | str = 0, ax: Any = None) -> Any:
        """Draw the one plot that says most about this fit.

        For one input, that is the rows, the curve and its bands. For more, it is the outputs
        against the targets, or a classifier's confusion matrix.

        Parameters
        ----------
        X, Y : array or DataFrame, optional
            Rows to test on. Those that the fit has not seen are shown as held-out.
        output : int or str
            The target to show, by its number or its name.
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. By default, new ones are made.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> import numpy as np
        >>> import bpfast
        >>> x = np.linspace(0, 3, 40)
        >>> bpfast.train_restarts(x, np.sin(x), n_starts=4).plot().figure.savefig("curve.png")
        """
        from bpfast.report.fit import fit_plot

        return fit_plot(self, X, Y, output, ax)

    def _repr_html_(self) -> str:
        from bpfast.report.fit import Origin, fit_summary

        return str(fit_summary(self, Origin(self._notes)).fragment())

    @cached_property
    def _histories(self) -> tuple[list[Array], list[Array]]:
        return self._log.histories()

    @property
    def history(self) -> list[Array]:
        """Each start's training loss, from before its first update to its last epoch."""
        return self._histories[0]

    @property
    def history_epochs(self) -> list[Array]:
        """The epoch of each entry in ``history``; long histories are thinned."""
        return self._histories[1]

    def describe(self) -> list[str]:
        """What was run and what was chosen.

        :meta private:
        """
        methods = dict.fromkeys(self._log.recipe(k).describe() for k in self.committee)
        names, counts = np.unique(self.status, return_counts=True)
        ends = ", ".join(
            f"{count} {ENDINGS.get(name, name)}" for name, count in zip(names, counts, strict=True)
        )
        effective = self._log.records["effective_weights"][self.committee]
        return [
            f"bpfast: {len(self.losses):,} starts in {self.seconds:.3g} s on {self.backend} "
            f"({ends})",
            f"model: {self.model.describe()}"
            + f", {effective[0]:.1f} effective"
            * bool(len(effective) == 1 and effective[0] and not self._finished),
            self.model.describe_cost(),
            f"trained by {' and '.join(methods)}, chosen by {self.ranked_by}",
            *self._notes,
            *[f"validation rows: {s.describe()}" for s in [self.split] if s and not s.independent],
            *self._scales(),
            *[str(self.tolerance)] * bool(self.tolerance and self.tolerance.met),
        ]

    def _scales(self) -> list[str]:
        """The transforms, and the errors in the terms that those of the targets suggest."""
        model, scores = self.model, self.scores.get("validation", self.scores["training"])
        inputs = model.committee[0].encoding.unscaled(len(model.inputs)).transforms
        targets = model.target_encoding.transforms
        columns = zip(
            model.outputs.labels("y") + model.inputs.labels("x"), targets + inputs, strict=True
        )
        used = [f"{kind} of {name}" for name, kind in columns if kind]
        relative = [
            f"{name}: {scores.kind} median relative error {100 * scores.relative_error[k]:.3g}%"
            for k, name in enumerate(self.target_names)
            if targets[k] and isinstance(scores, Scores)
        ]
        return [f"transforms: {list_names(used, 12)}"] * bool(used) + relative

    @property
    def target_names(self) -> list[str]:
        """:meta private:"""
        return self.model.outputs.labels("y") if self.model.classes is None else ["class"]

    def cautions(self) -> list[Message]:
        """Reasons not to trust the model yet.

        :meta private:
        """
        held = self.scores.get("validation")
        if held is None:
            doubts = [
                Message(
                    "Training error is not accuracy on new rows: ",
                    Option("validation", 0.2),
                    " estimates that.",
                )
            ]
        else:
            doubts = [
                Message(f"{name}: on validation rows, no clear gain over predicting the mean")
                for output, name in enumerate(self.target_names)
                if held.r2[output] < CLEAR_GAIN
            ]
        return doubts + self.requirement_doubts + self.split_doubts() + self.wild_values

    def split_doubts(self) -> list[Message]:
        """:meta private:"""
        if self.split is None or self.split.other is None:
            return []
        both = (self.scores["validation"], self.other_scores)
        return [self.split.doubt([scores.headline() for scores in both if scores])]

    def __repr__(self) -> str:
        scores = [
            f"{name}: {figures.line(output)}"
            for output, name in enumerate(self.target_names)
            for figures in reversed(self.scores.values())
        ]
        return "\n".join([*self.describe(), *scores, *map(str, self.cautions())])
