"""Intervals and novelty in the description of the arithmetic, and in C and Fortran."""

from dataclasses import replace

import numpy as np
import pytest
from compiled_exports import build_program
from uncertain_zoo import UNCERTAIN, expected_intervals, uncertain
from zoo import extreme_rows, specimen

from bpfast.export.graph import Constant
from bpfast.export.intervals import has_curve_intervals, interval, why_no_intervals
from bpfast.export.numpy_code import NumpyCode


@pytest.mark.parametrize("name", UNCERTAIN)
def test_novelty_matches_python(name):
    model, x = uncertain(name)
    code = NumpyCode(model, x[:, None])
    expected = model.novelty(x)
    assert expected.min() < 1 < expected.max()
    np.testing.assert_allclose(code.result(code.arithmetic.novelty.value).ravel(), expected, 1e-10)


@pytest.mark.parametrize("level", [1e-3, 0.5, 0.9, 0.9999])
@pytest.mark.parametrize("name", UNCERTAIN)
def test_intervals_match_python_at_a_fixed_level_and_at_a_given_one(name, level):
    model, x = uncertain(name)
    code, expected = NumpyCode(model, x[:, None]), expected_intervals(model, x, level)
    noises = [1.0, 0.0][: 1 + has_curve_intervals(model)]
    for given in (level, Constant("level", level)):
        ends = [end for noisy in noises for end in interval(code.arithmetic, given, noisy)]
        found = np.array([code.result(end)[:, 0] for end in ends])
        np.testing.assert_allclose(found, expected[~np.isnan(expected[:, 0, 0])], 1e-9)


@pytest.mark.parametrize(
    ("build", "name"),
    [
        *(("fortran, checked", name) for name in UNCERTAIN),
        ("c++", "posterior"),
        ("c++", "residuals"),
        ("c", "bands"),
    ],
)
def test_compiled_intervals_and_novelty(tmp_path, build, name):
    model, x = uncertain(name)
    program = build_program(build, model, tmp_path)
    np.testing.assert_allclose(program(x)["novelty"], model.novelty(x), 1e-10)
    for level in (0.3, 0.999):
        expected = np.nan_to_num(expected_intervals(model, x, level))  # a missing routine leaves 0
        np.testing.assert_allclose(
            program(x, level=level)["intervals"].swapaxes(0, 1), expected, 1e-9
        )
    for level in (0, 1, 90):
        assert np.isnan(program(x, level=level)["intervals"][:, :2]).all()
    rows, refused = extreme_rows(specimen(UNCERTAIN[name][0]))
    ends = program(rows)["intervals"][:, :2]
    assert np.isnan(ends[refused]).all()
    assert np.isfinite(ends[~refused]).all()


def test_the_reason_for_no_intervals_is_given(tmp_path):
    specimen("line").model.export(tmp_path / "net.f90")
    assert "! There are no intervals: the model has no" in (tmp_path / "net.f90").read_text("utf-8")
    model = uncertain("posterior")[0]
    assert why_no_intervals(model) is None
    assert "classifier" in why_no_intervals(specimen("classifier").model)
    large = replace(model.uncertainty, axes=np.zeros((1000, 1000)))
    assert "1,000,000 more numbers" in why_no_intervals(replace(model, uncertainty=large))
