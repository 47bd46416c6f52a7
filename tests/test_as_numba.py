"""Models called from Numba's compiled code."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
from numba import njit
from numba.core.errors import TypingError
from zoo import KINDS, extreme_rows, specimen


def on_rows(model, x):
    """Values from both functions, and the Jacobians."""
    predict, jacobian = model.as_numba(), model.as_numba(jacobian=True)
    y = np.empty((2, len(x), len(model.outputs)))
    dy_dx = np.empty((*y.shape[1:], x.shape[1]))
    for row in range(len(x)):
        predict(x[row], y[0, row])
        jacobian(x[row], y[1, row], dy_dx[row])
    return y, dy_dx


@pytest.mark.parametrize("kind", KINDS)
def test_values_and_jacobians_on_ordinary_and_extreme_rows(kind):
    case = specimen(kind)
    rows, refused = extreme_rows(case)
    y, dy_dx = on_rows(case.model, np.vstack([rows, case.x]))
    case.check_values(y[:, len(rows) :])
    case.check_jacobian(dy_dx[len(rows) :])
    for found in (*y, dy_dx):
        assert np.isnan(found[: len(rows)][refused]).all()
        assert np.isfinite(found[: len(rows)][~refused]).all()


def test_arrays_of_any_layout_and_type_inside_njit():
    case = specimen("mixed")
    jacobian = case.model.as_numba(jacobian=True)

    @njit
    def by_columns(x, y, dy_dx):
        for row in range(x.shape[1]):
            jacobian(x[:, row], y[:, row], dy_dx[:, :, row].T)

    y, dy_dx = np.empty((2, len(case.x))), np.empty((5, 2, len(case.x)))
    by_columns(case.x.T.copy(), y, dy_dx)
    case.check_values(y.T)
    case.check_jacobian(dy_dx.T)

    narrow, flat = np.empty(2, np.float32), np.empty(10)
    jacobian(np.arange(5), narrow, flat)
    np.testing.assert_allclose(narrow, case.predict(np.arange(5.0)), rtol=1e-7)
    np.testing.assert_allclose(flat, case.jacobian(np.arange(5.0)[None]).ravel())


def test_wrong_arrays_are_refused():
    jacobian = specimen("mixed").model.as_numba(jacobian=True)
    x, y, dy_dx = np.zeros(5), np.zeros(2), np.zeros((2, 5))
    with pytest.raises(ValueError, match=r"x must have shape \(5,\)"):
        jacobian(x[:4], y, dy_dx)
    with pytest.raises(ValueError, match=r"dy_dx must have shape \(2, 5\)"):
        jacobian(x, y, dy_dx.reshape(5, 2))
    with pytest.raises(TypingError, match="y must be a writable array of floats"):
        jacobian(x, y.astype(int), dy_dx)


def test_the_function_pickles_into_another_process():
    case = specimen("single")
    program = """import pickle, sys, numpy
f, x = pickle.load(sys.stdin.buffer); y = numpy.empty(1); f(x, y); print(y[0])"""
    sent = pickle.dumps((case.model.as_numba(), case.x[0]))
    found = float(subprocess.check_output([sys.executable, "-c", program], input=sent))
    case.check_values(found, case.predict(case.x[0]))


def test_a_cached_caller_never_keeps_an_older_model(tmp_path):
    (tmp_path / "user.py").write_text("""import sys, numba, numpy, bpfast
f = bpfast.Model.from_layers([([[float(sys.argv[1])]], [0])]).as_numba()
@numba.njit(cache=True)
def call(y):
    f(y, y)
    return y[0]
print(call(numpy.ones(1)))""")
    for weight in ("2.0", "3.0"):
        command = [sys.executable, "-W", "ignore", tmp_path / "user.py", weight]
        assert subprocess.check_output(command, text=True).strip() == weight
