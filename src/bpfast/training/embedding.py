"""Learns a few numbers for each level of a long category, for the nets to see in its place.

They are the principal components of the levels' effects: on each target's height, on its scale and
on its slopes. The effects are backfitted in turn with a small net on the other inputs.
"""

from __future__ import annotations

import time

import numpy as np

from bpfast.data.dataset import Dataset
from bpfast.data.encoding import Encoding
from bpfast.data.splits import Split
from bpfast.kernels import load_kernel
from bpfast.kernels.activations import Activation
from bpfast.kernels.contract import ColumnOffsets, Method, Net, Shape
from bpfast.kernels.rows import Rows
from bpfast.model.member import Member, as_committee
from bpfast.model.prediction import fill_rows
from bpfast.model.scaling import input_encoding
from bpfast.training.level_effects import Effects, Levels, principal_effects
from bpfast.training.options import Options
from bpfast.training.recipe import Recipe
from bpfast.training.scheduler import Scheduler
from bpfast.training.starts import StartGroup, Trainer
from bpfast.utils.arrays import Array, divide_up
from bpfast.utils.random import Purpose, generator
from bpfast.utils.threads import one_blas_thread

ROUNDS = 4  # of backfitting
TIME_SHARE = 0.2  # of max_time, after which no further round begins
HIDDEN = (32, 32)
NET_ROWS = 50_000  # a level averages the net's errors, so the net need not be exact
BATCH, UPDATES, MAX_EPOCHS = 128, 3000, 10  # in a round; more epochs would learn the noise
MAX_TERMS, MAX_ALL_TERMS = 12, 64  # for one target and for all: the cost grows with their square
MAX_DEVIATIONS = 5  # of a term, so that a stray value decides no slope


def with_level_medians(data: Dataset) -> Dataset:
    """A rough embedding that no wild value sways, for the survey. It has a column for each target.
    Without it, every row of an unusual level would seem wild."""
    tables = {}
    for name, places in data.level_places().items():
        tables[name] = np.zeros((len(data.inputs.embeddings[name]), len(data.outputs)))
        for column, y in zip(tables[name].T, data.y.T, strict=True):
            known = np.flatnonzero(~np.isnan(places + y))
            order = known[np.lexsort((y[known], places[known]))]
            seen, firsts, sizes = np.unique(places[order], return_index=True, return_counts=True)
            column[seen.astype(int)] = y[order[firsts + sizes // 2]]
    return data.embedded(tables)


def learn_embeddings(
    data: Dataset, transforms: list[Encoding], options: Options
) -> tuple[dict[str, Array], Array]:
    """The tables, and the embedded columns for the nets to train on. There, no row's own target
    has shaped its inputs, so a held-out error stays honest."""
    deadline = time.monotonic() + TIME_SHARE * (options.max_time or np.inf)
    data, random = data.with_ranges(), generator(options.seed, Purpose.embedding)
    split, places = Split.of(data, options.split), data.level_places()
    categories = {
        name: Levels.of(len(table), places[name], split, random)
        for name, table in data.inputs.embeddings.items()
    }
    inputs = input_encoding(data, "standard", transforms[0].resized(data.inputs))
    inputs = inputs.with_gaps(data.x, data.inputs, data.weight)
    inputs = Encoding(inputs.features[inputs.source < data.inputs.plain])
    y = transforms[1].fitted(data.y, data.outputs, "standard", data.weight).encode(data.y)
    weights = data.weight[:, None] / data.weight.mean() * ~np.isnan(y)
    residuals, curve = np.nan_to_num(y), np.zeros(y.shape)
    common = _CommonCurve(data.x, inputs, weights, random) if len(inputs) else None
    effects: dict[str, list[Effects]] = {name: [] for name in categories}
    # The first round takes only the levels' heights from the targets, for the net to begin with.
    sizes = [1, *[min(MAX_TERMS, divide_up(MAX_ALL_TERMS, y.shape[1]))] * ROUNDS]
    with one_blas_thread():
        for round_, size in enumerate(sizes):
            if round_ and time.monotonic() > deadline:
                break
            if round_ and common:
                residuals += curve
                curve = common.fitted_to(residuals)
                residuals -= curve
            for name, levels in categories.items():
                earlier, effects[name] = effects[name], []
                for k, (own, weight) in enumerate(zip(residuals.T, weights.T, strict=True)):
                    own += earlier[k].fitted if earlier else 0
                    steepest = _steepest(levels, data.x, inputs, own * weight, size - 2)
                    terms = _orthonormal([np.ones(len(own)), curve[:, k], *steepest][:size])
                    effects[name].append(Effects.of(levels, terms, own, weight))
                    own -= effects[name][k].fitted
        found = {name: principal_effects(categories[name], effects[name]) for name in effects}
    crossed = [np.where(np.isnan(places[name])[:, None], np.nan, found[name][1]) for name in found]
    return {name: table for name, (table, _) in found.items()}, np.hstack(crossed)


class _CommonCurve:
    """What all levels share: a net on the other inputs, which goes on from round to round."""

    def __init__(
        self, x: Array, inputs: Encoding, weights: Array, random: np.random.Generator
    ) -> None:
        self.x, self.inputs, self.weights, self.random = x, inputs, weights, random
        shape = Shape((len(inputs), *HIDDEN, weights.shape[1]), Activation.tanh, direct=True)
        self.net = Net(shape, np.zeros(shape.weights))
        for layer in shape.matrices(self.net.weights)[:-1]:
            layer[:] = random.normal(size=layer.shape) / np.sqrt(layer.shape[1])

    def fitted_to(self, y: Array) -> Array:
        some, shape = self.random.permutation(len(y))[:NET_ROWS], self.net.shape
        rows = Rows.blank(len(some), ColumnOffsets.of(shape.sizes[0], y.shape[1], True), "float32")
        rows.x[:], rows.y[:] = self.inputs.encode(self.x[some]), y[some]
        rows.cell_weights[:] = self.weights[some]
        epochs = min(divide_up(UPDATES * BATCH, len(some)), MAX_EPOCHS)
        adam = {"learning_rate": 0.01, "momentum": 0.9, "batch_size": BATCH, "anneal": True}
        recipe = Recipe(shape, Method.adam, epochs, "float32", check_every=epochs, **adam)  # type: ignore[arg-type]
        kernel = load_kernel()
        group = StartGroup(Trainer(kernel, recipe, rows, None, 1), np.zeros(1), self.net.weights)
        with Scheduler(1) as scheduler:
            scheduler.run([group])
        self.net, curve = Net(shape, group.kept[0].astype(float)), np.empty(y.shape)
        members = [Member.whole(self.net, self.inputs)]
        committee = as_committee(members, self.x.shape[1], Encoding.identity(y.shape[1]))
        fill_rows(kernel.predictor(committee), self.x, curve, None, shape.weights, 1)
        return curve


def _steepest(
    levels: Levels, x: Array, inputs: Encoding, residuals: Array, count: int
) -> list[Array]:
    """The features whose slopes seem to differ the most between the levels."""

    def feature(place: int) -> Array:
        values = Encoding(inputs.features[[place]]).encode(x)[:, 0]
        return values.clip(-MAX_DEVIATIONS, MAX_DEVIATIONS).astype(np.float32)

    def evidence(place: int) -> float:
        values = feature(place)
        products, squares = (levels.sums(values * own).sum(axis=0) for own in (residuals, values))
        return float(np.sum(products**2 / (squares + 1)))

    places = [*range(len(inputs))] if count > 0 else []
    if len(places) > count:
        places = sorted(places, key=evidence, reverse=True)[:count]
    return list(map(feature, places))


def _orthonormal(terms: list[Array]) -> Array:
    """``[term, row]``, each with a mean square of one. Those that repeat others are left out."""
    table = np.array(terms, np.float32)
    sizes, axes = np.linalg.eigh(table @ table.T / table.shape[1])
    kept = sizes > 1e-4 * sizes[-1]  # well above the rounding of float32
    return (axes[:, kept] / np.sqrt(sizes[kept])).T @ table
