"""The batch recipe and its studies on 30 heats of steel, then the default call beside it."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bpfast import datasets
from bpfast.model.scores import Scores
from bpfast.report import plots
from bpfast.report.evaluation import Evaluation
from bpfast.report.fit import accuracy_plots
from bpfast.report.page import Page
from bpfast.report.plots.style import RED, finish
from bpfast.studies.cross_validation import cross_validate
from bpfast.studies.sweep import sweep
from bpfast.training.job import Diverged
from bpfast.training.restarts import train_restarts
from bpfast.training.result import Fit
from bpfast.utils.display import TextTable, cell_text

RECIPE: dict[str, Any] = {
    "method": "gd",
    "hidden": 12,
    "activation": "logistic",
    "init": (0, 1),
    "scale": (-1, 1),
    "learning_rate": 0.035,
    "epochs": 4000,
    "goal": 0.003**2 / 30,
}
# Each study's heading, the option it varies, its values, and its epochs.
STUDIES: list[tuple[str, str, list[Any], int]] = [
    ("Epochs", "epochs", [20, 60, 180, 500, 1000, 2000], 0),
    ("Hidden units", "hidden", [4, 6, 8, 10, 12, 16], 1000),
    ("Learning rate", "learning_rate", [0.1, 0.05, 0.02, 0.01, 0.005, 0.001], 500),
    ("Target noise", "target_noise", [0.0, 0.01, 0.2, 0.8], 4000),
]
STUDY_STARTS = 16


def study() -> tuple[Page, list[str]]:
    *inputs, target = datasets.steel_columns()
    x, y = datasets.steel()
    X, Y = pd.DataFrame(x, columns=inputs), pd.Series(y, name=target)
    page = Page("Steel: the temperature at which refining starts")
    recipe, default = train_restarts(X, Y, 200, **RECIPE), train_restarts(X, Y)
    folded = cross_validate(X, Y), cross_validate(X, Y, n_starts=200, **RECIPE)

    rows = {
        "batch recipe": (recipe.scores["training"], folded[1].scores),
        "default call": (default.scores["training"], folded[0].scores),
        "linear model": (None, folded[0].baselines["linear"]),
        "the mean": (None, folded[0].baselines["mean"]),
    }
    comparison = TextTable(
        "RMSE in °C (held-out: 5-fold cross-validation)",
        ["model", "training", "held-out"],
        [
            [name, *(s.rmse[0] if isinstance(s, Scores) else "" for s in pair)]
            for name, pair in rows.items()
        ],
    )
    findings = [
        f"On new heats the {name} is no clear gain over the {' or the '.join(unbeaten)} baseline."
        for name, result in zip(("default call", "batch recipe"), folded, strict=True)
        if (unbeaten := result.unbeaten())
    ]
    introduction = (
        f"30 heats, 13 inputs. The batch recipe's 200 starts of 4000 epochs took "
        f"{recipe.seconds:.2g} s, and the default call {default.seconds:.2g} s."
    )
    page.text(introduction)
    page.table(comparison)
    page.findings(*findings)

    page.heading("The batch recipe")
    page.text(
        "12 logistic units, weights drawn from (0, 1), columns scaled to [-1, 1], gradient descent "
        "at a rate of 0.035. It fits the 30 heats closely, which says nothing about new ones."
    )
    accuracy_plots(page, Evaluation.of(recipe).with_folds(folded[1]), "held-out", "training")
    page.plots(partial(plots.error_curves, recipe), partial(plots.final_errors, recipe))
    lines = [_vary(page, X, Y, *each) for each in STUDIES]
    page.heading("The recipe's weights")
    page.table(_weights(recipe, inputs))

    page.heading("The default call")
    page.text(*default.describe())
    accuracy_plots(page, Evaluation.of(default).with_folds(folded[0]), "held-out", "training")
    page.plots(partial(plots.importance, default), partial(plots.final_errors, default))
    page.heading("Predictions")
    columns = y, recipe.predict(X), folded[1].predictions, default.predict(X), folded[0].predictions
    header = [f"{m}, {kind}" for m in ("recipe", "default") for kind in ("training", "held-out")]
    heats = [[k, *(f"{v:.1f}" for v in row)] for k, row in enumerate(np.transpose(columns))]
    page.table(TextTable("Temperatures in °C", ["row", "measured", *header], heats))
    return page, [introduction, *lines, str(comparison), *findings]


def _vary(page: Page, X: Any, Y: Any, title: str, option: str, values: list, epochs: int) -> str:
    fixed = {**RECIPE, "epochs": epochs, "n_starts": STUDY_STARTS}
    fixed.pop(option, None)
    fits: list[Fit | None] = []
    for value in values:
        try:
            fits.append(train_restarts(X, Y, **fixed, **{option: value}))
        except Diverged:
            fits.append(None)
    result = sweep(X, Y, {option: values}, **fixed)

    page.heading(title)
    length = f", {epochs} epochs each" * bool(epochs)
    page.text(f"The recipe on all 30 heats with {STUDY_STARTS} starts{length}.")
    noisy = option == "target_noise"
    if noisy:
        page.text("The curves are taken against the noisy targets, and the table against the true.")
    draw = plots.error_curves if noisy else plots.by_row
    panels = [
        partial(_panel, draw, fit, f"{option} {v:g}") for v, fit in zip(values, fits, strict=True)
    ]
    page.plots(*panels, size="half" if len(panels) % 3 else "third")
    page.text("The same settings in cross-validation, where each fit trains on 24 heats.")
    page.plots(partial(plots.sweep, result))
    page.table(result.table())
    cells = [
        ["diverged" if s.diverged else cell_text(e.model[0], 3) for e in (s.training, s.held_out)]
        for s in result.settings
    ]
    return str(
        TextTable(
            f"{title}: RMSE in °C over 5 folds",
            [option, *(f"{value:g}" for value in values)],
            list(zip(["training", "held-out"], *cells, strict=True)),
        )
    )


def _panel(draw: Any, fit: Fit | None, setting: str, ax: Axes) -> None:
    if fit is None:
        ax.text(0.5, 0.5, "every start diverged", color=RED, ha="center", transform=ax.transAxes)
        ax.set(xticks=[], yticks=[])
        finish(ax, setting, "", "", legend=False)
    else:
        title = draw(fit, ax=ax).get_title("left")
        ax.set_title(f"{setting}\n{title}", loc="left", fontsize="medium")


def _weights(fit: Fit, inputs: list[str]) -> TextTable:
    (first, biases), (last, bias) = fit.best.layers
    rows = zip([*inputs, "bias", "to the output"], [*first.T, biases, last[0]], strict=True)
    return TextTable(
        f"The best start's weights, for scaled values. The output's bias is {bias[0]:.2f}.",
        ["hidden unit", *map(str, range(1, len(biases) + 1))],
        [[name, *(f"{weight:.2f}" for weight in weights)] for name, weights in rows],
    )
