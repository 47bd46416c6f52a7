"""The time that users wait for a demo, a report, its profiler and a forecast."""

import subprocess
import sys

import numpy as np
import pytest
from browser import chromium, opened, settle

import bpfast


@pytest.mark.parametrize("name", ["steel", "coal"])
def test_demo_in_a_new_process(timed, tmp_path, name):
    program = f"from bpfast.cli.demos import run_demo; run_demo({name!r}, 'report.html')"
    command = [sys.executable, "-c", program]
    timed(f"demo: {name}", lambda: subprocess.run(command, cwd=tmp_path, check=True), rounds=1)


def committee(rows, inputs, targets):
    """Ten nets. With 100 inputs and 3 targets, they have 50,000 weights."""
    x = np.random.default_rng(0).normal(size=(rows, inputs))
    options = {"method": "adam", "hidden": 48, "epochs": 1, "committee": 10, "validation": 0.2}
    return bpfast.train_restarts(x, np.sin(x[:, :targets]), 10, **options)


@pytest.mark.parametrize("shape", [(30, 13, 1), (1_000_000, 13, 1), (600, 100, 3)], ids=str)
def test_report(timed, tmp_path, shape):
    fit = committee(*shape)
    name = "report: {:,} rows, {} inputs, {} targets".format(*shape)
    timed(name, lambda: fit.report(tmp_path / "report.html"), rounds=1)


@pytest.mark.parametrize("shape", [(600, 8, 1), (600, 100, 3)], ids=str)
def test_a_move_in_the_profiler(timed, tmp_path, shape):
    committee(*shape).report(tmp_path / "report.html")
    with chromium() as browser, opened(browser, tmp_path / "report.html") as tab:
        slider = tab.get_by_role("slider").first

        def move():
            slider.press("ArrowRight")
            settle(tab)

        timed("profiler: {1} inputs, {2} targets".format(*shape), move, rounds=5)


@pytest.mark.parametrize("points", [10, 150, 100_000])
def test_forecast(timed, points):
    values = 10 + np.sin(np.arange(points) * np.pi / 6) + np.random.default_rng(0).random(points)
    timed(f"forecast: {points} points", lambda: bpfast.forecast(values, 12), rounds=1)
