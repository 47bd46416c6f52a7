"""The result of ``optimize``."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from bpfast.utils.display import TextTable


@dataclass(frozen=True, eq=False, repr=False)
class Optimum:
    """The best setting that was found. Print it for a summary.

    Attributes
    ----------
    inputs : dict
        The value of each input, by name.
    predicted, low, high : dict
        Each output's prediction and interval, by name. A classifier has the probability of each
        class, by its label. Without an interval, its ends are NaN.
    objective : float or None
        The value of what was minimised or maximised.
    feasible : bool
        Whether every requirement is met. If not, this is the setting that comes nearest.
    unmet : list of str
        The requirements that are not met.
    novelty : float
        As from ``Model.novelty``: above 1, the setting is an extrapolation.
    notes : list of str
        What else to know before using the setting.

    Examples
    --------
    >>> import bpfast
    >>> line = bpfast.Model.from_layers([([[2.0]], [1.0])])
    >>> best = bpfast.optimize(line, require={"y": (9, None)}, bounds={"x": (0, 3)})
    >>> best.feasible, best.unmet, best.predicted
    (False, ['y >= 9'], {'y': 7.0})
    """

    inputs: dict[str, Any]
    predicted: dict[Any, float]
    low: dict[Any, float]
    high: dict[Any, float]
    objective: float | None
    feasible: bool
    unmet: list[str]
    novelty: float
    notes: list[str]
    _verdict: str
    _settings: list[tuple[str, str, str]]  # each input's name and value, and a remark on it
    _caption: str  # of the outputs

    def __repr__(self) -> str:
        outputs = [(n, value, self.low[n], self.high[n]) for n, value in self.predicted.items()]
        shown = 4 if any(low == low for low in self.low.values()) else 2  # NaN is not itself
        header = ("output", "predicted", "low", "high")[:shown]
        tables = (
            TextTable("Setting:", ("input", "value", ""), self._settings),
            TextTable(self._caption, header, [row[:shown] for row in outputs]),
        )
        return "\n".join([self._verdict, *map(str, tables), *self.notes])
