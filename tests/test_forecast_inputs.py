"""Forecasts with known inputs, and forecasters that are saved and used again."""

import json

import numpy as np
import pandas as pd
import pytest

import bpfast

LINEAR = {"hidden": (), "n_starts": 1}
RANDOM, T = np.random.default_rng(0), np.arange(120)
MONTHS = pd.date_range("2010-01-01", periods=120, freq="MS")
INPUTS = pd.DataFrame(
    {"price": RANDOM.uniform(4, 6, 120), "offer": 1.0 * np.isin(T, [9, 30, 47, 61, 88, 103])},
    MONTHS,
)
TRUE = 200 + 15 * np.sin(np.pi * T / 6) - 10 * np.roll(INPUTS.price, 1) + 150 * INPUTS.offer
SALES = (TRUE + RANDOM.normal(0, 1, 120)).rename("sales")


@pytest.fixture(scope="module")
def result():
    return bpfast.forecast(SALES[:100], 8, inputs=INPUTS[:108])


def test_the_inputs_explain_what_the_past_cannot(result):
    assert abs(result.mean - TRUE[100:108]).max() < 4
    assert result.notes == ()  # the offers' peaks are no spikes
    assert result.season == 12
    assert result.backtest.overall["network"] < 4
    assert (result.high - result.low).max() < 20


def test_inputs_go_by_row_or_by_date():
    def mean(series, inputs):
        return bpfast.forecast(series, 8, inputs=inputs, season=12, **LINEAR).mean

    expected = mean(SALES[:100].to_numpy(), INPUTS[:108].to_numpy())
    for series, inputs in (SALES[:100][::-1], INPUTS), (SALES.mask(T >= 100), INPUTS.to_numpy()):
        np.testing.assert_allclose(mean(series, inputs), expected)


def test_no_forecast_reads_a_later_input():
    changed = INPUTS[:108].mask(pd.Series(T >= 104, MONTHS)[:108], 9.0)
    a, b = (bpfast.forecast(SALES[:100], 8, inputs=x, **LINEAR) for x in (INPUTS[:108], changed))
    np.testing.assert_array_equal(a.mean[:4], b.mean[:4])
    assert (a.mean[4:] != b.mean[4:]).all()


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        (INPUTS[:100].to_numpy(), "has 100 rows, but needs 108"),
        (INPUTS[:104], "price is not, at 2018-09-01"),
        (INPUTS[70:], "price has more gaps than values"),
        (INPUTS[::2], "inputs steps from"),
    ],
)
def test_bad_inputs_are_named(inputs, cause):
    with pytest.raises(bpfast.InputError, match=cause):
        bpfast.forecast(SALES[:100], 8, inputs=inputs)


def test_a_saved_forecaster_repeats_its_forecast_and_goes_on(result, tmp_path):
    result.save(tmp_path / "sales.json")
    fitted = bpfast.load(tmp_path / "sales.json")
    again = fitted.forecast(SALES[:100], 8, inputs=INPUTS[["offer", "price"]])
    pd.testing.assert_frame_equal(again.to_frame(), result.to_frame(), check_exact=True)
    later = fitted.forecast(SALES[55:110], 10, inputs=INPUTS)
    assert abs(later.mean - TRUE[110:]).max() < 4
    assert later.backtest.origins.tolist() == list(range(45, 55))
    np.testing.assert_array_equal(fitted.one_step(SALES, INPUTS), result.one_step(SALES, INPUTS))
    with pytest.raises(bpfast.InputError, match="trained with inputs"):
        fitted.forecast(SALES, 2)


@pytest.mark.parametrize(
    "times",
    [
        pd.date_range("2020-01-01", periods=60, freq="MS", tz="Europe/Berlin"),
        pd.date_range("2020-01-01", periods=60, freq="B"),
        pd.date_range("2020-01-01", periods=60, freq="h", tz="UTC"),
        pd.period_range("2000Q1", periods=60, freq="Q"),
        pd.timedelta_range(0, periods=60, freq="2s"),
        pd.Index(np.arange(1960, 2020), name="year"),
    ],
    ids=lambda times: str(times.dtype),
)
def test_the_file_keeps_the_place_in_the_season(times, tmp_path):
    values = pd.DataFrame({"a": 5 + T[:60] % 4, "b": np.exp(T[:60] / 30)}, times)
    bpfast.forecast(values[:30], 1, season=4, **LINEAR).save(tmp_path / "f.json")
    later = bpfast.load(tmp_path / "f.json").forecast(values[7:57], 3)
    np.testing.assert_allclose(later.mean, values[57:], rtol=0.05)


def test_a_damaged_file_names_its_field(result, tmp_path):
    result.save(path := tmp_path / "f.json")
    document = json.loads(path.read_text())
    document["series"][0]["members"][0]["views"][0]["series"] = 3
    path.write_text(json.dumps(document))
    with pytest.raises(bpfast.InputError, match=r"series\[0\].members\[0\].views\[0\].series"):
        bpfast.load(path)
