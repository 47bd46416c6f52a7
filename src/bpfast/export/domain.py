"""The inputs that an exported model takes, and how it tells them from those that it refuses."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from bpfast.data.arrays import X_TABLE, column_at
from bpfast.export.elementary import Precision
from bpfast.export.formulas import TRANSFORMS
from bpfast.export.graph import (
    Constant,
    Node,
    Reduce,
    apply,
    scattered,
    stored,
    without_repeats,
)
from bpfast.kernels.contract import Net
from bpfast.model.member import distinct_encodings
from bpfast.model.model import Model
from bpfast.utils.arrays import Array
from bpfast.utils.errors import InputError

MIN_REACH = 1e6  # in scaled units: no input nearer than this is cut, however large the weights
STAND_IN = 1.0  # for an input that is not used; every transform takes it


class Screened(NamedTuple):
    x: Node  # every transform takes these
    gap: Node  # above 0 where an input was NaN or a code, else 0
    faults: Node | None  # above 0 if the sample is refused; None if none can be


class Domain:
    def __init__(self, model: Model) -> None:
        self._model, self._encodings = model, distinct_encodings(model.committee)[0]
        self.gaps = model.inputs.gaps.copy()  # where NaN, or a code for it, is accepted
        self.positive = np.zeros_like(self.gaps)  # where zero and below are refused
        for encoding in self._encodings:
            self.gaps[encoding.source[np.isnan(encoding.features["fill"])]] = False
            needs = [TRANSFORMS[name].needs_positive for name in encoding.transforms]
            self.positive[encoding.source[needs]] = True

    def screened(self, x: Node) -> Screened:
        gap = stored("gap", apply("is_nan", x))
        if self._model.inputs.codes:
            gap = stored("gap", gap + self.coded(_known(x, gap)))
        faults: Node | None = None if self.gaps.all() else Reduce("+", gap.columns(~self.gaps))
        x = _known(x, gap)
        if self.positive.any():
            wrong = apply("if_less", 0.0, self.least_positive(x), 0.0, 1.0)
            faults = stored("faults", wrong if faults is None else faults + wrong)
            x = stored("usable", apply("if_less", 0.0, faults, STAND_IN, x))
        return Screened(x, gap, faults)

    def coded(self, x: Node) -> Node:
        """Above 0 where an input is one of its codes. Comparing a NaN would raise an exception."""
        columns, codes = map(np.array, zip(*self._model.inputs.codes, strict=True))
        parts = []
        for chosen in without_repeats(columns):
            value, code = x.columns(columns[chosen]), Constant("code", codes[chosen])
            equal = apply("if_less", value, code, 0.0, apply("if_less", code, value, 0.0, 1.0))
            parts.append((equal, columns[chosen][None]))
        return scattered("coded", x.shape, parts)

    def least_positive(self, x: Node) -> Node:
        """The least of the inputs that must be positive."""
        return Reduce("at_most", x.columns(self.positive))

    def training_range(self, precision: Precision) -> tuple[Array, Array]:
        """As finite numbers, which every language can spell."""
        inputs, largest = self._model.inputs, precision.largest
        return np.maximum(inputs.low, -largest), np.minimum(inputs.high, largest)

    @np.errstate(over="ignore")
    def limits(self, precision: Precision) -> Array:
        """The size of each input up to which no sum can overflow; larger ones are cut to it."""
        huge, largest = precision.huge, precision.largest
        model, limits = self._model, np.full(len(self.gaps), largest)
        gain = max(_gain(member.net) for member in model.committee)
        reach = max(
            huge / precision.headroom / gain / max(1, model.target_encoding.scale.max()), MIN_REACH
        )
        for encoding in self._encodings:
            for tiny in encoding.features[encoding.scale <= 1 / largest]:
                raise InputError(
                    X_TABLE,
                    "'s ",
                    column_at(tiny["source"], model.inputs.names),
                    f" varies by only {tiny['scale']:.1g}, too little to compile: "
                    "train in a smaller unit",
                )
            plain = encoding.features[encoding.features["transform"] == 0]
            clipped = np.isfinite(plain["lower"]) & np.isfinite(plain["upper"])
            offset, span = abs(plain["offset"]), np.where(clipped, huge, reach) * plain["scale"]
            np.minimum.at(limits, plain["source"], np.minimum(offset + span, largest - offset))
        return limits


def _known(x: Node, gap: Node) -> Node:
    return stored("known", apply("if_less", 0.0, gap, STAND_IN, x))


def _gain(net: Net) -> float:
    """A bound on the factor by which a net's sums can exceed its inputs."""
    shape, weights = net
    layers = [max(1, abs(matrix).sum(axis=1).max()) for matrix in shape.matrices(weights)]
    return float(np.prod(layers) + abs(shape.direct_links(weights)).sum(axis=1).max())
