"""Runs a command, and turns whatever the user can put right into one line."""

from __future__ import annotations

import atexit
import gc
import io
import re
import sys
from collections.abc import Sequence
from importlib import import_module

from bpfast.cli.console import silence_output
from bpfast.cli.parser import build_parser
from bpfast.cli.settings import worded

SIGNED = ("--scale", "--init", "--minimize", "--maximize", "--require")  # may begin with a minus


def main(words: Sequence[str] | None = None) -> int:
    if words is None:  # Python's last search for garbage takes a seventh of a short command's time
        atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            encoding = None if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    parser = build_parser()
    arguments, unknown = parser.parse_known_args(_joined(sys.argv[1:] if words is None else words))
    if unknown:
        getattr(arguments, "parser", parser).refuse(unknown)
    if arguments.command is None:
        parser.print_help()
        return 2
    try:
        import_module(f"bpfast.cli.{arguments.command}").run(arguments)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return _fail("interrupted", 130)
    except BrokenPipeError:  # as under `| head`; Python would complain again when it exits
        silence_output()
        return 141
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except MemoryError:
        return _fail("there is not enough memory for this table and these options")
    except (ValueError, ImportError) as error:
        return _fail(worded(error))
    return 0


def _joined(words: Sequence[str]) -> list[str]:
    """argparse would take the range in ``--scale -1:1`` for an option."""
    joined: list[str] = []
    for word in words:
        if joined and joined[-1] in SIGNED and re.match(r"-[\d.]", word):
            joined[-1] += f"={word}"
        else:
            joined.append(word)
    return joined


def _fail(message: str, status: int = 1) -> int:
    print("bpfast: error:", *message.split(), file=sys.stderr)
    return status
