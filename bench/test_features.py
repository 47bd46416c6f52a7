"""Each job around a fit, through Python and the command, on some rows and on ten times as many."""

import subprocess
import sys
import time

import numpy as np
import pandas as pd
import plants
import pytest

import bpfast

ROWS = (700, 7000)
EXPORTS = ["h", "f90", "m", "onnx", "xlsx", "fmu"]
IN_PYTHON = {
    "optimize": lambda fit: bpfast.optimize(fit.model, {"a": 1, "b": 2}, require={"y": (1, None)}),
    "suggest": lambda fit: bpfast.suggest(fit.model, 5),
    "sensitivity": lambda fit: bpfast.sensitivity(fit.model),
    "report": lambda fit: fit.report("fit.html"),
    **{f".{suffix}": lambda fit, suffix=suffix: fit.export(f"net.{suffix}") for suffix in EXPORTS},
}
AS_COMMANDS = {
    "optimize": "optimize model.json --minimize a+2*b --require y>=1",
    "suggest": "suggest model.json -n 5 --out next.csv",
    "predict": "predict model.json table.csv --interval --out predicted.csv",
    **{f".{suffix}": f"export model.json net.{suffix}" for suffix in EXPORTS},
}


def seconds(call, *arguments, **options):
    began = time.perf_counter()
    call(*arguments, **options)
    return time.perf_counter() - began


def command(line):
    words = [sys.executable, "-m", "bpfast", *line.split()]
    return seconds(subprocess.run, words, check=True, capture_output=True)


def compare(note, found):
    for name, (few, many) in found.items():
        note(f"{name}: {few:.2f} s on {ROWS[0]} rows, {many:.2f} s on {ROWS[1]}")
    assert all(many <= 12 * few for few, many in found.values())


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_around_a_fit(note):
    """The table has gaps, a category and a step, which brings in nets on bins."""
    found = {}
    for rows in ROWS:
        random = np.random.default_rng(5)
        x, level = random.uniform(0, 2, (rows, 6)), random.integers(4, size=rows)
        y = x[:, 0] * x[:, 1] + (x[:, 2] > 0.7) + level / 4 + random.normal(0, 0.1, rows)
        x[random.random(rows) < 0.05, 3] = np.nan
        table = pd.DataFrame(x, columns=[*"abcdef"]).assign(kind=np.array([*"pqrs"])[level], y=y)
        table.to_csv("table.csv", index=False)
        fit = bpfast.train_restarts(table.drop(columns="y"), table["y"])
        times = {"fit": fit.seconds, "save": seconds(fit.save, "model.json")}
        times |= {name: min(seconds(job, fit) for _ in range(2)) for name, job in IN_PYTHON.items()}
        times |= {f"bpfast {name}": command(line) for name, line in AS_COMMANDS.items()}
        for name, taken in times.items():
            found.setdefault(name, []).append(taken)
    compare(note, found)


def test_gradients_and_systems(note):
    found = {"gradients under lm": [], "identify": [], "bpfast simulate": []}
    for rows in ROWS:
        x = np.random.default_rng(5).uniform(0, 2, (rows, 3))
        y, slopes = np.sin(x).sum(axis=1), np.cos(x)
        options = {"gradients": slopes, "method": "lm", "hidden": 12, "epochs": 30}
        found["gradients under lm"].append(bpfast.train_restarts(x, y, 16, **options).seconds)
        u, y, _ = plants.record(plants.pendulum, seed=5, steps=rows)
        pd.DataFrame({"u": u[:, 0]}).to_csv("inputs.csv", index=False)
        given = pd.Series(u[:, 0], name="u"), pd.Series(y[:, 0], name="y")
        found["identify"].append(seconds(lambda g=given: bpfast.identify(*g).save("plant.json")))
        found["bpfast simulate"].append(command("simulate plant.json inputs.csv --out run.csv"))
    compare(note, found)
