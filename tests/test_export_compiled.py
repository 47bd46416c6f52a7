"""Exported C and Fortran, under real compilers."""

import re
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from compiled_exports import build_program
from reference import Net
from toolchain import STRICT, run
from zoo import AWKWARD_NAMES, KINDS, Specimen, extreme_rows, specimen

from bpfast.data.encoding import TRANSFORM_NAMES
from bpfast.export.formulas import ACTIVATIONS, TRANSFORMS
from bpfast.kernels.activations import Activation

CASES = [(build, kind) for build in ("c", "fortran") for kind in KINDS]
CASES += [
    (build, kind)
    for build in ("c++", "fortran, checked")
    for kind in ("line", "mixed", "bounded", "classifier", "encoded", "all gaps")
]


def export_both(model, folder, stem="net"):
    for suffix in (".h", ".f90"):
        model.export(folder / f"{stem}{suffix}")


@pytest.fixture(scope="module", params=CASES, ids="-".join)
def built(request, tmp_path_factory):
    build, kind = request.param
    program = build_program(build, specimen(kind).model, tmp_path_factory.mktemp("built"))
    return SimpleNamespace(case=specimen(kind), kind=kind, program=program)


def test_every_routine_matches_python(built):
    case, model = built.case, built.case.model
    found = built.program(case.x)
    for name in ("batch", "y", "y_of_jacobian", "y_with", "y_of_jacobian_with"):
        case.check_values(found[name])
    predict = model.predict_proba if case.classifier else model.predict
    case.check_values(found["y"], predict(case.x))
    case.check_values(found["spread"], case.spread(case.x))
    case.check_jacobian(found["dy_dx"])
    case.check_jacobian(found["dy_dx_with"])
    usual = np.tile(case.x[:1], (len(case.x), 1))  # so that every row is among the batch's lanes
    case.check_values(built.program(np.vstack([case.x, usual]))["batch"][: len(case.x)])
    if case.classifier:
        assert model.classes[found["label"].astype(int)].tolist() == model.predict(case.x).tolist()


def test_the_jacobian_matches_differences_of_the_exported_value(built):
    row = built.case.x[0]
    steps = 1e-6 * np.nanstd(built.case.with_nan(built.case.x), axis=0)
    up, down = (built.program(row + sign * np.diag(steps))["y"] for sign in (1, -1))
    change = built.program(row)["dy_dx"][0] * 2 * steps
    np.testing.assert_allclose((up - down).T, change, rtol=1e-5, atol=1e-13 * abs(up).max())


def test_other_parameters_need_no_recompiling(built):
    other = KINDS[built.kind](seed=1)
    reranked = replace(other.model, committee=other.model.committee[::-1])
    found = built.program(other.x, reranked.parameters)
    other.check_values(found["y_with"])
    other.check_jacobian(found["dy_dx_with"])


def test_outside_gives_the_first_input_that_leaves_its_range(built):
    inputs = built.case.model.inputs
    rows = np.array([inputs.low, inputs.high] * 3)
    rows[2, -1], rows[3], rows[4] = inputs.low[-1] - 1, inputs.high + 1, np.nan
    rows[5, inputs.gaps] = np.nan
    last, required = len(inputs) - 1, [*np.flatnonzero(~inputs.gaps), -1][0]
    assert built.program(rows)["outside"].tolist() == [-1, -1, last, 0, required, -1]
    for column, code in inputs.codes:
        row = np.where(np.arange(len(inputs)) == column, code, inputs.low)
        assert built.program(row)["outside"] == (-1 if inputs.gaps[column] else column)


def test_extreme_inputs_raise_no_exception_and_nan_passes_through(built):
    rows, refused = extreme_rows(built.case)
    found = built.program(rows)
    for name in set(found.dtype.names) - {"outside", "label", "intervals"}:
        assert np.isnan(found[name][refused]).all()
        assert np.isfinite(found[name][~refused]).all()


@pytest.mark.parametrize("build", ["c", "fortran, checked"])
@pytest.mark.parametrize("kind", ["tanh", "logistic", "softplus", "sin"])
def test_activations_are_right_to_a_few_ulp_of_one(tmp_path, build, kind):
    net, weights = Net((1, 1, 1), kind), np.array([1.0, 0, 1, 0])
    x = np.append(np.linspace(-45, 45, 1900), [3e8, -1e5] if kind == "sin" else [1e200, -1e200])
    found = build_program(build, net.model(weights), tmp_path)(x)["y"]
    np.testing.assert_allclose(found, net(weights, x[:, None]), rtol=2e-16, atol=1e-15)


def test_the_exports_have_formulas_for_every_activation_and_transform():
    assert set(ACTIVATIONS) == set(Activation.__members__)
    assert set(TRANSFORMS) == {None, *TRANSFORM_NAMES}


@pytest.mark.parametrize("build", ["c, fast math", "fortran, fast math"])
def test_fast_math_changes_no_answer(tmp_path, build):
    case = specimen("encoded")
    program = build_program(build, case.model, tmp_path)
    case.check_values(program(case.x)["y"])
    case.check_jacobian(program(case.x)["dy_dx"])
    unread = np.where(np.arange(6) == 4, [[np.nan], [999.25]], case.x[0])
    assert np.isnan(program(unread)["y"]).all()


def test_the_comment_names_the_codes(tmp_path):
    specimen("encoded").model.export(tmp_path / "net.h")
    text = (tmp_path / "net.h").read_text("utf-8")
    assert re.search(r"x\[2\]: .*\n// +codes for a gap: -9999.0, 0.0\n", text)
    assert re.search(r"x\[4\]: .*\n// +codes for a gap, which give NaN: 999.25\n", text)


def test_layers_past_a_compilers_limit_on_arrays(tmp_path):
    case = Specimen([Net((400, 170, 1))])
    case.check_values(build_program("fortran, checked", case.model, tmp_path)(case.x)["y"])


def test_no_fortran_statement_passes_the_standards_255_continuation_lines(tmp_path):
    case = Specimen([Net((3000, 2, 1))], x_transforms=("log", "asinh") * 1500)
    program = build_program("fortran, checked", case.model, tmp_path)
    case.check_values(program(case.x)["y"])
    statements = re.findall(r"(?:.*&\n)+", (tmp_path / "net.f90").read_text("utf-8"))
    assert 0 < max(statement.count("\n") for statement in statements) <= 255


@pytest.mark.parametrize("build", ["c++", "fortran, checked"])
def test_names_stay_text(tmp_path, build):
    case = Specimen([Net((len(AWKWARD_NAMES), len(AWKWARD_NAMES)), output="softmax")])
    inputs = replace(case.model.inputs, names=AWKWARD_NAMES)
    outputs = replace(case.model.outputs, classes=np.array(AWKWARD_NAMES))
    model = replace(case.model, inputs=inputs, outputs=outputs)
    case.check_values(build_program(build, model, tmp_path)(case.x)["y"])
    export_both(model, tmp_path)
    run("gfortran", "-cpp", "-std=f2008", *STRICT, "-fsyntax-only", "net.f90", cwd=tmp_path)
    assert "温度 °C" in (tmp_path / "net.h").read_text("utf-8")


STEMS = {"my-net 2": "my_net_2", "3d": "net_3d", "温度": "u6e29u5ea6", "x": "x", "*": "net"}


def test_several_models_link_into_one_program_without_state_or_allocation(tmp_path):
    for k, (stem, name) in enumerate(STEMS.items()):
        export_both(Net((1, 1)).model(np.array([k + 1.0, 0])), tmp_path, stem)
        (tmp_path / f"{stem}.h").rename(tmp_path / f"{name}.h")
    names = STEMS.values()
    includes = "".join(f'#include "{name}.h"\n' for name in names) * 2
    calls = "".join(f"{name}_predict(v, v);" for name in names)
    (tmp_path / "a.c").write_text(f"{includes}void all(double *v) {{{calls}}}\n")
    (tmp_path / "b.c").write_text(
        f"{includes}void all(double *v);\n"
        f"int main(void) {{ double v[1] = {{1}}; all(v); {calls} return v[0] != 120 * 120; }}\n"
    )
    run("gcc", "-std=c99", *STRICT, "a.c", "b.c", "-o", "program.exe", cwd=tmp_path)
    run(str(tmp_path / "program.exe"), cwd=tmp_path)

    uses = "".join(f"use {name}\n" for name in names)
    calls = "".join(f"call {name}_predict(u, v)\nu = v\n" for name in names)
    (tmp_path / "main.f90").write_text(
        f"{uses}double precision :: u(1) = 1, v(1)\n{calls}if (nint(v(1)) /= 120) error stop\nend\n"
    )
    modules = [f"{stem}.f90" for stem in STEMS]
    run("gfortran", *STRICT, *modules, "main.f90", "-o", "program.exe", cwd=tmp_path)
    run(str(tmp_path / "program.exe"), cwd=tmp_path)

    export_both(specimen("transformed").model, tmp_path)
    run("gfortran", "-c", "net.f90", "-o", "f.o", cwd=tmp_path)
    run(
        "gcc",
        "-c",
        "-x",
        "c",
        "-fkeep-inline-functions",
        "-fno-pie",
        "net.h",
        "-o",
        "c.o",
        cwd=tmp_path,
    )
    symbols = run("nm", "f.o", "c.o", cwd=tmp_path)
    assert not re.findall(" [bBdDC] .*", symbols)
    assert set(re.findall(" U _?(.*)", symbols)) <= {
        "copysign",
        "memcpy",
        "sqrt",
    }


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("net.c", r"must end in \.h"),
        ("net", r"must end in \.h"),
        ("exp.f90", r"call the file exp_net\.f90"),
        ("n" * 45 + ".f90", "at most 44 characters"),
        ("my-net.m", r"call the file my_net\.m"),
        ("tanh.m", r"call the file tanh_net\.m"),
    ],
)
def test_a_name_that_cannot_work_is_refused(tmp_path, name, message):
    with pytest.raises(ValueError, match=message):
        specimen("line").model.export(tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_the_longest_fortran_name_compiles(tmp_path):
    specimen("classifier").model.export(tmp_path / f"{'n' * 44}.f90")
    run("gfortran", "-std=f2008", *STRICT, "-fsyntax-only", f"{'n' * 44}.f90", cwd=tmp_path)
