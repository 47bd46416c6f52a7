"""A fit as a page, in a notebook, and as one plot."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

from matplotlib.axes import Axes

from bpfast.report import plots
from bpfast.report.effects import Effects
from bpfast.report.evaluation import Evaluation
from bpfast.report.inputs import add_effects, charted_grids, views_of
from bpfast.report.page import Page
from bpfast.report.profiler import add_profiler
from bpfast.report.summaries import MAX_PLOTTED_TARGETS, score_table, targets_left_out
from bpfast.report.verdict import Origin, add_verdict
from bpfast.studies.cross_validation import CrossValidation
from bpfast.utils.display import TextTable
from bpfast.utils.errors import InputError

if TYPE_CHECKING:
    from bpfast.training.result import Fit

KINDS = (
    "Training rows were fitted. Validation rows were used to stop or choose. Held-out rows were "
    "untouched, so their error is the one to expect on new rows."
)


def fit_page(fit: Fit, X: Any, Y: Any, folded: CrossValidation | None, origin: Origin) -> Page:
    if folded is not None and not isinstance(folded, CrossValidation):
        raise InputError("cross_validation must be the result of bpfast.cross_validate")
    evaluation, names = Evaluation.of(fit, X, Y), origin.targets or fit.target_names
    if folded is not None and (
        type(folded.scores) is not type(fit.scores["training"])
        or len(getattr(folded.scores, "rmse", names)) != len(names)
    ):
        raise InputError("cross_validation was made for other targets than this fit's")
    unnamed = fit.model.classes is not None and not origin.targets
    subject = f"{len(fit.model.outputs)} classes" if unnamed else ", ".join(names[:4])
    page = Page(f"Network for {subject}{', …' * (len(names) > 4)}")
    add_verdict(page, fit, evaluation, folded, origin)

    effects = Effects.of(fit)
    grids, views = charted_grids(effects), views_of(fit)
    if _has_one_input(fit):
        page.heading("The curve", "curve")
        _curves(page, fit, evaluation)
    else:
        page.heading("What matters, and how", "inputs")
        page.findings(*targets_left_out(fit))
        add_effects(page, effects, grids, views)

    page.heading("Profiler", "profiler")
    add_profiler(page, effects, grids, views)

    page.heading("Errors in detail", "errors")
    page.text(KINDS)
    _error_tables(page, fit, evaluation, folded, origin)
    page.findings(*targets_left_out(fit))
    tested = evaluation.with_folds(folded)
    if (kind := tested.choose(None)) != "training":
        accuracy_plots(page, tested, kind)

    page.heading("Training", "training")
    page.text(*fit.describe())
    accuracy_plots(page, evaluation, "training")
    page.plots(partial(plots.error_curves, fit), partial(plots.final_errors, fit))
    options = fit.model.provenance["options"]
    page.table(TextTable("Options", ["option", "value"], [*options.items()]))
    return page


def fit_summary(fit: Fit, origin: Origin) -> Page:
    page, evaluation = Page(), Evaluation.of(fit)
    add_verdict(page, fit, evaluation, None, origin)
    if _has_one_input(fit):
        _curves(page, fit, evaluation)
    _error_tables(page, fit, evaluation, None, origin)
    page.text(*(line for line in fit.describe() if line not in origin.notes))
    return page


def fit_plot(fit: Fit, X: Any, Y: Any, output: int | str, ax: Axes | None) -> Axes:
    if _has_one_input(fit):
        return plots.curve(fit, X, Y, output=output, ax=ax)
    if fit.model.classes is None:
        return plots.regression(fit, X, Y, output=output, ax=ax)
    return plots.confusion(fit, X, Y, ax=ax)


def accuracy_plots(page: Page, evaluation: Evaluation, *kinds: str) -> None:
    if evaluation.model.classes is not None:
        page.plots(*(partial(plots.confusion, evaluation, kind=kind) for kind in kinds))
        return
    page.plots(
        *(
            partial(plot, evaluation, kind=kind, output=output)
            for output in range(min(len(evaluation.names), MAX_PLOTTED_TARGETS))
            for kind in kinds
            for plot in (plots.by_row, plots.regression)
        )
    )


def _has_one_input(fit: Fit) -> bool:
    return len(fit.model.inputs.variables) == 1


def _curves(page: Page, fit: Fit, evaluation: Evaluation) -> None:
    count, shown = len(fit.model.outputs), range(len(fit.model.outputs))[:MAX_PLOTTED_TARGETS]
    if len(shown) < count:
        noun = "targets" if fit.model.classes is None else "classes"
        page.findings(f"The first {len(shown)} of {count:,} {noun} are plotted.")
    curves = (partial(plots.curve, evaluation, output=k) for k in shown)
    page.plots(*curves, size="whole" if count == 1 else "half")


def _error_tables(
    page: Page, fit: Fit, evaluation: Evaluation, folded: CrossValidation | None, origin: Origin
) -> None:
    rows = {}
    if folded is not None:
        models = {"network": folded.scores, **folded.baselines}
        rows = {f"{name}, held-out in cross-validation": s for name, s in models.items()}
    rows |= {f"network, {kind}": s for kind, s in reversed(evaluation.scores.items())}
    for output, name in enumerate(origin.targets or fit.target_names):
        page.table(score_table(name, output, rows))
