"""The forecasting job."""

from __future__ import annotations

from contextlib import closing
from typing import TYPE_CHECKING, Any

from bpfast.series.backtest import origin_blocks, run_backtest
from bpfast.series.fitted import FittedForecaster, checked_request
from bpfast.series.forecaster import Forecaster
from bpfast.series.intervals import Calibration
from bpfast.series.plan import make_plan
from bpfast.series.result import Forecast
from bpfast.series.wild import Screening
from bpfast.training.keywords import SeriesOptions
from bpfast.training.options import with_keywords
from bpfast.utils.arrays import Array
from bpfast.utils.checks import one_of
from bpfast.utils.errors import Option
from bpfast.utils.progress import Progress

if TYPE_CHECKING:
    from typing_extensions import Unpack


@with_keywords(SeriesOptions.__annotations__)
def forecast(
    series: Any,
    horizon: int,
    lags: Any = "auto",
    season: Any = "auto",
    *,
    inputs: Any = None,
    trend: Any = "auto",
    y_transform: str | None = "auto",
    loss: str = "auto",
    level: float = 0.9,
    n_starts: int | None = None,
    **options: Unpack[SeriesOptions],
) -> Forecast:
    """Continue a time series, with intervals and a backtest.

    The keywords of ``train_restarts`` apply to every net, and ``max_time`` is shared among them.
    Unless they say otherwise, a few small Bayesian nets are blended with linear models.

    Parameters
    ----------
    series : array, Series or DataFrame of shape (times,) or (times, series)
        The values, oldest first. NaN is a gap. A pandas index may carry dates, or, if it has a
        name, numbers such as years.
    horizon : int
        The number of steps to forecast.
    lags : "auto", int or list of int
        How many past values the nets see, or a list of steps back.
    season : "auto", int or None
        The length of the season in steps.
    inputs : array, Series or DataFrame of shape (times + horizon,) or (times + horizon, inputs)
        Values that act on the series and whose future is known, such as prices or holidays.
    trend : "auto" or bool
        True learns from the changes, and False from the values themselves.
    y_transform : {"auto", None, "log", "sqrt", "asinh"}
        The scale on which the series is learnt.
    loss : {"auto", "robust", "squared"}
        Spikes and likely codes for a missing value are named and taken for gaps, except under
        "squared".
    level : float
        The chance with which ``low`` and ``high`` are meant to hold each future value.
    n_starts : int, default 4
        The number of random starts for each net.

    Returns
    -------
    Forecast

    Examples
    --------
    >>> import bpfast
    >>> bpfast.forecast([3.0 * k for k in range(20)], horizon=2).mean.round().tolist()
    [60.0, 63.0]
    """
    horizon, level = checked_request(horizon, level)
    robust = one_of(Option("loss"), loss, ("auto", "robust", "squared")) != "squared"
    screening = Screening(options.pop("missing", None), robust)
    data, columns, known = screening.read(series, inputs, horizon)
    plan = make_plan(data, lags, season, trend, y_transform, {**options, "n_starts": n_starts})
    values, blocks = data.values, origin_blocks(data.values, horizon, plan)

    with closing(Progress(plan.progress)) as progress:
        progress.total = len(blocks) + 1

        def learn(history: Array) -> Forecaster:
            progress.show()
            progress.done += 1
            return Forecaster.learn(
                history, known, plan, plan.max_time and plan.max_time / progress.total
            )

        forecaster = learn(values)
        # The seasonal rule is worth seeing even where the calendar's season was not used.
        usual = min((s for s in plan.suggested_seasons if 2 * s <= len(values)), default=1)
        backtest = run_backtest(
            data, horizon, blocks, learn, [s if s > 1 else usual for s in forecaster.seasons]
        )

    calibration = Calibration.of(forecaster, values, backtest)
    known_as = data.names, data.named, data.flat, data.timeline
    fitted = FittedForecaster(forecaster, calibration, screening, *known_as, columns)
    return fitted.ahead(data, forecaster, backtest, horizon, level)
