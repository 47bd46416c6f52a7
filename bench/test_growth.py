"""How time and memory grow with the job."""

import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest

import bpfast

BASE = {"rows": 2000, "starts": 16, "epochs": 50}
FEATURES = ["fit with gaps and levels", "fit with 900 levels", "predict", "bands", "novelty"]
RATIOS = [
    *((f"growth: 10 x {size}", "growth: base", "at most 12") for size in BASE),
    *((f"growth: {name}, 10 x rows", f"growth: {name}", "at most 12") for name in FEATURES),
]
PRELUDE = """
import re, numpy as np, bpfast
# getrusage would count the peak of the process that started this one.
def peak(): return int(re.search("VmHWM:(.*)kB", open("/proc/self/status").read())[1]) / 1024
random = np.random.default_rng(0)
x = random.standard_normal(({rows}, {inputs}), np.{dtype})
y = np.sin(x[:, 0]) + x[:, 1] * x[:, 2] + 0.1 * random.standard_normal(len(x), x.dtype)
size = x.nbytes + y.nbytes
"""
# Its text counts as the eight bytes of a reference in each row.
WITH_LEVELS = """
import pandas as pd
level = random.integers(900, size=len(x))
y, size = y + random.normal(size=900)[level], size + level.nbytes
x = pd.DataFrame(x, columns=[*"abcde"], copy=False)
x["part"] = np.array([f"part {k}" for k in range(900)], object)[level]
"""
JOBS = {
    "million rows, gd": (10**6, 20, "16, method='gd', epochs=3"),
    "million rows, gd with validation": (10**6, 20, "16, method='gd', epochs=3, validation=0.1"),
    "million rows, lm": (10**6, 20, "2, method='lm', hidden=8, epochs=2"),
    "million rows, default": (10**6, 20, "200"),
    "million rows of float32, gd": (10**6, 20, "16, method='gd', epochs=3, validation=0.1"),
    "million rows of float32, default": (10**6, 20, "200"),
    "900 levels, adam": (10**5, 5, "4, method='adam', epochs=3"),
    "900 levels, default": (10**5, 5, "200"),
    "100,000 starts": (30, 13, "100_000, method='gd', hidden=12, epochs=50"),
    "20,000 noisy starts": (30, 20, "20_000, method='adam', hidden=64, epochs=2, target_noise=0.1"),
}


def measure(program, dtype="float64", **sizes):
    prelude = PRELUDE.format(dtype=dtype, **sizes)
    output = subprocess.check_output([sys.executable, "-c", prelude + program])
    return [float(word) for word in output.split()]


@pytest.mark.parametrize("larger", [None, *BASE])
def test_time(timed, larger):
    rows, starts, epochs = (size * (10 if name == larger else 1) for name, size in BASE.items())
    x = np.random.default_rng(0).normal(size=(rows, 8))
    options = {"method": "gd", "hidden": 20, "epochs": epochs}
    name = f"10 x {larger}" if larger else "base"
    timed(f"growth: {name}", lambda: bpfast.train_restarts(x, np.sin(x[:, 0]), starts, **options))


@pytest.mark.parametrize("times", [1, 10])
@pytest.mark.parametrize("name", FEATURES)
def test_time_of_features(timed, name, times):
    random, rows = np.random.default_rng(0), 20_000 * times
    x, level = (
        random.normal(size=(rows, 8)),
        random.integers(900 if "900" in name else 6, size=rows),
    )
    y = np.sin(x[:, 0]) + level % 3 + 0.1 * abs(x[:, 1]) * random.normal(size=rows)
    frame = pd.DataFrame(np.where(random.random(x.shape) < 0.05, np.nan, x), columns=[*"abcdefgh"])
    frame["part"] = np.char.add("part ", level.astype(str))
    options = {"n_starts": 4, "method": "adam", "epochs": 3, "validation": 0.2}
    run = partial(bpfast.train_restarts, Y=y, **options)
    if not name.startswith("fit"):
        model = bpfast.train_restarts(frame[:5000], y[:5000], **options).model
        model.predict_interval(frame[:1])  # they are learnt when first needed
        run = getattr(model, "predict_interval" if name == "bands" else name)
    timed(f"growth: {name}" + ", 10 x rows" * (times > 1), lambda: run(frame))


@pytest.mark.parametrize("name", JOBS)
def test_peak_memory(note, name):
    rows, inputs, arguments = JOBS[name]
    program = f"""{WITH_LEVELS * ("levels" in name)}
fit = bpfast.train_restarts(x, y, {arguments})
fit.predict(x), fit.model.novelty(x)
weights = 8 * fit.best.n_weights * len(fit.losses)
print(peak(), (3 * size + weights) / 2**20 + 200, fit.seconds)
"""
    dtype = "float32" if "float32" in name else "float64"
    peak, limit, seconds = measure(program, dtype, rows=rows, inputs=inputs)
    note(f"{name}: the process peaks at {peak:.0f} MB (at most {limit:.0f}), in {seconds:.1f} s")
    assert peak <= limit


def test_a_thousand_calls(note):
    program = """
for count in (100, 1000):
    for _ in range(count):
        bpfast.train_restarts(x, y, 8, method="lm", epochs=3).predict(x)
    print(peak())
"""
    before, after = measure(program, rows=100, inputs=5)
    note(f"a thousand calls: the process grows by {after - before:.1f} MB")
    assert after - before < 2
