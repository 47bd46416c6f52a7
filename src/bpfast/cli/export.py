"""``bpfast export``."""

from __future__ import annotations

import sys
from argparse import Namespace

from bpfast import load
from bpfast.cli.console import finish, say
from bpfast.cli.files import destination
from bpfast.cli.settings import worded
from bpfast.export import FORMATS, render
from bpfast.model.model import Model
from bpfast.series.dynamics.system import System
from bpfast.utils.files import write_atomically


def run(arguments: Namespace) -> None:
    names = [*arguments.files, *arguments.out]
    if not names:
        raise ValueError(f"name a file to write, ending in {' or '.join(FORMATS)}")
    paths = [destination(arguments, name, "the output", FORMATS) for name in names]
    model = load(arguments.model)
    if not isinstance(model, Model | System):
        raise ValueError(f"{arguments.model} holds a forecaster, which cannot be exported")
    # Nothing is written unless everything can be.
    files = {p: render(model, p, arguments.dtype, arguments.force) for p in filter(None, paths)}
    for path, (content, notes, warning) in files.items():
        write_atomically(path, content)
        say(arguments, f"Wrote {path}", *notes)
        if warning:
            print(f"bpfast: warning: {path}: {worded(warning)}", file=sys.stderr)
    remarks = {
        str(path): {"notes": list(file.notes), "warning": file.warning and worded(file.warning)}
        for path, file in files.items()
        if file.notes or file.warning
    }
    finish(arguments, {"written": paths} | ({"remarks": remarks} if remarks else {}))
