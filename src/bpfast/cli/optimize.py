"""``bpfast optimize``."""

from __future__ import annotations

from argparse import Namespace

from bpfast.cli.console import finish, say
from bpfast.cli.factors import bounds_and_fix, objective
from bpfast.cli.settings import level_of
from bpfast.model.file import load
from bpfast.studies.optimization import optimize


def run(arguments: Namespace) -> None:
    model, level = load(arguments.model), arguments.confidence
    best = optimize(
        model,
        require=arguments.require,
        confidence=None if level.lower() == "none" else level_of(level, "confidence"),
        kind=arguments.kind,
        **objective(arguments),
        **bounds_and_fix(arguments, model),
    )
    say(arguments, best)
    finish(arguments, {name: value for name, value in vars(best).items() if name[0] != "_"})
