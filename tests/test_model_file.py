"""Saving and loading."""

import datetime as dt
import json
import os
import pickle
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from zoo import KINDS, specimen

import bpfast
from bpfast.data.categories import Category
from bpfast.export import FORMATS

DATA = Path(__file__).parent / "data"
QUICK = {"n_starts": 3, "method": "lm", "hidden": 4, "epochs": 20}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


def with_classes(classes):
    model = specimen("classifier").model
    return replace(model, outputs=replace(model.outputs, classes=classes))


def round_trip(model, path):
    model.save(path)
    text = path.read_text()
    json.loads(text, parse_constant=pytest.fail)  # strict JSON has no NaN or Infinity
    loaded = bpfast.load(path)
    loaded.save(path)
    assert path.read_text() == text
    return loaded


@pytest.mark.parametrize("kind", KINDS)
def test_a_saved_or_pickled_model_gives_the_same_bits(path, kind):
    model, x = specimen(kind).model, specimen(kind).x
    model.predict(x)
    for copy in (round_trip(model, path), pickle.loads(pickle.dumps(model))):
        for method in ("predict", "jacobian", "spread", "outside"):
            np.testing.assert_array_equal(getattr(copy, method)(x), getattr(model, method)(x))


@pytest.mark.parametrize("options", [{}, {"hidden": 30}, {"validation": 0.3}, {"dtype": "float32"}])
def test_intervals_and_the_record_of_the_fit_survive(path, wave, options):
    model = bpfast.train_restarts(*wave, **{**QUICK, **options}).model
    loaded = round_trip(model, path)
    np.testing.assert_array_equal(loaded.predict_interval(wave[0]), model.predict_interval(wave[0]))
    np.testing.assert_equal(loaded.provenance, model.provenance)
    assert loaded.provenance["scores"]["training"]


def test_names_categories_and_odd_records_survive(path):
    names = ("温度 °C", 'a "b"\n\ud800', "", "steel=1", "steel=x=y")
    record = {"r2": [np.inf], "hidden": (3, 4), "by": {2: "log"}, "$tuple": {"$x": 1}}
    case = specimen("mixed")
    model = replace(
        case.model,
        inputs=replace(
            case.model.inputs, names=names, categories=(Category("steel", ("1", "x=y")),)
        ),
        provenance=record,
    )
    loaded = round_trip(model, path)
    assert (loaded.inputs.names, loaded.categories) == (names, model.categories)
    assert loaded.provenance == record


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["优", "1", ""]),
        np.array([b"a", b"\xff", b"c"]),
        np.array([1, 2, 2**64 - 1], np.uint64),
        np.array([0.1, 2, np.inf], np.float32),
        np.array(["2020-01-01", "2021-01-01", "2022-01-01T00:00:00.000000001"], "datetime64[ns]"),
        np.array([1, 2, 3], "timedelta64[D]"),
        [True, 2.0, "2"],
        [(1, "a"), (1, ("b", None)), 10**30],
        [dt.date(2020, 1, 2), dt.datetime(2020, 1, 2, 3, tzinfo=dt.timezone.utc), dt.time(4, 5)],
        [Decimal("0.10"), Fraction(1, 3), dt.timedelta(1, 2, 3)],
        [pd.Interval(0, 1.5), pd.Period("2020Q3"), pd.Timestamp("2020-01-02 03:04:05.000000006")],
    ],
    ids=lambda labels: str(getattr(labels, "dtype", type(labels[0]).__name__)),
)
def test_labels_keep_their_values_and_types(path, labels):
    classes = np.fromiter(labels, object) if isinstance(labels, list) else labels
    loaded = round_trip(with_classes(classes), path).classes
    assert loaded.dtype == classes.dtype
    assert [(type(v), v) for v in loaded] == [(type(v), v) for v in classes]


def test_a_failed_save_leaves_the_old_file(path, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    path.write_text("old")
    model = specimen("classifier").model
    with pytest.raises(ValueError, match="of type object"):
        with_classes(np.array([object(), 1, 2])).save(path)
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match=r"No space.*model\.json"):
        model.save(path)
    assert (path.read_text(), list(path.parent.iterdir())) == ("old", [path])


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX links and permissions")
def test_saving_keeps_links_and_permissions(path):
    path.touch(0o600)
    link = path.with_name("latest.json")
    link.symlink_to(path)
    specimen("line").model.save(link)
    assert (link.is_symlink(), path.stat().st_mode & 0o777) == (True, 0o600)
    assert bpfast.load(path).n_weights == 2


def test_files_of_version_1_load():
    """The answers follow from the files' few weights by hand. Never change these files."""
    model = bpfast.load(DATA / "version-1-regression.json")
    row = pd.DataFrame({"grade": ["b"], "load": [np.exp(3.0)]})
    assert model.predict(row) == pytest.approx([100 + 10 * (2 * np.tanh(0.75) + 0.5 + 2) / 2])
    assert model.predict(row.iloc[0]) == model.predict(row)[0]
    assert np.ptp(model.predict_interval(row, 0.5)) == pytest.approx(4)
    assert model.provenance["options"]["hidden"] == (1,)

    bayesian = bpfast.load(DATA / "version-1-bayesian.json")
    half = 1.6448536269514722 * np.sqrt(0.04 * (1 + 4 / 4 + 1 / 2))
    assert bayesian.predict_interval(2.0) == pytest.approx((7 - half, 7 + half))

    classifier = bpfast.load(DATA / "version-1-classifier.json")
    assert classifier.predict([-1.0, 1.0]).tolist() == ["none", dt.date(2020, 2, 29)]
    assert classifier.predict_proba(np.log(3)) == pytest.approx([0.25, 0.75])


@pytest.mark.parametrize("name", ["default", "bayesian", "categories", "classifier"])
def test_files_that_version_1_saved_give_its_answers(path, name):
    """Both the files and the answers were written by that release. Never change them."""
    folder = DATA / "saved-by-version-1"
    answers = json.loads((folder / "answers.json").read_text())[name]
    x, parameters, loaded = (
        answers.pop("x"),
        answers.pop("parameters"),
        bpfast.load(folder / f"{name}.json"),
    )
    for model in (loaded, round_trip(loaded, path)):
        assert model.parameters.tolist() == parameters
        for method, expected in answers.items():
            np.testing.assert_allclose(getattr(model, method)(x), expected, rtol=1e-12, atol=1e-14)
    np.testing.assert_equal(model.provenance, loaded.provenance)
    assert set(model.provenance) == set(
        json.loads((folder / f"{name}.json").read_text())["provenance"]
    )


def test_bands_and_novelty_follow_the_documented_formulas():
    model = bpfast.load(DATA / "version-2-bands.json")
    x = np.sinh([[0.5, 0.0], [0.0, 2.0], [1.0, -1.0], [np.nan, 0.5]])
    p = np.array([[0.5, 0], [0, 2], [1, -1], [0.25, 0.5]])  # a gap takes half its partner's value
    novelty = np.hypot(p[:, 0], 2 * p[:, 1])
    np.testing.assert_allclose(model.novelty(x), novelty)
    excess = np.hypot(p[:, 0], 3 * p[:, 1]) * (1 - 1 / novelty.clip(1))
    factor = np.exp(0.4 * np.array([x[0, 0] - 0.5, -0.5, 0.5, 0]))
    near = (0.3 * factor) ** 2 * (0.75 + 0.25 * novelty.clip(1) ** 2)
    half = 10 * np.sqrt(near + (1.6448536269514722 * 2) ** 2 * excess**4 / (1 + excess**3))
    low, high = model.predict_interval(x)
    np.testing.assert_allclose((high - low) / 2, half)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_again_by_an_editor_loads(path, encoding):
    text = (DATA / "version-1-bayesian.json").read_text()
    path.write_text(text, encoding, newline="\r\n")
    assert bpfast.load(path).predict(2.0) == 7


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 99', "newer format version 99"),
        ('"version": 1', '"version": "1"', "version must be a whole number"),
        ("bpfast-model", "keras", "not a bpfast model file"),
        ("[3, 1, 1]", "[3, 2, 1]", r"nets\[0\].weights must be a list of 11 numbers"),
        ("[3, 1, 1]", "[3, 1000000000000, 1]", r"nets\[0\].weights must be a list"),
        ("[3, 1, 1]", "[2, 1, 1]", "must run from the 3 inputs"),
        ("0.25", "NaN", "weights must be finite"),
        ("0.25", '"0.25"', "weights must be a list"),
        ('"tanh"', '"swish"', "activation must be one of"),
        ('"scale": [10', '"scale": [0', "outputs.scale must be positive"),
        ('"linear"', '"softmax"', "classes must be given"),
        ('"grade=a"', '"other"', r"categories\[0\] must have an input"),
        ("$tuple", "$eval", "provenance cannot be read"),
        ('"flat_output"', '"flat"', "flat_output is missing"),
        ("[0.5, 0.9]", "[0.9, 0.5]", "levels must rise"),
    ],
)
def test_a_wrong_file_is_refused_with_its_cause(path, old, new, message):
    path.write_text((DATA / "version-1-regression.json").read_text().replace(old, new))
    with pytest.raises(ValueError, match=rf"model\.json .*{message}"):
        bpfast.load(path)


def test_cut_and_foreign_files_are_refused(path):
    whole = (DATA / "version-1-regression.json").read_bytes().strip()
    for length in range(1, len(whole), 17):
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match="cut short"):
            bpfast.load(path)
    for content in (b"", b"a,b\n1,2\n", b"[1]", b"[" * 10**5, pickle.dumps(specimen("line").model)):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="not a bpfast model file"):
            bpfast.load(path)


def places(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


@settings(max_examples=300)
@given(st.sampled_from(sorted(DATA.glob("version-*"))), st.data())
def test_any_change_is_refused_or_gives_a_working_model(tmp_path_factory, source, data):
    document = json.loads(source.read_text())
    node, key = data.draw(st.sampled_from(list(places(document))))
    node[key] = data.draw(st.sampled_from([None, True, -1, 10**400, "x", [], [[1], 2], {}]))
    path = tmp_path_factory.getbasetemp() / "changed.json"
    path.write_text(json.dumps(document))
    try:
        model = bpfast.load(path)
    except ValueError as error:
        assert str(error).startswith(str(path))
    else:
        assert np.isfinite(model.jacobian(np.ones((2, len(model.inputs))))).all()


@pytest.mark.parametrize(
    "value",
    [{"$fraction": ["1e999999999999"]}, {"$Period": [0, "D"]}, {"$Timedelta": [[1], "s"]}],
    ids=str,
)
def test_a_value_is_only_built_from_its_own_form(path, value):
    document = json.loads((DATA / "version-1-classifier.json").read_text())
    path.write_text(json.dumps({**document, "provenance": {"note": value}}))
    with pytest.raises(ValueError, match=r"provenance cannot be read.*not the form"):
        bpfast.load(path)


def test_a_label_must_fit_its_type(path):
    document = json.loads((DATA / "version-1-classifier.json").read_text())
    path.write_text(json.dumps({**document, "classes": {"dtype": "float16", "labels": [1, 1e9]}}))
    with pytest.raises(ValueError, match="labels cannot be read"):
        bpfast.load(path)


@pytest.mark.parametrize("suffix", [*FORMATS, ".F90", ".c"])
def test_json_is_not_saved_under_the_name_of_source_code(path, suffix):
    (source := path.with_suffix(suffix)).write_text("old")
    with pytest.raises(ValueError, match=r"model\.export"):
        specimen("line").model.save(source)
    assert source.read_text() == "old"
