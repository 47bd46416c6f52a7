"""Writes reference.md from the public signatures and docstrings: python docs/make_reference.py"""

import inspect
import re
import textwrap
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import bpfast
from bpfast.model.scores import ClassScores, Scores
from bpfast.series.backtest import Backtest
from bpfast.series.dynamics.system import HeldOutRun
from bpfast.series.fitted import FittedForecaster
from bpfast.series.result import Forecast
from bpfast.studies.cross_validation import CrossValidation
from bpfast.studies.optimum import Optimum
from bpfast.studies.sensitivity import Sensitivity
from bpfast.studies.sweep_result import Errors, Setting, Sweep
from bpfast.training.keywords import KEYWORDS
from bpfast.training.surrogate.tolerance import ToleranceCheck

PAGE = Path(__file__).with_name("reference.md")
RESULTS = (
    CrossValidation,
    Sweep,
    Setting,
    Errors,
    Forecast,
    Backtest,
    FittedForecaster,
    HeldOutRun,
    Optimum,
    Sensitivity,
    ToleranceCheck,
    Scores,
    ClassScores,
)
SHARED = "Other Parameters"  # the section in which each entry point repeats the keywords
HEAD = """\
<!-- Written by docs/make_reference.py. To change this page, change a docstring and run that. -->

# Reference

This page lists every public name, with the text that `help` shows for it. A name that begins with
`bpfast.` is one that you use directly, and the other classes are results that a call returns.
"""


def public() -> dict[str, Any]:
    """The functions and classes, by the names that users know them by."""
    found = {}
    for name in (*bpfast.__all__, "BPRegressor", "BPClassifier"):
        if inspect.ismodule(value := getattr(bpfast, name)):
            for inner, function in inspect.getmembers(value, inspect.isfunction):
                if function.__module__.startswith("bpfast.") and not inner.startswith("_"):
                    found[f"bpfast.{name}.{inner}"] = function
        else:
            found[f"bpfast.{name}"] = value
    return dict(sorted(found.items())) | {result.__name__: result for result in RESULTS}


def members(owner: Any) -> dict[str, Any]:
    """A class's public methods and properties, without those that other packages give it."""
    found = {}
    for base in reversed(getattr(owner, "__mro__", ())):
        for name, value in vars(base).items():
            function = value.func if isinstance(value, cached_property) else value
            function = getattr(function, "fget", getattr(function, "__func__", function))
            if inspect.isfunction(function) and function.__module__.startswith("bpfast."):
                found[name] = value if is_property(value) else function
    return {
        name: value
        for name, value in found.items()
        if not name.startswith("_") and ":meta private:" not in (value.__doc__ or "")
    }


def is_property(value: Any) -> bool:
    return isinstance(value, property | cached_property)


def sections(value: Any) -> dict[str, str]:
    """A numpydoc docstring by its headings. The text before the first is under ""."""
    parts = re.split(r"^(.+)\n-{3,}\n", inspect.cleandoc(value.__doc__ or ""), flags=re.M)
    return dict(zip(["", *parts[1::2]], map(str.strip, parts[::2]), strict=True))


def entries(section: str) -> Iterator[tuple[str, str, str]]:
    """Each entry's names, type and description."""
    for head, body in re.findall(r"^(\S.*)((?:\n +.*)*)", section, re.M):
        names, _, kind = head.partition(" : ")
        yield names, kind, " ".join(body.split())


def signature(function: Any, shared: list[str]) -> str:
    """Without annotations, which the entries put in words, and with the keywords folded up."""
    own = [
        parameter.replace(annotation=parameter.empty)
        for name, parameter in inspect.signature(function).parameters.items()
        if name not in ("self", "cls", *shared)
    ]
    options = [inspect.Parameter("options", inspect.Parameter.VAR_KEYWORD)] if shared else []
    return str(inspect.Signature(own + options))


def describe(name: str, value: Any, level: int) -> Iterator[str]:
    """The paragraphs about one name."""
    parts = sections(value)
    shared = [keyword for keyword, _, _ in entries(parts.get(SHARED, ""))]
    yield f"{'#' * level} `{name}`"
    if inspect.isfunction(value) or shared:  # users construct no class but the estimators
        call = textwrap.fill(name + signature(value, shared), 100, subsequent_indent="    ")
        yield f"```text\n{call}\n```"
    for title, text in parts.items():
        if title == SHARED:
            taken = {*inspect.signature(value).parameters}
            absent = ", ".join(f"`{keyword}`" for keyword in KEYWORDS if keyword not in taken)
            but = f", except {absent}" if absent else ""
            yield f"The `options` are the [training options](#training-options){but}."
        elif title == "Examples":
            yield f"```pycon\n{text}\n```"
        elif title in ("Parameters", "Attributes", "Returns", "Raises"):
            yield f"**{title}**"
            yield "\n".join(bullet(*entry) for entry in entries(text))
        else:
            yield f"**{title}**\n\n{text}" if title else text
    for inner, member in members(value).items():
        yield from describe(f"{name.removeprefix('bpfast.')}.{inner}", member, level + 1)


def bullet(names: str, kind: str, text: str) -> str:
    return f"- `{names}`" + f" ({kind})" * bool(kind) + f": {text}" * bool(text)


def reference() -> str:
    names = public()
    links = [f"[`{name}`](#{name.replace('.', '').lower()})" for name in names]
    options = [f"| `{name}` | `{k.default!r}` | {k.help} |" for name, k in KEYWORDS.items()]
    paragraphs = [
        HEAD.strip(),
        ",\n".join(["[Training options](#training-options)", *links]),
        "## Training options",
        "These are the keywords of `train_restarts`, which the studies, the forecasts and the\n"
        "estimators share. [Training](training.md) explains how they work together.",
        "\n".join(["| option | default | meaning |", "|---|---|---|", *options]),
        *(text for name, value in names.items() for text in describe(name, value, 2)),
    ]
    return re.sub(r"(?<!`)``(?!`)", "`", "\n\n".join(paragraphs)) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), "utf-8")
