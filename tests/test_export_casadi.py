"""Models as CasADi functions."""

import sys

import numpy as np
import pytest
from reference import Net
from toolchain import package
from zoo import KINDS, extreme_rows, specimen


@pytest.fixture
def casadi():
    return package("casadi")


@pytest.mark.parametrize("kind", KINDS)
def test_values_and_casadis_own_derivatives(casadi, kind):
    case = specimen(kind)
    f, x = case.model.as_casadi(), casadi.MX.sym("x", len(case.model.inputs))
    slopes = casadi.Function("slopes", [x], [casadi.jacobian(f(x), x)])
    case.check_values(f(case.x.T).full().T)
    case.check_jacobian(np.array([slopes(row).full() for row in case.x]))
    rows, refused = extreme_rows(case)
    assert np.isnan(f(rows.T).full().T[refused]).all()


@pytest.mark.parametrize("symbols", ["MX", "SX"])
def test_ipopt_finds_a_known_optimum(casadi, symbols):
    """Of sin(a) + sin(b) on the line a + b = 2, which has its maximum where they are equal."""
    f = Net((2, 2, 1), "sin").model(np.array([1.0, 0, 0, 0, 1, 0, 1, 1, 0])).as_casadi()
    x = getattr(casadi, symbols).sym("x", 2)
    problem = {"x": x, "f": -f(x), "g": x[0] + x[1]}
    solver = casadi.nlpsol("solver", "ipopt", problem, {"ipopt.print_level": 0, "print_time": 0})
    found = solver(x0=[0.2, 1.5], lbx=0, ubx=2, lbg=2, ubg=2)
    assert solver.stats()["success"]
    np.testing.assert_allclose(found["x"].full().ravel(), [1, 1], atol=1e-6)


def test_the_missing_package_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "casadi", None)
    monkeypatch.delitem(sys.modules, "bpfast.export.casadi_function", raising=False)
    with pytest.raises(ImportError, match="pip install casadi"):
        specimen("line").model.as_casadi()
