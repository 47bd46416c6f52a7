"""A model's domain: where its training rows lay, kept without any of them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bpfast.data.columns import Columns
from bpfast.model.coverage import Coverage, clumping
from bpfast.model.mixture import MIN_POINTS, MISSED, Mixture, tail_margin
from bpfast.model.ties import Ties
from bpfast.model.warp import Warp
from bpfast.utils.arrays import Array, row_chunks
from bpfast.utils.random import Purpose, generator

MIN_BLUR = 0.03  # standard deviations: finer structure among the rows is not told apart
COMMON_ROWS = 20  # a level with fewer cannot show which values of other inputs go with it
MAX_PAIRED_COLUMNS, MAX_PAIRS = 256, 1000
MIN_EXPECTED_ROWS = 5  # chance leaves out a pair of levels that so many should have once in 150
UNSEEN_PAIR = 2.0  # its novelty
CLUMPING_ROWS = 128  # enough for a median
MIN_REACH = 100  # of an input over decades: its greatest value over its small ones
BELOW = 30  # times less than its least value, its scale turns linear, since a bound may be zero


@dataclass(frozen=True, eq=False)
class Domain:
    """Its columns are the inputs, then a flag for the gaps of each of ``flagged``. Its arrays are
    in the units of ``warp``. A row's novelty is the largest of its distances from the box, from
    the mixture and from the unseen pairs, each of which is 1 at the edge."""

    flagged: Array
    warp: Warp
    # A gap takes the value of the column that is most like its own, times their correlation.
    partners: Array
    correlations: Array
    box: Array  # [2, column]: the ranges, and as far beyond as new rows of the same kind will lie
    mixture: Mixture | None  # None if the rows are too few, or unknown
    # [pair, 2]: levels that never met. One is a two-valued column's number if that is high, and
    # the number plus the count of columns if it is low.
    unseen_pairs: Array
    counts: Array  # the training rows in each component, or in all; zero if unknown
    slopes: Array  # by each column: the predictions' typical slope, in standard deviations
    # Novelty does not use the rest. They serve to propose settings and further runs.
    whole: Array  # the inputs that were whole numbers in every row
    ties: Ties
    coverage: Coverage | None = None
    clumping: float = 1.0

    @classmethod
    @np.errstate(all="ignore")
    def of_ranges(cls, inputs: Columns) -> Domain:
        """For a model that knows nothing else of its rows. An unknown range holds everything."""
        known = np.isfinite(inputs.low) & np.isfinite(inputs.high)
        warp = Warp.of_ranges(np.where(known, inputs.low, -1), np.where(known, inputs.high, 1))
        box = np.where(
            known, _holding(warp(np.array([inputs.low, inputs.high]))), [[-1e100], [1e100]]
        )
        none, zeros = np.zeros((0, 2), int), np.zeros(len(inputs))
        outline = none[:, 0], warp, zeros.astype(int), zeros, box, None, none, np.zeros(1), zeros
        return cls(*outline, none[:, 0], Ties.none(len(inputs)))

    @classmethod
    @np.errstate(all="ignore")
    def around(
        cls, inputs: Columns, x: Array, each: Array, slopes: Array, parts: Array | None = None
    ) -> Domain:
        """A row of ``x`` stands for ``each`` training rows. ``slopes`` is ``[row, input]`` for the
        first ones, by the inputs in original units. Rows with the same number in ``parts`` were
        held out together when the errors were measured."""
        inputs = inputs.widened(x)
        flagged = np.array(
            [v.columns[0] for v in inputs.variables if inputs.gaps[v.columns[0]]], int
        )
        values = _with_flags(x, flagged)
        low, high = (
            np.append(np.where(np.isfinite(end), end, 0), np.full(len(flagged), flag))
            for flag, end in enumerate((inputs.low, inputs.high))
        )
        warp = Warp.learn(values, low, high)
        points, ends = warp(values), warp(np.array([low, high]))
        two_valued = ~((low < values) & (values < high)).any(axis=0) & (ends[1] > 0.5)
        ordered = np.sort(points, axis=0)
        margins = np.where(two_valued, [[-0.5], [0.5]], _margins(ordered, ends, each.sum()))
        box = _holding(ends + margins)
        partners, correlations = _partners(points, np.isnan(values).any(axis=0) & ~two_valued)
        points = _filled(points, values, partners, correlations, box)
        distinct = _distinct_rows(points)
        mixture = None
        if len(distinct) >= MIN_POINTS:
            random = generator(0, Purpose.domain)
            mixture = Mixture.around(points[distinct], _blur(ordered, two_valued), random)
        steps = np.zeros((len(slopes), len(low)))
        steps[:, : len(inputs)] = slopes
        steps = np.nan_to_num(steps * warp.stretch(values[: len(slopes)]), posinf=0, neginf=0)
        domain = cls(
            flagged,
            warp,
            partners,
            correlations,
            box,
            mixture,
            _unseen_pairs(points, np.flatnonzero(two_valued), inputs),
            np.empty(0),
            np.sqrt(np.mean(np.clip(steps, -1e50, 1e50) ** 2, axis=0)),
            np.flatnonzero(~(x % 1 > 0).any(axis=0)),
            Ties.among(inputs, x),
        )
        effects = (domain.slopes * (ends[1] - ends[0]))[: len(inputs)]
        low, high = domain.evened(np.array([inputs.low, inputs.high]))
        evened = replace(inputs, low=low, high=high)
        coverage = Coverage.of(evened, domain.evenly_whole, domain.evened(x), effects)
        domain = replace(domain, counts=domain._members(points, each), coverage=coverage)
        if not mixture:
            return domain
        drawn = domain.draw(inputs, domain.counts, CLUMPING_ROWS, generator(0, Purpose.domain, 3))
        drawn[:, domain.whole] = drawn[:, domain.whole].round()
        parts = distinct if parts is None else parts[distinct]
        return replace(domain, clumping=clumping(points[distinct], parts, domain.points(drawn)))

    @cached_property
    def _row_values(self) -> int:
        """How many are held for each row that is worked on."""
        mixture = self.mixture.centres.size if self.mixture else 0
        return len(self.slopes) + (mixture + len(self.unseen_pairs)) // 4

    @cached_property
    def _box_measures(self) -> tuple[Array, Array]:
        low, high = self.box
        return low + high, high - low

    @cached_property
    @np.errstate(all="ignore")
    def decades(self) -> Array:
        """The positive inputs whose rows spread over decades, so that only ratios tell them apart.
        A warp that begins at zero, or nearly so, is that of a long tail alone."""
        origin, width, top = self.warp.origin, self.warp.width, self.warp.inverse(self.box[1])
        return np.flatnonzero((origin > width / 10) & (top > MIN_REACH * (origin + width)))

    @property
    def evenly_whole(self) -> Array:
        """The inputs that are still whole once they are ``evened``."""
        return np.setdiff1d(self.whole, self.decades)

    def evened(self, x: Array, back: bool = False) -> Array:
        """With the inputs over ``decades`` on a logarithmic scale, or ``back`` from it."""
        x, unit = x.copy(), self.warp.origin[self.decades] / BELOW
        own = x[:, self.decades]
        x[:, self.decades] = unit * np.sinh(own) if back else np.arcsinh(own / unit)
        return x

    @np.errstate(all="ignore")
    def novelty(self, x: Array) -> Array:
        novelty = np.empty(len(x))
        for rows in row_chunks(len(x), self._row_values):
            novelty[rows] = self._novelty(self.points(x[rows]))
        return novelty

    @np.errstate(all="ignore")
    def combination_novelty(self, x: Array) -> Array:
        """The novelty without the box, which is 1 all along the end of many a range."""
        novelty = np.empty(len(x))
        for rows in row_chunks(len(x), self._row_values):
            novelty[rows] = self._combination_novelty(self.points(x[rows]))
        return novelty

    @np.errstate(all="ignore")
    def excess(self, x: Array) -> Array:
        """How far outside each row lies, as the change that the predictions typically make over
        such a distance, in standard deviations. An unseen pair of levels counts as one."""
        excess = np.empty(len(x))
        for rows in row_chunks(len(x), self._row_values):
            points = self.points(x[rows])
            beyond = np.linalg.norm((points - np.clip(points, *self.box)) * self.slopes, axis=1)
            if self.mixture:
                beyond = np.maximum(beyond, self.mixture.excess(points, self.slopes))
            excess[rows] = np.maximum(beyond, UNSEEN_PAIR * self._pair_distance(points) - 1)
        return excess

    @np.errstate(all="ignore")
    def count(self, x: Array) -> Array:
        """How many of these rows lie in each component."""
        return self._members(self.points(x), 1.0 * (self.novelty(x) <= 1))

    @np.errstate(all="ignore")
    def draw(self, inputs: Columns, counts: Array, size: int, random: np.random.Generator) -> Array:
        """Made-up rows like the training rows, shared among the components as ``counts`` are."""
        if self.mixture:
            components = random.choice(len(counts), size, p=counts / counts.sum())
            points = np.clip(self.mixture.draw(components, random), *self.box)
        else:
            low, high = self.box.clip(-3, 3)  # an unknown range has no ends
            points = random.uniform(low, high, (size, len(low)))
        x = np.clip(self.warp.inverse(points)[:, : len(inputs)], inputs.low, inputs.high)
        for variable in inputs.variables:
            columns = variable.columns
            if variable.levels:
                x[:, columns] = variable.cells(variable.places(x[:, columns]))
            for flag in np.flatnonzero(self.flagged == columns[0]):
                x[np.flatnonzero(points[:, len(inputs) + flag] > 0)[:, None], columns] = np.nan
        return x

    def points(self, x: Array) -> Array:
        values = _with_flags(x, self.flagged)
        return _filled(self.warp(values), values, self.partners, self.correlations, self.box)

    def _novelty(self, points: Array) -> Array:
        total, length = self._box_measures
        novelty = (abs(2 * points - total) / length).max(axis=1)
        return np.maximum(novelty, self._combination_novelty(points))

    def _combination_novelty(self, points: Array) -> Array | float:
        distance = self.mixture.distances(points).max(axis=0) if self.mixture else 0.0
        if not len(self.unseen_pairs):
            return distance
        return np.maximum(distance, UNSEEN_PAIR * self._pair_distance(points))

    def _pair_distance(self, points: Array) -> Array | float:
        if not len(self.unseen_pairs):
            return 0.0
        levels = np.hstack([points, -points])
        return levels[:, self.unseen_pairs].min(axis=2).max(axis=1).clip(0, 1)

    def _members(self, points: Array, each: Array) -> Array:
        if not self.mixture:
            return each.sum(keepdims=True)
        radii = self.mixture.squared_radii(points @ self.mixture.axes)
        return np.bincount(radii.argmin(axis=1), each, radii.shape[1])


def _with_flags(x: Array, flagged: Array) -> Array:
    return np.hstack([x, np.isnan(x[:, flagged])]) if len(flagged) else x


def _partners(points: Array, wanted: Array) -> tuple[Array, Array]:
    partners, correlations = np.zeros(len(wanted), int), np.zeros(len(wanted))
    centred = points - points.mean(axis=0)
    units = np.nan_to_num(centred / np.linalg.norm(centred, axis=0))
    for chunk in row_chunks(int(wanted.sum()), len(wanted) // 16):
        columns = np.flatnonzero(wanted)[chunk]
        table, each = units[:, columns].T @ units, np.arange(len(columns))
        table[each, columns] = 0
        partners[columns] = abs(table).argmax(axis=1)
        correlations[columns] = table[each, partners[columns]]
    return partners, correlations


def _filled(
    points: Array, values: Array, partners: Array, correlations: Array, box: Array
) -> Array:
    if not correlations.any():
        return points
    return np.where(np.isnan(values), np.clip(points[:, partners] * correlations, *box), points)


def _distinct_rows(points: Array) -> Array:
    """Their places. A row with many copies would become a component, whose centre would tell it."""
    return np.array([*{row.tobytes(): place for place, row in enumerate(points)}.values()])


def _holding(ends: Array) -> Array:
    """A box that rounding cannot put its own ends outside, and that a constant has room in."""
    return ends + np.where(ends[1] - ends[0] < 1e-3, 1, 1e-9) * [[-1], [1]]


def _margins(ordered: Array, ends: Array, rows: float) -> Array:
    """Among few rows and many columns, most new rows leave some column's range a little."""
    columns = ordered.shape[1]
    below, above = (
        tail_margin(o, int(rows), MISSED / 2 / columns) for o in (-ordered[::-1], ordered)
    )
    # The tail of a handful of rows says little, and would let the box grow manifold.
    most = 0.15 * np.log(1 + columns) * (ends[1] - ends[0])
    return np.array([-np.minimum(below, most), np.minimum(above, most)])


def _blur(ordered: Array, two_valued: Array) -> Array:
    """Half the usual step between a column's values, so that the space between the levels of a
    designed experiment is not novel. Two values lie four such deviations apart, or two if one of
    them is rare."""
    steps = np.diff(ordered, axis=0)
    places = len(steps) - 1 - (steps > 0).sum(axis=0) // 2
    usual = np.take_along_axis(np.sort(steps, axis=0), places.clip(0)[None], axis=0)[0]
    rarer = np.minimum((ordered > 0).sum(axis=0), (ordered < 0).sum(axis=0))
    return np.where(
        two_valued, np.where(rarer < COMMON_ROWS, 1, 0.5), np.maximum(usual / 2, MIN_BLUR)
    )


def _unseen_pairs(points: Array, columns: Array, inputs: Columns) -> Array:
    """Those that chance does not explain, the most surprising first."""
    owners, is_level = np.arange(points.shape[1]), np.zeros(points.shape[1], bool)
    for variable in inputs.variables:
        owners[variable.columns], is_level[variable.columns] = (
            variable.columns[0],
            bool(variable.levels),
        )
    columns = columns[
        np.argsort(-points[:, columns].std(axis=0), kind="stable")[:MAX_PAIRED_COLUMNS]
    ]
    # A category's level being absent is no level of its own.
    levels = np.append(columns, columns[~is_level[columns]] + points.shape[1])
    owners = owners[levels % points.shape[1]]
    present = (np.hstack([points, -points])[:, levels] > 0).astype(float)
    expected = np.outer(present.mean(axis=0), present.sum(axis=0))
    least = MIN_EXPECTED_ROWS + 2 * np.log(max(len(set(owners.tolist())) - 1, 1))
    unseen = (present.T @ present == 0) & (expected >= least) & (owners[:, None] < owners)
    return levels[np.argwhere(unseen)[np.argsort(-expected[unseen], kind="stable")[:MAX_PAIRS]]]
