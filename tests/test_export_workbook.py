"""Workbooks, as LibreOffice works them out again after their inputs have been changed."""

import re
from dataclasses import replace
from functools import cache

import numpy as np
import openpyxl
import pandas as pd
import pytest
from reference import Net
from toolchain import run
from uncertain_zoo import uncertain
from zoo import AWKWARD_NAMES, Specimen, specimen

import bpfast
from bpfast.export import spreadsheet, workbook
from bpfast.export.cells import defined_name

LEVELS = ["304", "a*", "A*", "=1+1", "<r>x</r>"]
NAMES = (*AWKWARD_NAMES, "=1+1", "<r><t>a</t></r>", "A1", "r", "level", "Level", "a b", "a_b")
LEVEL = 0.8
FUNCTIONS = [
    "ABS",
    "AND",
    "ASINH",
    "COUNTBLANK",
    "ERFC",
    "EXACT",
    "EXP",
    "IF",
    "IFERROR",
    "INDEX",
    "ISNUMBER",
    "LN",
    "LOOKUP",
    "MATCH",
    "MAX",
    "MIN",
    "MMULT",
    "OR",
    "ROW",
    "SIN",
    "SINH",
    "SQRT",
    "SUM",
    "SUMPRODUCT",
    "TANH",
]


def trained(classify):
    random = np.random.default_rng(0)
    heat, flow, noise = random.uniform(1, 2, (3, 90))
    X = pd.DataFrame({"heat": heat, "flow": flow, "steel": np.resize(LEVELS, 90)})
    y = pd.Series(heat / flow + (X.steel == "a*") + noise / 9, name="strength")
    X.loc[::7, "flow"] = X.loc[::11, "steel"] = np.nan
    if classify:
        y = np.array(["=low", "mid", "high"])[np.digitize(y, [1.1, 1.6])]
    options = {"output": "softmax"} if classify else {}
    model = bpfast.train_restarts(X, y, n_starts=8, n_jobs=1, **options).model
    return model, X[:15].assign(heat=heat[:15] * 1.4)


def embedded():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("bpfast.data.categories.MAX_PLAIN_LEVELS", 0)
        patch.setattr("bpfast.data.categories.LONG_VALUES", 0)
        return trained(False)


def from_zoo(model, x):
    return model, pd.DataFrame(x[::3], columns=model.inputs.labels("x"))


def awkward():
    case = Specimen([Net((len(NAMES), 1))])
    return from_zoo(replace(case.model, inputs=replace(case.model.inputs, names=NAMES)), case.x)


CASES = {
    "default": lambda: trained(False),
    "classifier": lambda: trained(True),
    "embedded": embedded,
    "names": awkward,
    **{
        name: lambda n=name: from_zoo(*uncertain(n))
        for name in (
            "bands",
            "bands of fractions",
            "bands of few rows",
            "posterior",
            "posterior of a line",
            "residuals",
        )
    },
    **{
        kind: lambda k=kind: from_zoo(specimen(k).model, specimen(k).x)
        for kind in ("crowd", "all gaps")
    },
}


@cache
def case(name):
    return CASES[name]()


def named(book, name):
    [(sheet, cell)] = book.defined_names[name].destinations
    return book[sheet][cell]


def fill_in(book, name):
    """The many rows, and the calculator with the second of them."""
    model, rows = case(name)
    rows = rows.astype(object).where(rows.notna(), None).to_numpy().tolist()
    cells = [(book["Calculator"].cell(5 + k, 2), value) for k, value in enumerate(rows[1])]
    if name == "default":
        rows += [["hot", 1.5, "304"], [None, 1.5, "304"], [1.5, 1.5, "305"], [1.5, 1.5, 304]]
    if name == "residuals":
        rows += [[-1, 1, 1, 1]]
    cells += [
        (book["Rows"].cell(r, c), v) for r, row in enumerate(rows, 2) for c, v in enumerate(row, 1)
    ]
    for cell, value in cells:
        cell.value = value
        cell.data_type = "s" if isinstance(value, str) else "n"
    if model.uncertainty and model.classes is None:
        named(book, "level").value = LEVEL


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """With each workbook as it was exported, and in ``done`` as LibreOffice saved it."""
    folder = tmp_path_factory.mktemp("workbooks")
    (folder / "changed").mkdir()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(workbook, "MAX_ROWS", 22)
        for name in CASES:
            # One of them spills onto further working sheets.
            patch.setattr(spreadsheet, "MAX_COLUMNS", 300 if name == "bands" else 16_384)
            case(name)[0].export(folder / f"{name}.xlsx")
            fill_in(book := openpyxl.load_workbook(folder / f"{name}.xlsx"), name)
            book.save(folder / "changed" / f"{name}.xlsx")
            if name == "residuals":
                named(book, "level").value = None
                book.save(folder / "changed" / "no level.xlsx")
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    files = (folder / "changed").iterdir()
    run(
        "soffice",
        profile,
        "--headless",
        "--convert-to",
        "xlsx",
        "--outdir",
        "done",
        *files,
        cwd=folder,
    )
    return folder


def values_in(path):
    book = openpyxl.load_workbook(path, data_only=True)
    return book, list(book["Rows"].values)[1:]


def check(model, X, rows, level):
    """The results that follow the inputs in these rows."""
    found = np.array(rows, object)[:, X.shape[1] :]
    X = X if model.categories else X.to_numpy(float)
    if model.classes is not None:
        assert found[:, 0].tolist() == model.predict(X).tolist()
        found, expected = found[:, 1:], model.predict_proba(X)
    else:
        ends = model.predict_interval(X, level) if model.uncertainty else ()
        expected = np.stack([model.predict(X), *ends], axis=-1).reshape(len(X), -1)
    novelty = model.novelty(X)
    np.testing.assert_allclose(found[:, :-1].astype(float), np.c_[expected, novelty], 1e-9, 1e-14)
    assert found[:, -1].tolist() == [
        "Outside the data" if n > 1 else "Within the data" for n in novelty
    ]


@pytest.mark.parametrize("name", CASES)
def test_libreoffice_matches_python(folder, name):
    (model, X), (_, rows) = case(name), values_in(folder / "done" / f"{name}.xlsx")
    check(model, X, rows[: len(X)], LEVEL)
    assert not any(rows[-1])


@pytest.mark.parametrize("name", CASES)
def test_a_viewer_shows_the_example(folder, name):
    (model, X), (_, rows) = case(name), values_in(folder / f"{name}.xlsx")
    check(model, pd.DataFrame([rows[0][: X.shape[1]]], columns=X.columns), rows[:1], 0.9)


def test_the_calculators_cells_have_the_columns_names(folder):
    (model, X), (book, _) = case("default"), values_in(folder / "done/default.xlsx")
    assert [named(book, name).value for name in X] == pytest.approx(X.iloc[1].tolist())
    results = ["strength", "strength_low", "strength_high", "novelty", "status"]
    check(model, X[1:2], [[named(book, name).value for name in (*X, *results)]], LEVEL)
    (model, X), (book, _) = case("classifier"), values_in(folder / "done/classifier.xlsx")
    assert named(book, "class").value == model.predict(X)[1]


def test_an_unusable_input_is_named_and_gives_no_number(folder):
    *wrong, typed_as_number = values_in(folder / "done/default.xlsx")[1][15:19]
    assert [row[-1] for row in wrong] == ["Check heat", "Check heat", "Check steel"]
    assert not any(cell for row in wrong for cell in row[3:-1])
    X = pd.DataFrame({"heat": [1.5], "flow": 1.5, "steel": "304"})
    check(case("default")[0], X, [typed_as_number], LEVEL)
    row = values_in(folder / "done/residuals.xlsx")[1][len(case("residuals")[1])]
    assert row[-1] == "An input must be positive"
    assert not any(row[4:-1])


def test_no_confidence_gives_no_interval(folder):
    model, row = case("residuals")[0], values_in(folder / "done/no level.xlsx")[1][0]
    predicted, low, high = row[len(model.inputs) :][:3]
    assert predicted
    assert not (low or high)


def test_the_ends_of_an_output_with_a_unit_are_named_after_it():
    assert [*map(defined_name, ["gloss (%)", "gloss (%)_low"])] == ["gloss", "gloss_low"]


def test_names_stay_text(folder):
    book = openpyxl.load_workbook(folder / "names.xlsx")
    for cells in (book["Rows"][1], book["Calculator"]["A"][4:]):
        found = {cell.value for cell in cells if cell.data_type == "s"}
        assert {"温度 °C", "=1+1", "<r><t>a</t></r>"} <= found
    rows = {name: named(book, name).row - 5 for name in ("a_b", "a_b_2", "level", "_A1", "_r")}
    assert [NAMES[row] for row in rows.values()] == ["a_b", "a b", "level", "A1", "r"]


@pytest.mark.parametrize("label", ["cement", "T", "温度", "flow.rate", "_x", "inlet2"])
def test_a_name_that_excel_allows_is_kept(label):
    assert defined_name(label) == label


@pytest.mark.parametrize("name", CASES)
def test_formulas_keep_to_excels_limits_and_to_common_functions(folder, name):
    book = openpyxl.load_workbook(folder / f"{name}.xlsx")
    cells = (cell for sheet in book for row in sheet.iter_rows() for cell in row)
    for text in {getattr(c.value, "text", c.value) for c in cells if c.data_type == "f"}:
        assert len(text) <= 8192
        assert (
            np.cumsum([(c == "(") - (c == ")") for c in re.findall("[()]", text)] or [0]).max()
            <= 64
        )
        assert set(re.findall(r"([A-Z.]+)\(", text)) <= set(FUNCTIONS)


def test_a_workbook_that_the_user_has_saved_is_their_own(folder):
    for saved in ("changed", "done"):
        with pytest.raises(bpfast.InputError, match="did not write it"):
            specimen("line").model.export(folder / saved / "default.xlsx")


def test_a_layer_wider_than_a_sheet_is_refused(tmp_path):
    with pytest.raises(bpfast.InputError, match="columns of a sheet, but Excel has 16,384"):
        Specimen([Net((2, 17_000, 1))]).model.export(tmp_path / "net.xlsx")
