"""A mixture of normal distributions that outlines a cloud of points."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from bpfast.utils.arrays import Array

MIN_POINTS = 5  # in a component: the mean and covariance of fewer would come near to telling them
MAX_COMPONENTS, MAX_AXES = 32, 32
MAX_WHITENING_VALUES = 8192  # bounds the file, and the cost of a row in exported code
EM_STEPS, POWER_STEPS = 4, 4  # an outline needs no convergence
FOLDS = 4
MISSED = 0.005  # the share of new points that a radius is meant to leave out
TAIL = 5  # the largest values, whose spacing tells how far beyond them new ones will lie


@dataclass(frozen=True, eq=False)
class Mixture:
    """Ellipsoids in the space of the points' principal axes, and a distance from that space."""

    axes: Array  # [column, axis], orthonormal
    centres: Array  # [component, axis]
    whitening: Array  # [component, axis, axis]: (point - centre) @ this has length 1 on the surface
    radius: float  # of that surface, in standard deviations
    thickness: float  # how far points lie from the space of the axes

    @classmethod
    def around(cls, points: Array, blur: Array, random: np.random.Generator) -> Mixture:
        """``points`` are distinct, and ``blur`` is the least standard deviation of each column.
        The sizes are set on points that were left out of the fit, so that they hold new ones."""
        # A covariance needs a few points for each axis, and the axes must not span the points.
        rank = max(1, min(MAX_AXES, points.shape[1], len(points) // 4))
        count = min(MAX_COMPONENTS, MAX_WHITENING_VALUES // rank**2, len(points) // (6 + 3 * rank))
        fit = partial(cls._fit, rank=rank, count=count, blur=blur, random=random)
        mixture = fit(points)
        folds = random.permutation(len(points)) % FOLDS
        left_out = np.hstack(
            [fit(points[folds != fold]).distances(points[folds == fold]) for fold in range(FOLDS)]
        )
        radius, thickness = map(_bound, left_out, mixture.distances(points))
        blur_off_axes = np.sqrt(blur**2 @ abs(1 - (mixture.axes**2).sum(axis=1)))
        return replace(
            mixture,
            whitening=mixture.whitening / max(radius, 1),
            radius=max(radius, 1.0),
            thickness=float(max(thickness, blur_off_axes, blur.min())),
        )

    @classmethod
    def _fit(
        cls, points: Array, rank: int, count: int, blur: Array, random: np.random.Generator
    ) -> Mixture:
        """By classification EM (Celeux and Govaert, 1992), from a divisive clustering."""
        axes = _principal_axes(points, rank, random)
        along = points @ axes
        labels, floor = _bisected(along, count), axes.T * blur**2 @ axes
        for _ in range(EM_STEPS):
            mixture = cls(axes, *_components(along, labels, floor), 1.0, 1.0)
            volumes = -2 * np.log(np.diagonal(mixture.whitening, axis1=1, axis2=2)).sum(axis=1)
            costs = mixture.squared_radii(along) + volumes
            while (sizes := np.bincount(costs.argmin(axis=1), minlength=costs.shape[1])).min() < (
                min(MIN_POINTS, len(points))
            ):
                costs = np.delete(costs, sizes.argmin(), axis=1)
            labels = costs.argmin(axis=1)
        return cls(axes, *_components(along, labels, floor), 1.0, 1.0)

    @cached_property
    def _affine(self) -> tuple[Array, Array]:
        shift = self.centres[:, None] @ self.whitening
        return np.vstack(list(self.whitening.mT)), shift.reshape(-1, 1)

    def squared_radii(self, along: Array) -> Array:
        """``[point, component]``, from the points' coordinates along the axes."""
        matrix, shift = self._affine
        whitened = matrix @ along.T  # the points come last, so that NumPy's loops are long
        whitened -= shift
        whitened = whitened.reshape(*self.centres.shape, len(along))
        return np.einsum("cap,cap->cp", whitened, whitened).T

    def distances(self, points: Array) -> Array:
        """Two rows, which are 1 on the surface: to the nearest component, and off the axes."""
        along = points @ self.axes
        off = points - along @ self.axes.T
        distances = np.sqrt([self.squared_radii(along).min(axis=1), np.vecdot(off, off)])
        distances[1] /= self.thickness
        return distances

    def excess(self, points: Array, units: Array) -> Array:
        """How far outside each point lies, once each column is multiplied by its unit. It is
        measured on the straight line to a component's centre."""
        along = points @ self.axes
        off, metric = points - along @ self.axes.T, self.axes.T * units**2 @ self.axes
        steps = along[:, None] - self.centres
        outside = 1 - np.maximum(self.squared_radii(along), 1) ** -0.5
        within_axes = (abs(np.vecdot(steps @ metric, steps)) * outside**2).min(axis=1)
        outside = 1 - 1 / np.maximum(np.linalg.norm(off, axis=1) / self.thickness, 1)
        return np.sqrt(within_axes + off**2 @ units**2 * outside**2)

    def draw(self, components: Array, random: np.random.Generator) -> Array:
        """A point from each of these components."""
        columns, rank = self.axes.shape
        along = random.normal(size=(len(components), rank)) / self.radius
        for component, (centre, matrix) in enumerate(
            zip(self.centres, self.whitening, strict=True)
        ):
            own = components == component
            along[own] = centre + along[own] @ np.linalg.pinv(matrix)
        off = random.normal(size=(len(components), columns))
        off -= off @ self.axes @ self.axes.T
        # Few normal points lie more than three beyond the root of their dimension.
        return along @ self.axes.T + off * self.thickness / (np.sqrt(columns - rank) + 3)


def tail_margin(ascending: Array, count: int, missed: float) -> Array:
    """How far past the largest of ``count`` values a bound must lie to leave out no more than
    that share of new ones, if their tail is exponential. The first axis holds some or all."""
    tail = min(TAIL, len(ascending) - 1)
    if not tail:
        return np.zeros(ascending.shape[1:])
    total = (ascending[-tail:] - ascending[-tail - 1]).sum(axis=0)
    return total * max(((count + 1) * missed) ** (-1 / tail) - 1, 0)


def _bound(left_out: Array, fitted: Array) -> float:
    ordered = np.sort(left_out)
    bound = np.quantile(ordered, 1 - MISSED) + tail_margin(ordered, len(ordered), MISSED)
    # It holds the fitted points too, but a stray one must not make everything look familiar.
    usual = max(np.quantile(ordered, 0.9), np.quantile(fitted, 0.9))
    return float(min(max(bound, fitted.max() * (1 + 1e-6)), 2 * usual))


def _principal_axes(points: Array, rank: int, random: np.random.Generator) -> Array:
    """By subspace iteration."""
    if rank == points.shape[1]:
        return np.eye(rank)
    axes = random.normal(size=(points.shape[1], rank))
    for _ in range(POWER_STEPS):
        axes = np.linalg.qr(points.T @ (points @ axes))[0]
    return np.ascontiguousarray(axes)


def _bisected(points: Array, count: int) -> Array:
    """Labels of up to ``count`` clusters, each cut where that most lowers the sum of squares."""
    labels = np.zeros(len(points), int)
    cuts = [_best_cut(points, np.arange(len(points)))]
    while len(cuts) < count:
        parent = int(np.argmax([gain for gain, _ in cuts]))
        gain, moved = cuts[parent]
        if not gain:
            break
        labels[moved] = len(cuts)
        cuts[parent] = _best_cut(points, np.flatnonzero(labels == parent))
        cuts.append(_best_cut(points, moved))
    return labels


def _best_cut(points: Array, members: Array) -> tuple[float, Array]:
    """Across a cluster's longest axis: the gain, and the members on one side."""
    sizes = np.arange(MIN_POINTS, len(members) - MIN_POINTS + 1)
    if not len(sizes):
        return 0.0, members
    centred = points[members] - points[members].mean(axis=0)
    places = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1]
    order = np.argsort(places, kind="stable")
    gains = np.cumsum(places[order])[sizes - 1] ** 2 * len(members) / sizes / (len(members) - sizes)
    return float(gains.max()), members[order[: sizes[gains.argmax()]]]


def _components(points: Array, labels: Array, floor: Array) -> tuple[Array, Array]:
    """Centres and whitening matrices. Each covariance is shrunk towards the pooled one."""
    clusters = [points[labels == label] for label in range(labels.max() + 1)]
    centres = np.array([cluster.mean(axis=0) for cluster in clusters])
    scatters = np.array([(c - m).T @ (c - m) for c, m in zip(clusters, centres, strict=True)])
    prior = 1 + points.shape[1] / 2  # points' worth; it keeps a small cluster from being flat
    pooled, sizes = scatters.sum(axis=0) / len(points), np.bincount(labels)[:, None, None]
    covariances = (scatters + prior * pooled) / (sizes - 1 + prior) + floor
    return centres, np.ascontiguousarray(np.triu(np.linalg.inv(np.linalg.cholesky(covariances)).mT))
