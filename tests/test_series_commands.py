"""``bpfast identify`` and ``simulate``, and ``forecast`` with inputs and saved forecasters."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from test_command_line import run  # noqa: F401
from test_forecast_inputs import INPUTS, LINEAR, SALES, T
from test_identify import NEW, QUICK, U, Y, valve

import bpfast
from bpfast.utils.display import cell_text

FLAGS = "--lags 1 --hidden 4 --activation tanh --starts 4"


@pytest.fixture
def command(run):  # noqa: F811
    pd.DataFrame({"time": np.arange(400) / 4, "pump": U, "level": Y}).to_csv("a.csv", index=False)
    return run


def test_identify_info_and_simulate(command):
    facts = command(f"identify a.csv {FLAGS} --out p.json --json").json
    system = bpfast.identify(U, Y, **QUICK)
    assert facts["held_out"]["rmse"] == pytest.approx(system.rmse)
    assert (facts["interval"], [c["name"] for c in facts["channels"]]) == (0.25, ["level", "pump"])
    assert "Free-run RMSE on 100 held-out steps" in command("info p.json").out
    assert "holds a dynamic system" in command("predict p.json a.csv").err

    pd.DataFrame({"Pump": NEW}).to_csv("new.csv", index=False)
    frame = command("simulate p.json new.csv --level 90%").frame
    np.testing.assert_allclose(frame["level simulated"], system.simulate(NEW), atol=1e-6)
    np.testing.assert_allclose(frame["level high"], system.simulate_interval(NEW)[1], atol=1e-6)
    assert "needs the measured outputs, level" in command("simulate p.json new.csv --start 5").err

    pd.DataFrame({"level": valve(NEW), "v": NEW}).to_csv("new.csv", index=False)
    result = command("simulate p.json new.csv --inputs v --start 20 --out o.csv --json").json
    errors = (system.simulate(NEW, valve(NEW)[:20]) - valve(NEW))[20:]
    assert result["rmse"]["level"] == pytest.approx(np.sqrt(np.mean(errors**2)), rel=1e-3)
    assert list(pd.read_csv("o.csv")) == ["v", "level", "level simulated"]


def test_a_system_is_reported_and_exported(command):
    name = "<script>$x$"
    pd.read_csv("a.csv").rename(columns={"level": name}).to_csv("a.csv", index=False)
    facts = command(f"identify a.csv {FLAGS} --out p.json --report p.html --json").json
    page = Path(facts["written"]["report"]).read_text("utf-8")
    assert page.count("<svg") == 4  # the run, two of its residuals, and the step response
    assert name not in page and "residual of &lt;script&gt;$x$" in page
    assert cell_text(facts["held_out"]["rmse"][0]) in page
    bpfast.load("p.json").report("loaded.html")
    assert Path("loaded.html").read_text("utf-8").count("<svg") == 1

    command("export p.json plant.h plant.f90")
    assert "in steps of 0.25" in Path("plant.h").read_text("utf-8")
    assert "subroutine plant_step" in Path("plant.f90").read_text("utf-8")
    assert "cannot export a system" in command("export p.json other.h plant.m").err
    assert not Path("other.h").exists()


def test_records_come_from_files_or_from_a_column(command):
    table = pd.read_csv("a.csv")
    table[:250].to_csv("b.csv", index=False)
    table[250:].to_csv("c.csv", index=False)
    table.assign(time=table.time % 62.5, test=np.where(table.index < 250, "x", "y")).to_csv(
        "d.csv", index=False
    )
    expected = bpfast.identify([U[:250], U[250:]], [Y[:250], Y[250:]], hidden=()).rmse
    for files in "b.csv c.csv", "d.csv --record test":
        facts = command(f"identify {files} --hidden 0 --json").json
        assert facts["held_out"]["rmse"] == pytest.approx(expected)


def test_faults_are_named(command):
    pd.read_csv("a.csv").drop(index=9).to_csv("b.csv", index=False)
    assert "skip a step from 2 to 2.5" in command("identify b.csv").err
    assert "both an input and an output" in command("identify a.csv -t pump --inputs pump").err
    bpfast.Model.from_layers([([[2.0]], [1.0])]).save("m.json")
    assert "holds no system" in command("simulate m.json a.csv").err
    assert "holds no forecaster" in command("forecast a.csv --model m.json").err
    assert "needs their future" in command("forecast a.csv --inputs pump").err


def test_forecast_with_inputs_saved_and_used_again(command):
    def write(known):
        table = pd.concat([SALES.mask(known <= T), INPUTS], axis=1)[: known + 6]
        table.rename_axis("month").to_csv("s.csv")

    write(100)
    result = bpfast.forecast(SALES[:100], 6, inputs=INPUTS, **LINEAR)
    line = "forecast s.csv --inputs price,offer --hidden 0 --starts 1 --save f.json --json"
    assert command(line).json["mean"] == pytest.approx(result.mean)
    assert command("info f.json --json").json["inputs"] == ["price", "offer"]
    write(110)
    expected = result.fitted.forecast(SALES[:110], 6, inputs=INPUTS).mean
    assert command("forecast s.csv --model f.json --json").json["mean"] == pytest.approx(expected)
    assert "takes no --lags" in command("forecast s.csv --model f.json --lags 2").err
