"""``bpfast fit``."""

from __future__ import annotations

import tempfile
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

from bpfast import Fit, Model, cross_validate, train_restarts
from bpfast.cli.console import finish, say, stage
from bpfast.cli.files import REPORTS, destination
from bpfast.cli.settings import worded
from bpfast.cli.study import Study
from bpfast.export import FORMATS, require_replaceable
from bpfast.model.scores import AnyScores, Scores
from bpfast.report.effects import Effects
from bpfast.report.summaries import score_table
from bpfast.report.verdict import Origin
from bpfast.studies.cross_validation import CrossValidation
from bpfast.utils.display import plain


def run(arguments: Namespace) -> None:
    out = destination(arguments, arguments.out, "--out", (".json", *FORMATS))
    report = destination(arguments, arguments.report, "--report", REPORTS)
    if out and out.suffix.lower() in FORMATS:  # a refused name must not cost a trained model
        require_replaceable(out, arguments.force)
        with tempfile.TemporaryDirectory() as folder:
            Model.from_layers([([[1]], [0])] * 2).export(Path(folder, out.name))
    study = Study(arguments)
    say(arguments, *study.lines(), "")

    stage(arguments, "Training")
    divides = study.options.get("method", "auto") == "auto" or "validation" in study.options
    unused: Any = (
        {} if divides else {"split": None, "groups": None}
    )  # they are then for the folds alone
    fit = train_restarts(study.data, None, **study.options | unused)
    say(arguments, *fit.describe(), "")
    origin = study.chosen.origin(study.table)
    # Kept now, so that Ctrl-C during the folds loses nothing.
    _keep(fit, {"table": origin, "held_out": None}, out, arguments.force)
    folded, untested = _cross_validate(study, fit, arguments)
    findings = (
        _conclusions(study, folded) if folded else [f"Training error is not accuracy. {untested}"]
    )
    findings += map(worded, folded.doubts() if folded else fit.split_doubts())
    findings += map(worded, [*fit.requirement_doubts, *fit.wild_values])
    held_out = {"network": folded.scores, **folded.baselines} if folded else {}
    rows = {f"{name}, held-out": s for name, s in held_out.items()}
    rows["network, training"] = fit.scores["training"]
    say(arguments, *([f"Held-out rows: {folded.folds.describe()}."] if folded else []))
    say(
        arguments, *(score_table(n, k, rows) for k, n in enumerate(study.chosen.targets)), *findings
    )

    figures = _figures(study, fit, held_out)
    if folded:
        fit.model = folded.calibrate(fit.model)
        _keep(fit, {"held_out": plain(figures["held_out"])}, out, arguments.force)
    if not out:
        say(arguments, "The model was not saved: --out model.json keeps it.")
    if report:
        stage(arguments, "Drawing the report")
        from bpfast.report.fit import fit_page  # matplotlib is slow to import

        source = Origin(study.notes(), study.facts(), study.chosen.targets, untested, worded)
        fit_page(fit, None, None, folded, source).write(report)
    if arguments.json:
        figures["importance"] = _importance(study, fit)
    finish(arguments, study.to_dict() | figures | {"findings": findings}, model=out, report=report)


def _keep(fit: Fit, record: dict[str, Any], out: Path | None, force: bool) -> None:
    """Adds the record to the model's provenance, and writes the model."""
    fit.model = replace(fit.model, provenance={**fit.model.provenance, **record})
    if out and out.suffix.lower() in FORMATS:
        fit.export(out, force=force)
    elif out:
        fit.save(out)


def _cross_validate(
    study: Study, fit: Fit, arguments: Namespace
) -> tuple[CrossValidation | None, str]:
    """Or else a sentence on why there is none. A fold that fails must not cost the model."""
    cause = "--folds is 0"
    if isinstance(study.options.get("init"), Model):
        cause = "the model in --init may have seen these rows"
    elif study.folds:
        stage(arguments, "Measuring the held-out error")
        data = fit.screening.applied_to(study.data) if fit.screening else study.data
        try:
            return cross_validate(data, None, study.fold_count, **study.options), ""
        except ValueError as error:
            cause = f"a fold failed: {worded(error)}"
    return None, f"There is no held-out error, since {cause}."


def _conclusions(study: Study, folded: CrossValidation) -> list[str]:
    findings = [f"{name}: {folded.conclusion(k)}" for k, name in enumerate(study.chosen.targets)]
    if count := study.chosen.possible_classes():
        findings.append(f"If its {count} values are class labels, pass --classify.")
    return findings


def _importance(study: Study, fit: Fit) -> dict[str, dict[str, float]]:
    """By target, and then by input, the most important first."""
    effects = Effects.of(fit)
    names, sizes = effects.names, effects.importance
    return {
        target: {names[i]: sizes[i, k] for i in effects.ranking(k)}
        for k, target in enumerate(study.chosen.targets)
    }


def _figures(study: Study, fit: Fit, held_out: dict[str, AnyScores]) -> dict[str, Any]:
    def entry(scores: AnyScores) -> dict[str, Any]:
        figures = {name: value for name, value in vars(scores).items() if name != "kind"}
        if isinstance(scores, Scores):
            figures["max_error_row"] = study.data.labels.to_numpy()[scores.max_error_row]
        else:
            figures["recall"] = scores.recall
        return figures

    check, labels = fit.tolerance, study.data.labels.to_numpy()
    return {
        "tolerance": check
        and {
            "met": check.met,
            "worst": check.worst,
            "row": labels[check.row],
            "target": check.target,
            "missed": labels[check.missed],
        },
        "model": fit.model.describe(),
        "classes": fit.model.classes,
        **{kind: entry(scores) for kind, scores in fit.scores.items()},
        "held_out": {name: entry(scores) for name, scores in held_out.items()} or None,
    }
