"""A fit's targets, outputs and scores, by the kind of rows they come from."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from bpfast.data.dataset import Dataset, read_dataset
from bpfast.model.model import Model
from bpfast.model.predictions import Predictions
from bpfast.model.scores import AnyScores
from bpfast.utils.errors import InputError, Option

if TYPE_CHECKING:
    from bpfast.studies.cross_validation import CrossValidation
    from bpfast.training.result import Fit


@dataclass(eq=False)
class Evaluation:
    model: Model
    rows: dict[str, Predictions]
    scores: dict[str, AnyScores]
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, fit: Fit | Evaluation, X: Any = None, Y: Any = None) -> Evaluation:
        if isinstance(fit, Evaluation):
            return fit
        model = fit.model
        evaluation = cls(model, dict(fit.plotted_rows), dict(fit.scores))
        if (X is None) != (Y is None):
            raise InputError("X and Y go together: give both, or neither")
        if X is not None:
            data = read_dataset(X, Y, like=model)
            evaluation._add_test_rows(fit, data.take(data.weight > 0))
        return evaluation

    @property
    def names(self) -> list[str]:
        """Of the outputs."""
        return self.model.outputs.labels("y")

    def _add_test_rows(self, fit: Fit, data: Dataset) -> None:
        seen = fit.has_seen(data)
        if seen.any():
            self.notes.append(
                f"The fit has seen {seen.sum():,} of the {len(seen):,} rows in X and Y, "
                "so those are not counted as held-out."
            )
        if not seen.all():
            rows = Predictions.of(fit.model, data.take(~seen))
            self.rows["held-out"], self.scores["held-out"] = rows.thinned(), rows.scores("held-out")

    def with_folds(self, result: CrossValidation | None) -> Evaluation:
        """With its rows as the held-out ones, unless there are others. They have no inputs."""
        if result is None or "held-out" in self.scores:
            return self
        rows = self.rows | {"held-out": result.held_out.thinned()}
        return Evaluation(self.model, rows, self.scores | {"held-out": result.scores})

    def choose(self, kind: str | None) -> str:
        """Left out, the kind of rows that says most about new ones."""
        if kind is not None and kind not in self.scores:
            raise InputError(
                Option("kind"), f" must be among {list(self.scores)} here, not {kind!r}"
            )
        return kind or list(self.scores)[-1]
