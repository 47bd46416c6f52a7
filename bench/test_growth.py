"""How time and memory grow with the job."""

import subprocess
import sys

import numpy as np
import pytest

import bpfast

BASE = {"rows": 2000, "starts": 16, "epochs": 50}
RATIOS = [(f"growth: 10 x {size}", "growth: base", "at most 12") for size in BASE]
PRELUDE = """
import resource, numpy as np, bpfast
def peak(): return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
x = np.random.default_rng(0).normal(size=({rows}, {inputs}))
y = np.sin(x[:, 0]) + x[:, 1] * x[:, 2] + 0.1 * np.random.default_rng(1).normal(size=len(x))
"""
JOBS = {
    "million rows, gd": (10**6, 20, "16, method='gd', epochs=3"),
    "million rows, gd with validation": (10**6, 20, "16, method='gd', epochs=3, validation=0.1"),
    "million rows, lm": (10**6, 20, "2, method='lm', hidden=8, epochs=2"),
    "million rows, default": (10**6, 20, "200"),
    "100,000 starts": (30, 13, "100_000, method='gd', hidden=12, epochs=50"),
    "20,000 noisy starts": (30, 20, "20_000, method='adam', hidden=64, epochs=2, target_noise=0.1"),
}


def measure(program, **sizes):
    output = subprocess.check_output([sys.executable, "-c", PRELUDE.format(**sizes) + program])
    return [float(word) for word in output.split()]


@pytest.mark.parametrize("larger", [None, *BASE])
def test_time(timed, larger):
    rows, starts, epochs = (size * (10 if name == larger else 1) for name, size in BASE.items())
    x = np.random.default_rng(0).normal(size=(rows, 8))
    options = {"method": "gd", "hidden": 20, "epochs": epochs}
    name = f"10 x {larger}" if larger else "base"
    timed(f"growth: {name}", lambda: bpfast.train_restarts(x, np.sin(x[:, 0]), starts, **options))


@pytest.mark.parametrize("name", JOBS)
def test_peak_memory(note, name):
    rows, inputs, arguments = JOBS[name]
    program = f"""
fit = bpfast.train_restarts(x, y, {arguments})
weights = 8 * fit.best.n_weights * len(fit.losses)
print(peak(), (3 * (x.nbytes + y.nbytes) + weights) / 2**20 + 200, fit.seconds)
"""
    peak, limit, seconds = measure(program, rows=rows, inputs=inputs)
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
