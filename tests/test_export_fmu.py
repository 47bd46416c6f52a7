"""FMUs, validated and run by FMPy."""

import re
import sys
from dataclasses import replace
from zipfile import ZipFile

import numpy as np
import pytest
from reference import Net
from toolchain import package, run
from zoo import AWKWARD_NAMES, Specimen, specimen

CASE = specimen("transformed")
INPUTS, OUTPUTS = [0, 1, 2, 3], [4, 5, 6]
FILES = {"2.0": "plant.fmu", "3.0": "plant_fmi3.fmu"}


@pytest.fixture(scope="module")
def fmpy():
    package("fmpy.validation")
    return package("fmpy")


@pytest.fixture(scope="module", params=FILES)
def path(request, fmpy, tmp_path_factory):
    path = tmp_path_factory.mktemp("fmu") / FILES[request.param]
    CASE.model.export(path)
    assert fmpy.read_model_description(path).fmiVersion == request.param
    return path


@pytest.fixture
def unit(fmpy, path, tmp_path):
    """With FMI 2's names for the functions."""
    folder = fmpy.extract(path, tmp_path / "unit")
    unit = fmpy.instantiate_fmu(folder, fmpy.read_model_description(path), "CoSimulation")
    if "fmi3" in path.name:
        unit.setReal, unit.getReal = unit.setFloat64, unit.getFloat64
    unit.enterInitializationMode()
    unit.exitInitializationMode()
    yield unit
    unit.freeInstance()


def test_it_is_valid_and_has_every_function_of_the_standard(fmpy, path, tmp_path):
    assert fmpy.validation.validate_fmu(str(path)) == []
    [library] = fmpy.extract(path, tmp_path).glob("binaries/*/*")
    version = fmpy.read_model_description(path).fmiVersion[0]
    header = package("bpfast.export.fmu_package").HEADERS / f"fmi{version}FunctionTypes.h"
    wanted = set(re.findall(r"(fmi\d\w+)TYPE", header.read_text("utf-8")))
    assert set(re.findall(r" T (\w+)", run("nm", "-D", library, cwd=tmp_path))) == wanted


@pytest.mark.parametrize("kind", ["ModelExchange", "CoSimulation"])
def test_a_simulation_follows_python(fmpy, path, kind):
    names = CASE.model.inputs.labels("x")
    signals = np.rec.fromarrays([np.arange(len(CASE.x)) * 1.0, *CASE.x.T], names=["time", *names])
    found = fmpy.simulate_fmu(
        path,
        fmi_type=kind,
        input=signals,
        stop_time=22,
        output_interval=1,
        output=[*names, "y0", "y1", "y2"],
    )
    x, y = np.split(np.array(found.tolist())[:, 1:], [4], axis=1)
    assert len(np.unique(x, axis=0)) >= len(CASE.x) - 1
    CASE.check_values(y, CASE.predict(x))


def test_derivatives(path, unit):
    seed = [0.5, -2.0, 3.0, 1.0]
    for x, slopes in zip(CASE.x, CASE.jacobian(CASE.x), strict=True):
        unit.setReal(INPUTS, x)
        found = unit.getDirectionalDerivative(OUTPUTS[::-1], INPUTS, seed)
        np.testing.assert_allclose(found, slopes[::-1] @ seed, 1e-9)
        if "fmi3" in path.name:
            found = unit.getAdjointDerivative(OUTPUTS, INPUTS[1:], seed[:3])
            np.testing.assert_allclose(found, seed[:3] @ slopes[:, 1:], 1e-9)


def test_it_starts_among_the_data_and_returns_to_a_saved_state(unit):
    start = np.array(unit.getReal(INPUTS))
    assert CASE.model.novelty(start) <= 1
    saved = unit.deserializeFMUState(unit.serializeFMUState(unit.getFMUState()))
    unit.setReal(INPUTS, CASE.x[0])
    CASE.check_values(np.array(unit.getReal(OUTPUTS)), CASE.predict(CASE.x[0]))
    unit.setFMUState(saved)
    CASE.check_values(np.array(unit.getReal(OUTPUTS)), CASE.predict(start))


def test_wrong_calls_are_reported(fmpy, unit, capfd):
    unit.setReal([0], [-1.0])  # under a logarithm
    assert np.isnan(unit.getReal(OUTPUTS)).all()
    assert "the outputs are NaN" in capfd.readouterr().out
    assert unit.getBoolean([]) == []
    for call, *arguments in (
        (unit.setReal, [4], [1.0]),
        (unit.getReal, [8]),
        (unit.getBoolean, [0]),
        (unit.getDirectionalDerivative, [0], [4], [1.0]),
    ):
        with pytest.raises(Exception, match="failed with status 3"):
            call(*arguments)


@pytest.mark.parametrize("name", FILES.values())
def test_names_stay_text_and_without_a_compiler_there_are_sources(
    fmpy, tmp_path, monkeypatch, name
):
    names = (*AWKWARD_NAMES, "<a>&amp;", "time", "y", "")
    model = Specimen([Net((len(names), 1))]).model
    monkeypatch.setenv("CC", "no-such-compiler")
    with pytest.warns(UserWarning, match="holds only its sources"):
        replace(model, inputs=replace(model.inputs, names=names)).export(tmp_path / name)
    assert fmpy.supported_platforms(tmp_path / name) == ["c-code"]
    assert fmpy.validation.validate_fmu(str(tmp_path / name)) == []
    found = [v.name for v in fmpy.read_model_description(tmp_path / name).modelVariables]
    assert {"温度 °C", "<a>&amp;", "time", "y", "y_2"} <= set(found)


@pytest.mark.parametrize(
    ("target", "name", "library"),
    [
        ("x86_64-w64-mingw32", "a.fmu", "win64/a.dll"),
        ("i686-w64-mingw32", "fmi3.fmu", "x86-windows/fmi3.dll"),
        ("arm64-apple-darwin23", "fmi3.fmu", "aarch64-darwin/fmi3.dylib"),
    ],
)
def test_the_library_is_filed_under_the_compilers_target(
    fmpy, tmp_path, monkeypatch, target, name, library
):
    script = f'if [ "$1" = -dumpmachine ]; then echo {target}; else cc "$@" -O0; fi'
    monkeypatch.setenv("CC", f"sh -c '{script}' cc")
    specimen("line").model.export(tmp_path / name)
    with ZipFile(tmp_path / name) as archive:
        assert f"binaries/{library}" in archive.namelist()


def test_a_compilers_failure_and_a_missing_package_are_named(fmpy, tmp_path, monkeypatch):
    monkeypatch.setenv("CC", "cc -fno-such-flag")
    with pytest.raises(OSError, match=r"could not compile the FMU.*no-such-flag"):
        specimen("line").model.export(tmp_path / "a.fmu")
    monkeypatch.setitem(sys.modules, "fmpy", None)
    for module in ("fmu", "fmu_package"):
        monkeypatch.delitem(sys.modules, f"bpfast.export.{module}")
    with pytest.raises(ImportError, match="pip install fmpy"):
        specimen("line").model.export(tmp_path / "a.fmu")
    assert not list(tmp_path.iterdir())
