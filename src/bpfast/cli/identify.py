"""``bpfast identify``."""

from __future__ import annotations

from argparse import Namespace
from typing import Any

from bpfast import identify
from bpfast.cli.console import finish, say
from bpfast.cli.files import REPORTS, destination, table_of
from bpfast.cli.records import find_clock, signals
from bpfast.cli.settings import training_options, word_or_number, worded
from bpfast.io.names import find_column, find_columns
from bpfast.io.roles import why_no_input
from bpfast.io.selection import default_target
from bpfast.utils.errors import InputError, Option
from bpfast.utils.text import list_names


def run(arguments: Namespace) -> None:
    each = [Namespace(**vars(arguments), file=file) for file in arguments.files]
    out, *_ = [destination(own, arguments.out, "--out", (".json",)) for own in each]
    report, *_ = [destination(own, arguments.report, "--report", REPORTS) for own in each]
    tables = list(map(table_of, each))
    first = tables[0]
    clock = find_clock(first, arguments.time)
    record = find_column(arguments.record, first.names, Option("record"))
    inputs = find_columns(arguments.inputs, first.names, Option("inputs"))
    taken = {clock or "", record or "", *inputs}
    words = {name for name in first.names if first.kind(name) == "text"}
    outputs = find_columns(arguments.target, first.names, Option("target"))
    outputs = outputs or [default_target(first, taken | words)]
    for name in {*inputs} & {*outputs}:
        raise InputError(f"{name!r} cannot be both an input and an output")
    others = [name for name in first.names if name not in {*taken, *words, *outputs}]
    inputs = inputs or [name for name in others if why_no_input(first, name) is None]
    if not inputs:
        raise InputError("no column is left as an input: name one with ", Option("inputs"))

    notes = [note for table in tables for note in table.notes]
    notes.append(f"the inputs are {list_names(inputs)}, and the outputs {list_names(outputs)}")
    say(arguments, *(f"Note: {worded(note)}" for note in notes))
    frames = []
    for table in tables:
        frame = signals(table, [*inputs, *outputs], clock)
        if record:
            labels = table.frame[find_column(record, table.names, Option("record"))]
            frames += [
                part for _, part in frame.groupby(labels.to_numpy(), sort=False, dropna=False)
            ]
        else:
            frames.append(frame)
    u, y = ([frame[names] for frame in frames] for names in (inputs, outputs))
    system = identify(u, y, **_options(arguments))
    say(arguments, system.summary())
    if out:
        system.save(out)
    if report:
        system.report(report)
    facts = system.to_dict() | {"notes": [*notes, *system.notes]}
    finish(arguments, facts, system=out, report=report)


def _options(arguments: Namespace) -> dict[str, Any]:
    options = training_options(arguments)
    if arguments.lags:
        options["lags"] = word_or_number(arguments.lags)
    if arguments.delay:
        delays = list(map(word_or_number, arguments.delay.split(",")))
        options["delay"] = delays if len(delays) > 1 else delays[0]
    return options
