"""``bpfast info``."""

from __future__ import annotations

import platform
from argparse import Namespace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from bpfast import __version__, load
from bpfast.cli.console import finish, say
from bpfast.cli.files import table_of
from bpfast.cli.settings import worded
from bpfast.data.columns import Columns
from bpfast.data.encoding import Encoding
from bpfast.kernels import load_kernel
from bpfast.model.model import Model
from bpfast.utils.display import TextTable
from bpfast.utils.threads import thread_count

Description = tuple[dict[str, Any], list[Any]]  # for --json, and as lines


def run(arguments: Namespace) -> None:
    if arguments.file is None:
        facts, lines = _installation()
    elif Path(arguments.file).suffix.lower() == ".json":
        facts, lines = _saved(load(arguments.file))
    else:
        facts, lines = _table(arguments)
    say(arguments, *lines)
    finish(arguments, facts)


def _installation() -> Description:
    facts = {
        "bpfast": __version__,
        "backend": load_kernel("auto").name,
        "threads": thread_count(None),
        "python": platform.python_version(),
        "platform": platform.platform(),
        **{package: version(package) for package in ("numpy", "numba", "pandas")},
    }
    return facts, [f"{name}: {value}" for name, value in facts.items()]


def _saved(saved: Any) -> Description:
    return _model(saved) if isinstance(saved, Model) else (saved.to_dict(), [saved])


def _model(model: Model) -> Description:
    sides = {"inputs": _columns(model.inputs, "x", [member.encoding for member in model.committee])}
    lines: list[Any] = [f"Model: {model.describe()}"]
    if model.classes is None:
        sides["targets"] = _columns(model.outputs, "y", [model.target_encoding])
    else:
        lines.append(f"Classes: {', '.join(map(str, model.classes))}")
    for side, columns in sides.items():
        rows = [[c["name"], c["low"], c["high"], c["transform"] or ""] for c in columns]
        caption = f"{side.capitalize()}, with their training ranges"
        lines.append(TextTable(caption, ["name", "low", "high", "transform"], rows))
    record = model.provenance
    held_out = {f"{name}, held-out": s for name, s in (record.get("held_out") or {}).items()}
    scores = held_out | {f"network, {kind}": s for kind, s in record.get("scores", {}).items()}
    if scores and model.classes is None:
        names = [f"RMSE of {column['name']}" for column in sides["targets"]]
        lines.append(
            TextTable("Errors", ["", *names], [[k, *s["rmse"]] for k, s in scores.items()])
        )
    elif scores:
        rows = [[kind, s["log_loss"], f"{s['accuracy']:.1%}"] for kind, s in scores.items()]
        lines.append(TextTable("Errors", ["", "log loss", "right"], rows))
    if options := record.get("options"):
        lines.append(f"Options: {', '.join(f'{name}={v}' for name, v in options.items())}")
    facts = {
        "model": model.describe(),
        "weights": model.n_weights,
        **sides,
        "classes": model.classes,
        "categories": dict(model.categories),
        "provenance": dict(record),
    }
    return facts, lines


def _columns(side: Columns, stem: str, encodings: list[Encoding]) -> list[dict[str, Any]]:
    how = {c: t for e in encodings for c, t in zip(e.source, e.transforms, strict=True) if t}
    return [
        {"name": name, "low": side.low[c], "high": side.high[c], "transform": how.get(c)}
        for c, name in enumerate(side.labels(stem))
    ]


def _table(arguments: Namespace) -> Description:
    from bpfast.io.roles import why_no_input
    from bpfast.io.sheet import cell_text
    from bpfast.utils.text import counted

    table, columns = table_of(arguments), []
    for number, name in enumerate(table.names, 1):
        kind = table.kind(name)
        values = (table.numbers(name) if kind == "numbers" else table.frame[name]).dropna()
        ends = (
            [None] * 2 if values.empty or name in table.unread_dates else values.agg(["min", "max"])
        )
        low, high = (end if kind == "numbers" else cell_text(end) for end in ends)
        columns.append(
            {
                "number": number,
                "name": name,
                "kind": kind,
                "missing": len(table.frame) - len(values),
                "lowest": low,
                "highest": high,
                "left out as": why_no_input(table, name) or "",
            }
        )
    caption = f"{counted(len(table.frame), 'row')}, {counted(len(columns), 'column')}"
    listing = TextTable(caption, list(columns[0]), [list(column.values()) for column in columns])
    notes = table.remarks()
    facts = {"rows": len(table.frame), "columns": columns, "notes": notes}
    return facts, [*(f"Note: {worded(note)}" for note in notes), listing]
