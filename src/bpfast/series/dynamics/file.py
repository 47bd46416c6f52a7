"""A system's file. docs/dynamic-systems.md defines it."""

from __future__ import annotations

from bpfast.model.json_fields import Field
from bpfast.series import files
from bpfast.series.dynamics.stepping import Stepper
from bpfast.series.dynamics.system import System
from bpfast.utils.checks import real_number
from bpfast.utils.files import FilePath


def save(system: System, path: FilePath) -> None:
    entries = {
        "inputs": files.columns_entry(system.inputs),
        "outputs": files.columns_entry(system.outputs),
        "interval": system.interval,
        "lags": [view._asdict() for view in system.stepper.lags],
        "rest": system.rest.tolist(),
        "rmse": system.rmse.tolist(),
        "linear_rmse": system.linear_rmse.tolist(),
        "held_steps": system.held_steps,
        "notes": system.notes,
        "model": files.model_entry(system.model),
    }
    files.write(path, "system", entries)


def read(root: Field) -> System:
    inputs, outputs = files.read_columns(root["inputs"]), files.read_columns(root["outputs"])
    count, channels = len(outputs), len(outputs) + len(inputs)
    lags = tuple(files.read_view(entry, channels, count) for entry in root["lags"].entries())
    root["lags"].require(not any(view.difference for view in lags), "have no differences")
    model = files.read_model(root["model"], lags, count)
    root["model"]["flat_output"].require(not model.outputs.flat, "be false")
    rmse = root["rmse"].numbers(count)
    root["rmse"].require((rmse >= 0).all(), "not be negative")
    return System(
        Stepper(model, lags),
        inputs,
        outputs,
        root["rest"].numbers(channels),
        root["interval"].unless_null(lambda f: real_number(f.place, f.value, zero=False)),
        rmse,
        root["linear_rmse"].numbers(count),
        root["held_steps"].count(),
        root["notes"].texts(),
    )
