"""Inputs with which a target may only rise or only fall: finding wrong slopes, and mending them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from bpfast.data.columns import MIN_FRACTION
from bpfast.data.dataset import Dataset
from bpfast.data.encoding import Encoding
from bpfast.kernels.contract import Net
from bpfast.model.member import output_shares
from bpfast.model.model import Model
from bpfast.training.options import Options
from bpfast.training.surrogate.points import Points
from bpfast.utils.arrays import Array, row_chunks
from bpfast.utils.errors import InputError, Option

MONOTONE = Option("monotone")
CHECKED_POINTS = 200_000  # before a model is returned
SEARCH_POINTS = 4000  # while it trains
LEADERS, RADII = 200, np.geomspace(0.2, 0.002, 24)  # of the local search from the worst of them
MAX_LIFTS = 8  # one is enough, unless fractions pull against each other
ABSENT = 10 * MIN_FRACTION  # a fraction on its floor is zero, whatever the sum does to it
SAFETY = 1.1, 1e-9  # a lift's factor and addend, for a slightly worse slope that was not found


def signs_of(options: Options, data: Dataset) -> Array | None:
    """``[output, input]``: +1, -1, or 0 where any slope will do."""
    if not options.monotone:
        return None
    inputs, outputs = data.inputs, data.outputs
    signs = np.zeros((len(outputs), len(inputs)))
    levels = {key for v in inputs.variables if v.levels for key in (v.name, *v.columns)}
    # What is said of one target counts over what is said of all.
    named = [(_pair(key), sign) for key, sign in options.monotone.items()]
    for (name, target), sign in sorted(named, key=lambda each: each[0][1] is not None):
        if name in levels or (column := inputs.place(name, MONOTONE)) in levels:
            raise InputError(MONOTONE, f" names {name!r}, which is a category and has no order")
        signs[slice(None) if target is None else outputs.place(target, MONOTONE), column] = sign
    if not signs.any():
        return None
    if outputs.classes is not None:
        raise InputError(MONOTONE, " needs targets that are numbers, not class labels")
    if options.activation == "sin":
        raise InputError(MONOTONE, " needs an ", Option("activation"), " that only rises, not sin")
    if options.direct_links is False:
        raise InputError(MONOTONE, " needs direct links, so leave ", Option("direct_links"), " out")
    if (at := list(outputs.fractions)) and (abs(signs[at].sum(axis=0)) == len(at)).any():
        raise InputError(
            MONOTONE,
            " has all fractions move the same way, though they add up to one: "
            "name the input together with a target",
        )
    return signs


def _pair(key: Any) -> tuple[Any, Any]:
    if isinstance(key, tuple) and len(key) != 2:
        raise InputError(MONOTONE, f" takes an input, or an input and a target, not {key!r}")
    return key if isinstance(key, tuple) else (key, None)


class Slopes(NamedTuple):
    x: Array
    values: Array  # [row, constraint]: in the nets' own units, and negative if wrong


@dataclass(frozen=True, eq=False)
class Monotone:
    signs: Array
    points: Points
    encoding: Encoding  # plain: its first features are the inputs
    threads: int | None

    def slopes(self, model: Model, x: Array) -> Slopes:
        outputs, inputs = np.nonzero(self.signs)
        targets, values = model.target_encoding, np.empty((len(x), len(inputs)))
        for rows in row_chunks(len(x), self.signs.size // 8 + 1):
            y = model.predict(x[rows], n_jobs=self.threads).reshape(-1, len(targets))
            across = targets.stretch(y) * targets.scale
            # What a net adds to one fraction, the division by their sum partly takes back.
            across[:, model.outputs.fractions] *= np.maximum(
                1 - y[:, model.outputs.fractions], 1e-9
            )
            along = self.points.scales.stretch(x[rows]) * self.encoding.scale[: x.shape[1]]
            dy_dx = model.jacobian(x[rows], n_jobs=self.threads)[:, outputs, inputs]
            dy_dx[np.isin(outputs, model.outputs.fractions) & (y[:, outputs] < ABSENT)] = 0
            values[rows] = np.nan_to_num(dy_dx / across[:, outputs] * along[:, inputs])
        return Slopes(x, values * self.signs[outputs, inputs])

    def lowest(self, model: Model, count: int) -> Slopes:
        """At random points, and where a local search from the worst of them ends."""
        found = self.slopes(model, self.points.anywhere(count))
        each = max(LEADERS // found.values.shape[1], 8)
        own = np.tile(np.arange(found.values.shape[1]), each)  # each leader's constraint
        firsts = np.argsort(found.values, axis=0, kind="stable")[:each].ravel()
        x, values, rows = found.x[firsts], found.values[firsts], np.arange(len(own))
        for radius in RADII:
            tried = self.slopes(model, self.points.around(x, radius))
            lower = tried.values[rows, own] < values[rows, own]
            x[lower], values[lower] = tried.x[lower], tried.values[lower]
        return Slopes(np.vstack([x, found.x]), np.vstack([values, found.values]))

    def lifted(self, model: Model, count: int) -> Model | None:
        """With the least straight lines added that leave no wrong slope, if any do."""
        for _ in range(MAX_LIFTS):
            shortfall = -self.lowest(model, count).values.min(axis=0)
            if (shortfall <= 0).all():
                return model
            lines = self.signs.copy()
            lines[lines != 0] *= (SAFETY[0] * shortfall + SAFETY[1]) * (shortfall > 0)
            if (mended := self._with_lines(model, lines)) is None:
                break
            model = mended
        return None

    def _with_lines(self, model: Model, lines: Array) -> Model | None:
        """Through the direct links of a member that sees the plain inputs."""
        members, shares = list(model.committee), output_shares(model.committee, len(lines))
        shares *= np.array([[member.encoding == self.encoding] for member in members])
        for output in np.flatnonzero(lines.any(axis=1)):
            if not shares[k := int(shares[:, output].argmax()), output]:
                return None
            old, weights = members[k].net
            shape = replace(old, direct=len(old.sizes) > 2)
            weights = np.append(weights, np.zeros(shape.weights - old.weights))
            links = shape.direct_links(weights) if shape.direct else shape.matrices(weights)[0]
            own = members[k].outputs.index(output)
            links[own, : lines.shape[1]] += lines[output] / shares[k, output]
            members[k] = members[k]._replace(net=Net(shape, weights))
        return replace(model, committee=tuple(members))
