"""``bpfast forecast``."""

from __future__ import annotations

from argparse import Namespace
from typing import Any

import numpy as np
import pandas as pd

from bpfast import forecast, load
from bpfast.cli.console import finish, say
from bpfast.cli.files import REPORTS, destination, table_of
from bpfast.cli.settings import level_of, training_options, word_or_number, worded
from bpfast.io.names import find_columns
from bpfast.io.series import select_series
from bpfast.io.writing import SUFFIXES, write_table
from bpfast.series.fitted import FittedForecaster
from bpfast.utils.errors import InputError, Option


def run(arguments: Namespace) -> None:
    out = destination(arguments, arguments.out, "--out", SUFFIXES)
    report = destination(arguments, arguments.report, "--report", REPORTS)
    saved = destination(arguments, arguments.save, "--save", (".json",))
    options = _options(arguments)
    fitted = _fitted(arguments.model, options) if arguments.model else None
    targets, inputs = arguments.target, arguments.inputs
    if fitted:
        targets = targets or (fitted.names if fitted.named else None)
        inputs = inputs or (fitted.inputs and fitted.inputs.names)
    table = table_of(arguments)
    inputs = find_columns(inputs, table.names, Option("inputs"))
    if inputs and not targets:
        numbers = [name for name in table.names if table.kind(name) == "numbers"]
        targets = [name for name in numbers if name not in (*inputs, arguments.time)][-1:]
    series, notes = select_series(table, targets, arguments.time)
    notes = [*table.notes, *notes]
    say(arguments, *(f"Note: {worded(note)}" for note in notes))
    horizon = max(1, min(12, len(series) // 5))
    if inputs:
        for name in {*inputs} & {*pd.DataFrame(series).columns}:
            raise InputError(f"{name!r} cannot be both a series and an input")
        options["inputs"] = select_series(table, inputs, arguments.time)[0]
        horizon = _empty_last_rows(series)
    horizon = word_or_number(arguments.horizon) if arguments.horizon else horizon
    result = (fitted.forecast if fitted else forecast)(series, horizon, **options)
    say(arguments, result.summary(worded))
    if out:
        write_table(result.to_frame().reset_index(allow_duplicates=True), out, table.decimal)
    if report:
        result.report(report)
    if saved:
        result.save(saved)
    notes += result.series.notes
    finish(
        arguments,
        result.to_dict() | {"notes": notes},
        forecast=out,
        report=report,
        forecaster=saved,
    )


def _fitted(path: str, options: dict[str, Any]) -> FittedForecaster:
    options.pop("progress", None)
    for name in options.keys() - {"level"}:
        raise InputError(Option("model"), " is trained already, so it takes no ", Option(name))
    if not isinstance(fitted := load(path), FittedForecaster):
        raise InputError(f"{path} holds no forecaster: make one with ", Option("save"))
    return fitted


def _empty_last_rows(series: Any) -> int:
    empty = pd.DataFrame(series).sort_index().isna().all(axis=1).to_numpy()
    if not empty[-1]:
        raise InputError(
            Option("inputs"),
            " needs their future: add rows at the end with the inputs, and the series left empty",
        )
    return int(np.argmin(empty[::-1])) or len(empty)


def _options(arguments: Namespace) -> dict[str, Any]:
    options = training_options(arguments)
    if arguments.lags:
        lags = [word_or_number(lag) for lag in arguments.lags.split(",") if lag]
        options["lags"] = lags if "," in arguments.lags else lags[0]
    if arguments.season:
        options["season"] = word_or_number(arguments.season)
    if arguments.trend:
        options["trend"] = arguments.trend == "yes"
    if arguments.loss:
        options["loss"] = arguments.loss
    if arguments.level:
        options["level"] = level_of(arguments.level, "level")
    return options
