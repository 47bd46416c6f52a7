"""Opens any file that bpfast has saved. Those of systems and forecasters hold whole model files."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from bpfast.data.columns import Columns
from bpfast.model import file as model_file
from bpfast.model.json_fields import Field
from bpfast.model.migrations import MIGRATIONS
from bpfast.model.model import Model
from bpfast.series.windows import View
from bpfast.utils.checks import whole_number
from bpfast.utils.errors import InputError
from bpfast.utils.files import FilePath, write_atomically

READERS = {"system": "dynamics.file", "forecaster": "forecaster_file"}  # by the kind of file
VERSION = 1
MAX_REACH = 1_000_000  # steps back
_FORMAT = re.compile(rb'"format"\s*:\s*"bpfast-(system|forecaster)"')


def load(path: FilePath) -> Any:
    """Read what any release of bpfast has saved. Nothing in the file is executed.

    Parameters
    ----------
    path : str or Path
        A file written by the ``save`` of a model, a system or a forecast, or by a command.

    Returns
    -------
    Model, System or FittedForecaster

    Raises
    ------
    InputError
        If the file is cut short, foreign, inconsistent, or from a newer release.

    Examples
    --------
    >>> import bpfast
    >>> bpfast.Model.from_layers([([[2.0]], [1.0])]).save("line.json")
    >>> float(bpfast.load("line.json").predict(3.0))
    7.0
    """
    readable = Path(path).is_file() and os.path.getsize(path) <= model_file.MAX_BYTES
    content = Path(path).read_bytes() if readable else b""
    if not (found := _FORMAT.search(content)):
        return model_file.load(path)  # which also says what is wrong with any other file
    name, kind = os.fspath(path), found[1].decode()
    try:
        root = Field(json.loads(content))
        if (version := root["version"].count()) <= VERSION:
            return import_module(f"bpfast.series.{READERS[kind]}").read(root)
    except (ValueError, OverflowError, RecursionError) as error:
        raise InputError(f"{name} is not a valid {kind} file: {error}") from None
    raise InputError(f"{name} has the newer format version {version}: upgrade bpfast")


def write(path: FilePath, kind: str, entries: dict[str, Any]) -> None:
    if Path(path).suffix.lower() in model_file.CODE_SUFFIXES:
        raise InputError(f"save writes JSON, which {os.fspath(path)} should not hold")
    document = {"format": f"bpfast-{kind}", "version": VERSION, **entries}
    write_atomically(path, json.dumps(document, allow_nan=False).encode() + b"\n")


def model_entry(model: Model) -> Any:
    with TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model.json"))
        return json.loads(path.read_bytes())


def read_model(field: Field, views: Sequence[View], outputs: int) -> Model:
    """One from the lag table of these views to that many outputs."""
    version = field["version"].count()
    field["version"].require(version <= model_file.VERSION, "not be newer than this bpfast")
    for earlier in range(version, model_file.VERSION):
        field = MIGRATIONS[earlier](field)
    model, inputs = model_file._read_model(field), sum(len(view.lags) for view in views)
    fits = (len(model.inputs), len(model.outputs), model.classes is None) == (inputs, outputs, True)
    field.require(fits, f"take the {inputs} lags to {outputs} numbers")
    return model


def columns_entry(columns: Columns) -> dict[str, Any]:
    return {**model_file._columns_entry(columns), "flat": bool(columns.flat)}


def read_columns(field: Field) -> Columns:
    return replace(model_file._read_columns(field), flat=field["flat"].of_kind(bool))


def read_view(field: Field, channels: int, fed_back: int) -> View:
    """The first ``fed_back`` channels are predicted, so their present values cannot be read."""
    series = field["series"].index(channels)
    least = int(series < fed_back)
    lags = [whole_number(lag.place, lag.value, least, MAX_REACH) for lag in field["lags"].entries()]
    field["lags"].require(lags, "not be empty")
    return View(series, field["difference"].index(MAX_REACH), tuple(lags))
