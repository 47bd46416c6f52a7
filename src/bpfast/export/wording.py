"""Users' names inside generated code: file names as identifiers, and the rest as inert comments."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterable, Sequence
from itertools import chain, count
from math import isfinite

import numpy as np

from bpfast.data.columns import Columns
from bpfast.export.intervals import has_curve_intervals, why_no_intervals
from bpfast.model.model import Model
from bpfast.model.parameters import ParameterLayout
from bpfast.utils.arrays import Array

MAX_LABEL_LENGTH = 60


def identifier(stem: str) -> str:
    """Letters beyond ASCII are spelled by their codes, so that such names stay distinct."""
    spelled = "".join(f"u{ord(c):x}" if c.isalnum() and not c.isascii() else c for c in stem)
    name = "_".join(re.findall("[A-Za-z0-9]+", spelled))
    return name if name[:1].isalpha() else f"net_{name}".rstrip("_")


def quoted(label: object) -> str:
    """On one line, and with nothing that a compiler or preprocessor acts on in a comment."""
    text = str(label)
    text = repr(text if len(text) <= MAX_LABEL_LENGTH else text[:MAX_LABEL_LENGTH] + "...")
    return re.sub(r"(?<=/)\*|\*(?=/)|\?(?=\?)", lambda found: f"\\x{ord(found[0]):x}", text)


def plain_text(label: object) -> str:
    """On one line, and without the characters that XML cannot hold."""
    return re.sub("[\\x00-\\x1f\\x7f-\\x9f\\ud800-\\udfff\\ufffe\\uffff]", " ", str(label))


def distinct(names: Iterable[str]) -> list[str]:
    """A name that is taken, in any case of its letters, gets a number."""
    found: dict[str, str] = {}
    for name in names:
        numbered = chain([name], (f"{name}_{number}" for number in count(2)))
        free = next(each for each in numbered if each.casefold() not in found)
        found[free.casefold()] = free
    return list(found.values())


def output_labels(model: Model) -> list[str]:
    if model.classes is None:
        return model.outputs.labels("y")
    return [f"probability_{label}" for label in model.classes]


def own_errors(model: Model) -> tuple[str, Array]:
    """The kind of rows that the model was scored on, and its RMSE there, or NaN, by output."""
    scores = model.provenance.get("scores", {})
    kind = "validation" if "validation" in scores else "training"
    return kind, np.full(len(model.outputs), np.array(scores.get(kind, {}).get("rmse"), float))


def description(model: Model, marker: str, index: str, base: int, notes: Sequence[str] = ()) -> str:
    """A comment on the model and its columns. ``index`` is a pattern such as ``{}[{}]``."""
    lines = textwrap.wrap(f"Written by bpfast: {model.describe()}.", 96)
    lines += ["", *notes] * bool(notes)
    lines += ["", "Inputs, in original units, with their training ranges:"]
    lines += column_lines(model.inputs, "x", index, base)
    if len(model.categories) > len(model.inputs.embeddings):
        lines += ["An input named 'column=level' is 1 for that level, and otherwise 0."]
    for name, _, levels, embedding in model.inputs.variables:
        if embedding is not None:
            lines += [f"For each level of {quoted(name)}, its numbered inputs are:"]
            for level, row in zip(levels, embedding.tolist(), strict=True):
                numbers = textwrap.wrap(", ".join(map(repr, row)), 92)
                lines += [f"  {quoted(level)}", *(f"    {line}" for line in numbers)]
    if model.inputs.codes:
        lines += ["A code is a gap, exactly like NaN, in the input beside which it is listed."]
    if model.classes is None:
        lines += ["Outputs:", *column_lines(model.outputs, "y", index, base)]
    else:
        lines += ["Outputs, the probabilities of the classes:"]
        lines += [
            f"  {index.format('y', k)} {quoted(c)}" for k, c in enumerate(model.classes, base)
        ]
    return "\n".join(f"{marker} {line}".rstrip() for line in lines)


def interval_routines(model: Model) -> dict[str, float]:
    """The name of each that the model has, and whether it counts the noise."""
    if why_no_intervals(model):
        return {}
    return {"predict_interval": 1.0} | (
        {"curve_interval": 0.0} if has_curve_intervals(model) else {}
    )


def intervals_note(model: Model, marker: str, prefix: str) -> str:
    """``prefix`` begins a call."""
    reason = why_no_intervals(model)
    lines = textwrap.wrap(f"There are no intervals: {reason}.", 96) if reason else []
    for name, noisy in interval_routines(model).items():
        held = "a new observation" if noisy else "the true curve"
        lines += [f"{prefix}{name}(x, level, low, high)"]
        lines += [f"    Bounds that are meant to hold {held} with that chance, such as 0.9."]
    return "\n".join(f"{marker} {line}" for line in lines)


def parameters_note(layout: ParameterLayout, marker: str) -> str:
    """What the comment on the parameters must add for this model."""
    lines = [
        "The parameters end with any units other than 1, of each encoding and then of the outputs,",
        "and any floors of the outputs. A transform acts on value / unit.",
    ]
    return "".join(f"\n{marker} {line}" for line in lines) * layout.has_units_or_floors


def column_lines(columns: Columns, stem: str, index: str, base: int) -> list[str]:
    lines = []
    codes: dict[int, list[str]] = {}
    for column, code in columns.codes:
        codes.setdefault(column, []).append(repr(float(code)))
    for k, (low, high) in enumerate(zip(columns.low, columns.high, strict=True)):
        name = f" {quoted(columns.names[k])}" if columns.names else ""
        gap = ", or NaN for a gap" * bool(stem == "x" and columns.gaps[k])
        lines.append(f"  {index.format(stem, k + base)}{name}: {low:g} to {high:g}{gap}")
        if stem == "x" and k in codes:
            refused = "" if columns.gaps[k] else ", which give NaN"
            lines.append(f"    codes for a gap{refused}: {', '.join(codes[k])}")
        if columns.floor is not None and isfinite(columns.floor[k]):
            lines.append(f"    never predicted below its floor, {columns.floor[k]:g}")
        if k in columns.fractions:
            lines.append("    and then divided by the sum of all such fractions")
    return lines


def in_lines(items: Iterable[str], each: int) -> list[str]:
    listed = list(items)
    return [", ".join(listed[first : first + each]) for first in range(0, len(listed), each)]
