"""How a step reads and moves a system's state, which holds the past values of each channel."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from bpfast.series.dynamics.system import System


class StateLayout:
    """Places count through the state, then the step's inputs, and then its outputs."""

    def __init__(self, system: System) -> None:
        kept, inputs, outputs = system.state_lags, len(system.inputs), len(system.outputs)
        present = [(channel, 0) for channel in np.roll(range(outputs + inputs), -outputs).tolist()]
        places = {lag: place for place, lag in enumerate(kept + present)}
        self.size, self.inputs = len(kept), inputs
        self.reads = [places[lag] for lag in system.lags]  # for each input of the model
        self.moves = [places[channel, back - 1] for channel, back in kept]  # for the next state
        # Where each channel lies in the state, by the place of its present value.
        self.spans: dict[int, range] = {}
        for place, (channel, back) in enumerate(kept):
            self.spans[places[channel, 0]] = range(place - back + 1, place + 1)

    @property
    def direct(self) -> list[int]:
        """The inputs that act on the outputs of their own step."""
        return [place - self.size for place in self.reads if place >= self.size]

    def spelled(self, place: int, index: str, base: int, state: str) -> str:
        """As an element of an array. ``index`` is a pattern such as ``{}[{}]``."""
        arrays = (self.size + self.inputs, "y"), (self.size, "u"), (0, state)
        return next(index.format(name, place - at + base) for at, name in arrays if place >= at)
