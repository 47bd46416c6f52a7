"""What ``forecast`` returns."""

from __future__ import annotations

from dataclasses import dataclass
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from bpfast.series.backtest import Backtest, shown
from bpfast.series.forecaster import Forecaster
from bpfast.series.series import Series
from bpfast.utils.arrays import Array
from bpfast.utils.display import TextTable, cell_text, plain
from bpfast.utils.errors import Wording

if TYPE_CHECKING:
    from bpfast.series.fitted import FittedForecaster


@dataclass(frozen=True, eq=False, repr=False)
class Forecast:
    """The next steps of one or several series. Print it for a summary.

    Attributes
    ----------
    mean : array of shape (steps,) or (steps, series)
        The forecast in original units: each future value's mean, under a transform too.
    low, high : array
        Bounds that are meant to hold each future value, shaped like ``mean``.
    level : float
        The chance with which they are meant to hold it.
    backtest : Backtest
        The held-out errors at each step ahead, beside those of simple rules.
    fitted : FittedForecaster
        The models, which can continue a longer series without training again.

    Examples
    --------
    >>> import bpfast
    >>> result = bpfast.forecast([3.0 * k for k in range(20)], horizon=2)
    >>> result.mean.round().tolist()
    [60.0, 63.0]
    """

    mean: Array
    low: Array
    high: Array
    level: float
    backtest: Backtest
    series: Series
    fitted: FittedForecaster

    @property
    def forecaster(self) -> Forecaster:
        """:meta private:"""
        return self.fitted.forecaster

    @property
    def names(self) -> tuple[str, ...]:
        """The name of each series."""
        return self.series.names

    @property
    def notes(self) -> tuple[str, ...]:
        """Sentences that say which rows were sorted, repeated, missing or wild."""
        return tuple(map(str, self.series.notes))

    @property
    def season(self) -> Any:
        """The season's length in steps, or None. Several series give a list of these."""
        lengths = [length if length > 1 else None for length in self.forecaster.seasons]
        return lengths[0] if self.series.flat else lengths

    @property
    def dates(self) -> Any:
        """The times of the steps as a pandas index, or None if the series had no times."""
        known, timeline = len(self.series.values), self.series.timeline
        return timeline and timeline.times(known + len(self.mean))[known:]

    def one_step(self, series: Any, inputs: Any = None) -> Array:
        """Predict each value of a series from the values before it, without training again.

        Parameters
        ----------
        series : array, Series or DataFrame
            Its columns are found by name, and its dates say where in the season it begins. Without
            dates, it must begin where the original one did. Only the rows past the end of the
            original series are held-out.
        inputs : array or DataFrame, optional
            The known inputs beside those rows, if the forecast had any.

        Returns
        -------
        array
            It has a row for each row of ``series``, and its columns are in the order of ``names``.
            The earliest few values have too little past, and are NaN.

        Examples
        --------
        >>> import bpfast
        >>> result = bpfast.forecast([3.0 * k for k in range(20)], horizon=2)
        >>> round(float(result.one_step([3.0 * k for k in range(25)])[-1]))
        72
        """
        return self.fitted.one_step(series, inputs)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the models to a JSON file, which ``bpfast.load`` opens as a ``FittedForecaster``.

        Parameters
        ----------
        path : str or Path
            If writing fails, a file of this name stays as it was.

        Examples
        --------
        >>> import bpfast
        >>> bpfast.forecast([3.0 * k for k in range(20)], horizon=2).save("line.json")
        >>> bpfast.load("line.json").forecast([0, 3, 6, 9, 12], horizon=1).mean.round().tolist()
        [15.0]
        """
        self.fitted.save(path)

    def band(self, series: int = 0) -> Array:
        """``mean``, ``low`` and ``high`` of one series.

        :meta private:
        """
        return self.backtest.column(np.array([self.mean, self.low, self.high]), series)

    def _labels(self) -> list[str] | None:
        if self.series.timeline is None:
            return None
        return self.series.labels(len(self.series.values) + np.arange(len(self.mean)))

    def describe(self) -> str:
        """:meta private:"""
        steps, points = len(self.mean), len(self.series.values)
        return f"bpfast: forecast of {steps:,} step{'s' * (steps > 1)} from {points:,} points"

    def table(self, series: int = 0, whole: bool = False) -> TextTable:
        """:meta private:"""
        steps, labels, band = np.arange(len(self.mean)), self._labels(), self.band(series)
        rows = [
            [labels[step] if labels else step + 1, *(cell_text(v, 5) for v in band[:, step])]
            for step in (steps if whole else shown(steps))
        ]
        percent = f"{100 * self.level:g}%"
        return TextTable(
            f"{self.names[series]}: {self.forecaster.describe(series, self.names)}",
            ["time" if labels else "step", "forecast", f"{percent} low", f"{percent} high"],
            rows,
        )

    def __repr__(self) -> str:
        return self.summary(Wording())

    def summary(self, wording: Wording) -> str:
        """:meta private:"""
        lines = [self.describe(), *map(wording, self.series.notes)]
        for k in range(len(self.names)):
            lines += [str(self.table(k)), str(self.backtest.table(k)), self.backtest.conclusion(k)]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        from bpfast.report.summaries import forecast_summary

        return forecast_summary(self).fragment()

    def to_frame(self) -> Any:
        """Give the forecast as a table.

        Returns
        -------
        pandas.DataFrame
            It is indexed by time or by step. Its columns are ``mean``, ``low`` and ``high``, each
            after the name of its series if there are several.

        Examples
        --------
        >>> import bpfast
        >>> result = bpfast.forecast([3.0 * k for k in range(20)], horizon=2)
        >>> result.to_frame().columns.tolist()
        ['mean', 'low', 'high']
        """
        import pandas as pd

        index = self.dates
        if index is None:
            index = pd.RangeIndex(1, len(self.mean) + 1, name="step")
        prefixes = [f"{name} " for name in self.names] if len(self.names) > 1 else [""]
        return pd.DataFrame(
            np.vstack([self.band(k) for k in range(len(self.names))]).T,
            index.rename(index.name or "time"),
            [prefix + part for prefix in prefixes for part in ("mean", "low", "high")],
        )

    def to_dict(self) -> dict[str, Any]:
        """Give the whole result as plain values that JSON can hold.

        Returns
        -------
        dict
            Its entries are shaped like the attributes.

        Examples
        --------
        >>> import bpfast
        >>> result = bpfast.forecast([3.0 * k for k in range(20)], horizon=2)
        >>> result.to_dict()["level"]
        0.9
        """
        backtest = self.backtest
        return plain(
            {
                "names": self.names,
                "dates": self._labels(),
                "mean": self.mean,
                "low": self.low,
                "high": self.high,
                "level": self.level,
                "season": self.season,
                "models": self.fitted.to_dict()["models"],
                "backtest": {"trials": backtest.trials, "held_out_rmse": backtest.rmse},
                "notes": self.notes,
            }
        )

    def report(self, path: str | PathLike[str]) -> None:
        """Write the forecast, its backtest and their plots into one self-contained HTML page.

        Parameters
        ----------
        path : str or Path
            The page to write.

        Examples
        --------
        >>> import bpfast
        >>> result = bpfast.forecast([3.0 * k for k in range(20)], horizon=2)
        >>> result.report("forecast.html")
        """
        from bpfast.report.studies import forecast_page

        forecast_page(self).write(path)
