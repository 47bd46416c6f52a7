"""Training on an executor's workers. Under mpiexec this file is also the script."""

import _thread
import hashlib
import multiprocessing
import os
import pickle
import signal
import threading
import time
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from clusters import dask_client, run_under_mpi
from reference import all_weights

import bpfast
from bpfast.training.options import parse_options
from bpfast.training.remote import make_scheduler
from bpfast.utils.progress import Progress

CASES = {
    "goal": {"method": "gd", "epochs": 600, "goal": 0.05, "momentum": 0.8},
    "noise": {"method": "rprop", "epochs": 50, "target_noise": 0.1},
    "batches": {"method": "adam", "epochs": 40, "batch_size": 7, "validation": 0.2, "patience": 5},
    "float32": {"method": "lbfgs", "epochs": 30, "dtype": "float32", "hidden": (5, 3)},
    "bayesian": {"method": "lm", "epochs": 15},
    "untrained": {"method": "lm", "epochs": 0},
    "auto": {},
}
ENDLESS = {"method": "gd", "epochs": 10**12}


def bits(case, **options):
    """A digest of all that a fit returns."""
    x, y = bpfast.datasets.steel()
    fit = bpfast.train_restarts(x, y, 21, **CASES[case], **options)
    parts = [fit.losses, fit.epochs, fit.status, fit.predict(x), *fit.history, *fit.history_epochs]
    parts += [fit.start(k).predict(x) for k in np.flatnonzero(fit.status != "not_run")]
    return hashlib.sha256(b"".join(part.tobytes() for part in parts)).hexdigest()


class Inline(Executor):
    """Runs each task at once and counts them, but loses all after the first ``answers``."""

    def __init__(self, answers=np.inf):
        self.tasks, self.answers = 0, answers

    def submit(self, task, *arguments):
        future = Future()
        self.tasks += 1
        if self.tasks <= self.answers:
            future.set_result(task(*arguments))
        return future


@pytest.fixture(scope="module")
def client():
    with dask_client(2) as client:
        yield client


@pytest.fixture(scope="module")
def processes():
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        yield pool


@pytest.fixture(params=["processes", "dask"])
def executor(request):
    if request.param == "dask":
        return request.getfixturevalue("client").get_executor()
    return request.getfixturevalue("processes")


@pytest.mark.parametrize("case", CASES)
def test_workers_give_the_bits_of_a_local_run(executor, case):
    assert bits(case, executor=executor) == bits(case)


def test_mpi_gives_the_bits_of_a_local_run():
    assert run_under_mpi(2, __file__).split() == [bits(case) for case in CASES]


@pytest.mark.parametrize("case", ["goal", "noise", "batches", "float32", "bayesian"])
def test_a_round_cut_into_many_tasks_gives_the_same_bits(backend, case, monkeypatch):
    monkeypatch.setattr("bpfast.training.remote.RemoteScheduler._block_size", lambda *_: (7, 5))
    monkeypatch.setattr("bpfast.training.starts.LONGEST_HISTORY", 25)
    executor = Inline()
    assert bits(case, backend=backend, executor=executor, n_jobs=3) == bits(case, backend=backend)
    assert executor.tasks > 3


def test_a_short_round_takes_one_task_for_each_worker(steel):
    executor = Inline()
    bpfast.train_restarts(*steel, 96, method="gd", epochs=500, executor=executor, n_jobs=3)
    assert executor.tasks == 3


def test_costly_epochs_make_short_tasks(monkeypatch):
    ends = []

    def note_and_stop(blocks):
        ends.extend(block.end for block in blocks)
        raise InterruptedError

    monkeypatch.setattr("bpfast.training.remote.pack", note_and_stop)
    x = np.random.default_rng(0).normal(size=(20_000, 20))
    with pytest.raises(InterruptedError):  # an epoch takes about a second
        bpfast.train_restarts(x, x[:, 0], 1, method="lm", hidden=100, executor=Inline())
    assert ends == [1]


def test_cross_validation_uses_the_executor(wave):
    executor, options = Inline(), {"n_starts": 4, "method": "lm", "epochs": 10}
    remote = bpfast.cross_validate(*wave, 3, executor=executor, **options)
    assert executor.tasks >= 3
    np.testing.assert_array_equal(
        remote.predictions, bpfast.cross_validate(*wave, 3, **options).predictions
    )


def test_a_sweep_uses_the_executor(wave):
    executor, options = Inline(), {"n_starts": 4, "method": "lm", "epochs": 10}
    remote = bpfast.sweep(*wave, {"hidden": [1, 6]}, executor=executor, **options)
    assert executor.tasks >= 2
    local = bpfast.sweep(*wave, {"hidden": [1, 6]}, **options)
    for ours, theirs in zip(remote.settings, local.settings, strict=True):
        np.testing.assert_array_equal(ours.held_out.starts, theirs.held_out.starts)


def test_a_large_table_is_sent_to_dask_once(client, monkeypatch):
    x = np.random.default_rng(0).normal(size=(20_000, 10))
    options = {"n_starts": 4, "method": "gd", "epochs": 20, "validation": 0.25}
    executor, scattered, carried = client.get_executor(), [], []
    scatter, submit = client.scatter, executor.submit
    monkeypatch.setattr("bpfast.training.remote.RemoteScheduler._block_size", lambda *_: (5, 1))
    monkeypatch.setattr(
        client,
        "scatter",
        lambda rows, *a, **k: scattered.append(len(rows)) or scatter(rows, *a, **k),
    )
    executor.submit = lambda f, task, *a, **k: carried.append(len(task)) or submit(f, task, *a, **k)
    fit = bpfast.train_restarts(x, x[:, 0] * x[:, 1], executor=executor, **options)
    assert scattered == [15_000, 5000]
    assert len(carried) >= 4
    assert max(carried) < x.nbytes / 20
    local = bpfast.train_restarts(x, x[:, 0] * x[:, 1], **options)
    np.testing.assert_array_equal(all_weights(fit), all_weights(local))


@pytest.mark.parametrize("kept_bytes", [0, np.inf], ids=["with its table", "alone"])
def test_a_dask_worker_killed_mid_run_loses_no_start(client, wave, kept_bytes, monkeypatch):
    monkeypatch.setattr("bpfast.training.remote_dask.MIN_KEPT_BYTES", kept_bytes)
    options = {"n_starts": 32, "method": "gd", "hidden": 16, "epochs": 30_000}
    processes, killed = client.run(os.getpid), []

    def kill_a_busy_worker():
        for _ in range(1000):
            for worker, count in client.run(
                lambda dask_worker: len(dask_worker.state.executing)
            ).items():
                if count:
                    killed.append(processes[worker])
                    return os.kill(processes[worker], getattr(signal, "SIGKILL", signal.SIGTERM))

    killer = threading.Thread(target=kill_a_busy_worker)
    killer.start()
    fit = bpfast.train_restarts(*wave, executor=client.get_executor(), **options)
    assert killed
    killer.join()
    client.wait_for_workers(2, 60)
    assert killed[0] not in client.run(os.getpid).values()
    assert (fit.epochs == 30_000).all()
    np.testing.assert_array_equal(
        all_weights(fit), all_weights(bpfast.train_restarts(*wave, **options))
    )


@pytest.mark.parametrize("max_time", [1e-9, 0.3])
def test_max_time_returns_the_best_so_far(executor, wave, max_time):
    x, y = wave
    fit = bpfast.train_restarts(x, y, 5000, max_time=max_time, executor=executor, **ENDLESS)
    assert set(fit.status) == {"max_time", "not_run"}
    assert np.mean((fit.predict(x) - y) ** 2) / y.var() == pytest.approx(fit.losses.min())


def test_max_time_does_not_wait_for_a_silent_worker(wave):
    x, y = wave
    fit = bpfast.train_restarts(x, y, 64, max_time=0.1, executor=Inline(1), n_jobs=2, **ENDLESS)
    assert set(fit.status) == {"max_time", "not_run"}
    assert np.mean((fit.predict(x) - y) ** 2) / y.var() == pytest.approx(fit.losses.min())


def test_ctrl_c_ends_an_endless_run_and_frees_the_workers(executor, wave, monkeypatch):
    monkeypatch.setattr(Progress, "show", lambda _: _thread.interrupt_main())
    with pytest.raises(KeyboardInterrupt):
        bpfast.train_restarts(*wave, 64, executor=executor, **ENDLESS)
    assert executor.submit(time.time).result(timeout=60)


def test_a_call_can_be_repeated_right_after_ctrl_c(executor, steel, monkeypatch):
    options = {"n_starts": 16, "method": "gd", "epochs": 30_000, "executor": executor}
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Progress, "show", lambda _: _thread.interrupt_main())
        bpfast.train_restarts(*steel, **options)
    assert set(bpfast.train_restarts(*steel, **options).status) == {"epochs"}


def test_progress_follows_the_tasks_to_the_end(processes, wave, monkeypatch):
    shares = []
    monkeypatch.setattr(Progress, "show", lambda bar: shares.append(bar.done / bar.total))
    monkeypatch.setattr("bpfast.training.remote.LONGEST_TASK", 1)
    bpfast.train_restarts(*wave, 64, method="gd", epochs=3000, goal=0.05, executor=processes)
    assert len(set(shares)) > 2
    assert shares == sorted(shares)
    assert shares[-1] == pytest.approx(1)


def test_a_workers_error_reaches_the_caller(wave, monkeypatch):
    def fail(_):
        raise ImportError("no kernel on this worker")

    monkeypatch.setattr("bpfast.training.remote_task.load_kernel", fail)
    with ThreadPoolExecutor(2) as pool, pytest.raises(ImportError, match="on this worker"):
        bpfast.train_restarts(*wave, 4, method="lm", executor=pool)


def test_a_dask_client_is_not_an_executor(client, wave):
    with pytest.raises(ValueError, match=r"pass client.get_executor\(\)"):
        bpfast.train_restarts(*wave, executor=client)


if __name__ == "__main__":
    from mpi4py.futures import MPIPoolExecutor

    with MPIPoolExecutor() as pool:
        print(*(bits(case, executor=pool) for case in CASES))


@pytest.mark.parametrize(("n_jobs", "tasks"), [(None, 16), (-1, 16), (-2, 15), (3, 3)])
def test_n_jobs_counts_back_from_the_workers(n_jobs, tasks):
    with ThreadPoolExecutor(16) as pool:
        options = parse_options(2, executor=pool, n_jobs=n_jobs)
        with make_scheduler(options, None) as scheduler:
            assert scheduler.threads == tasks


def test_a_task_carries_each_table_once():
    class Inspecting(Inline):
        def submit(self, task, packed, seconds):
            _, orders, tables = pickle.loads(packed)
            counts.append((len(orders), len(tables), len({t.matrix.tobytes() for t in tables})))
            return super().submit(task, packed, seconds)

    counts = []
    bits("auto", executor=Inspecting(), n_jobs=1)
    assert any(orders > distinct for orders, _, distinct in counts)
    assert all(copies == distinct for _, copies, distinct in counts)
