"""What a reader of a fit needs first: how wrong it will be on new rows, and how that is known."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from bpfast.model.scores import CLEAR_MARGIN, AnyScores, ClassScores
from bpfast.report.evaluation import Evaluation
from bpfast.report.markup import tag
from bpfast.report.page import Page
from bpfast.studies.cross_validation import CrossValidation
from bpfast.utils.display import TextTable, cell_text
from bpfast.utils.text import counted

if TYPE_CHECKING:
    from bpfast.training.result import Fit


class Origin(NamedTuple):
    """What the caller knows about a fit's table, and how it speaks to its user."""

    notes: Sequence[Any] = ()
    facts: Sequence[tuple[str, Any]] = ()  # such as the file, and the rows that were left out
    targets: Sequence[str] = ()  # their names, if the fit does not know them
    untested: str = (
        "For a held-out error, give the report rows to test on, or the result of cross_validate."
    )
    wording: Callable[[Any], str] = str


def add_verdict(
    page: Page, fit: Fit, evaluation: Evaluation, folded: CrossValidation | None, origin: Origin
) -> None:
    """Rows that the user set aside come before cross-validation, and that before validation."""
    kind, names = evaluation.choose(None), origin.targets or fit.target_names
    decisive = None if kind == "held-out" else folded
    scores = decisive.scores if decisive else evaluation.scores[kind]
    if scores.kind == "training":
        page.findings(
            "Nothing is known of this model's error on new rows. Training error is not accuracy. "
            + origin.untested
        )
    else:
        figure = "rows right" if isinstance(scores, ClassScores) else "RMSE"
        rows = [
            [name, tag("b", _figure(scores, k)), _verdict(scores, decisive, k)]
            for k, name in enumerate(names)
        ]
        page.table(TextTable("", ["target", f"{scores.kind} {figure}", "verdict"], rows), "verdict")
    if scores.kind == "validation":
        page.findings(
            "The validation rows helped to choose this model, so new rows may fare worse. "
            + origin.untested
        )
    if folded and not decisive:
        weak = (k for k in range(len(names)) if folded.unbeaten(k))
        page.findings(*(f"{names[k]}, in cross-validation: {folded.conclusion(k)}" for k in weak))
    doubts = folded.doubts() if folded else fit.split_doubts() * (kind != "held-out")
    page.findings(*map(origin.wording, [*doubts, *fit.requirement_doubts, *fit.wild_values]))

    inputs = counted(len(fit.model.inputs.variables), "input")
    facts = [
        *origin.facts,
        ("Trained on", f"{counted(fit.scores['training'].rows, 'row')} of {inputs}"),
        ("Tested on", _split(fit, scores, decisive)),
        *(("Note", note) for note in (*evaluation.notes, *origin.notes)),
    ]
    page.table(TextTable("", [], [[name, origin.wording(text)] for name, text in facts]), "facts")


def _figure(scores: AnyScores, target: int) -> str:
    if isinstance(scores, ClassScores):
        return f"{scores.accuracy:.1%}"
    return cell_text(scores.rmse[target])


def _verdict(scores: AnyScores, folded: CrossValidation | None, target: int) -> str:
    r2, classes = scores.r2[target], isinstance(scores, ClassScores)
    if folded:
        text = folded.conclusion(target)
    elif r2 != r2:
        text = f"the {scores.kind} rows are too few or too alike to judge the network by."
    else:
        # A log loss is in proportion to 1 - R², and an RMSE to its root.
        clear = 1 - r2 < CLEAR_MARGIN ** (1 if classes else 2)
        rule = "guessing by class frequency" if classes else "predicting the mean"
        comparison = "beats" if clear else "is no better than"
        text = f"on {scores.kind} rows, the network {comparison} {rule}."
    return text[0].upper() + text[1:] + ("" if classes or not r2 > 0 else f" {_explained(r2)}")


def _explained(r2: float) -> str:
    share = "over 99.9%" if r2 > 0.999 else f"{r2:.1%}"
    return f"It explains {share} of the variance."


def _split(fit: Fit, scores: AnyScores, folded: CrossValidation | None) -> str:
    rows = counted(scores.rows, "row")
    if folded:
        return f"{rows}, each by a fit that never saw it: {folded.folds.describe()}"
    if scores.kind == "training":
        return "no rows"
    if scores.kind == "held-out":
        return f"{rows} that were given to the report, and that the fit never saw"
    if fit.split is None:
        return f"{rows} that were given for validation"
    how = "divided at random" if fit.split.independent else fit.split.describe()
    return f"{rows} in validation: {how}"
