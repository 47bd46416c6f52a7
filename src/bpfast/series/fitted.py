"""A forecaster that has been trained, as users keep it and use it again."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from bpfast.data.arrays import column_names
from bpfast.data.columns import Columns
from bpfast.series.backtest import Backtest, run_backtest, thinned
from bpfast.series.forecaster import Forecaster
from bpfast.series.inputs import INPUTS
from bpfast.series.intervals import Calibration
from bpfast.series.result import Forecast
from bpfast.series.series import Series, as_frame
from bpfast.series.wild import Screening
from bpfast.utils.arrays import Array
from bpfast.utils.checks import real_number, whole_number
from bpfast.utils.errors import InputError, Option

if TYPE_CHECKING:
    from bpfast.series.timeline import Timeline
    from bpfast.utils.files import FilePath

MAX_STEPS = 10_000


def checked_request(horizon: Any, level: Any) -> tuple[int, float]:
    steps = whole_number(Option("horizon"), horizon, 1, MAX_STEPS)
    return steps, real_number(Option("level"), level, zero=False, below=1)


@dataclass(frozen=True, eq=False, repr=False)
class FittedForecaster:
    """The models behind a forecast, without its series. Get one from ``Forecast.fitted``, or from
    ``load`` after ``Forecast.save``.

    A series that it is given has its columns found by name, and its dates say where in the season
    it begins. Without dates, it must begin where the original one did.

    Attributes
    ----------
    names : tuple of str
        The name of each series.

    Examples
    --------
    >>> import bpfast
    >>> bpfast.forecast([3.0 * k for k in range(20)], horizon=2).fitted.names
    ('y',)
    """

    forecaster: Forecaster
    calibration: Calibration
    screening: Screening
    names: tuple[str, ...]
    named: bool  # by the user
    flat: bool
    timeline: Timeline | None
    inputs: Columns | None

    def forecast(
        self, series: Any, horizon: int, *, inputs: Any = None, level: float = 0.9
    ) -> Forecast:
        """Continue a series from its own end, without training again.

        Parameters
        ----------
        series, horizon, inputs, level
            As in ``bpfast.forecast``.

        Returns
        -------
        Forecast
            Its intervals rest on the original backtest. Its own backtest covers the rows that came
            after the original series.

        Examples
        --------
        >>> import bpfast
        >>> fitted = bpfast.forecast([3.0 * k for k in range(20)], horizon=2).fitted
        >>> fitted.forecast([3.0 * k for k in range(30)], horizon=2).mean.round().tolist()
        [90.0, 93.0]
        """
        horizon, level = checked_request(horizon, level)
        data, forecaster, first = self._read(series, inputs, horizon)
        if first > len(data.values):
            raise InputError(f"series has {len(data.values)} points, but the lags need {first}")
        unseen = max(first, forecaster.points - self._steps_to(data))
        origins = thinned(np.arange(unseen, len(data.values)))
        forecaster = forecaster.resumed(data.values)
        blocks = [origins] if len(origins) else []
        backtest = run_backtest(data, horizon, blocks, lambda _: forecaster, forecaster.seasons)
        return self.ahead(data, forecaster, backtest, horizon, level)

    def ahead(
        self, data: Series, forecaster: Forecaster, backtest: Backtest, horizon: int, level: float
    ) -> Forecast:
        """``forecaster`` stands at the end of ``data``.

        :meta private:
        """
        times = len(data.values) + np.arange(horizon)
        centre = forecaster.after(forecaster.last_tail[None], times[:1], horizon)[0]
        half = self.calibration.half_widths(forecaster, horizon, level)
        ends = forecaster.restored(np.array([centre - half, centre + half]), times)
        bands = np.array([forecaster.means(centre, times, horizon), *ends])
        mean, low, high = bands[..., 0] if data.flat else bands
        return Forecast(mean, low, high, level, backtest, data, self)

    def one_step(self, series: Any, inputs: Any = None) -> Array:
        """As ``Forecast.one_step``."""
        data, forecaster, first = self._read(series, inputs, 0)
        outputs = np.full((data.places.max() + 1, len(self.names)), np.nan)
        if len(origins := np.arange(first, len(data.values))):
            outputs[origins] = forecaster.resumed(data.values).one_step(data.values, origins)
        return outputs[data.places, 0] if self.flat else outputs[data.places]

    def save(self, path: FilePath) -> None:
        """As ``Forecast.save``."""
        from bpfast.series.forecaster_file import save

        save(self, path)

    def __repr__(self) -> str:
        facts = self.to_dict()
        lines = [f"{name}: {text}" for name, text in zip(self.names, facts["models"], strict=True)]
        if self.inputs:
            lines.append(f"Known inputs: {', '.join(facts['inputs'])}")
        return "\n".join([f"bpfast: forecaster from {facts['points']:,} points", *lines])

    def to_dict(self) -> dict[str, Any]:
        """:meta private:"""
        return {
            "names": self.names,
            "models": [self.forecaster.describe(k, self.names) for k in range(len(self.names))],
            "inputs": self.inputs.labels("input") if self.inputs else [],
            "points": self.forecaster.points,
        }

    def _read(self, series: Any, inputs: Any, horizon: int) -> tuple[Series, Forecaster, int]:
        """Also the first origin that has enough of a past."""
        if (inputs is None) != (self.inputs is None):
            raise InputError(
                "the forecaster was trained with" + "out" * (not self.inputs), " ", INPUTS
            )
        data, _, known = self.screening.read(
            self._own_columns(series), inputs, horizon, self.inputs
        )
        if data.values.shape[1] != len(self.names):
            raise InputError(f"series has {data.values.shape[1]} columns, not {len(self.names)}")
        forecaster = self.forecaster.starting_at(self._steps_to(data), known)
        started = int(np.argmax(~np.isnan(data.values), axis=0).max()) + 1
        return data, forecaster, max(forecaster.reach, started)

    def _steps_to(self, data: Series) -> int:
        return self.timeline.steps_to(data.timeline) if self.timeline and data.timeline else 0

    def _own_columns(self, series: Any) -> Any:
        series = as_frame(series)
        if not (self.named and column_names(series)):
            return series
        from bpfast.series.timeline import split_times

        frame = split_times(series)[0]
        if frame.shape[1] == len(self.names) == 1:
            return series
        labels = {str(label): label for label in frame.columns}
        for name in self.names:
            if name not in labels:
                raise InputError(f"series has no column {name!r}; the forecast has {[*self.names]}")
        return frame[[labels[name] for name in self.names]]
