"""Exported MATLAB under Octave, and ONNX under onnxruntime and OpenCV."""

import json
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from reference import Net
from scipy.io import loadmat, savemat
from toolchain import onnx_runner, package, run
from zoo import AWKWARD_NAMES, KINDS, Specimen, extreme_rows, specimen

from bpfast.data.encoding import Encoding
from bpfast.export.formulas import ACTIVATIONS, TRANSFORMS

# The file is parsed with Octave's extensions of the language as errors.
SCRIPT = """load rows.mat; warning('error', 'Octave:language-extension'); nargin('net');
warning('off', 'Octave:language-extension');
[y, dy_dx, spread, outside] = net(x); one = net(x(1, :).'); many = net(repmat(x, 99, 1));
[odd, odd_slopes, odd_spread, odd_outside] = net(unusual);
save -v6 results.mat y dy_dx spread outside one many odd*"""


def unusual_rows(case):
    """Rows that must give NaN, and after them one that must not."""
    rows, refused = extreme_rows(case)
    rows[abs(rows) == 5e-324] *= 1e20  # OpenCV takes a subnormal number for zero, which is a code
    return np.vstack([rows[refused], case.x[1]])


def in_octave(case, folder):
    case.model.export(folder / "net.m")
    savemat(folder / "rows.mat", {"x": case.x, "unusual": unusual_rows(case)})
    run("octave", "--no-gui", "--norc", "--no-history", "--quiet", "--eval", SCRIPT, cwd=folder)
    return loadmat(folder / "results.mat")


@pytest.fixture(params=["onnxruntime", "cv2"])
def in_onnx(request, tmp_path):
    def load(model):
        package("onnx")
        model.export(tmp_path / "net.onnx")
        return onnx_runner(request.param, tmp_path / "net.onnx")

    return load


@pytest.mark.parametrize("kind", KINDS)
def test_octave_matches_python(tmp_path, kind):
    case = specimen(kind)
    found = in_octave(case, tmp_path)
    case.check_values(found["y"])
    case.check_values(found["one"], case.predict(case.x[:1]))
    case.check_values(found["spread"], case.spread(case.x))
    case.check_jacobian(np.atleast_3d(found["dy_dx"]))
    np.testing.assert_array_equal(found["outside"], case.model.outside(case.x))
    case.check_values(found["many"].reshape(99, len(case.x), -1))
    for name in ("odd", "odd_slopes", "odd_spread"):
        assert np.isnan(found[name][:-1]).all()
        assert np.isfinite(found[name][-1]).all()
    gaps = np.isnan(case.with_nan(unusual_rows(case)))
    np.testing.assert_array_equal(
        found["odd_outside"][gaps], (gaps & ~case.model.inputs.gaps)[gaps]
    )


@pytest.mark.parametrize("kind", KINDS)
def test_onnx_matches_python(in_onnx, kind):
    case = specimen(kind)
    predict = in_onnx(case.model)
    case.check_values(predict(case.x))
    case.check_values(predict(case.x[:1]), case.predict(case.x[:1]))
    *refused, last = predict(unusual_rows(case))
    assert np.isnan(refused).all()
    case.check_values(last, case.predict(case.x[1]))


def test_onnx_matches_python_for_layers_of_one_and_two_units(in_onnx):
    """Runtimes merge the steps that have a lone constant with their neighbours."""
    random = np.random.default_rng(0)
    for activation, inputs, units, outputs in product(
        sorted(ACTIVATIONS.keys() - {"softmax"}), *[(1, 2)] * 3
    ):
        transforms = [tuple(random.choice(list(TRANSFORMS), n)) for n in (inputs, outputs)]
        nets = [
            Net((inputs, units, outputs), activation, direct=units == 2),
            Net((inputs, outputs)),
        ]
        case = Specimen(nets, None, *transforms, floors=(0,) * (inputs == 2))
        case.check_values(in_onnx(case.model)(case.x))


@pytest.mark.parametrize("side", ["inputs", "outputs"])
def test_onnx_keeps_the_digits_of_tiny_and_huge_values_under_asinh(tmp_path, side):
    model, asinh = Net((1, 1)).model(np.array([1.0, 0])), Encoding.identity(1, ("asinh",))
    if side == "inputs":
        model = replace(model, committee=(model.committee[0]._replace(encoding=asinh),))
    else:
        model = replace(model, target_encoding=asinh)
    x = np.outer([1, -1], np.geomspace(1e-300, 1e300 if side == "inputs" else 700, 999))
    model.export(tmp_path / "net.onnx")
    found = onnx_runner("onnxruntime", tmp_path / "net.onnx")(x.reshape(-1, 1))
    expected = np.arcsinh(x) if side == "inputs" else np.sinh(x)
    np.testing.assert_allclose(found.reshape(x.shape), expected, rtol=1e-14)


def test_names_stay_text(tmp_path):
    case = Specimen([Net((len(AWKWARD_NAMES), 1))])
    case.model = replace(case.model, inputs=replace(case.model.inputs, names=AWKWARD_NAMES))
    onnx = package("onnx")
    case.model.export(tmp_path / "net.onnx")
    names = {p.key: p.value for p in onnx.load(tmp_path / "net.onnx").metadata_props}["inputs"]
    assert tuple(json.loads(names)) == AWKWARD_NAMES
    case.check_values(in_octave(case, tmp_path)["y"])


def test_no_keyword_of_octave_can_name_an_export(tmp_path):
    script = 'printf("%s ", iskeyword(){:})'
    words = run(
        "octave", "--norc", "--no-history", "--quiet", "--eval", script, cwd=tmp_path
    ).split()
    assert "while" in words
    for word in words:
        with pytest.raises(ValueError, match="cannot use"):
            Net((1, 1)).model(np.ones(2)).export(tmp_path / f"{word}.m")
