"""The library's keywords as flags, both ways: from typed text to values, and in messages."""

from __future__ import annotations

import re
from argparse import Namespace
from typing import Any

from bpfast.training.keywords import KEYWORDS
from bpfast.utils.errors import NO_VALUE, Argument, Column, InputError, Option, Row, Wording

TRAINING = {name: (k.placeholder, k.help) for name, k in KEYWORDS.items() if k.placeholder}
OTHER_FLAGS = {
    "sample_weight": "--weight",
    "groups": "--group",
    "gradients": "--gradient",
}  # these name a column
WORDS = {"none": None, "yes": True, "no": False}


class CommandWording(Wording):
    def option(self, option: Option) -> str:
        if (option.name, option.value) == ("output", "softmax"):
            return "--classify"
        if (option.name, option.value) == ("force", True):
            return "--force"
        return flag(option.name) + ("" if option.value is NO_VALUE else f" {option.value}")

    def argument(self, argument: Argument) -> str:
        return "the table"

    def row(self, row: Row) -> str:
        """A table is indexed by the file's own row numbers."""
        return f"row {row.position if row.label is None else row.label}"

    def column(self, column: Column) -> str:
        return f"column {column.position + 1 if column.name is None else repr(column.name)}"


worded = CommandWording()


def flag(keyword: str) -> str:
    return OTHER_FLAGS.get(keyword, "--" + keyword.replace("_", "-"))


def value_of(keyword: str, text: str) -> Any:
    if keyword == "hidden" and re.fullmatch(r"\d+([x, -]\d+)+", text):
        return tuple(map(int, re.findall(r"\d+", text)))
    if keyword in ("init", "scale") and len(ends := re.split("[:,]", text)) == 2:
        low, high = map(word_or_number, ends)
        return text if isinstance(low, str) else (low, high)
    if keyword == "missing":
        return _codes(text)
    return () if (keyword, text) == ("hidden", "0") else word_or_number(text)


def _codes(text: str) -> Any:
    """From ``-9999,-1``, or from ``flow=-9999,-1,level=0``."""
    codes: dict[str, list[Any]] = {}
    column = ""
    for part in text.split(","):
        name, _, value = part.rpartition("=")
        codes.setdefault(column := name or column, []).append(word_or_number(value))
    return codes[""] if [*codes] == [""] else codes


def word_or_number(text: str) -> Any:
    for kind in (int, float):
        try:
            return kind(text)
        except ValueError:
            continue
    return WORDS.get(text.lower(), text)


def training_options(arguments: Namespace) -> dict[str, Any]:
    given = {keyword: getattr(arguments, keyword, None) for keyword in TRAINING}
    options = {k: value_of(k, text) for k, text in given.items() if text is not None}
    return options | ({"progress": False} if arguments.quiet else {})


def level_of(text: str, keyword: str) -> float:
    """A chance, given as 0.9, 90 or 90%."""
    level = word_or_number(text.removesuffix("%"))
    if not isinstance(level, int | float) or not 0 < level < 100 or level == 1:
        raise InputError(Option(keyword), f" takes a chance such as 0.9 or 90%, not {text!r}")
    return level / 100 if level > 1 else level
