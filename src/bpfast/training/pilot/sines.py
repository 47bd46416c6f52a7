"""A Gaussian process as a net: one wide layer of sines, direct links, and solved output weights.

A kernel is the mean of cosines over its spectrum, so a sample of frequencies stands in for it. The
net then predicts much as the process does, exports like any other, and holds no training rows.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, takewhile

import numpy as np

from bpfast.kernels.activations import Activation
from bpfast.kernels.contract import Net, Shape
from bpfast.training.pilot.fitting import Stop
from bpfast.training.pilot.process import FEW_ROWS, Process, Sample
from bpfast.utils.arrays import Array, row_chunks

POOL = 8  # frequencies drawn for each one kept
WIDENINGS = np.array([1, 1.5, 2.25, 3.5])  # exact rows are sensitive to the spectrum's far tail
SINGLE_NOISE = 1e-6  # of the variance: it hides the rounding of sines that are ten times as fast
MAX_SVD_ROWS = 640  # beyond, normal equations are far cheaper, and good to eight digits


@dataclass(frozen=True, eq=False)
class SineLayer:
    frequencies: Array  # [unit, input]
    amplitudes: Array  # each unit's, a priori
    linear: float  # the prior variance of the linear part
    noise: float
    slope_weight: float  # of a slope's squared error beside a value's

    @classmethod
    def of(
        cls, process: Process, rows: Sample, units: int, random: np.random.Generator
    ) -> SineLayer:
        """Keeps the frequencies that the rows lean on most (their ridge leverage), reweighted so
        that the kernel stays the same in the mean."""
        frequencies, mass = _spectrum(process, POOL * units, random)
        root, nugget = process.whitener(rows), process.nugget(rows)
        leverage = mass * sum(
            ((root @ wave) ** 2).sum(axis=0) for wave in _waves(frequencies, rows, process.noise)
        )
        chance = leverage + 1e-300
        for _ in range(10):  # what the certain ones cannot use goes to the others
            chance = np.minimum(chance * units / chance.sum(), 1)
        kept = np.diff(np.floor(np.cumsum(chance) + 0.5), prepend=0) > 0
        amplitudes = np.sqrt(mass[kept] / chance[kept])
        noise = float(nugget[: len(rows.y)].min())
        slope_weight = noise / nugget[len(rows.y) :].min(initial=np.inf)
        return cls(frequencies[kept], amplitudes, process.linear, noise, slope_weight)

    def _weighted(self, rows: Sample) -> Array:
        """A row for each observation: the basis, and then what was observed."""
        waves = [wave * self.amplitudes for wave in _waves(self.frequencies, rows, self.noise)]
        block = np.column_stack([*waves, rows.lines() * np.sqrt(self.linear), rows.observations])
        block *= np.sqrt(rows.weights(self.slope_weight))[:, None]
        return block

    def solve(self, parts: Iterator[Sample], stop: Stop) -> Net:
        """Ridge regression, with the decay that has the most evidence. If told to stop, it makes
        do with the parts that it has seen."""
        rows = next(parts)
        if (count := len(rows.observations)) <= MAX_SVD_ROWS:
            block = self._weighted(rows)
            y, (left, singular, right) = block[:, -1], np.linalg.svd(block[:, :-1], False)
            spectrum, along, axes, floor = singular**2, left.T @ y, right.T, 1e-28
            rest = np.sum((y - left @ along) ** 2) * (count > len(singular))
        else:
            count, products = 0, np.zeros(())
            for part in chain([rows], takewhile(lambda _: not stop(), parts)):
                block = self._weighted(part)
                count, products = count + len(block), products + block.T @ block
            gram, pull, total = products[:-1, :-1], products[:-1, -1], products[-1, -1]
            spectrum, axes = np.linalg.eigh(gram)
            floor = 1e-15
            used = np.flatnonzero(spectrum > floor * spectrum[-1])[-count:]
            spectrum, axes = spectrum[used], axes[:, used]
            along = axes.T @ pull / np.sqrt(spectrum)
            rest = max(total - along @ along, 1e-14 * total)
        # The process saw fewer rows, or a kernel that is a little different. A kink that it follows
        # exactly is noise to a few sines, which would swing wildly if they had to pass through it.
        # But so few rows could pass for nothing but noise.
        reach = max(3, -np.log10(self.noise)) if count >= FEW_ROWS else 3
        decades = np.arange(-8, reach + 0.1, 0.25)
        decays = np.maximum(self.noise * 10**decades, floor * spectrum.max())
        variances = spectrum + decays[:, None]
        misfit = (along**2 / variances).sum(axis=1) + rest / decays
        volume = np.log(variances).sum(axis=1) + (count - len(spectrum)) * np.log(decays)
        decay = decays[np.argmin(volume + count * np.log(misfit + 1e-300))]
        return self._net(axes @ (along * np.sqrt(spectrum) / (spectrum + decay)))

    @staticmethod
    def outputs(net: Net, x: Array) -> Array:
        (hidden, last), links = net.shape.matrices(net.weights), net.shape.direct_links(net.weights)
        y = x @ links[0] + last[0, -1]
        for chunk in row_chunks(len(x), len(hidden)):
            y[chunk] += np.sin(x[chunk] @ hidden[:, :-1].T + hidden[:, -1]) @ last[0, :-1]
        return y

    def _net(self, solution: Array) -> Net:
        """A sine and a cosine of one frequency add up to one sine with a phase."""
        (units, inputs), line = self.frequencies.shape, np.sqrt(self.linear)
        sine, cosine = solution[: 2 * units].reshape(2, units) * self.amplitudes
        shape = Shape((inputs, units, 1), Activation.sin, direct=True)
        hidden = np.column_stack([self.frequencies, np.arctan2(cosine, sine)])
        links = solution[2 * units : -1] * line / np.sqrt(inputs)
        return Net(
            shape,
            np.concatenate([hidden.ravel(), np.hypot(sine, cosine), [solution[-1] * line], links]),
        )


def _waves(frequencies: Array, rows: Sample, noise: float) -> tuple[Array, Array]:
    """What a sine and a cosine of each frequency are for each observation."""
    angles, (columns, at) = rows.x @ frequencies.T, rows.slope_cells
    angles = angles.astype(np.float32) if noise > SINGLE_NOISE else angles
    sine, cosine, along = np.sin(angles), np.cos(angles), frequencies.T[columns]
    if not len(at):
        return sine, cosine
    return np.vstack([sine, cosine[at] * along]), np.vstack([cosine, -sine[at] * along])


def _spectrum(process: Process, count: int, random: np.random.Generator) -> tuple[Array, Array]:
    """Frequencies, and the share of the kernel's variance that each stands for."""
    draws = random.normal(size=(count, len(process.frequencies)))
    if process.mixing is None:  # Student's t with five degrees of freedom
        draws /= np.sqrt(random.chisquare(5, (count, 1)) / 5)
        return draws * process.frequencies, np.full(count, 1 / count)
    # Each input takes part with the chance of its mixing. Rare draws are made common, and weighted.
    active = process.active
    mixing = process.mixing[active]
    chance = mixing.clip(0.25, 0.75)
    varies = random.random((count, len(active))) < chance
    log_mass = np.log(np.where(varies, mixing / chance, (1 - mixing) / (1 - chance))).sum(axis=1)
    draws[:, active] *= varies * np.resize(WIDENINGS, count)[:, None]
    squares, dimensions = (draws[:, active] ** 2).sum(axis=1), varies.sum(axis=1)
    widened = [squares / 2 * (1 - size**-2) - dimensions * np.log(size) for size in WIDENINGS]
    mass = np.exp(log_mass - np.logaddexp.reduce(widened))
    return draws * process.frequencies, mass / mass.sum()
