"""The candidate that needs no start: a layer of sines that stands in for a Gaussian process."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from bpfast.kernels.contract import Net
from bpfast.kernels.rows import Rows
from bpfast.training.pilot.fitting import (
    QUIET,
    Stop,
    process_with_slopes,
    quick_process,
    thorough_process,
    unexplained,
)
from bpfast.training.pilot.process import Process, Sample
from bpfast.training.pilot.sines import MAX_SVD_ROWS, SineLayer
from bpfast.utils.arrays import Array, divide_up

# So that no part of a longer table is short enough to pass for all of it.
PART_ROWS = 2 * MAX_SVD_ROWS + 2
TUNING_ROWS = 320  # that the hyperparameters are fitted to
LEVERAGE_ROWS = 500  # that choose the frequencies
MAX_TRIAL_ROWS = 8000  # twenty for each weight are enough to compare by
# With fewer rows than this for each input, hyperparameters are fitted anew for each fold. Otherwise
# they would carry enough of the held rows to flatter the error.
ROWS_PER_INPUT = 25
MAX_REFITTED_ROWS = 160
TUNING_OBSERVATIONS = 640  # values and slopes: a step then takes about 30 ms
MAX_OBSERVATIONS = 50_000  # fifty for each weight
MIN_SLOPED_ROWS = 8  # fewer say little of a length scale, however many slopes they have
# Of the largest slopes. Smaller ones are zeros, which would pass for proof of a tiny variance.
IDLE = 1e-7
MIN_JUDGING_ROWS = 13  # on fewer, the errors of left-out rows cannot tell one curve from another


def samples_of(
    rows: Rows, output: int, most: int | None = None, sloped: Array | None = None
) -> Iterator[Sample]:
    """The rows that have this target, or ``most`` evenly spaced ones, a part at a time. They have
    the slopes by any ``sloped`` inputs, and each of those then counts as a row."""
    each = 1 if sloped is None else 1 + int(sloped.sum())
    most = most and max(most // each, MIN_SLOPED_ROWS)
    weight = rows.weights_of(output).astype(float)
    known, numbered = np.flatnonzero(weight), rows.take(slice(None))
    if most and len(known) > most:
        known = known[np.linspace(0, len(known) - 1, most).astype(int)]
    weight /= weight[known].mean()
    parts = min(divide_up(len(known) * each, PART_ROWS), len(known))
    for places in (known[k::parts] for k in range(parts)):  # each spans the whole table
        part = numbered.take(places)
        sample = Sample(part.x.astype(float), part.y[:, output].astype(float), weight[places])
        if sloped is not None:
            used = sloped & (part.slope_weights[:, output] > 0)
            sample = sample._replace(slopes=np.where(used, part.slopes[:, output], np.nan))
        yield sample


def sample_of(
    rows: Rows, output: int, most: int = PART_ROWS, sloped: Array | None = None
) -> Sample:
    return next(samples_of(rows, output, most, sloped))


@dataclass(frozen=True, eq=False)
class Solved:
    output: int
    process: Process
    layer: SineLayer
    unexplained: float  # the share of the target's variance, by leaving out each row
    rows: int
    refits: bool
    sloped: Array | None = None  # the inputs whose slopes it fits too

    @classmethod
    def of(
        cls,
        rows: Rows,
        output: int,
        start: Process,
        units: int,
        tuning_rows: int,
        restarts: int,
        random: np.random.Generator,
        stop: Stop,
    ) -> Solved:
        tuning = sample_of(rows, output, tuning_rows)
        process = thorough_process(tuning, start, restarts, stop)
        layer = SineLayer.of(process, sample_of(rows, output, LEVERAGE_ROWS), units, random)
        count, inputs = tuning.x.shape
        # A full sample means that there are more rows, of which a fold holds out few of these.
        refits = count < min(ROWS_PER_INPUT * inputs, MAX_REFITTED_ROWS, tuning_rows)
        return cls(output, process, layer, unexplained(process, tuning), count, refits)

    def with_slopes(
        self, rows: Rows, units: int, random: np.random.Generator, stop: Stop
    ) -> Solved | None:
        """Its rival, which also fits the rows' slopes, if there are any and not too many."""
        known = rows.slope_weights[:, self.output] > 0
        squares = (rows.slopes[:, self.output] ** 2 * known).sum(axis=0) / known.sum(axis=0).clip(1)
        sloped = squares > IDLE**2 * squares.max()
        if not 0 < sloped.sum() < TUNING_OBSERVATIONS // MIN_SLOPED_ROWS:
            return None
        tuning = sample_of(rows, self.output, TUNING_OBSERVATIONS, sloped)
        sizes = np.where(known.any(axis=0), squares**0.5 * sloped, self.process.frequencies + 0.05)
        process = process_with_slopes(tuning, self.process, sizes, stop)
        if not np.isfinite(process.evidence):
            return None
        layer = SineLayer.of(process, tuning, units, random)
        return replace(self, process=process, layer=layer, refits=False, sloped=sloped)

    @property
    def is_convincing(self) -> bool:
        """Whether the evidence alone speaks for it. On few exact rows, cross-validation leaves out
        what the curve hangs on. Each input's length scale can buy about a nat."""
        clear = self.process.evidence > 2 + 0.7 * len(self.process.frequencies)
        # Noise can also pass for detail between the rows, which more rows would soon show.
        quiet = self.unexplained < QUIET or (self.process.noise_share < QUIET and self.rows <= 40)
        return (clear and quiet) or self.rows < MIN_JUDGING_ROWS

    def held_out(self, train: Rows, held: Rows, stop: Stop) -> Array:
        """Predictions for ``held`` from ``train`` alone."""
        x = held.x.astype(float)
        if not train.weights_of(self.output).any():
            return np.zeros(len(x))
        if not self.refits:
            return self.layer.outputs(self.net(train, stop, MAX_TRIAL_ROWS), x)
        rows = sample_of(train, self.output)
        process = quick_process(rows, stop)
        if self.process.mixing is not None and process.mixing is None:
            process = thorough_process(rows, process, stop=stop)
        # The layer, and not the process: it follows a kink far less well.
        random = np.random.default_rng(len(rows.y))
        layer = SineLayer.of(process, rows, len(self.layer.amplitudes), random)
        return layer.outputs(layer.solve(iter([rows]), stop), x)

    def net(self, rows: Rows, stop: Stop, most: int) -> Net:
        most = most if self.sloped is None else min(most, MAX_OBSERVATIONS)
        return self.layer.solve(samples_of(rows, self.output, most, self.sloped), stop)
