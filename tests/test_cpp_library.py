"""bpfast::Net, compiled as a user would, against Python's training and the textbook's answers."""

from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from toolchain import PROGRAMS, STRICT, library_folder, run
from zoo import KINDS, specimen

import bpfast

MODELS = ("classifier", "encoded", "fractions", "mixed", "single", "transformed")
METHODS = ("gd", "adam", "rprop", "lbfgs", "lm")
BUILDS = {
    "default": "g++",
    "native": "g++ -O1 -march=native",
    "clang, no vectors": "clang++ -DEIGEN_DONT_VECTORIZE",
}


@pytest.fixture(scope="module", params=BUILDS)
def library(request, tmp_path_factory):
    folder, include = tmp_path_factory.mktemp("library"), library_folder(bpfast.get_include)
    for kind in MODELS:
        specimen(kind).model.export(folder / f"{kind}.h")
    flags = ["-std=c++17", *STRICT, "-pthread", "-I.", "-isystem", include]
    run(
        *BUILDS[request.param].split(), *flags, PROGRAMS / "library.cpp", "-o", "go.exe", cwd=folder
    )

    def call(kind, x, y=None, weights=None, method="lm", epochs=-1, parameters=(), **options):
        model, rows = specimen(kind).model, len(x)
        m, n = len(model.outputs), len(model.inputs)
        y = np.zeros((rows, m)) if y is None else y
        weights = np.ones(rows) if weights is None else weights
        np.concatenate([x.ravel(), y.ravel(), weights, parameters]).tofile(folder / "rows.bin")
        numbers = [
            options.get(k, 0) for k in ("weight_decay", "bayesian", "learning_rate", "momentum")
        ]
        said = run(
            str(folder / "go.exe"), kind, rows, METHODS.index(method), epochs, *numbers, cwd=folder
        )
        ends = np.cumsum([rows * m, rows * m, rows * m * n, len(model.parameters)])
        alone, y, dy_dx, parameters, losses = np.split(np.fromfile(folder / "results.bin"), ends)
        return SimpleNamespace(
            said=said,
            y=np.reshape([alone, y], (2, rows, m)),
            dy_dx=dy_dx.reshape(rows, m, n),
            parameters=parameters,
            losses=losses,
        )

    return call


def new_rows(kind, rows):
    """From a model like this one, but with slightly other weights."""
    case, random = KINDS[kind](), np.random.default_rng(3)
    for _, weights in case.members:
        weights += random.normal(0, 0.05, len(weights))
    x = np.column_stack([random.choice(column, rows) for column in case.x.T])
    y = case.predict(x)
    return x, np.eye(y.shape[1])[np.arange(rows) % y.shape[1]] if case.classifier else y


@pytest.mark.parametrize("kind", MODELS)
def test_values_and_jacobians(library, kind):
    case = specimen(kind)
    x = np.tile(case.x, (20, 1))
    x[3, {"encoded": 4}.get(kind, 0)] = -1 if kind == "transformed" else np.nan
    x[4, {"encoded": 4}.get(kind, 0)] = 999.25 if kind == "encoded" else np.inf  # a code
    found = library(kind, x)
    case.check_values(found.y[:, -len(case.x) :])
    case.check_jacobian(found.dy_dx[-len(case.x) :])
    assert np.isnan(found.y).all(axis=(0, 2)).nonzero()[0].tolist() == [3, 4]
    assert np.isnan(found.dy_dx).all(axis=(1, 2)).nonzero()[0].tolist() == [3, 4]
    np.testing.assert_array_equal(found.parameters, case.model.parameters)


def test_other_parameters_replace_weights_and_encodings(library):
    other = KINDS["encoded"](seed=1)
    found = library("encoded", other.x, parameters=other.model.parameters)
    other.check_values(found.y)
    other.check_jacobian(found.dy_dx)
    np.testing.assert_array_equal(found.parameters, other.model.parameters)


@pytest.mark.parametrize(
    ("kind", "rows", "options"),
    [
        ("single", 45, {"method": "lm", "weight_decay": 0.1}),
        ("single", 601, {"method": "lm", "weight_decay": 0.01, "bayesian": 1}),
        ("transformed", 99, {"method": "lm", "weight_decay": 0.1}),
        ("transformed", 99, {"method": "gd", "learning_rate": 1e-4, "momentum": 0.5}),
        ("mixed", 201, {"method": "adam", "learning_rate": 0.01, "momentum": 0.9}),
        ("mixed", 201, {"method": "rprop", "learning_rate": 0.01}),
        ("classifier", 301, {"method": "lbfgs", "weight_decay": 0.1}),
        ("encoded", 203, {"method": "lm", "weight_decay": 0.1}),
        ("encoded", 15, {"method": "lm", "weight_decay": 0.1}),
        ("encoded", 203, {"method": "lbfgs", "weight_decay": 0.1}),
    ],
)
def test_refining_equals_going_on_in_python(library, kind, rows, options):
    model, (x, y) = specimen(kind).model, new_rows(kind, rows)
    weights = np.random.default_rng(0).uniform(0.5, 2, rows)
    if options.get("bayesian"):
        weights /= weights.mean()  # Python then uses only their ratios
    if kind == "encoded":
        y[::3, 0] = y[::4, 1] = y[5] = np.nan
        y[1, 0], y[2, 1] = 777, -1  # codes
    found = library(kind, x, y, weights, epochs=4, **options)

    if options.get("bayesian"):
        options = {"method": "lm"}
    targets = y if model.classes is None else model.classes[y.argmax(axis=1)]
    fit = bpfast.train_restarts(
        x, targets, init=model, epochs=4, sample_weight=weights, backend="numpy", **options
    )
    trained = [m._replace(net=fit.start(k).committee[0].net) for k, m in enumerate(model.committee)]
    expected = replace(model, committee=tuple(trained)).parameters[: model.n_weights]
    assert abs(expected - model.parameters[: model.n_weights]).max() > 1e-3
    np.testing.assert_allclose(found.parameters[: model.n_weights], expected, atol=1e-8)
    np.testing.assert_allclose(sorted(found.losses), sorted(fit.losses), rtol=1e-6)


def test_a_member_whose_outputs_have_no_values_is_left_alone(library):
    model, (x, y) = specimen("encoded").model, new_rows("encoded", 30)
    y[:, 1] = np.nan
    found = library("encoded", x, y, epochs=2, weight_decay=0.1)
    idle = next(member for member in model.committee if member.outputs == (1,))
    unchanged = (found.parameters == model.parameters)[: model.n_weights]
    np.testing.assert_array_equal(found.parameters[: model.n_weights][unchanged], idle.net.weights)
    assert np.isnan(found.losses).sum() == 1


def test_a_row_without_a_class_is_left_out(library):
    x, y = new_rows("classifier", 30)
    expected = library("classifier", x[:-1], y[:-1], method="lbfgs", epochs=3).parameters
    y[-1] = np.nan
    found = library("classifier", x, y, method="lbfgs", epochs=3).parameters
    np.testing.assert_allclose(found, expected, atol=1e-10)


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("single", {"epochs": 0}, "epochs must be set"),
        ("single", {"method": "gd"}, "learning_rate is needed"),
        ("single", {"momentum": 0.5}, "only for gd and adam"),
        ("single", {"bayesian": 1}, "first weight_decay above 0"),
        ("single", {"weight_decay": "nan"}, "must be finite"),
        ("single", {"method": "gd", "learning_rate": 1e9}, "diverged"),
        ("single", {"weights": np.zeros(9)}, "every row's weight is zero"),
        ("single", {"weights": -np.ones(9)}, "row_weights at row 0"),
        ("single", {"x": np.zeros((0, 13)), "y": np.zeros(0)}, "no rows"),
        ("single", {"y": np.append(np.ones(8), np.inf)}, "y at row 8, column 0 is not finite"),
        ("transformed", {"x": -np.ones((9, 4))}, "x at row 0, column 0"),
        ("single", {"y": np.full(9, np.nan)}, "all NaN"),
        ("encoded", {"x": np.tile([1, 1, 1, 1, np.nan, 1], (9, 1))}, "x at row 0, column 4"),
        ("encoded", {"x": np.tile([1, 1, 1, 1, 999.25, 1], (9, 1))}, "4 is NaN or a code"),
        ("classifier", {}, "lm cannot train a classifier"),
        ("classifier", {"method": "lbfgs", "y": np.ones((9, 3))}, "do not add up to one"),
    ],
)
def test_a_refinement_that_fails_changes_nothing(library, kind, options, message):
    x, y = new_rows(kind, 9)
    found = library(kind, **{"x": x, "y": y, "epochs": 9, **options})
    assert message in found.said
    np.testing.assert_array_equal(found.parameters, specimen(kind).model.parameters)


def test_eigens_licence_is_shipped():
    include = Path(library_folder(bpfast.get_include))
    assert "Mozilla Public License" in (include / "Eigen/COPYING.MPL2").read_text("utf-8")


@pytest.mark.parametrize("header", ["net", "advance", "committee"])
def test_the_library_and_the_modules_refuse_fast_math(tmp_path, header):
    include = Path(library_folder(bpfast.get_include))
    source = include / f"bpfast/{header}.hpp"
    with pytest.raises(AssertionError, match="without -ffast-math"):
        run(
            "g++",
            "-std=c++17",
            "-ffast-math",
            "-E",
            "-I",
            include,
            source,
            "-o",
            "out",
            cwd=tmp_path,
        )


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [
        ("g++", "-funsafe-math-optimizations"),
        ("g++", "-ffinite-math-only"),
        ("clang++", "-ffast-math"),
        ("clang++", "-ffast-math -fno-finite-math-only"),
        ("clang++", "-funsafe-math-optimizations"),
        ("clang++", "-fassociative-math -fno-signed-zeros -fno-trapping-math"),
        ("clang++", "-fno-honor-nans"),
        ("clang++", "-fno-honor-infinities"),
    ],
)
def test_each_harmful_part_of_fast_math_is_refused(tmp_path, compiler, flags):
    (tmp_path / "a.cpp").write_text("#include <bpfast/floating_point.hpp>\nint main() {}\n")
    build = [
        compiler,
        "-std=c++17",
        "-O2",
        *STRICT,
        "-I",
        library_folder(bpfast.get_include),
        "a.cpp",
    ]
    run(*build, "-fno-math-errno", "-ffp-contract=fast", cwd=tmp_path)
    with pytest.raises(AssertionError, match="bpfast needs exact floating point"):
        run(*build, *flags.split(), cwd=tmp_path)
