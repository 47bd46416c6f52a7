"""Two one-thread workers against two local threads, and what a task costs."""

import numpy as np
import pytest
from clusters import dask_client, run_under_mpi

import bpfast

LONG = {"n_starts": 200, "method": "gd", "hidden": 12, "epochs": 140_000}  # about 10 s
RATIOS = [
    ("long job: dask", "long job: two threads", "at most 1.2"),
    ("long job: mpi, with its launch", "long job: two threads", "at most 1.2"),
    ("default call: dask", "default call: two threads", ""),
    ("million rows: dask", "million rows: two threads", "at most 1.2"),
]
MPI_SCRIPT = """
import timeit, bpfast, numpy
from mpi4py.futures import MPIPoolExecutor
if __name__ == "__main__":
    with MPIPoolExecutor() as pool:
        x, y = (numpy.repeat(part, {copies}, axis=0) for part in bpfast.datasets.steel())
        train = lambda: bpfast.train_restarts(x, y, executor=pool, **{options})
        print(min(timeit.repeat(train, number=1, repeat={repeat})))
"""
# Tasks with next to no work: one alone shows the round trip, and many at once the rate at which
# they can be handed out.
OVERHEADS = {  # tasks, starts, and copies of each row
    "round trip": (1, 1, 1),
    "in a stream": (400, 6400, 1),
    "in a stream, with a 5 MB table": (20, 20, 1300),
}


def train(copies=1, **options):
    x, y = (np.repeat(part, copies, axis=0) for part in bpfast.datasets.steel())
    return bpfast.train_restarts(x, y, **options)


@pytest.fixture
def dask():
    with dask_client(2) as client:
        yield client.get_executor()


@pytest.fixture
def on_mpi(tmp_path):
    """The best time of the call itself."""

    def run(options, repeat, copies=1):
        script = tmp_path / "job.py"
        script.write_text(MPI_SCRIPT.format(options=options, repeat=repeat, copies=copies))
        return float(run_under_mpi(2, script))

    return run


def test_long_job_on_threads(timed):
    timed("long job: two threads", lambda: train(n_jobs=2, **LONG), rounds=1)


def test_long_job_on_dask(timed, dask):
    fit = timed("long job: dask", lambda: train(executor=dask, **LONG), rounds=1)
    assert np.all(fit.epochs == LONG["epochs"])


def test_long_job_on_mpi(timed, on_mpi):
    timed("long job: mpi, with its launch", lambda: on_mpi(LONG, 1), rounds=1)


@pytest.mark.parametrize(
    ("name", "shape", "options"),
    [
        ("default call", (2000, 8), {}),
        ("million rows", (10**6, 20), {"n_starts": 2, "method": "gd", "hidden": 32, "epochs": 100}),
    ],
)
@pytest.mark.parametrize("where", ["two threads", "dask"])
def test_other_jobs_on_dask(timed, dask, name, shape, options, where):
    x = np.random.default_rng(0).normal(size=shape)
    y = x[:, 0] * x[:, 1] + np.random.default_rng(1).normal(0, 0.1, len(x))
    place = {"executor": dask} if where == "dask" else {"n_jobs": 2}
    timed(f"{name}: {where}", lambda: bpfast.train_restarts(x, y, **options, **place), rounds=1)


@pytest.mark.parametrize("kind", OVERHEADS)
def test_overhead(kind, on_mpi, capsys):
    tasks, starts, copies = OVERHEADS[kind]
    options = {"n_starts": starts, "method": "gd", "epochs": 1, "n_jobs": tasks}
    with dask_client(2) as client:
        fits = [train(copies, executor=client.get_executor(), **options) for _ in range(5)]
    seconds = {
        "dask": min(fit.seconds for fit in fits),
        "mpi": on_mpi(options, 5, copies),
    }
    with capsys.disabled():
        for name, total in seconds.items():
            print(f"\na task on {name}, {kind}: {1000 * total / tasks:.2f} ms")
