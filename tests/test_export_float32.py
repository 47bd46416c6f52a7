"""Exports in single precision, and the loss that they declare."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest
from compiled_exports import build_program
from reference import Net
from toolchain import onnx_runner
from uncertain_zoo import expected_intervals, uncertain
from zoo import specimen

import bpfast
from bpfast.cli.main import main
from bpfast.data.encoding import Encoding

KINDS = ["classifier", "encoded", "all transformed", "fractions"]
# Its two sines cancel to a millionth, as those of a model of smooth data may.
CANCELLING = Net((1, 2, 1), "sin").model(np.array([1.0, 0, 1, 1e-6, 1e6, -1e6, 0]))


def declared(path):
    """The largest loss of each output."""
    text = path.read_bytes().decode("utf-8", "replace")
    return np.array(re.findall(r"  (\S+) in '.*', where", text), float)


def in_float32(x):
    return np.clip(x, -np.finfo("f").max, np.finfo("f").max)


def assert_close(found, expected):
    assert (abs(found - expected) <= 1e-4 * abs(expected).max(axis=0)).all()


@pytest.mark.parametrize(
    ("build", "kind"),
    [*(("c", kind) for kind in KINDS), ("fortran", "encoded"), ("fortran, fast math", "fractions")],
)
def test_compiled_routines_match_python(tmp_path, build, kind):
    case = specimen(kind)
    x = np.tile(case.x, (3, 1))  # enough to fill the batch routine's lanes
    x[:, 0] *= 1.001  # off the knots, where rounding would choose the slope
    found = build_program(build, case.model, tmp_path, "float32")(in_float32(x))
    for name in ("batch", "y", "y_of_jacobian"):
        assert_close(found[name], case.predict(x))
    assert_close(found["dy_dx"], case.jacobian(x))


@pytest.mark.parametrize("build", ["c++", "fortran, checked"])
def test_intervals_and_extreme_inputs(tmp_path, build):
    model, x = uncertain("bands of fractions")
    program = build_program(build, model, tmp_path, "float32")
    np.testing.assert_allclose(program(x)["novelty"], model.novelty(x), 1e-4)
    assert_close(program(x)["intervals"], expected_intervals(model, x, 0.9).swapaxes(0, 1))
    rows = np.random.default_rng(0).choice([3.4e38, 1e30, 1e19, 1, 1e-30, 1e-45], (200, 5))
    found = program(rows * [1, 1, -1, 1, 1])
    assert all(np.isfinite(found[name]).all() for name in found.dtype.names)


@pytest.mark.parametrize("kind", ["tanh", "logistic", "softplus", "sin"])
def test_activations_are_right_to_a_few_ulp_of_one(tmp_path, kind):
    net, weights = Net((1, 1, 1), kind), np.array([1.0, 0, 1, 0])
    x = np.linspace(-45, 45, 1900, dtype="f").astype(float)
    found = build_program("c++", net.model(weights), tmp_path, "float32")(x)["y"]
    np.testing.assert_allclose(found, net(weights, x[:, None]), rtol=1e-7, atol=5e-7)


@pytest.mark.parametrize("runtime", ["onnxruntime", "cv2"])
@pytest.mark.parametrize("kind", KINDS)
def test_onnx_matches_python(tmp_path, kind, runtime):
    case = specimen(kind)
    case.model.export(tmp_path / "net.onnx", dtype=np.float32)
    found = onnx_runner(runtime, tmp_path / "net.onnx")(in_float32(case.x).astype("f"))
    assert found.dtype == np.float32
    assert_close(found, case.predict(case.x))


@pytest.mark.parametrize("suffix", [".h", ".f90", ".onnx"])
def test_a_large_loss_is_declared_truly_and_warned_of(tmp_path, suffix):
    path, x = tmp_path / f"net{suffix}", np.linspace(-3, 3, 1999)[:, None]
    with pytest.warns(UserWarning, match=r"float32 changes .* use dtype='float64'"):
        if suffix == ".onnx":
            CANCELLING.export(path, dtype="float32")
            found = onnx_runner("onnxruntime", path)(x.astype("f"))
        else:
            build = "c++" if suffix == ".h" else "fortran, checked"
            found = build_program(build, CANCELLING, tmp_path, "float32")(x)["y"]
    assert 0.5 < declared(path).item() / abs(found - CANCELLING.predict(x)[:, None]).max() < 2


def test_the_loss_counts_the_rounding_of_inputs_and_is_set_beside_the_models_error(tmp_path):
    x = 1e6 + np.linspace(0, 1, 9)
    line = bpfast.Model.from_layers([([[1.0]], [0.0])], scale_from=(x, x - 1e6))
    rough, fine = (
        replace(line, provenance={"scores": {"training": {"rmse": [e]}}}) for e in (1, 0.01)
    )
    rough.export(tmp_path / "net.h", dtype="float32")
    assert declared(tmp_path / "net.h") == pytest.approx(np.spacing(np.float32(1e6)) / 2, rel=0.1)
    with pytest.warns(UserWarning, match=r"own RMSE is 0\.01"):
        fine.export(tmp_path / "net.h", dtype="float32")


def test_the_command_tells_the_loss(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    CANCELLING.save("m.json")
    assert main(["export", "m.json", "net.h", "--dtype", "float32"]) == 0
    printed = capsys.readouterr()
    assert "differ from" in printed.out
    assert re.match(r"bpfast: warning: net\.h: .* use --dtype float64", printed.err)
    assert main(["export", "m.json", "net.h", "--dtype", "float32", "--json"]) == 0
    assert "float32 changes" in json.loads(capsys.readouterr().out)["remarks"]["net.h"]["warning"]


@pytest.mark.parametrize(
    ("name", "dtype", "scale", "message"),
    [
        ("net.h", "float16", 1, "must be 'float64' or 'float32'"),
        ("net.h", "nonsense", 1, "must be 'float64' or 'float32'"),
        ("net.m", "float32", 1, r"is for \.h, \.f90, \.onnx"),
        ("net.h", "float32", 1e60, "too large or too small for float32"),
        ("net.onnx", "float32", 1e60, "too large or too small for float32"),
    ],
)
def test_what_cannot_work_is_refused(tmp_path, name, dtype, scale, message):
    model = replace(specimen("line").model, target_encoding=Encoding.affine([0.0], [scale]))
    with pytest.raises(bpfast.InputError, match=message):
        model.export(tmp_path / name, dtype=dtype)
    assert not list(tmp_path.iterdir())
