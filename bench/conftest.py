"""Shared set-up: fair settings for the peers, the data option, and the table of ratios."""

import os
import time
from pathlib import Path

import pytest

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
# JAX is at its best with one host device for each core. This has to precede its import.
os.environ["XLA_FLAGS"] = (
    f"{os.environ.get('XLA_FLAGS', '')} --xla_force_host_platform_device_count={CORES}"
)

SECONDS = {}
RATIOS = []
NOTES = []


def pytest_addoption(parser):
    parser.addoption("--data", type=Path, help="folder of public tables; see docs/benchmarks.md")
    parser.addoption("--peers", type=Path, help="folder of the peers' stored errors")


@pytest.fixture
def data_folder(request):
    return request.config.getoption("--data") or pytest.skip("needs --data DIR")


@pytest.fixture
def timed(benchmark):
    """``timed(name, call)`` returns the call's result and keeps its best time under that name."""

    def run(name, call, rounds=5, scale=1.0):
        benchmark.group = name.split(":")[0]
        result = benchmark.pedantic(call, rounds=rounds, warmup_rounds=1)
        SECONDS[name] = min(SECONDS.get(name, float("inf")), benchmark.stats["min"] * scale)
        return result

    return run


@pytest.fixture
def timed_in_turns(benchmark):
    """Like ``timed`` for a list of (name, call). They take turns, so that a machine's slow spell
    cannot fall on one side alone."""

    def one_round(calls):
        results = []
        for name, call in calls:
            began = time.perf_counter()
            results.append(call())
            SECONDS[name] = min(SECONDS.get(name, float("inf")), time.perf_counter() - began)
        return results

    return lambda calls: benchmark.pedantic(one_round, (calls,), rounds=8)


@pytest.fixture
def best_seconds():
    """By the names that ``timed`` and ``timed_in_turns`` were given."""
    return SECONDS


@pytest.fixture
def note():
    """``note(line)`` adds a figure to the closing summary."""
    return NOTES.append


@pytest.fixture(scope="module", autouse=True)
def collect_ratios(request):
    """A module lists its ``RATIOS`` as (numerator, denominator, target)."""
    RATIOS.extend(getattr(request.module, "RATIOS", ()))


def pytest_terminal_summary(terminalreporter):
    terminalreporter.section("figures, and ratios of best times")
    for line in NOTES:
        terminalreporter.line(line)
    for top, bottom, target in RATIOS:
        if top in SECONDS and bottom in SECONDS:
            terminalreporter.line(
                f"{top} ({SECONDS[top]:.4g} s) / {bottom.split(': ')[-1]} ({SECONDS[bottom]:.4g} s)"
                f" = {SECONDS[top] / SECONDS[bottom]:.2f}   {target}"
            )
