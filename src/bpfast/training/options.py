"""Checks the keywords of a call, and shows them in the signatures of the entry points."""

from __future__ import annotations

import inspect
import textwrap
from collections.abc import Callable, Iterable, Mapping
from difflib import get_close_matches
from types import SimpleNamespace
from typing import Any, TypeVar

from bpfast.data.dataset import Dataset, read_dataset
from bpfast.model.model import Model
from bpfast.training.keywords import DEFAULT_STARTS, KEYWORDS, TYPES
from bpfast.utils.checks import is_auto
from bpfast.utils.errors import InputError, Option, joined

F = TypeVar("F", bound=Callable[..., Any])

TRANSFORM_OPTIONS = ("x_transform", "y_transform")
READ_WITH_ROWS = ("sample_weight", "groups", "missing", "sigma", "gradients")
REQUIREMENTS = ("atol", "rtol", "monotone")  # they may replace the committee by one net
NONE_IS_A_VALUE = ("scale", *TRANSFORM_OPTIONS)
KEEP_AUTO = (
    "method",
    "split",
    "scale",
    "backend",
    "loss",
    *TRANSFORM_OPTIONS,
)  # in the others, "auto" becomes None
UNSET = {
    n: None if is_auto(k.default) and n not in KEEP_AUTO else k.default for n, k in KEYWORDS.items()
}
SKLEARN_NAMES = {
    "random_state": "seed",
    "lr": "learning_rate",
    "max_iter": "epochs",
    "solver": "method",
    "alpha": "weight_decay",
    "hidden_layer_sizes": "hidden",
}


class Options(SimpleNamespace):
    """Every keyword, checked. ``None`` stands for "auto" or "left out", as a rule."""

    def replace(self, **changes: Any) -> Options:
        return Options(**vars(self) | changes)

    @property
    def model(self) -> Model | None:
        """The one that training goes on from."""
        return self.init if isinstance(self.init, Model) else None

    @property
    def local_jobs(self) -> int | None:
        """For work in this process. With an executor, ``n_jobs`` counts its tasks instead."""
        return self.n_jobs if self.executor is None else None

    @property
    def screens(self) -> bool:
        """Whether wild values are taken for gaps."""
        return bool(self.loss == "robust" or self.loss == self.method == "auto")

    def read(self, X: Any, Y: Any, keep_ids: bool = False) -> Dataset:
        """The command passes a table that is checked already, as ``X``."""
        if isinstance(X, Dataset):
            return X
        rows = {key: getattr(self, key) for key in READ_WITH_ROWS}
        classify = self.output == "softmax"
        return read_dataset(X, Y, classify=classify, like=self.model, keep_ids=keep_ids, **rows)

    def summary(self) -> dict[str, Any]:
        """The options that were given and shaped the model, as plain values: never any rows."""
        given = {}
        for name, value in vars(self).items():
            if value is UNSET[name]:
                continue
            parts = list(value) if isinstance(value, tuple) else [value]
            plain = all(part is None or isinstance(part, str | int | float) for part in parts)
            if name not in ("n_jobs", "executor", "progress") and not (
                plain and value == UNSET[name]
            ):
                given[name] = "given" if not plain else parts if isinstance(value, tuple) else value
        return given


def parse_options(n_starts: Any = None, **given: Any) -> Options:
    options = Options(**UNSET)
    for name, value in {"n_starts": n_starts, **given}.items():
        if name not in KEYWORDS:
            close = get_close_matches(SKLEARN_NAMES.get(name, name), KEYWORDS, 1)
            hint = f"did you mean {close[0]!r}?" if close else f"they are {', '.join(KEYWORDS)}"
            raise InputError(f"unknown option {name!r}: {hint}")
        default, check = KEYWORDS[name].default, KEYWORDS[name].check
        if (value is not None or name in NONE_IS_A_VALUE) and not (
            is_auto(value) and is_auto(default)
        ):
            setattr(options, name, check(Option(name), value) if check else value)
    members = len(options.model.committee) if options.model else None
    if members and options.n_starts not in (None, members):
        raise InputError(
            Option("n_starts", options.n_starts),
            " has no effect with ",
            Option("init"),
            f" from a model, which gives one start for each of its {members} nets: leave it out",
        )
    options.n_starts = options.n_starts or members or DEFAULT_STARTS
    _require_effect(options)
    return options


def _require_effect(options: Options) -> None:
    for name, keyword in KEYWORDS.items():
        if (
            keyword.methods
            and getattr(options, name) is not None
            and options.method not in keyword.methods
        ):
            needed = joined(" or ", (Option("method", method) for method in keyword.methods))
            chosen = Option("method", options.method)
            raise InputError(Option(name), " has no effect under ", chosen, ": it needs ", needed)
    if options.max_weights is not None and options.model:
        raise kept_from_model("max_weights")
    for name in (name for name in REQUIREMENTS if getattr(options, name) is not None):
        if options.model:
            raise InputError(Option(name), " needs a new fit, so leave ", Option("init"), " out")
        if options.committee is not None:
            raise InputError(
                Option(name), " chooses the nets, so leave ", Option("committee"), " out"
            )
        if options.output not in (None, "linear", "softmax"):
            raise InputError(Option(name), " needs ", Option("output", "linear"))
    if options.patience is not None and options.validation is None:
        raise InputError(Option("patience"), " has no effect without ", Option("validation"))
    if options.direct_links and options.hidden == ():
        raise InputError(Option("direct_links"), " has no effect without a hidden layer")
    if (options.committee or 1) > options.n_starts:
        chosen, starts = (
            Option("committee", options.committee),
            Option("n_starts", options.n_starts),
        )
        raise InputError(chosen, " is more than ", starts)


def kept_from_model(name: str) -> InputError:
    return InputError(
        Option(name), " has no effect with ", Option("init"), " from a model, whose own is kept"
    )


def require_fit_for_classes(options: Options) -> None:
    if options.method == "lm":
        others = joined(" or ", (Option("method", method) for method in ("lbfgs", "auto")))
        raise InputError(Option("method", "lm"), " fits squared errors, not classes: use ", others)
    for name in ("y_transform", "target_noise", "sum_to_one", "atol", "rtol"):
        value = getattr(options, name)
        if not (value is None or is_auto(value) or (name, value) == ("target_noise", 0)):
            raise InputError(Option(name), " has no effect on class labels")


def with_keywords(names: Iterable[str], **defaults: Any) -> Callable[[F], F]:
    """Spells out a function's ``**options`` for ``help``, notebooks and scikit-learn. Editors read
    the same declarations through ``Unpack``."""

    def decorate(function: F) -> F:
        signature = inspect.signature(function)
        own = [p for p in signature.parameters.values() if p.kind != p.VAR_KEYWORD]
        added = [
            inspect.Parameter(
                name,
                inspect.Parameter.KEYWORD_ONLY,
                default=defaults.get(name, KEYWORDS[name].default),
                annotation=TYPES[name],
            )
            for name in names
        ]
        function.__signature__ = signature.replace(parameters=own + added)  # type: ignore[attr-defined]
        function.__doc__ = with_keyword_section(
            function.__doc__, {p.name: p.default for p in added}
        )
        return function

    return decorate


def with_keyword_section(docstring: str | None, defaults: Mapping[str, Any]) -> str:
    """numpydoc's section for them goes before the examples."""
    fill = textwrap.TextWrapper(96, "    ", "    ").fill
    entries = "".join(
        f"{n} : default {d!r}\n{fill(KEYWORDS[n].help)}\n" for n, d in defaults.items()
    )
    text, heading, examples = inspect.cleandoc(docstring or "").partition("Examples\n--------")
    return f"{text}Other Parameters\n----------------\n{entries}\n{heading}{examples}"
