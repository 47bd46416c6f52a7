"""What a model computes: the one description from which every export is rendered."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bpfast.data.encoding import Encoding
from bpfast.export.elementary import Maths
from bpfast.export.formulas import TRANSFORMS
from bpfast.export.graph import (
    Constant,
    Node,
    Reduce,
    Subgraph,
    Value,
    apply,
    groups,
    places_in,
    scattered,
    stored,
    without_repeats,
)
from bpfast.export.nets import NetArithmetic
from bpfast.export.novelty import Novelty
from bpfast.model.member import Member, output_shares
from bpfast.model.model import Model
from bpfast.model.parameters import ParameterLayout
from bpfast.utils.arrays import Array


class Features(NamedTuple):
    values: Node
    moving: Value  # 1 where a feature follows its input; 0 at a gap and where it is clipped


class NetPass(NamedTuple):
    outputs: Node
    slopes: Node  # [output, feature]


class Arithmetic:
    """``value``, ``jacobian``, ``spread`` and ``novelty`` of one sample, in original units.

    ``x`` and ``gap`` are those of ``Domain.screened``. If ``parameters`` are given, they take the
    place of the model's own.
    """

    def __init__(
        self, model: Model, x: Node, gap: Node, maths: Maths, parameters: Node | None = None
    ) -> None:
        self.model, self.x, self.gap, self.maths = model, x, gap, maths
        self._saturated, self._huge = maths.saturated, maths.huge
        self._fractions = np.array(model.outputs.fractions, int)
        self._targets = model.target_encoding
        self._layout = layout = ParameterLayout(model.committee, self._targets, model.outputs.floor)
        self._has_floors = bool((layout.floors >= 0).any())
        self._given = parameters is not None
        self._parameters = parameters or Constant("parameters", layout.values)
        self._y_scale = self._parameter(layout.targets["scale"])
        self._y_offset = self._parameter(layout.targets["offset"])
        self._features = list(map(self._encode, layout.encodings, layout.features))
        # A net that appears several times is run once, unless the copies can be retrained apart.
        copies = groups(
            k if self._given else (m._replace(share=1.0).kind, m.net.weights.tobytes())
            for k, m in enumerate(layout.members)
        )
        shares = output_shares(layout.members, len(self._targets))
        self._shares = {int(same[0]): shares[same].sum(axis=0) for same in copies.values()}
        self._passes = {k: self._run(k) for k in self._shares}

    @cached_property
    def value(self) -> Node:
        return self._with_fractions(self._floored, lambda parts: parts / self._total)

    @cached_property
    def jacobian(self) -> Node:
        """``[output, input]``"""
        shape, parts = (len(self._targets), self.x.shape[1]), []
        for place, encoding in enumerate(self._layout.encodings):
            slopes = self._in_original_units(self._mean_slopes(place), place)
            sources = encoding.source
            for chosen in without_repeats(sources):
                parts.append((slopes.columns(chosen), places_in(shape)[:, sources[chosen]]))
        derivatives = scattered("derivatives", shape, parts)
        return self._of_fractions(derivatives) if len(self._fractions) else derivatives

    @cached_property
    def spread(self) -> Node:
        shares = np.array(list(self._shares.values()))  # [member, output]
        rows = [
            (run.outputs, places[own > 0][None])
            for run, own, places in zip(
                self._passes.values(), shares, places_in(shares.shape), strict=True
            )
        ]
        each = stored("each", self._decode(scattered("scaled", shares.shape, rows))).transposed
        mean = Reduce("+", each * _share(shares.T))
        deviations = stored("deviations", (each - mean) * _share(np.sqrt(shares.T)))
        unit = Reduce("at_least", apply("abs", deviations)) + 1 / self._huge  # no square overflows
        relative = deviations / unit
        return (unit * apply("sqrt", Reduce("+", relative * relative))).transposed

    @cached_property
    def novelty(self) -> Novelty:
        return Novelty(self.model.known_domain, self.x, self.gap, self.maths)

    @cached_property
    def scaled_mean(self) -> Node:
        terms = []
        for k, run in self._passes.items():
            served = np.flatnonzero(self._shares[k])[None]
            terms.append((run.outputs * _share(self._shares[k][served]), served))
        return scattered("mean", self._y_scale.shape, terms)

    def bound(self, scaled: Node) -> Node:
        """An end of an interval, from scaled units."""
        return self._with_fractions(
            self._raised(stored("end", self._decode(scaled))),
            lambda parts: apply("at_most", parts, self._total) / self._total,
        )

    def weight_slopes(self, member: Member) -> list[Node]:
        """For each scaled output of a net, which need not be in the committee, a row of its
        derivatives by the weights."""
        alone = Arithmetic(self.model.of_member(member), self.x, self.gap, self.maths)
        return alone._net(0).weight_slopes(alone._features[0].values)

    @cached_property
    def _unfloored(self) -> Node:
        value = self._decode(self.scaled_mean)
        return stored("unfloored", value) if self._has_floors else value

    @cached_property
    def _floored(self) -> Node:
        floored = self._raised(self._unfloored)
        return stored("floored", floored) if len(self._fractions) else floored

    @cached_property
    def _total(self) -> Node:
        return Reduce("+", self._floored.columns(self._fractions))

    def _with_fractions(self, values: Node, formula: Callable[[Node], Node]) -> Node:
        """``values`` has a column for each output. The formula replaces those of the fractions."""
        parts, places = [], places_in(values.shape)
        for is_fraction, at in groups(np.isin(places[0], self._fractions)).items():
            part = values.columns(at)
            parts.append((formula(part) if is_fraction else part, places[:, at]))
        return scattered("fractions", values.shape, parts)

    def _of_fractions(self, derivatives: Node) -> Node:
        """By the quotient rule."""

        def quotient(slopes: Node) -> Node:
            fractions = self._floored.columns(self._fractions) / self._total
            change = slopes - fractions * Reduce("+", slopes)
            most = self._huge * apply("at_most", self._total, 1.0)
            return self._saturated(change, most) / self._total

        return self._with_fractions(
            stored("derivatives", derivatives).transposed, quotient
        ).transposed

    def _raised(self, values: Node) -> Node:
        return self._if_floored("floored", values, lambda floor: floor, values)

    def _if_floored(
        self, name: str, values: Node, then: Callable[[Node], Value], otherwise: Node
    ) -> Node:
        """For each output, ``then(floor)`` if its value lies below its floor."""
        floors, parts = self._layout.floors, []
        for has_floor, chosen in groups(floors >= 0).items():
            part = otherwise.columns(chosen)
            if has_floor:
                floor = self._parameter(floors[chosen])
                part = apply("if_less", values.columns(chosen), floor, then(floor), part)
            parts.append((part, chosen[None]))
        return scattered(name, otherwise.shape, parts)

    def _parameter(self, places: Array) -> Node:
        return self._parameters.take(np.atleast_2d(places))

    def _over(self, value: Node, places: Array) -> Node:
        """Divided by parameters, which is slow unless they are known."""
        if self.maths.compiled and not self._given:
            return value * Constant("x_factor", 1 / self._layout.values[places])
        return value / self._parameter(places)

    def _unit(self, places: Array) -> Value:
        """Of features that all have a unit, or all have none."""
        return self._parameter(places) if places[0] >= 0 else 1.0

    def _transformed(self, transform: str | None, values: Node, unit: Value) -> Node:
        formulas, precision = TRANSFORMS[transform], self.maths.precision
        if isinstance(unit, Node):  # the quotient must neither overflow nor round to zero
            most = precision.largest / 2 * apply("at_most", unit, 1.0)
            values = self._saturated(values, most) / unit
            if formulas.needs_positive:
                values = apply("at_least", values, precision.smallest)
        return formulas.forward(self.maths, values)

    def _untransformed(self, transform: str | None, values: Node, unit: Value) -> Node:
        values = TRANSFORMS[transform].inverse(self.maths, values)
        if isinstance(unit, Node):
            values = self._saturated(values, self._huge / apply("at_least", unit, 1.0)) * unit
        return values

    def _by_transform(
        self,
        name: str,
        encoding: Encoding,
        units: Array,
        values: Node,
        formula: Callable[[str | None, Node, Value], Value],
    ) -> Node:
        """``units`` are places in the parameters."""
        parts = []
        for (transform, _), at in groups(zip(encoding.transforms, units >= 0, strict=True)).items():
            part = formula(transform, values.columns(at), self._unit(units[at]))
            parts.append((part, places_in(values.shape)[:, at]))
        return scattered(name, values.shape, parts)

    def _stretch(self, encoding: Encoding, units: Array, values: Node) -> Node:
        stretch = self._by_transform(
            "stretch", encoding, units, values, lambda t, v, unit: TRANSFORMS[t].stretch(v, unit)
        )
        return stored("stretch", stretch)

    def _encode(self, encoding: Encoding, places: dict[str, Array]) -> Features:
        values, slopes = [], []
        present = (places[field] >= 0 for field in ("lower", "upper", "fill", "unit"))
        kinds = groups(zip(encoding.transforms, *present, strict=True))
        for (transform, has_lower, has_upper, has_fill, _), chosen in kinds.items():
            own = {field: self._parameter(at[chosen]) for field, at in places.items()}
            sources, unit = encoding.source[chosen], self._unit(places["unit"][chosen])
            shifted = self._transformed(transform, self.x.columns(sources), unit) - own["offset"]
            if has_lower or has_upper:
                shifted = stored("shifted", shifted)
            value = self._over(shifted, places["scale"][chosen])
            # Before the division, which rounds, a knot lies exactly on the ends of two ramps.
            moving: Value = 1.0
            if has_lower:
                value = apply("at_least", value, own["lower"])
                moving = apply("if_less", shifted, own["lower"] * own["scale"], 0.0, moving)
            if has_upper:
                value = apply("at_most", value, own["upper"])
                moving = apply("if_less", shifted, own["upper"] * own["scale"], moving, 0.0)
            if has_fill:
                gap = self.gap.columns(sources)
                value = apply("if_less", 0.0, gap, own["fill"], value)
                moving = apply("if_less", 0.0, gap, 0.0, moving)
            values.append((value, chosen[None]))
            slopes.append((moving, chosen[None]))
        shape = 1, len(encoding)
        return Features(
            stored("features", scattered("features", shape, values)),
            1.0 if encoding.is_affine else stored("moving", scattered("moving", shape, slopes)),
        )

    def _decode(self, scaled: Node) -> Node:
        unscaled, units = scaled * self._y_scale + self._y_offset, self._layout.targets["unit"]
        return self._by_transform("decoded", self._targets, units, unscaled, self._untransformed)

    def _net(self, member: int) -> NetArithmetic:
        shape, first = self._layout.members[member].net.shape, self._layout.first_weights[member]
        return NetArithmetic(shape, self._parameters, first, self.maths)

    def _run(self, member: int) -> NetPass:
        net, given = self._net(member), self._given
        features = self._features[self._layout.encoding_of[member]].values
        inputs = [self._parameters] * given + [features]
        forward = Subgraph(f"forward{'_with' * given}{member + 1}", inputs)
        layers = net.layers(features)
        kept, last = [forward.result(layer.kept) for layer in layers], layers[-1]
        outputs = kept[-1] if last.kept is last.values else forward.result(last.values)
        backward = Subgraph(f"backward{member + 1}", [self._parameters, *kept])
        return NetPass(outputs, backward.result(net.slopes(kept)))

    def _mean_slopes(self, encoding: int) -> Node:
        """What the members on one encoding add to the slopes of the mean: ``[output, feature]``."""
        shape, terms = (len(self._targets), len(self._layout.encodings[encoding])), []
        for k, run in self._passes.items():
            if self._layout.encoding_of[k] == encoding:
                served = np.flatnonzero(self._shares[k])
                share = _share(self._shares[k][served, None])
                terms.append((run.slopes * share, places_in(shape)[served]))
        return scattered("slopes", shape, terms)

    def _in_original_units(self, slopes: Node, place: int) -> Node:
        encoding, places = self._layout.encodings[place], self._layout.features[place]
        scales, y_units = places["scale"], self._layout.targets["unit"]
        slopes = (
            slopes * self._features[place].moving * self._over(self._y_scale.transposed, scales)
        )
        if self._has_floors:
            ones = Constant("ones", np.ones(self._y_scale.shape))
            free = self._if_floored("free", self._unfloored, lambda _: 0.0, ones)
            slopes = slopes * stored("free", free).transposed
        if self._targets.has_transforms:
            factor = self._stretch(self._targets, y_units, self._unfloored).transposed
            slopes = self._saturated(slopes, self._huge / apply("at_least", factor, 1.0)) * factor
        if encoding.has_transforms:
            divisor = self._stretch(encoding, places["unit"], self.x.columns(encoding.source))
            slopes = self._saturated(slopes, self._huge * apply("at_most", divisor, 1.0)) / divisor
        return slopes


def _share(values: Array) -> Value:
    return float(values.flat[0]) if np.ptp(values) == 0 else Constant("shares", values)
