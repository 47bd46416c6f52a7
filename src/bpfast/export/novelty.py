"""How unlike the training rows one sample is, as ``model/domain.py`` measures it."""

from __future__ import annotations

from functools import cached_property, reduce

import numpy as np

from bpfast.export.elementary import Maths
from bpfast.export.graph import (
    Constant,
    Node,
    Reduce,
    apply,
    between,
    joined,
    linear,
    stored,
    sum_of_squares,
)
from bpfast.model.domain import UNSEEN_PAIR, Domain
from bpfast.model.mixture import Mixture
from bpfast.utils.arrays import Array


class Novelty:
    """``value`` is ``Domain.novelty``, and ``excess`` is ``Domain.excess``."""

    def __init__(self, domain: Domain, x: Node, gap: Node, maths: Maths) -> None:
        self._domain, self._x, self._gap, self._maths = domain, x, gap, maths
        self._low, self._high = Constant("box", domain.box[0]), Constant("box", domain.box[1])
        self._points = self._warped()
        self._mixture = domain.mixture and _Ellipsoids(domain.mixture, self._points)

    @cached_property
    def value(self) -> Node:
        low, high = self._domain.box
        offsets = apply("abs", self._points - Constant("box", (low + high) / 2))
        distances = [Reduce("at_least", offsets / Constant("box", (high - low) / 2)), *self._pairs]
        return _largest("novelty", distances + (self._mixture.distances if self._mixture else []))

    @cached_property
    def excess(self) -> Node:
        # No distance in these units has a square that overflows.
        slopes = np.minimum(self._domain.slopes, self._maths.huge**0.2)
        beyond = self._points - between(self._points, self._low, self._high)
        distances = [apply("sqrt", sum_of_squares(beyond * Constant("box_slopes", slopes)))]
        distances += [self._mixture.excess(slopes)] if self._mixture else []
        return _largest("excess", distances + [pair - 1.0 for pair in self._pairs])

    def _warped(self) -> Node:
        domain, warp, values, gap = self._domain, self._domain.warp, self._x, self._gap
        if len(domain.flagged):
            flags = apply("at_most", gap.columns(domain.flagged), 1.0)
            values, gap = joined("flagged", values, flags), joined("unknown", gap, flags * 0.0)
        # In halves, no difference overflows.
        halves = values * 0.5 - Constant("warp", warp.origin / 2)
        most = Constant("warp", self._maths.huge * np.minimum(warp.width, 1))
        ratios = self._maths.saturated(halves, most) / Constant("warp", warp.width / 2)
        points = self._maths.asinh(ratios) - Constant("warp", warp.offset)
        points = apply("if_less", 0.0, gap, 0.0, points / Constant("warp", warp.scale))
        points = stored("points", points)
        if not domain.correlations.any():
            return points
        guesses = points.columns(domain.partners) * Constant("partners", domain.correlations)
        guesses = between(guesses, self._low, self._high)
        return stored("points", apply("if_less", 0.0, gap, guesses, points))

    @cached_property
    def _pairs(self) -> list[Node]:
        """The distance from the unseen pairs of levels, if there are any."""
        if not len(pairs := self._domain.unseen_pairs):
            return []
        pairs = np.unique(pairs, axis=0)  # in order, they make longer loops
        levels = joined("levels", self._points, 0.0 - self._points)
        both = apply("at_most", levels.columns(pairs[:, 0]), levels.columns(pairs[:, 1]))
        return [between(Reduce("at_least", both), 0.0, 1.0) * UNSEEN_PAIR]


class _Ellipsoids:
    """A ``Mixture``'s distances from one point."""

    def __init__(self, mixture: Mixture, points: Node) -> None:
        self._mixture, axes, whitening = mixture, mixture.axes, mixture.whitening
        self._along = along = linear("axes", points, axes)
        shift = (mixture.centres[:, None] @ whitening).ravel()
        whitened = linear("whitening", along, np.hstack(list(whitening)), -shift)
        self._squared_radii = sum_of_squares(whitened, len(whitening))
        self.distances = [apply("sqrt", Reduce("at_most", self._squared_radii))]
        self._off = None
        if axes.shape[1] < len(axes):
            self._off = stored("off", points - linear("axes", along, axes.T))
            self.distances.append(apply("sqrt", sum_of_squares(self._off)) / mixture.thickness)

    def excess(self, units: Array) -> Node:
        axes, centres = self._mixture.axes, self._mixture.centres
        root = np.linalg.qr(units[:, None] * axes).R.T  # of the metric along the axes
        tiled = linear("metric", self._along, root).columns(np.indices(centres.shape)[1].ravel())
        steps = tiled - Constant("centres", (centres @ root).ravel())
        outside = _share_outside(apply("sqrt", self._squared_radii))
        square: Node = Reduce("at_most", sum_of_squares(steps, len(centres)) * outside * outside)
        if self._off:
            off = self._off * Constant("box_slopes", units) * _share_outside(self.distances[1])
            square = square + sum_of_squares(off)
        return apply("sqrt", square)


def _share_outside(distance: Node) -> Node:
    """Of the way from the centre to a point, where the surface is at distance 1."""
    return stored("outside", 1.0 - 1.0 / apply("at_least", distance, 1.0))


def _largest(name: str, values: list[Node]) -> Node:
    return stored(name, reduce(lambda a, b: apply("at_least", a, b), values))
