"""Whether a model runs away on steps over the inputs' range, and where it comes to rest."""

from __future__ import annotations

import numpy as np

from bpfast.series.dynamics.records import Records
from bpfast.series.dynamics.stepping import Stepper
from bpfast.utils.arrays import Array

HOLD_STEPS = 400  # at each level; a slow drift away has shown by then
MAX_CORNERS = 8
# A response may leave the middle of an output's range by this many of its widths, or by this many
# times as far as the linear model's does, which may be an integrator's ramp.
MAX_WIDTHS, MAX_BESIDE_LINEAR = 2.0, 2.0
SETTLING_STEPS, SETTLED = 2000, 1e-3  # the last half may move by that share of an output's range


class StepTest:
    """Goes from the mean of the records to corners of the inputs' ranges, and then to the opposite
    ones. Corners half as far out follow, since a net may be unstable at just some levels."""

    def __init__(self, records: Records, linear: Stepper) -> None:
        inputs, outputs = records.inputs, records.outputs
        count = min(2 ** len(inputs), MAX_CORNERS)
        signs = np.random.default_rng(0).choice([-1, 1], (count, len(inputs)))
        bits = min(len(inputs), 3)
        signs[:, :bits] = 2 * (np.arange(count)[:, None] >> np.arange(bits) & 1) - 1
        levels = np.concatenate([signs, signs / 2])[:, None] * np.array([1, -1, -1, 0])[:, None]
        levels = inputs.low + (levels + 1) * (inputs.high / 2 - inputs.low / 2)
        self.inputs, self.rest = np.repeat(levels, HOLD_STEPS, axis=1), records.scaling[0]
        self.middle = outputs.low / 2 + outputs.high / 2
        width = np.where(outputs.constant, np.inf, outputs.high - outputs.low)
        self.allowed = np.fmax(MAX_WIDTHS * width, MAX_BESIDE_LINEAR * self._excursions(linear))

    def passes(self, stepper: Stepper) -> bool:
        return bool((self._excursions(stepper) <= self.allowed).all())

    def _excursions(self, stepper: Stepper) -> Array:
        return abs(stepper.from_rest(self.rest, self.inputs) - self.middle).max(axis=(0, 1))


def find_rest(records: Records, stepper: Stepper) -> Array:
    """A value for each channel: the mean inputs, and the outputs that those settle at. A system
    that does not settle, such as an integrator, rests where the records began."""
    outputs, (rest, _) = records.outputs, records.scaling
    count = len(outputs)
    late = stepper.from_rest(rest, np.tile(rest[count:], (1, SETTLING_STEPS, 1)))[0]
    settled = np.ptp(late[SETTLING_STEPS // 2 :], axis=0) <= SETTLED * (outputs.high - outputs.low)
    began = records.values[[span.start for span in records.spans], :count].mean(axis=0)
    return np.append(np.where(settled, late[-1], began), rest[count:])
