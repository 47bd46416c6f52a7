"""A system stepped from C, from Fortran, as an FMU and by CasADi follows ``simulate``."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from test_identify import QUICK, U, Y, noise, steps, valve
from toolchain import STRICT, package, run
from zoo import AWKWARD_NAMES

import bpfast

STEPS, GIVEN, INTERVAL = 1000, 3, 0.1
NEW = np.column_stack([steps(STEPS, 5), np.full(STEPS, 7.0), steps(STEPS, 6, hold=3)])
START = np.array([[0.1, 12.0], [0.2, 9.0], [0.15, 11.0]])
FMUS = ["plant.fmu", "plant_fmi3.fmu"]

# Each prints a run from rest, and then one that begins with measured outputs.
PROGRAMS = {
    "main.c": """
#include <stdio.h>
#include "plant.h"
#include "plant.h"
int main(void) {
  static double table[1000][5];
  FILE *file = fopen("table.bin", "rb");
  if (!file || fread(table, sizeof table, 1, file) != 1) return 1;
  plant_state rested, started;
  plant_reset(&rested);
  for (int t = 0; t < 1000; ++t) {
    REAL u[plant_n_inputs], y[plant_n_outputs];
    for (int k = 0; k < 3; ++k) u[k] = (REAL)table[t][k];
    plant_step(&rested, u, y);
    printf("%.17g %.17g ", y[0], y[1]);
    for (int k = 0; k < 2; ++k) y[k] = (REAL)table[t][3 + k];
    if (t == 0) plant_hold(&started, u, y);
    if (t < 3) plant_observe(&started, u, y);
    else plant_step(&started, u, y);
    printf("%.17g %.17g ", y[0], y[1]);
  }
  return 0;
}""",
    "main.f90": """
program main
  use plant
  implicit none
  type(plant_state) :: rested, started
  double precision :: table(5, 1000)
  real(kind(plant_u_rest)) :: u(plant_n_inputs), y(plant_n_outputs)
  integer :: t
  open (10, file="table.bin", access="stream")
  read (10) table
  call plant_reset(rested)
  do t = 1, 1000
    u = real(table(1:3, t), kind(u))
    call plant_step(rested, u, y)
    print *, y
    y = real(table(4:5, t), kind(y))
    if (t == 1) call plant_hold(started, u, y)
    if (t <= 3) call plant_observe(started, u, y)
    if (t > 3) call plant_step(started, u, y)
    print *, y
  end do
end program""",
}


@pytest.fixture(scope="module")
def system():
    """One input is delayed, one is constant, and one acts at once."""
    other, times = steps(400, 2, hold=3), pd.Index(np.arange(400) * INTERVAL, name="time")
    heat = 10 + 5 * lfilter([0.5], [1, -0.6], other * (1 + 0.5 * valve(U))) + noise(400, 0.05)
    u = pd.DataFrame({"pump": U, "fixed": 7.0, "fire": other}, times)
    y = pd.DataFrame({"level": Y, "interval": heat}, times)
    system = bpfast.identify(u, y, delay=[3, 0, 0], **QUICK | {"lags": 2})
    assert "nonlinear" in system.describe()
    return system


@pytest.fixture(scope="module")
def delayed():
    return bpfast.identify(U, Y, delay=3, **QUICK)


@pytest.mark.parametrize(
    ("compiler", "dtype"),
    [("g++", "float64"), *product(["gcc", "gfortran"], ["float64", "float32"])],
)
def test_compiled_code_follows_python(system, tmp_path, compiler, dtype):
    main, name = ("main.f90", "plant.f90") if compiler == "gfortran" else ("main.c", "plant.h")
    named = replace(system, inputs=replace(system.inputs, names=tuple(AWKWARD_NAMES[:3])))
    named.export(tmp_path / name, dtype=dtype)
    real = {"float64": "double", "float32": "float"}[dtype]
    (tmp_path / main).write_text(PROGRAMS[main].replace("REAL", real))
    np.hstack([NEW, np.resize(START, (STEPS, 2))]).tofile(tmp_path / "table.bin")
    flags = {"gcc": ["-std=c99"], "g++": [], "gfortran": ["-std=f2008", "-fcheck=all", name]}
    run(compiler, *STRICT, *flags[compiler], main, "-o", "main", "-lm", cwd=tmp_path)
    found = np.array(run(tmp_path / "main", cwd=tmp_path).split(), float).reshape(STEPS, 2, 2)
    expected = np.stack([system.simulate(NEW), system.simulate(NEW, START)], axis=1)
    lost = abs(found - expected).max(axis=(0, 1))
    if dtype == "float64":
        assert lost.max() < 1e-10
    else:
        lines = (tmp_path / name).read_text("utf-8").splitlines()
        stated = [float(line.split()[1]) for line in lines if "the model's own RMSE" in line]
        assert (lost < 3 * np.array(stated)).all() and (lost > np.array(stated) / 10).all()


def test_rounding_that_builds_up_is_warned_of(tmp_path):
    slow = 1e4 + lfilter([0, 0.01], [1, -0.999], U) + noise(400, 1e-3)
    with pytest.warns(UserWarning, match="float32 changes"):
        bpfast.identify(U, slow, hidden=()).export(tmp_path / "a.h", dtype="float32")


def test_what_cannot_be_exported_is_named(delayed, tmp_path):
    (tmp_path / "mine.h").write_text("int mine;")
    for name, dtype, cause in (
        ("a.onnx", None, "cannot export a system to 'a.onnx'"),
        ("a.fmu", "float32", "not for a.fmu"),
        ("mine.h", None, "bpfast did not write it"),
        ("a" * 40 + ".f90", None, "at most 39 characters"),
    ):
        with pytest.raises(bpfast.InputError, match=cause):
            delayed.export(tmp_path / name, dtype=dtype)
    for name in ["a.h", "a.f90"] * 2:  # an earlier export is replaced
        delayed.export(tmp_path / name)


@pytest.fixture(scope="module", params=FMUS)
def path(request, system, tmp_path_factory):
    path = tmp_path_factory.mktemp("fmu") / request.param
    assert package("fmpy.validation").validate_fmu(str(system.export(path) or path)) == []
    return path


class Master:
    """Sets the inputs, reads the outputs and steps, at a time that it adds up as importers do."""

    def __init__(self, path, folder, time=0.0, **parameters):
        fmpy = package("fmpy")
        description = fmpy.read_model_description(path)
        self.unit = unit = fmpy.instantiate_fmu(fmpy.extract(path, folder), description)
        if "fmi3" in path.name:
            unit.setReal, unit.getReal = unit.setFloat64, unit.getFloat64
        self.at, self.time = {v.name: v.valueReference for v in description.modelVariables}, time
        unit.setReal([self.at[name] for name in parameters], list(parameters.values()))
        unit.enterInitializationMode()
        unit.exitInitializationMode()

    def run(self, inputs, step):
        outputs = []
        for u in inputs:
            self.unit.setReal([self.at[name] for name in ("pump", "fixed", "fire")], u)
            outputs.append(self.unit.getReal([self.at["level"], self.at["interval"]]))
            self.unit.doStep(self.time, step)
            self.time += step
        return np.array(outputs)


@pytest.mark.parametrize(("parts", "samples"), [(1, 1), (4, 1), (1, 3), (3, 2)])
def test_the_fmu_keeps_its_interval_under_any_steps(system, path, tmp_path, parts, samples):
    """That many of the importer's steps last as long as that many samples."""
    found = Master(path, tmp_path, time=1234.5).run(NEW, INTERVAL * samples / parts)
    sampled = NEW[np.arange(STEPS * samples // parts + 1)[:-1] * parts // samples]
    latest = np.arange(STEPS) * samples // parts
    expected = system.simulate(sampled)[latest[latest < len(sampled)]]
    assert abs(found[: len(expected)] - expected).max() < 1e-10


def test_the_fmu_takes_a_start_and_an_interval_and_goes_back_to_a_saved_state(
    system, path, tmp_path
):
    names = [f"{name}_before" for name in ("pump", "fixed", "fire", "level", "interval")]
    before = dict(zip(names, [*NEW[0], *START[0]], strict=True))
    master = Master(path, tmp_path, **before, interval_2=60.0)  # an output took the plain name
    expected = system.simulate(NEW[:41], START[:1])[1:]
    assert abs(master.run(NEW[1:21], 60.0) - expected[:20]).max() < 1e-10
    unit = master.unit
    saved = unit.deserializeFMUState(unit.serializeFMUState(unit.getFMUState()))
    master.run(NEW[500:510], 60.0)
    for time, step in (1200.0, 60.0), (1800.0, -1.0), (1800.0, np.inf):
        with pytest.raises(Exception, match="failed with status 3"):
            unit.doStep(time, step)
    unit.setFMUState(saved)
    master.time = 1200.0
    assert abs(master.run(NEW[21:41], 60.0) - expected[20:]).max() < 1e-10


def test_the_fmu_declares_only_the_inputs_that_act_at_once(path):
    for output in package("fmpy").read_model_description(path).outputs:
        assert [variable.name for variable in output.dependencies] == ["fire"]


@pytest.mark.parametrize("name", FMUS)
def test_fmpy_simulates_it(delayed, tmp_path, name):
    delayed.export(tmp_path / name)
    assert package("fmpy.validation").validate_fmu(str(tmp_path / name)) == []
    signals = np.rec.fromarrays([np.arange(STEPS) * 1.0, NEW[:, 0]], names=["time", "u"])
    found = package("fmpy").simulate_fmu(tmp_path / name, input=signals, stop_time=STEPS - 1)
    assert abs(found["y"] - delayed.simulate(NEW[:, 0])).max() < 1e-10


def test_casadi_follows_python_and_differentiates(system):
    casadi = package("casadi")
    state, later = system.state(NEW[:GIVEN], START), NEW[GIVEN:]
    states, y = system.as_casadi().mapaccum(len(later))(state, later.T)
    assert abs(y.full().T - system.simulate(NEW, START)[GIVEN:]).max() < 1e-10
    assert abs(states.full()[:, -1] - system.state(NEW, START)).max() < 1e-10

    u = casadi.MX.sym("u", 3, 8)
    last = system.as_casadi().mapaccum(8)(system.state(), u)[1][:, -1]
    slopes = casadi.Function("slopes", [u], [casadi.jacobian(last, u)])(NEW[:8].T).full()
    nudges = 1e-6 * np.eye(24).reshape(24, 8, 3)
    ends = [[system.simulate(NEW[:8] + s * nudge)[-1] for nudge in nudges] for s in (1, -1)]
    np.testing.assert_allclose(slopes.T, np.subtract(*ends) / 2e-6, atol=1e-6)
