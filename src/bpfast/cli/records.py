"""A table's columns as the signals of ``identify`` and ``simulate``."""

from __future__ import annotations

import re
from collections.abc import Sequence

import pandas as pd

from bpfast.io.names import by_name, find_column
from bpfast.io.series import select_series
from bpfast.io.sheet import Sheet
from bpfast.utils.errors import InputError, Option
from bpfast.utils.text import list_names

# A capital T is as likely to be a temperature.
_CLOCK = re.compile(
    r"(t|(?i:time|timestamp|seconds|minutes|hours|step|sample|zeit|时间))([ _(\[/].*)?"
)


def find_clock(table: Sheet, given: str | None) -> str | None:
    if given == "none" and not by_name(given, table.names):
        return None
    likely = (n for n in table.names if table.kind(n) == "dates" or _CLOCK.fullmatch(n))
    return find_column(given, table.names, Option("time")) or next(likely, None)


def signals(table: Sheet, names: Sequence[str], clock: str | None) -> pd.DataFrame:
    """These columns by name, indexed by time if there is a clock."""
    found = []
    for name in names:
        if not (own := by_name(name, table.names)):
            raise InputError(f"there is no column {name!r}; they are {list_names(table.names)}")
        found.append(own)
    values = select_series(table, found, clock or "none")[0]
    return pd.DataFrame(values).set_axis(list(names), axis=1)
