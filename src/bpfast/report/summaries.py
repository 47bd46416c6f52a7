"""Results as tables and sentences: all that a notebook shows, and the top of a report."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from bpfast.model.scores import AnyScores, ClassScores, Scores
from bpfast.report.page import Page
from bpfast.utils.display import TextTable

if TYPE_CHECKING:
    from bpfast.series.result import Forecast
    from bpfast.studies.sweep_result import Sweep
    from bpfast.training.result import Fit

MAX_PLOTTED_TARGETS = 6  # each adds a chart for every input, and four plots


def score_table(name: str, output: int, rows: Mapping[str, AnyScores]) -> TextTable:
    classes = [
        [label, f"{s.rows:,}", s.log_loss, f"{s.accuracy:.1%}", s.recalls()]
        for label, s in rows.items()
        if isinstance(s, ClassScores)
    ]
    if classes:
        return TextTable(name, ["", "rows", "log loss", "right", "recall by class"], classes)
    numbers = [
        [label, f"{s.rows:,}", *(v[output] for v in (s.rmse, s.mae, s.r2, s.max_error))]
        for label, s in rows.items()
        if isinstance(s, Scores)
    ]
    return TextTable(name, ["", "rows", "RMSE", "MAE", "R²", "largest error"], numbers)


def targets_left_out(fit: Fit) -> list[str]:
    count = len(fit.target_names)
    note = f"The first {MAX_PLOTTED_TARGETS} of {count:,} targets are plotted."
    return [note] * (count > MAX_PLOTTED_TARGETS)


def sweep_summary(result: Sweep) -> Page:
    page = Page()
    page.text(result.describe())
    for output in range(len(result.names)):
        page.table(result.table(output))
    page.findings(*result.findings())
    return page


def forecast_summary(result: Forecast) -> Page:
    page = Page()
    page.text(result.describe(), *result.notes)
    for series in range(len(result.names)):
        page.table(result.table(series))
        page.table(result.backtest.table(series))
        page.findings(result.backtest.conclusion(series))
    return page
