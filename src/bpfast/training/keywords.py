"""Every keyword of ``train_restarts``, declared once.

The signatures and docstrings of all entry points, the estimators' parameters, the command's flags
and the reference are made from these declarations. NumPy is not imported, so ``--help`` is quick.
"""

from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from functools import partial
from typing import Annotated, Any, Literal, NamedTuple, TypedDict, get_args, get_origin

from bpfast.kernels import BACKENDS
from bpfast.kernels.activations import HIDDEN_ACTIVATIONS, OUTPUT_ACTIVATIONS
from bpfast.utils.checks import is_sequence, one_of, real_number, whole_number, word_or_range
from bpfast.utils.errors import InputError, Message, Option
from bpfast.utils.limits import apparent_shape, require_at_most
from bpfast.utils.threads import thread_count

DEFAULT_STARTS = 200
MAX_STARTS = 1_000_000
MAX_LAYERS = 100
MAX_EPOCHS = 10**12  # weeks for the smallest net, so still a way to leave the stop to max_time

Auto = Literal["auto"]
Range = tuple[float, float]


class Keyword(NamedTuple):
    default: Any
    help: str  # for Python and for the command alike
    placeholder: str = ""  # of its flag; without one, the command has no such flag
    check: Callable[[Option, Any], Any] | None = None  # a Literal's own values need none
    methods: tuple[str, ...] = ()  # those that use it, if not all


def _hidden(option: Option, value: Any) -> tuple[int, ...]:
    sizes = value if is_sequence(value) else [value]
    require_at_most(Message(option, " has"), len(sizes), MAX_LAYERS, "layers")
    return tuple(whole_number(Message("each layer size in ", option), size, 1) for size in sizes)


def _init(option: Option, value: Any) -> Any:
    from bpfast.model.model import Model

    return (
        value
        if isinstance(value, Model)
        else word_or_range(option, value, ("auto", "nguyen-widrow"))
    )


def _dtype(option: Option, value: Any) -> str:
    import numpy as np

    spelled = np.dtype(value).name if isinstance(value, type | np.dtype) else value
    return one_of(option, spelled, ("float64", "float32"))


def _validation(option: Option, value: Any) -> Any:
    if isinstance(value, tuple | list) and len(value) == 2:
        return tuple(value)
    if apparent_shape(value):
        raise InputError(option, " must be a fraction of the rows or a pair (X, Y)")
    return real_number(option, value, zero=False, below=1)


def _n_jobs(_: Option, value: Any) -> int:
    thread_count(value)  # only to refuse a bad one: the executor says what -1 counts from
    return int(value)


def _executor(option: Option, value: Any) -> Executor:
    if not isinstance(value, Executor):
        hint = ": pass client.get_executor()" if hasattr(value, "get_executor") else ""
        raise InputError(option, f" must be a concurrent.futures.Executor, not {value!r}{hint}")
    return value


def _switch(option: Option, value: Any) -> bool:
    if apparent_shape(value) or value not in (True, False):
        raise InputError(option, f" must be True or False, not {value!r}")
    return bool(value)


def _by_target(option: Option, value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: real_number(option, each) for key, each in value.items()}
    if is_sequence(value):
        return [real_number(option, each) for each in value]
    return real_number(option, value)


def _signs(option: Option, value: Any) -> dict[Any, int]:
    if not isinstance(value, Mapping):
        raise InputError(option, f" must give +1 or -1 for each input that it names, not {value!r}")
    for key, sign in value.items():
        if apparent_shape(sign) or isinstance(sign, bool) or sign not in (1, -1, 0):
            raise InputError(option, f" must be +1 (rising) or -1 for {key!r}, not {sign!r}")
    return {key: int(sign) for key, sign in value.items()}


def _targets(option: Option, value: Any) -> list[Any]:
    if not (is_sequence(value) or len(apparent_shape(value)) == 1):
        raise InputError(option, f" must list the targets that are fractions, not {value!r}")
    return list(value)


_count = partial(whole_number, least=1)
_positive = partial(real_number, zero=False)


# fmt: off
class NetOptions(TypedDict, total=False):
    """Those that every entry point takes."""

    method: Annotated[Literal["auto", "gd", "adam", "rprop", "lbfgs", "lm"], Keyword(
        "auto", "How to train: gd, adam, rprop, lbfgs or lm. Under auto, the call tries many kinds "
        "of net and keeps whatever predicts best.", "NAME")]
    hidden: Annotated[int | tuple[int, ...] | Auto, Keyword(
        "auto", "The number of units in each hidden layer. Without any layer, the net is linear.",
        "N[xN...]", _hidden)]
    activation: Annotated[str, Keyword(
        "auto", f"The activation of the hidden layers: {', '.join(HIDDEN_ACTIVATIONS)}. A named "
        "method uses tanh unless told otherwise.",
        "NAME", partial(one_of, allowed=("auto", *HIDDEN_ACTIVATIONS)))]
    output: Annotated[str | None, Keyword(
        None, f"The activation of the last layer: {', '.join(OUTPUT_ACTIVATIONS)}. It is linear "
        "unless told otherwise. Under softmax, the target holds class labels of any type.",
        "NAME", partial(one_of, allowed=OUTPUT_ACTIVATIONS))]
    direct_links: Annotated[bool | None, Keyword(
        None, "Whether the inputs also feed the last layer directly, so that the hidden units only "
        "have to learn what a linear model misses.", "yes|no", _switch)]
    epochs: Annotated[int | None, Keyword(
        None, "Each start stops after this many epochs. The default depends on the method.",
        "N", partial(whole_number, least=0, most=MAX_EPOCHS))]
    goal: Annotated[float | None, Keyword(
        None, "A start stops once its mean squared error on the scaled targets, or its "
        "cross-entropy, is this low.", "E", real_number)]
    max_time: Annotated[float | None, Keyword(
        None, "After this many seconds, a fit returns the best that it has so far.",
        "SECONDS", _positive)]
    learning_rate: Annotated[float | None, Keyword(
        None, "Under gd, the factor of the gradient summed over a batch; under adam, its rate; and "
        "under rprop, the length of the first step.", "R", _positive, ("gd", "adam", "rprop"))]
    momentum: Annotated[float | None, Keyword(
        None, "Under gd, the share of the last step that the next one keeps; under adam, beta 1.",
        "M", partial(real_number, below=1), ("gd", "adam"))]
    batch_size: Annotated[int | None, Keyword(
        None, "The number of rows in each update of gd or adam. A size of 1 is on-line training.",
        "N", _count, ("gd", "adam"))]
    weight_decay: Annotated[float | Auto, Keyword(
        "auto", "The factor of the squared weights in the objective. Unless it is given, the "
        "methods auto and lm choose it, and the others use none.", "L", real_number)]
    target_noise: Annotated[float | None, Keyword(
        None, "The standard deviation of noise that is added to the scaled targets, drawn once for "
        "each start.", "S", real_number)]
    validation: Annotated[float | tuple[Any, Any] | None, Keyword(
        None, "Rows that are not trained on, but stop each start early and rank the starts: a "
        "share of the table, such as 0.15, or in Python a pair (X, Y).", "SHARE", _validation)]
    patience: Annotated[int | None, Keyword(
        None, "A start stops after this many epochs without progress on the validation rows, and "
        "keeps its best weights.", "N", _count)]
    split: Annotated[Literal["auto", "shuffle", "blocks", "time"], Keyword(
        "auto", "How rows are held out: shuffle; blocks of neighbouring rows; or time, each block "
        "predicted from the rows before it. Under auto, a log is held out in blocks, and "
        "repeated specimens stay together.", "HOW")]
    init: Annotated[Any, Keyword(
        "auto", "The first weights: nguyen-widrow, a range to draw them from, or a trained model "
        "to go on from, which gives one start for each of its nets.",
        "nguyen-widrow|LOW:HIGH|FILE", _init)]
    scale: Annotated[Literal["auto", "standard"] | Range | None, Keyword(
        "auto", "How inputs and targets are scaled: standard, into a range, or not at all. Auto is "
        "standard, but puts targets into the middle 80% of a bounded output's range.",
        "standard|LOW:HIGH|none", partial(word_or_range, words=("auto", "standard", None)))]
    missing: Annotated[Any, Keyword(
        None, "Numbers that mean no reading, such as -9999: one or a list for all columns, or some "
        "for each column by name. They are gaps, in training and in prediction.",
        "N,...|COL=N,...")]
    committee: Annotated[int | Auto, Keyword(
        "auto", "How many of the best starts the model averages. A named method keeps one unless "
        "told otherwise.", "N", _count)]
    dtype: Annotated[Any, Keyword(
        None, "The arithmetic of training, float64 or float32. It is float64 unless the method "
        "auto finds the data noisy, or a long table is float32. Models always predict in float64.",
        "TYPE", _dtype)]
    backend: Annotated[str, Keyword(
        "auto", "The kernel that trains: cpp (the default), numba or numpy.",
        "NAME", partial(one_of, allowed=BACKENDS))]
    n_jobs: Annotated[int | None, Keyword(
        None, "The number of threads, or -1 for all cores that the process may use. The default is "
        "all of those, up to OMP_NUM_THREADS.",
        "N", _n_jobs)]
    progress: Annotated[bool | Auto, Keyword(
        "auto", "Whether to show a progress bar. Under auto, one appears after a second, in a "
        "terminal or a notebook.", "", _switch)]


class TableOptions(NetOptions, total=False):
    """Those that a series does not take, or takes in its own way."""

    max_weights: Annotated[int | Auto, Keyword(
        "auto", "A cap on the weights of the whole model, under the method auto. The default is "
        "50,000. A small model may be distilled from a larger one.", "N", _count, ("auto",))]
    atol: Annotated[Any, Keyword(
        None, "The absolute part of a tolerance, for all targets or for each by name. The call "
        "returns the smallest model whose error on every validation row is at most atol + rtol "
        "times the size of the target.", "E|COL=E,...", _by_target, ("auto",))]
    rtol: Annotated[Any, Keyword(
        None, "The relative part of that tolerance, such as 0.001 for 0.1%.",
        "R|COL=R,...", _by_target, ("auto",))]
    monotone: Annotated[Any, Keyword(
        None, "Inputs with which the targets must never fall (+1) or never rise (-1) within the "
        "training ranges. A pair of an input and a target speaks of that target alone.",
        "COL[:TARGET]=+1|-1,...", _signs, ("auto",))]
    sum_to_one: Annotated[Any, Keyword(
        None, "Targets that are fractions of a whole. Their predictions are positive and add up to "
        "one.", "COL,COL,...", _targets)]
    x_transform: Annotated[Any, Keyword(
        "auto", "A transform, log or asinh, that is applied before scaling and is part of the "
        "model: one for all numeric inputs, one for each column by name or number, or none. The "
        "method auto chooses them unless told, and the others use none.", "HOW|COL=HOW,...")]
    y_transform: Annotated[Any, Keyword(
        "auto", "The same kind of transform, for the targets.", "HOW|COL=HOW,...")]
    loss: Annotated[Literal["auto", "squared", "robust"], Keyword(
        "auto", "Squared takes every value as it is. Robust leaves out likely codes for a missing "
        "value, and the targets that lie far from what the other rows predict. Under auto, the "
        "method auto is robust where the rows call for it, and the others are squared.", "NAME")]


class RunOptions(TypedDict, total=False):
    """Those that scikit-learn has its own way of giving."""

    seed: Annotated[int, Keyword(
        0, "The same seed gives the same model, on any number of threads.",
        "N", partial(whole_number, least=0, most=2**128))]
    executor: Annotated[Executor | None, Keyword(
        None, "A concurrent.futures executor to train on, such as Dask's or MPI's.", "", _executor)]


class TrainingOptions(TableOptions, RunOptions, total=False):
    sample_weight: Annotated[Any, Keyword(
        None, "How much each row counts, in the scaling too. Where the decay is chosen, only the "
        "ratios matter; otherwise a weight of 2 is the same as two copies of the row.")]
    sigma: Annotated[Any, Keyword(
        None, "The known standard errors of the targets, in their units: a number, one for each "
        "row, or one for each cell. They weigh the cells, and tell the intervals the noise.")]
    gradients: Annotated[Any, Keyword(
        None, "The derivatives of the targets by the inputs, in their units, to train on as well: "
        "of shape (rows, inputs), or (rows, outputs, inputs). NaN is one that is unknown.")]
    groups: Annotated[Any, Keyword(
        None, "A label for each row. Rows with the same label are held out together.")]


class SeriesOptions(NetOptions, RunOptions, total=False):
    pass


class _Starts(TypedDict):
    """Each function spells this one out, since it may be given by position."""

    n_starts: Annotated[int | None, Keyword(
        None, f"The number of random starts. One fit has {DEFAULT_STARTS} unless told otherwise.",
        "N", partial(whole_number, least=1, most=MAX_STARTS))]
# fmt: on


def _completed(kind: Any, keyword: Keyword) -> Keyword:
    literal = get_origin(kind) is Literal
    return keyword._replace(check=partial(one_of, allowed=get_args(kind))) if literal else keyword


_DECLARED = {**_Starts.__annotations__, **TrainingOptions.__annotations__}
TYPES = {name: get_args(declared)[0] for name, declared in _DECLARED.items()}
KEYWORDS = {name: _completed(*get_args(declared)) for name, declared in _DECLARED.items()}
