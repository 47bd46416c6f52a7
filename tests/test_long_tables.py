"""Long tables take little room: float32 stays float32, and a category of many levels is embedded.

The tables here are short, and the size from which a table counts as long is lowered to match.
"""

import json
import tracemalloc
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest

import bpfast
from bpfast.cli.main import main
from bpfast.training.lazy_rows import lazy_rows
from bpfast.training.pilot import survey

LEVELS, NOISE = 150, 0.1
NAMES = np.array([f"part {k}" for k in range(LEVELS)], object)
HEIGHTS, SLOPES = np.random.default_rng(1).normal(size=(2, LEVELS))
QUICK = {"n_starts": 2, "method": "lm", "hidden": 8, "epochs": 40, "validation": 0.2}


@pytest.fixture(scope="module", autouse=True)
def short_counts_as_long():
    with pytest.MonkeyPatch.context() as patch:
        for module in ("utils.arrays", "data.categories", "training.training_set"):
            patch.setattr(f"bpfast.{module}.LONG_VALUES", 20_000)
        yield


def parts(rows, seed=0, slopes=0.0):
    """The table, its noisy target, and the truth."""
    random = np.random.default_rng(seed)
    level, (load, heat) = random.integers(LEVELS, size=rows), random.uniform(-2, 2, (2, rows))
    truth = HEIGHTS[level] + np.sin(2 * load) + (1 + slopes * SLOPES[level]) * heat
    X = pd.DataFrame({"part": NAMES[level], "load": load, "heat": heat})
    return X, truth + NOISE * random.normal(size=rows), truth


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def peak_bytes(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.fixture(scope="module")
def fit():
    X, y, _ = parts(6000, slopes=0.3)
    X.loc[::50, "part"] = None
    y[::50] = np.sin(2 * X["load"][::50]) + X["heat"][::50]
    return bpfast.train_restarts(X, y, **QUICK)


@pytest.mark.parametrize("slopes", [0, 0.3])
def test_each_levels_effects_are_learnt_about_as_well_as_its_rows_allow(slopes):
    (X, y, _), (new, _, truth) = parts(6000, slopes=slopes), parts(2000, 1, slopes)
    model = bpfast.train_restarts(X, y, 10).model
    assert model.inputs.names[:3] == ("load", "heat", "part#1")
    assert len(model.inputs) < 8
    least = NOISE * np.sqrt((2 if slopes else 1) * LEVELS / len(X))  # if all else were known
    assert rms(model.predict(new) - truth) < 2 * least


def test_a_rows_own_target_does_not_flatter_the_validation_error():
    """With three rows a level, effects from a row's own target would explain a third of it."""
    random = np.random.default_rng(0)
    X = pd.DataFrame({"part": np.arange(2700) % 900, "load": random.normal(size=2700)})
    X, effects = X.astype({"part": "category"}), np.tile(random.normal(size=900), 3)
    fit = bpfast.train_restarts(X, effects + random.normal(size=2700), 10)
    assert fit.model.inputs.embeddings
    assert 1.05 < fit.scores["validation"].rmse[0] < 1.3  # the root of 1 + 1/3 is the best possible
    assert rms(fit.predict(X) - effects) < 0.6


def test_a_level_that_is_one_group_cannot_be_validated_on_itself():
    X, y, _ = parts(3000)
    fit = bpfast.train_restarts(X, y, 10, groups=X["part"])
    assert fit.scores["validation"].rmse[0] > 0.9 * HEIGHTS.std()


def test_an_unusual_level_is_not_wild_but_a_code_is():
    X, y, truth = parts(4000)
    odd = (X["part"] == NAMES[7]).to_numpy()
    y, truth = y + 30 * odd, truth + 30 * odd
    y[np.flatnonzero(~odd)[:2]] = -9999
    fit = bpfast.train_restarts(X, y, 10)
    assert fit.scores["training"].rows == len(X) - 2
    assert rms(fit.predict(X[odd]) - truth[odd]) < 0.5


def test_classes_and_two_long_categories():
    X, _, truth = parts(4000)
    other = np.random.default_rng(2).integers(LEVELS, size=len(X))
    X = X.assign(tool=NAMES[other], shift=np.where(other % 2, "day", "night"))
    labels = truth + 2 * SLOPES[other] > 0
    fit = bpfast.train_restarts(X[:3500], labels[:3500], 10, output="softmax")
    assert [*fit.model.inputs.embeddings] == ["part", "tool"]
    assert np.mean(fit.predict(X[3500:]) == labels[3500:]) > 0.85


def test_the_file_keeps_the_embedding(fit, tmp_path):
    new = parts(50, 1)[0]
    fit.save(path := tmp_path / "model.json")
    loaded = bpfast.load(path)
    np.testing.assert_array_equal(loaded.predict_interval(new), fit.predict_interval(new))
    document = json.loads(path.read_text())
    document["categories"][0]["embedding"].pop()
    path.write_text(json.dumps(document))
    with pytest.raises(ValueError, match=r"categories\[0\].embedding must have 150 entries"):
        bpfast.load(path)


def test_exported_code_lists_the_inputs_of_each_level(fit, tmp_path):
    fit.export(tmp_path / "model.f90")
    listed = (tmp_path / "model.f90").read_text().split("'part 7'\n")[1].split("'")[0]
    inputs = [0.5, 1.0, *map(float, listed.replace("!", "").split(","))]
    row = pd.DataFrame({"part": ["part 7"], "load": [0.5], "heat": [1.0]})
    assert fit.predict(inputs) == fit.predict(row)[0]


def test_optimize_names_the_best_level(fit):
    fixed = {"load": 0.0, "heat": 0.0}
    best = bpfast.optimize(fit.model, maximize="y", fix=fixed, confidence=None).inputs["part"]
    assert HEIGHTS[best == NAMES] > np.sort(HEIGHTS)[-3]


def test_studies_and_going_on(fit):
    X, y, truth = parts(3000, 2, slopes=0.3)
    folded = bpfast.cross_validate(X, y, 3, split="blocks", **QUICK)
    assert NOISE < folded.rmse < 2 * NOISE
    assert 0.6 < folded.baselines["linear"].rmse[0] < 0.8  # it misses only the sine
    low, high = folded.calibrate(fit.model).predict_interval(X)
    assert np.mean((low < y) & (y < high)) > 0.85
    further = bpfast.train_restarts(X, y, init=fit.model, method="lm", epochs=5)
    assert rms(further.predict(X) - truth) < NOISE


def test_the_report_tells_seen_rows_from_new_ones(tmp_path):
    X, y, _ = parts(1200)
    fit = bpfast.train_restarts(X[:1000], y[:1000], **QUICK)
    fit.report(tmp_path / "fit.html", X, y)
    assert "has seen 1,000 of the 1,200 rows" in (tmp_path / "fit.html").read_text()


def test_many_levels_take_no_column_each():
    X, y, _ = parts(40_000)
    options = {"n_starts": 1, "method": "adam", "epochs": 1}
    assert peak_bytes(lambda: bpfast.train_restarts(X, y, **options)) < 8 * LEVELS * len(X) / 2


def test_a_model_with_a_column_for_each_level_predicts_in_parts(monkeypatch):
    monkeypatch.setattr("bpfast.data.categories.MAX_PLAIN_LEVELS", LEVELS)
    monkeypatch.setattr("bpfast.model.parts.PART_VALUES", 200_000)
    X, y, _ = parts(20_000)
    model = bpfast.train_restarts(X[:2000], y[:2000], **QUICK | {"hidden": ()}).model
    assert peak_bytes(lambda: model.predict(X)) < 8 * LEVELS * len(X) / 2
    np.testing.assert_allclose(
        np.array(model.predict_interval(X[:3000]))[:, -9:], model.predict_interval(X[2991:3000])
    )
    X.loc[15_000, "part"] = "unheard of"
    with pytest.raises(ValueError, match="'unheard of' at row 15000, column"):
        model.predict(X)


def test_a_long_float32_table_is_never_held_in_float64():
    x = np.random.default_rng(0).standard_normal((30_000, 60), np.float32)
    y = x[:, 0] - 2.0 * x[:, 1]
    x[::7, 5] = -999.9
    options = {"method": "adam", "hidden": (), "epochs": 5, "missing": float(x[0, 5])}
    x_clean = np.delete(x, 5, axis=1)
    peak = peak_bytes(lambda: bpfast.train_restarts(x_clean, y, 1, **options | {"missing": None}))
    assert peak < 3 * x.nbytes
    fits = [bpfast.train_restarts(x.astype(kind), y, 1, **options) for kind in ("f4", "f8")]
    assert fits[0].model.inputs.gaps.tolist() == (np.arange(60) == 5).tolist()
    np.testing.assert_allclose(fits[0].predict(x), fits[1].predict(x), atol=1e-3)
    np.testing.assert_array_equal(fits[0].predict(x), fits[0].predict(x.astype(float)))
    assert peak_bytes(lambda: fits[0].predict(x)) < 2 * x.nbytes


def test_views_that_are_encoded_on_demand_give_the_same_fit(monkeypatch):
    x = np.random.default_rng(0).uniform(-2, 2, (610, 2))
    y = np.floor(x) + 0.1 * np.random.default_rng(1).normal(size=x.shape)
    y[:300, 1] = np.nan
    whole = bpfast.train_restarts(x, y, 20, epochs=8)
    monkeypatch.setattr("bpfast.training.training_set.MAX_VIEW_CELLS", 1000)
    monkeypatch.setattr("bpfast.training.training_set.lazy_rows", spy := Mock(wraps=lazy_rows))
    lazy = bpfast.train_restarts(x, y, 20, epochs=8)
    assert spy.call_count > 1
    np.testing.assert_array_equal(lazy.predict(x), whole.predict(x))
    np.testing.assert_allclose(lazy.losses, whole.losses)


def test_the_command_surveys_the_whole_table_once(tmp_path, monkeypatch, capsys):
    X, y, _ = parts(1500)
    X.loc[5, "load"] = y[9] = -9999
    X.assign(wear=y).to_csv(path := tmp_path / "parts.csv", index=False)
    monkeypatch.setattr(survey, "_survey", spy := Mock(wraps=survey._survey))
    main(
        [
            "fit",
            str(path),
            *[
                "--target",
                "wear",
                "--category",
                "part",
                "--n-starts",
                "5",
                "--folds",
                "2",
                "--json",
            ],
        ]
    )
    assert [len(call.args[0]) for call in spy.call_args_list] == [1500, 750, 750]
    printed = json.loads(capsys.readouterr().out)["held_out"]["network"]
    folded = bpfast.cross_validate(pd.read_csv(path).drop(columns="wear"), y, 2, n_starts=5)
    assert printed["rows"] == folded.scores.rows == 1499
    assert printed["rmse"][0] == pytest.approx(folded.rmse, rel=0.02)
