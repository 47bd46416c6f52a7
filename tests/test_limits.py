"""Past each limit in the docs, a call is refused before anything large is made."""

import io
import os
import struct
import tracemalloc
import zipfile
import zlib
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
import xlsxwriter
from reference import Net

import bpfast
import bpfast.io.matlab  # so that importing is not counted as allocating
import bpfast.io.reading
from bpfast.cli.main import main
from bpfast.data.categories import Category

X = np.random.default_rng(0).uniform(1, 2, (20, 3))
Y = X.sum(axis=1)
ROWS = "has 10,000,000,000 rows, but the limit is 100,000,000"
VALUES = "values, but the limit is 1,000,000,000"
posix = pytest.mark.skipif(os.name != "posix", reason="needs sparse files, pipes and devices")


@contextmanager
def refused(message, megabytes=50):
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=message):
            yield
        assert tracemalloc.get_traced_memory()[1] < megabytes * 1e6
    finally:
        tracemalloc.stop()


def ones(*shape):
    """Of any size, in eight bytes."""
    return np.broadcast_to(1.0, shape)


def model_of(*sizes):
    net = Net(sizes)
    return net.model(np.ones(net.count))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"X": ones(10**10, 3)}, f"X {ROWS}"),
        ({"X": range(10**10)}, f"X {ROWS}"),
        ({"X": ones(10**6, 10**4)}, VALUES),
        ({"X": [[1.0] * 10**5] * 10**5}, VALUES),
        ({"X": [ones(10**9)] * 20}, VALUES),
        ({"X": pd.DataFrame(ones(10**10, 3), copy=False)}, f"X {ROWS}"),
        ({"X": ones(3, 10**6)}, "columns, but the limit is 100,000.*transpose X"),
        ({"validation": range(10**10)}, "validation must be a fraction"),
        ({"Y": ones(10**10)}, f"Y {ROWS}"),
        ({"Y": ones(10**10), "output": "softmax"}, f"Y {ROWS}"),
        ({"Y": np.arange(1001), "output": "softmax"}, "1001 classes"),
        ({"Y": np.arange(1_001_000, dtype="i2") % 1000, "output": "softmax"}, f"class.*{VALUES}"),
        ({"X": X * [1, 1e306, 1]}, r"row 0, column 1, but the limit is 1e\+305"),
        ({"X": [[10**400, 1, 1]] * 20}, "too large for float64"),
        ({"sample_weight": ones(10**10)}, f"sample_weight {ROWS}"),
        ({"validation": (ones(10**10, 3), ones(10**10))}, f"validation X {ROWS}"),
        ({"n_starts": 10**6 + 1}, "the limit is 1,000,000"),
        ({"hidden": 10**7}, "the limit is 10,000,000"),
        ({"hidden": 10**7, "method": "adam"}, "the limit is 10,000,000"),
        ({"n_starts": 10**5, "hidden": 1000}, "the limit is 250,000,000"),
        ({"n_starts": 10**5, "hidden": 10**5, "method": "adam"}, "the limit is 250,000,000"),
        ({"hidden": (1,) * 101}, "101 layers, but the limit is 100"),
        ({"hidden": range(1, 10**10)}, "layers, but the limit is 100"),
        ({"X": ones(5001, 3), "Y": ones(5001), "hidden": 1000, "method": "lm"}, "at most 5,000"),
        ({"epochs": 1e15}, "the limit is 1,000,000,000,000"),
        ({"n_jobs": 10**6}, "the limit is 4,096"),
    ],
    ids=lambda value: "-".join(value) if isinstance(value, dict) else "",
)
def test_training(given, message):
    with refused(message):
        bpfast.train_restarts(**{"X": X, "Y": Y, **given})


@pytest.mark.parametrize(
    ("study", "message"),
    [
        (lambda: bpfast.cross_validate(ones(10**10, 3), Y), ROWS),
        (lambda: bpfast.cross_validate(X, Y, folds=10**12), "needs at least 1000000000000 rows"),
        (lambda: bpfast.sweep(X, Y, {"seed": range(200), "epochs": range(200)}), "limit is 10,000"),
        (lambda: bpfast.forecast(Y, 10**12), "the limit is 10,000"),
        (lambda: bpfast.forecast(ones(10**10), 1), ROWS),
        (lambda: bpfast.forecast(Y, 1, lags=range(10**10)), ROWS),
        (lambda: bpfast.forecast(Y, 1, lags=10**12), "series has 20 points"),
        (lambda: bpfast.forecast(np.ones((200, 101)), 1), "the limit is 100 series"),
        (lambda: bpfast.design([(0, 1)] * 11, 10**6), "cells, but the limit is 10,000,000"),
        (lambda: bpfast.design([(0, 1)] * 1001, 2), "inputs, but the limit is 1,000"),
        (lambda: bpfast.design([range(0, 10**30, 2)], 2), "more levels than the limit of 1,000"),
        (lambda: bpfast.design([range(10**30)], 2), "whole numbers beyond the limit"),
        (lambda: bpfast.suggest(model_of(1, 1), 1001, [(0, 1)]), "1,000"),
        (lambda: bpfast.suggest(model_of(501, 1), 1, [(0, 1)] * 501), "the limit is 500"),
        (lambda: bpfast.optimize(model_of(501, 1), "y", bounds=[(0, 1)] * 501), "limit is 500"),
        (lambda: bpfast.optimize(model_of(1, 1), "x+" * 10**6, fix=[1]), "limit is 20,000"),
        (lambda: bpfast.optimize(model_of(1, 1), require=["x>1"] * 501, fix=[1]), "limit of 500"),
    ],
)
def test_studies(study, message):
    with refused(message):
        study()


@pytest.mark.parametrize("method", ["predict", "jacobian", "spread", "outside"])
@pytest.mark.parametrize("shape", [(10**10, 1), (10**10,)])
def test_rows_to_predict(method, shape):
    with refused(ROWS):
        getattr(model_of(1, 1), method)(ones(*shape))


def test_results_larger_than_their_rows():
    with refused(f"the prediction has .*{VALUES}: pass the rows in parts"):
        model_of(1, 2000).predict(ones(10**6, 1))
    with refused(f"the Jacobian has .*{VALUES}"):
        model_of(50, 50).jacobian(ones(10**6, 50))
    kinds = Category("kind", tuple(map(str, range(2000))))
    model = model_of(2000, 1)
    inputs = replace(model.inputs, names=kinds.input_names, categories=(kinds,))
    with refused(f"for each level.*{VALUES}"):
        replace(model, inputs=inputs).predict(pd.DataFrame({"kind": ones(10**6)}))


def test_a_model_too_large_to_load_is_not_saved(tmp_path):
    model = model_of(1000, 1000)
    with refused("would take about .* bytes, but the limit is 1,000,000,000"):
        replace(model, committee=model.committee * 50).save(tmp_path / "large.json")
    assert not list(tmp_path.iterdir())


def test_a_posterior(monkeypatch):
    monkeypatch.setattr("bpfast.model.uncertainty.MAX_VALUES", 100)
    fit = bpfast.train_restarts(X, Y, 1, method="lm", hidden=2, epochs=1)
    with refused("posterior has 121 values.*validation="):
        fit.predict_interval(X)


@posix
@pytest.mark.parametrize(
    ("read", "limit"), [(bpfast.load, "1,000,000,000"), (bpfast.read_table, "4,000,000,000")]
)
def test_a_huge_file(tmp_path, read, limit):
    (path := tmp_path / "huge").write_text("a,b\n1,2\n")
    os.truncate(path, 5 * 10**9)
    with refused(f"huge.* has 5,000,000,000 bytes, but the limit is {limit}"):
        read(path)
    with refused("device"):
        read("/dev/zero")


@posix
def test_a_pipe_is_not_read_in_part(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with refused("it is a pipe"):
        bpfast.read_table(tmp_path / "pipe")


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ([("1,", 100_000), ("1\n", 1)], "100,001 columns, but the limit is 100,000"),
        ([("1,2\n", 300), (",", 100_000), ("1\n", 1)], "100,001 columns"),
        ([("1,2\n", 20_000), (",", 60_000), ("1\n", 1)], "cells, but the limit is 1,000,000,000"),
        ([("1,2\r", 20_000), (",", 60_000), ("1\r", 1)], "cells, but the limit is 1,000,000,000"),
        ([("1,2\n", 5), ("\n", 10**8)], "rows, but the limit is 100,000,000"),
        ([("1,2\n", 5), ("1", 10**8)], "line longer than the limit of 10,000,000"),
    ],
)
def test_text(tmp_path, parts, message):
    (path := tmp_path / "table.csv").write_bytes(b"".join(p.encode() * n for p, n in parts))
    with refused(message, 50 + path.stat().st_size / 1e6):  # the file is decoded as a whole
        bpfast.read_table(path)
    path.unlink()


def test_standard_input(monkeypatch, capsys):
    monkeypatch.setattr("bpfast.io.limits.MAX_BYTES", 1000)
    rows = io.BytesIO(b"1,2\n" * 10**6)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(rows))
    assert main(["fit", "-"]) == 1
    assert "limit of 1,000 bytes" in capsys.readouterr().err
    assert rows.read()  # it was not taken to its end


def test_a_workbook_that_unpacks_to_too_much(tmp_path):
    with zipfile.ZipFile(tmp_path / "book.xlsx", "w") as book:
        for sheet in ("1", "2"):
            book.writestr(f"xl/worksheets/sheet{sheet}.xml", "")
            book.infolist()[-1].file_size = 3 * 10**9  # as the archive's index will state it
    with refused("unpacks to 6,000,000,000 bytes, but the limit is 4,000,000,000"):
        bpfast.read_table(tmp_path / "book.xlsx")


def test_a_few_cells_at_the_far_end_of_a_sheet(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        book.add_worksheet().write_column(200_000, 16_000, [1, 2, 3])
    with refused("reaches row 200,003 and column 16,001.*the limit is 100,000,000"):
        bpfast.read_table(tmp_path / "book.xlsx")


@pytest.mark.parametrize(("order", "mark"), [("<", b"\0\1IM"), (">", b"\1\0MI")])
def test_a_mat_file_that_unpacks_to_too_much(tmp_path, order, mark):
    packed = zlib.compress(struct.pack(f"{order}II", 14, 3 * 10**9) + os.urandom(2000))
    variable = struct.pack(f"{order}II", 15, len(packed)) + packed
    (tmp_path / "runs.mat").write_bytes(b"MATLAB 5.0".ljust(124) + mark + 2 * variable)
    with refused("unpacks to 6,000,000,000 bytes, but the limit is 4,000,000,000"):
        bpfast.read_table(tmp_path / "runs.mat")


def test_a_sparse_matrix_is_only_filled_in_if_chosen(tmp_path):
    stiffness, small = scipy.sparse.eye(90_000, format="csc"), scipy.sparse.csc_matrix(X)
    scipy.io.savemat(tmp_path / "runs.mat", {"K": stiffness, "X": small})
    with refused("90,000 rows and 90,000 columns make 8,100,000,000 cells"):
        bpfast.read_table(tmp_path / "runs.mat", variables="K")
    np.testing.assert_array_equal(bpfast.read_table(tmp_path / "runs.mat", variables="X"), X)
