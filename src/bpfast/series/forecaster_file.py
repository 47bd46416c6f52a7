"""A fitted forecaster's file. docs/forecasting.md defines it."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from bpfast.model.json_fields import Field
from bpfast.model.json_values import decode, encode
from bpfast.series import files
from bpfast.series.fitted import FittedForecaster
from bpfast.series.forecaster import Adjustment, Forecaster
from bpfast.series.intervals import Calibration
from bpfast.series.members import LagModel
from bpfast.series.scatter import Scatter
from bpfast.series.transform import TRANSFORMS, Transform
from bpfast.series.wild import Screening
from bpfast.utils.arrays import Array
from bpfast.utils.checks import real_number
from bpfast.utils.display import plain
from bpfast.utils.files import FilePath

if TYPE_CHECKING:
    from bpfast.series.timeline import Timeline

GRID_TIMES = 13  # enough to tell months and working days from steps of even length


def save(fitted: FittedForecaster, path: FilePath) -> None:
    forecaster = fitted.forecaster
    parts = zip(forecaster.adjustments, forecaster.scatters, forecaster.members, strict=True)
    entries = {
        "names": fitted.names,
        "named": fitted.named,
        "flat": fitted.flat,
        "points": forecaster.points,
        "times": fitted.timeline and _times_entry(fitted.timeline),
        "inputs": fitted.inputs and files.columns_entry(fitted.inputs),
        "missing": encode(fitted.screening.missing),
        "robust": fitted.screening.robust,
        "calibration": plain(fitted.calibration._asdict()),
        "series": [_series_entry(*part) for part in parts],
    }
    files.write(path, "forecaster", entries)


def read(root: Field) -> FittedForecaster:
    names, inputs = root["names"].texts(), root["inputs"].unless_null(files.read_columns)
    root["names"].require(names, "not be empty")
    count, input_count = len(names), len(inputs) if inputs else 0
    entries, calibration = root["series"].entries(count), root["calibration"]
    forecaster = Forecaster(
        tuple(_read_adjustment(entry, input_count) for entry in entries),
        tuple(_read_members(e["members"], count, input_count) for e in entries),
        scatters=tuple(_read_scatter(entry["scatter"]) for entry in entries),
        points=root["points"].count(),
    )
    steps = len(calibration["trials"].entries())
    trials, first = calibration["trials"].numbers(steps, count), calibration["first"].numbers(count)
    calibration.require((trials >= 0).all() and (first > 0).all(), "hold counts and sizes")
    return FittedForecaster(
        forecaster,
        Calibration(trials, calibration["measured"].numbers(steps, count, null=np.nan), first),
        Screening(root["missing"].converted(decode), root["robust"].of_kind(bool)),
        names,
        root["named"].of_kind(bool),
        root["flat"].of_kind(bool),
        root["times"].unless_null(lambda field: field.converted(_read_times)),
        inputs,
    )


def _series_entry(
    adjustment: Adjustment, scatter: Scatter, members: tuple[LagModel, ...]
) -> dict[str, Any]:
    return {
        "transform": plain(vars(adjustment.transform)),
        "season": adjustment.shape.tolist(),
        "input_seasons": adjustment.input_shapes.tolist(),
        "scatter": plain(scatter._asdict()),
        "members": [
            {
                "views": plain([view._asdict() for view in member.views]),
                "noise": member.noise,
                "weight": member.weight,
                "model": files.model_entry(_bare(member)),
            }
            for member in members
        ],
    }


def _bare(member: LagModel) -> Any:
    """A forecast only asks a member's model to predict."""
    return replace(member.model, uncertainty=None, provenance={}, domain=None)


def _number(field: Field) -> float:
    return real_number(field.place, field.value)


def _list(field: Field) -> Array:
    field.require(field.entries(), "not be empty")
    return field.numbers(len(field.value))


def _read_adjustment(field: Field, inputs: int) -> Adjustment:
    own, shape = field["transform"], _list(field["season"])
    transform = Transform(
        own["name"].unless_null(lambda name: name.word(TRANSFORMS)),
        real_number(own["unit"].place, own["unit"].value, zero=False),
        _number(own["knee"]),
        float(own["floor"].numbers(null=-np.inf)),
    )
    return Adjustment(transform, shape, field["input_seasons"].numbers(len(shape), inputs))


def _read_scatter(field: Field) -> Scatter:
    levels = _list(field["levels"])
    factors = field["factors"].numbers(len(levels))
    size, widest = _number(field["size"]), _number(field["widest"])
    return Scatter(size, _list(field["draws"]), levels, factors, widest)


def _read_members(field: Field, series: int, inputs: int) -> tuple[LagModel, ...]:
    members = []
    for entry in field.entries():
        listed = entry["views"].entries()
        views = tuple(files.read_view(view, series * (1 + inputs), series) for view in listed)
        model = files.read_model(entry["model"], views, 1)
        entry["model"]["flat_output"].require(model.outputs.flat, "be true")
        members.append(LagModel(views, model, _number(entry["noise"]), _number(entry["weight"])))
    field.require(members, "not be empty")
    return tuple(members)


def _times_entry(timeline: Timeline) -> dict[str, Any]:
    times = timeline.times(GRID_TIMES)
    zone = getattr(times, "tz", None)
    name = getattr(zone, "key", None) or getattr(zone, "zone", None)
    return {"first": encode(times.tolist()), "zone": name}


def _read_times(entry: dict[str, Any]) -> Timeline:
    import pandas as pd

    from bpfast.series.timeline import place_rows

    times = decode(entry.get("first"))
    if zone := entry.get("zone") or getattr(next(iter(times), None), "tz", None):
        times = pd.to_datetime(times, utc=True).tz_convert(zone)
    return place_rows(pd.Index(times))[0]
