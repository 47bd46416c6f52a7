"""One call of a trained net: exported C and Fortran, as_numba and predict, against their peers.

Needs gcc, g++, gfortran and FANN (Debian: libfann-dev). Times in the ratios are for one call.
"""

import ctypes
import json
from pathlib import Path

import numba
import numpy as np
import onnxruntime
import pytest
from reference import Net
from toolchain import run
from zoo import Specimen, specimen

import bpfast

SOURCES = Path(__file__).parent / "inference"
PUBLISHED = Path(__file__).parents[1] / "tests/data/steel-published-weights.json"
FLAGS = ["-O3", "-march=native", "-fPIC", "-shared", "-I."]
ROWS = 256
RATIOS = [
    ("13-12-1: in_fann", "13-12-1: c", "at least 4"),
    ("13-12-1: eigen", "13-12-1: c", "at least 1.2"),
    *((f"13-12-1: {name}", "13-12-1: c", "at most 1.5") for name in ("fortran", "numba")),
    *(
        (f"13-12-1: {name}_jacobian", f"13-12-1: {name}", "at most 2.5")
        for name in ("c", "fortran", "numba")
    ),
    ("13-12-1: c_with", "13-12-1: c", ""),
    ("13-12-1: c_batch", "13-12-1: c", ""),
    ("5-24-24-4: fortran", "13-12-1: fortran", "at most 10"),
    ("5-24-24-4: fortran_batch", "13-12-1: fortran", "at most 5"),
    *(
        (f"16 nets: {name}", "16 nets: c", "")
        for name in ("fortran", "numba", "c_jacobian", "c_with")
    ),
    *(
        (f"{case}: onnxruntime", f"{case}: predict", "at least 2")
        for case in ("one row", "a million rows, 1 thread", "a million rows, 2 threads")
    ),
]


@pytest.fixture(scope="module")
def steel():
    x, y = bpfast.datasets.steel()
    w = json.loads(PUBLISHED.read_text())
    layers = [(w["W1"], w["b1"]), (w["W2"], w["b2"])]
    return bpfast.Model.from_layers(layers, "logistic", scale=(-1, 1), scale_from=(x, y))


def rows_for(model, count):
    inputs = model.inputs
    return np.random.default_rng(0).uniform(inputs.low, inputs.high, (count, len(inputs)))


class Comparison:
    def __init__(self, name, model, folder):
        self.name, self.model, self.folder = name, model, folder
        self.x, self.repeats = rows_for(model, ROWS), 1 + 100_000 // model.n_weights
        self.y = np.empty((ROWS, len(model.outputs)))
        model.export(folder / "net.h")
        model.export(folder / "net.f90")

    def library(self, compiler, *sources):
        path = self.folder / f"{compiler}.so"
        if not path.exists():
            run(compiler, *FLAGS, *sources, "-o", path, cwd=self.folder)
        return ctypes.CDLL(path)

    def time(self, timed, name, call):
        self.y[:] = np.nan
        timed(f"{self.name}: {name}", call, rounds=100, scale=1 / (self.repeats * ROWS))
        np.testing.assert_allclose(self.y.ravel(), self.model.predict(self.x).ravel(), rtol=1e-9)

    def time_compiled(self, timed, library, name, x):
        pointers = [array.ctypes.data_as(ctypes.c_void_p) for array in (x, self.y)]
        self.time(timed, name, lambda: library[name](self.repeats, ROWS, *pointers))


def surrogate():
    """Of a solver: logarithms on both sides, and three outputs that are fractions."""
    logs = {"x_transforms": ("log",) * 5, "y_transforms": ("log",) * 4}
    return Specimen([Net((5, 24, 24, 4))], **logs, floors=(0, 1, 2), fractions=(0, 1, 2))


@pytest.fixture(scope="module", params=["13-12-1", "5-24-24-4", "16 nets"])
def comparison(request, steel, tmp_path_factory):
    others = {"5-24-24-4": surrogate(), "16 nets": specimen("crowd")}
    model = others[request.param].model if request.param in others else steel
    return Comparison(request.param, model, tmp_path_factory.mktemp("comparison"))


@pytest.mark.parametrize("name", ["c", "c_jacobian", "c_with", "c_batch"])
def test_c(timed, comparison, name):
    comparison.time_compiled(
        timed, comparison.library("gcc", SOURCES / "exported.c"), name, comparison.x
    )


@pytest.mark.parametrize("name", ["fortran", "fortran_jacobian", "fortran_batch"])
def test_fortran(timed, comparison, name):
    # Without this flag -fPIC would forbid inlining within the module, which a program allows.
    sources = ["-fno-semantic-interposition", "net.f90", SOURCES / "exported.f90"]
    comparison.time_compiled(timed, comparison.library("gfortran", *sources), name, comparison.x)


@pytest.mark.parametrize("name", ["eigen", "in_fann"])
def test_compiled_peers(timed, steel, tmp_path, name):
    comparison = Comparison("13-12-1", steel, tmp_path)
    sources = ["-DNDEBUG", "-isystem", bpfast.get_include(), SOURCES / "peers.cpp", "-ldoublefann"]
    x = steel.committee[0].encoding.encode(comparison.x) if name == "in_fann" else comparison.x
    comparison.time_compiled(timed, comparison.library("g++", *sources), name, x)


@pytest.mark.parametrize("name", ["numba", "numba_jacobian"])
def test_numba(timed, comparison, name):
    predict, jacobian = comparison.model.as_numba(), comparison.model.as_numba(jacobian=True)

    @numba.njit
    def calls(repeats, x, y, dy_dx):
        for _ in range(repeats):
            for row in range(len(x)):
                if dy_dx is None:
                    predict(x[row], y[row])
                else:
                    jacobian(x[row], y[row], dy_dx)

    dy_dx = None if name == "numba" else np.empty((comparison.y.shape[1], comparison.x.shape[1]))
    comparison.time(
        timed, name, lambda: calls(comparison.repeats, comparison.x, comparison.y, dy_dx)
    )


@pytest.mark.parametrize("name", ["predict", "onnxruntime"])
@pytest.mark.parametrize(
    ("case", "rows", "threads"),
    [
        ("one row", 1, 1),
        ("a million rows, 1 thread", 10**6, 1),
        ("a million rows, 2 threads", 10**6, 2),
    ],
)
def test_from_python(timed, steel, tmp_path, name, case, rows, threads):
    """Both in double precision."""
    x, calls = rows_for(steel, rows), 2000 if rows == 1 else 1
    if name == "onnxruntime":
        steel.export(tmp_path / "net.onnx")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        session, feed = onnxruntime.InferenceSession(tmp_path / "net.onnx", options), {"X": x}

    def in_onnxruntime():
        for _ in range(calls):
            y = session.run(["Y"], feed)
        return y[0]

    def in_bpfast():
        n_jobs = None if rows == 1 else threads
        for _ in range(calls):
            y = steel.predict(x, n_jobs=n_jobs)
        return y

    call = in_bpfast if name == "predict" else in_onnxruntime
    y = timed(f"{case}: {name}", call, rounds=15, scale=1 / calls)
    np.testing.assert_allclose(y.ravel()[:99], steel.predict(x[:99], backend="numpy"), rtol=1e-12)
