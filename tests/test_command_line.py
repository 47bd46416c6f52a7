import csv
import io
import json
import re
import subprocess
import sys
from inspect import signature
from pathlib import Path
from typing import NamedTuple

import numpy as np
import openpyxl
import pandas as pd
import pytest

import bpfast
from bpfast.cli.main import main
from bpfast.cli.settings import TRAINING

QUICK = "--method lm --hidden 4 --starts 3 --epochs 40"
SAME = {"method": "lm", "hidden": 4, "n_starts": 3, "epochs": 40}
CLASSES = "--method lbfgs --hidden 4 --starts 2 --epochs 40 --weight-decay 0.1"


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    @property
    def frame(self):
        assert self.status == 0, self.err
        return pd.read_csv(io.StringIO(self.out))


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def command(line, *words):
        try:
            status = main([*line.split(), *words])
        except SystemExit as stop:
            status = stop.code
        return Outcome(status, *capsys.readouterr())

    return command


@pytest.fixture
def runs(run, wave):
    """Written to runs.csv. Besides the wave, an acid adds 5."""
    x, y = wave[0].round(3), wave[1].round(3)
    kind = np.random.default_rng(1).choice(["acid", "base"], len(x))
    frame = pd.DataFrame(x, columns=["a", "b", "c"]).assign(kind=kind, y=y + 5 * (kind == "acid"))
    frame.insert(0, "day", pd.date_range("2024-01-01", periods=len(x)).strftime("%Y-%m-%d"))
    frame.insert(0, "run", [f"{number:03}" for number in range(1, len(x) + 1)])
    frame.round(3).to_csv("runs.csv", index=False)
    return frame.round(3)


@pytest.fixture
def model(run, runs):
    assert run(f"fit runs.csv {QUICK} --folds 0 --out m.json").status == 0
    return bpfast.load("m.json")


def chosen(run, frame, options=""):
    pd.DataFrame(frame).to_csv("t.csv", index=False)
    return run(f"fit t.csv --method lbfgs --hidden 2 --starts 1 --epochs 2 --json {options}").json


def test_fit_gives_the_library_s_model_and_held_out_error(run, runs):
    result = run(f"fit runs.csv --inputs 3-5 {QUICK} --out m.json --json").json
    x = runs[["a", "b", "c"]]
    expected = bpfast.train_restarts(x, runs["y"], **SAME).predict(x)
    np.testing.assert_array_equal(bpfast.load("m.json").predict(x), expected)
    folded = bpfast.cross_validate(x, runs["y"], **SAME)
    assert result["held_out"]["network"]["rmse"] == [folded.rmse]
    worst = np.argmax(abs(folded.predictions - runs["y"]))
    assert result["held_out"]["network"]["max_error_row"] == [worst + 2]


def test_fit_says_what_it_used(run, runs):
    runs = runs.astype({"a": object})
    runs.loc[[3, 4, 5], "b"], runs.loc[9, "a"], runs.loc[20, "y"] = np.nan, "<0.1", np.inf
    runs.assign(remark=["see log", *[""] * 119], predicted="").to_csv("runs.csv", index=False)
    out = run(f"fit runs.csv {QUICK}").out
    for line in (
        "Target: y",
        "4 inputs: a, b, c, kind (acid, base)",
        "left out run: an id",
        "left out day: dates",
        "left out predicted: empty",
        "118 of 120 rows used",
        "3 gaps in the inputs",
        "row 11: cannot use '<0.1' for 'a'",
        "row 22: cannot use 'inf' for 'y'",
        "linear, held-out",
        "network, training",
        "the network beats both",
    ):
        assert line in out


def test_gaps_reach_the_library_and_come_back_in_predict(run, runs):
    runs = runs.assign(z=-runs["y"]).iloc[:, 2:]
    runs.loc[[3, 4], "b"], runs.loc[6, "kind"], runs.loc[8, "z"] = np.nan, None, np.nan
    runs.to_csv("runs.csv", index=False)
    result = run(f"fit runs.csv --target y,z {QUICK} --folds 2 --out m.json --json").json
    assert (result["rows_used"], result["gaps"]) == (120, {"inputs": 3, "targets": 1})
    expected = bpfast.train_restarts(runs.iloc[:, :4], runs[["y", "z"]], **SAME).predict(runs)
    runs.assign(a=runs["a"].mask(runs.index == 0)).to_csv("new.csv", index=False)
    outcome, expected[0] = run("predict m.json new.csv"), np.nan
    np.testing.assert_allclose(outcome.frame[["y_predicted", "z_predicted"]], expected, rtol=1e-12)
    assert "row 2: no value for 'a'" in outcome.err


def test_steel_is_no_better_than_the_baselines(run):
    steel = Path(bpfast.datasets.__file__).with_name("steel.csv")
    assert "no better than predicting the mean or a linear" in run(f"fit {QUICK}", str(steel)).out


@pytest.mark.parametrize(
    ("options", "inputs", "targets"),
    [
        ("--target 3 --target B", ["c", "kind", "y"], ["a", "b"]),
        ("--drop kind,a", ["b", "c"], ["y"]),
        ("--drop y,kind", ["a", "b"], ["c"]),
        ("--inputs c,a-b", ["c", "a", "b"], ["y"]),
        ("--keep day --keep 1", ["run", "day", "a", "b", "c", "kind"], ["y"]),
    ],
)
def test_choosing_columns(run, runs, options, inputs, targets):
    result = chosen(run, runs, options)
    assert (result["inputs"], result["targets"]) == (inputs, targets)


@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("n", [1, 2, 3, 5, 6, 7, 8, 9], "an id"),
        ("样本ID", [70, 12, 31, 44, 95, 16, 27, 58], "an id"),
        ("Sample No.", range(101, 109), "an id"),
        ("name", list("stuvwxyz"), "text with 8 different values"),
        ("year", range(2001, 2009), "dates"),
        ("date", range(45300, 45308), "dates"),
        ("date", [f"01/0{month}/2024" for month in range(1, 9)], "dates"),
        ("temperature", range(20, 28), None),
        ("pipe ID", [50, 80, 50, 100, 80, 50, 100, 80], None),
        ("year", [2004, 1999, 2004, 2010, 2001, 1999, 2015, 2001], None),
        ("time", [5, 10, 15, 20, 25, 30, 35, 40], None),
    ],
)
def test_ids_and_dates_are_told_from_measurements(run, wave, name, values, reason):
    result = chosen(run, {name: values, "x": wave[0][:8, 0], "y": wave[1][:8]})
    assert result["columns_left_out"].get(name) == reason


def test_a_count_is_an_input_if_it_is_the_only_one(run, wave):
    assert chosen(run, {"x": range(20), "y": wave[1][:20]})["inputs"] == ["x"]


def test_spellings_of_a_level_are_one_but_short_codes_stay_apart(run, wave):
    frame = {"kind": ["acid", "acid", "Acid.", "Co", "CO"] * 4, "y": wave[1][:20]}
    assert chosen(run, frame)["categories"] == {"kind": ["CO", "Co", "acid"]}


def test_a_log_is_held_out_in_blocks_but_a_sorted_table_is_not(run, runs):
    walk = np.random.default_rng(0).normal(size=(200, 3)).cumsum(axis=0)
    log = pd.DataFrame(walk, columns=["a", "b", "y"])
    assert chosen(run, log)["split"] == "blocks"
    assert chosen(run, log, "--split time")["split"] == "time"
    assert chosen(run, log.sample(frac=1, random_state=0))["split"] == "shuffle"
    assert chosen(run, runs.iloc[:, 2:].sort_values("y"))["split"] == "shuffle"
    assert chosen(run, runs.iloc[:, 2:6].sort_values("kind"))["split"] == "shuffle"
    a, b, c = np.indices((6, 6, 6)).reshape(3, -1)
    assert chosen(run, {"a": a, "b": b, "c": c, "y": 9 * a + 3 * b + c})["split"] == "shuffle"


def test_intervals_of_a_log_come_from_its_blocks(run):
    walk = np.random.default_rng(0).normal(size=(200, 3)).cumsum(axis=0).round(3)
    pd.DataFrame(walk, columns=["a", "b", "y"]).to_csv("log.csv", index=False)
    run(f"fit log.csv {QUICK} --out m.json")
    low, high = bpfast.load("m.json").predict_interval(walk[0, :2], 0.8)
    folded = bpfast.cross_validate(walk[:, :2], walk[:, 2], split="blocks", **SAME)
    misses = abs(folded.predictions - walk[:, 2])
    assert np.mean(misses <= (high - low) / 2) == pytest.approx(0.8, abs=0.02)


def test_groups_and_weights_reach_the_folds(run, runs):
    runs = runs.assign(lot=[f"L{row % 7}" for row in range(120)], w=np.arange(120) % 3 + 1)
    runs.to_csv("runs.csv", index=False)
    result = run(f"fit runs.csv --drop kind --group lot --weight w {QUICK} --json").json
    assert result["group"] == "lot"
    folded = bpfast.cross_validate(
        runs[["a", "b", "c"]], runs["y"], groups=runs["lot"], sample_weight=runs["w"], **SAME
    )
    assert result["held_out"]["network"]["rmse"] == [folded.rmse]


def test_a_long_table_runs_fewer_folds(run):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(30_000, 2)), columns=["x", "y"])
    assert chosen(run, table)["held_out"]["network"]["rows"] == 12_000
    assert chosen(run, table, "--folds 5")["held_out"]["network"]["rows"] == 30_000


def test_every_training_keyword_is_an_option(run, runs):
    others = {"X", "Y", "sample_weight", "sigma", "groups", "gradients", "executor", "progress"}
    assert set(TRAINING) == set(signature(bpfast.train_restarts).parameters) - others
    recipe = "--method gd --hidden 3x2 --init 0:1 --scale -1:1 --learning-rate 1e-3 --epochs 5"
    run(f"fit runs.csv {recipe} --starts 2 --folds 0 --x-transform asinh --out m.json")
    model = bpfast.load("m.json")
    given = model.provenance["options"]
    assert (given["hidden"], given["init"], given["scale"]) == ([3, 2], [0, 1], [-1, 1])
    assert model.committee[0].encoding.transforms == ("asinh",) * 3 + (None,) * 2


def test_going_on_from_a_model_claims_no_held_out_error(run, runs, model):
    runs[runs["kind"] == "acid"].to_csv("more.csv", index=False)
    result = run("fit more.csv --drop run --init m.json --method lm -o n.json --json").json
    assert result["held_out"] is None
    assert bpfast.load("n.json").categories == model.categories


def test_predict_keeps_every_row_and_matches_by_name(run, runs, model):
    new = runs.loc[:5, ["kind", "c", "b", "a", "run", "day"]].astype({"c": object})
    new.loc[1, "c"], new.loc[2, "kind"], new.loc[3, "kind"] = "broken", "salt", "BASE"
    new.loc[4, "a"] = 9
    new.rename(columns={"b": " B"}).to_csv("new.csv", index=False, sep=";", decimal=",")
    outcome = run("predict m.json new.csv --interval 80%")
    frame, good = outcome.frame, new.replace("BASE", "base").drop(index=[1, 2])
    assert list(frame)[6:] == ["outside_training_range", "y_low", "y_high", "y_predicted"]
    assert frame["y_predicted"].isna().tolist() == [False, True, True, False, False, False]
    np.testing.assert_allclose(frame["y_predicted"].dropna(), model.predict(good), rtol=1e-12)
    np.testing.assert_allclose(frame["y_low"].dropna(), model.predict_interval(good, 0.8)[0])
    assert frame["outside_training_range"].dropna().to_dict() == {4: "a"}
    assert ",broken," in outcome.out and ",001,2024-01-01," in outcome.out
    assert "row 4: cannot use 'salt' for 'kind'" in outcome.err
    assert re.search(r"'a' is outside the training range \(.*\) in row 6", outcome.err)
    assert run("predict m.json new.csv --json").json["predictions"]["y_predicted"][1] is None


def test_predict_flags_a_combination_within_the_ranges(run):
    a = np.random.default_rng(0).uniform(0, 1, 100)
    table = pd.DataFrame({"a": a, "b": a**2})
    bpfast.train_restarts(table, a, 1, method="lm").save("m.json")
    pd.DataFrame({"a": [0.5, 0.2, 3], "b": [0.25, 0.8, 0.5]}).to_csv("new.csv", index=False)
    outcome = run("predict m.json new.csv")
    assert outcome.frame["outside_training_range"].dropna().to_dict() == {
        1: "(combination)",
        2: "a",
    }
    assert "no such combination of inputs as in row 3" in outcome.err
    found = run("predict m.json new.csv --json").json["outside_training_range"]
    assert found == {"a": [4], "(combination)": [3]}


def test_sigma_names_a_column_of_errors(run):
    x = np.random.default_rng(0).uniform(0, 1, 40)
    spoilt = np.arange(40) % 4 == 0
    table = pd.DataFrame({"x": x, "y": 2 * x + spoilt, "error": np.where(spoilt, 1, 1e-4)})
    table.to_csv("t.csv", index=False)
    run("fit t.csv --sigma error --method lm --starts 2 --folds 0 --out m.json")
    np.testing.assert_allclose(bpfast.load("m.json").predict(x), 2 * x, atol=1e-3)


@pytest.mark.parametrize("columns", [slice(None), slice(0, -1), slice(2, None), slice(2, -1)])
def test_predict_without_names_goes_by_place(run, runs, model, columns):
    runs.iloc[:, columns].to_csv("new.csv", index=False, header=False)
    predicted = run("predict m.json new.csv").frame["y_predicted"]
    np.testing.assert_allclose(predicted, model.predict(runs), rtol=1e-12)


def test_predict_one_row_with_a_model_from_arrays(run, wave):
    fit = bpfast.train_restarts(*wave, **SAME)
    fit.model.save("m.json")
    Path("new.csv").write_text("p,q,r\n1,0.5,-1\n")
    predicted = run("predict m.json new.csv").frame["y_predicted"][0]
    assert predicted == pytest.approx(fit.predict([1, 0.5, -1]))


def test_dates_as_an_input(run, runs):
    runs.assign(y=np.arange(120) / 2)[["day", "y"]].to_csv("t.csv", index=False)
    run(f"fit t.csv --inputs day {QUICK} --folds 0 --out m.json")
    Path("new.csv").write_text("day\n21.01.2024\n")
    assert run("predict m.json new.csv").frame["y_predicted"][0] == pytest.approx(10, abs=0.1)


def test_written_files_open_in_excel_with_text_as_text(run, runs, model):
    new = runs[:2].assign(**{"=备注": ["=1+1", "@x"]})
    new.to_csv("new.csv", index=False, sep=";", decimal=",")
    for name in ("p.csv", "p.xlsx"):
        assert run(f"predict m.json new.csv --out {name}").status == 0
    assert Path("p.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    rows = list(csv.reader(Path("p.csv").read_text("utf-8-sig").splitlines(), delimiter=";"))
    assert [row[7] for row in rows] == ["'=备注", "'=1+1", "'@x"]
    assert float(rows[1][-1].replace(",", ".")) == pytest.approx(model.predict(new)[0])
    cells = openpyxl.load_workbook("p.xlsx").active[2]
    assert [cell.data_type for cell in cells[:8]] == list("sdnnnsns")
    assert (cells[0].value, cells[7].value) == ("001", "=1+1")
    assert cells[-1].value == pytest.approx(model.predict(new)[0])


@pytest.mark.parametrize(("labels", "flag"), [(["低", "高"], ""), ([3, 7], "--classify")])
def test_classes(run, runs, labels, flag):
    runs.assign(y=np.array(labels)[(runs["a"] > 0) * 1]).to_csv("t.csv", index=False)
    result = run(f"fit t.csv {flag} {CLASSES} --out m.json --json").json
    assert result["classes"] == labels
    assert result["held_out"]["network"]["accuracy"] > 0.9
    frame = run("predict m.json t.csv --probabilities").frame
    assert (frame["y_predicted"] == frame["y"]).mean() > 0.95
    sure = frame[f"probability_{labels[1]}"] > 0.5
    assert sure.equals(frame["y_predicted"] == labels[1])
    assert "log loss" in run("info m.json").out


def test_sweep(run, runs):
    line = "sweep runs.csv --inputs a-c --method lm --starts 2 --epochs 10 --vary hidden=2,3x2"
    result = run(f"{line} --out s.csv --report s.html --json").json
    grid = {"hidden": [2, (3, 2)]}
    expected = bpfast.sweep(
        runs[["a", "b", "c"]], runs["y"], grid, method="lm", n_starts=2, epochs=10
    )
    assert result["best"] == expected.to_dict()["best"]
    written, errors = pd.read_csv("s.csv"), expected.to_frame().filter(like="held")
    np.testing.assert_allclose(written[errors.columns], errors)
    assert "<svg" in Path("s.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("times", "following"),
    [
        (
            {"month": pd.date_range("2020-01", periods=20, freq="MS").strftime("%d.%m.%Y")},
            "2021-09",
        ),
        ({"year": range(2001, 2021)}, "2021"),
        ({"date": range(20240101, 20240121)}, "2024-01-21"),
        ({"date": "2024-01-05", "at": [f"{hour}:00" for hour in range(20)]}, "2024-01-05 20:00"),
    ],
)
def test_forecast_sorts_by_time_and_dates_its_output(run, times, following):
    pd.DataFrame({**times, "sales": 100.0 + 3 * np.arange(20)})[::-1].to_csv("s.csv", index=False)
    result = run(f"forecast s.csv --horizon 2 {QUICK} --out f.csv --json").json
    assert result["dates"][0].startswith(following)
    assert result["mean"] == pytest.approx([160, 163], abs=2)
    assert pd.read_csv("f.csv")["mean"].tolist() == pytest.approx(result["mean"])


@pytest.mark.parametrize(
    ("zone", "step", "following"),
    [
        ("+08:00", "D", "2024-04-09 00:00:00+08:00"),
        ("Europe/Berlin", "D", "2024-04-09 00:00:00+02:00"),
        ("Europe/Berlin", "18h", "2024-04-04 01:00:00+02:00"),
    ],
)
def test_forecast_keeps_the_offset_of_its_times(run, zone, step, following):
    times = pd.date_range("2024-03-20", periods=20, freq=step, tz=zone)
    pd.DataFrame({"at": times, "sales": 100.0 + 3 * np.arange(20)}).to_csv("s.csv", index=False)
    result = run(f"forecast s.csv --horizon 2 {QUICK} --out f.xlsx --json").json
    assert result["dates"][0].replace("T", " ") == following
    assert openpyxl.load_workbook("f.xlsx").active["A2"].value == following


def test_predict_keeps_percentages_money_and_offsets(run):
    rows = [f"2024-01-{n + 1:02} 00:00+08:00,{n * n - 12}%,${n % 5}.50,{n}" for n in range(20)]
    Path("p.csv").write_text("\n".join(["at,share,price,y", *rows]))
    assert run(f"fit p.csv {QUICK} --out p.json").status == 0
    lines = run("predict p.json p.csv").out.splitlines()[1:]
    assert [line.rsplit(",", 2)[0] for line in lines] == rows
    run("predict p.json p.csv --out p.xlsx")
    cells = [cell.value for cell in openpyxl.load_workbook("p.xlsx").active[2]]
    assert cells[:3] == ["2024-01-01 00:00+08:00", -0.12, 0.5]


def test_export_and_report(run, model):
    assert run("export m.json net.h net.f90").status == 0
    Path("library").mkdir()
    model.export("library/net.h")
    assert Path("net.h").read_bytes() == Path("library/net.h").read_bytes()
    assert "module net" in Path("net.f90").read_text()
    run(f"fit runs.csv {QUICK} --report r.html")
    assert "held-out" in Path("r.html").read_text("utf-8")


def test_demo_names_its_report(run, monkeypatch):
    monkeypatch.setattr("bpfast.cli.demo.run_demo", lambda name, path: f"{name} in {path}")
    assert run("demo coal").out == "coal in bpfast-coal.html\n"


def test_info(run, runs, model):
    assert run("info --json").json["bpfast"] == bpfast.__version__
    assert run("info m.json --json").json["inputs"][0]["high"] == runs["a"].max()
    assert "kind=acid" in run("info m.json").out
    kinds = [column["kind"] for column in run("info runs.csv --json").json["columns"]]
    assert kinds == ["numbers", "dates", "numbers", "numbers", "numbers", "text", "numbers"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit nowhere.csv", "nowhere.csv: No such file"),
        ("fit runs.csv --target yy", "did you mean 'y'"),
        ("fit runs.csv --target 9", "not one of columns 1 to 7"),
        ("fit runs.csv --target y --inputs a,y", "both the target and in --inputs"),
        ("fit runs.csv --drop a-kind", "no column is left"),
        ("fit runs.csv --classify", "cannot be class labels"),
        ("fit runs.csv --hiden 3", "did you mean --hidden"),
        ("fit runs.csv --epochs many", "--epochs must be a whole number"),
        ("fit runs.csv --momentum 0.9", "--momentum has no effect under --method auto"),
        ("fit runs.csv --folds 500", "--folds 500 needs at least 500 rows"),
        ("fit runs.csv --x-transform b=log", r"at row \d+, column 'b'"),
        ("fit runs.csv --out ./runs.csv", "would overwrite the input"),
        ("fit runs.csv --out other.csv", "must end in .json"),
        ("fit runs.csv --report no/r.html", "there is no folder no"),
        ("predict m.json runs.csv --out link.csv", "would overwrite the input"),
        ("predict m.json runs.csv --cells A:D", "needs 'c', 'kind'"),
        ("predict m.json runs.csv --probabilities", "only a classifier"),
        ("predict runs.csv m.json", "not a bpfast model"),
        ("sweep runs.csv", "--vary hidden=4,8,16"),
        ("forecast runs.csv --target kind", "needs numbers"),
        ("export m.json net.py", "must end in .h"),
    ],
)
def test_errors_are_one_line_and_lose_nothing(run, model, line, message):
    Path("link.csv").hardlink_to("runs.csv")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    outcome = run(line)
    assert outcome.status > 0
    assert re.fullmatch(f"bpfast: error: .*{message}.*\n", outcome.err)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_library_error_points_at_the_file_s_row(run):
    Path("t.csv").write_text("Title\nx,y\n1.5,2\n,3\n2.5,-4\n3.5,5\n")
    assert "-4 at row 5, column 'y'" in run("fit t.csv --y-transform log").err


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "bpfast", "fit", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--target COL" in result.stdout
    assert not re.search("numpy|pandas|matplotlib", result.stderr)


def test_the_model_is_saved_though_nobody_reads_the_output(runs):
    command = [sys.executable, "-m", "bpfast", *f"fit runs.csv {QUICK} --out m.json".split()]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.close()
    assert bpfast.load("m.json").outputs.names == ("y",)


def test_a_pipe(runs, model):
    command = [sys.executable, "-m", "bpfast", "predict", "m.json", "-"]
    result = subprocess.run(command, input=Path("runs.csv").read_bytes(), capture_output=True)
    predicted = pd.read_csv(io.BytesIO(result.stdout))["y_predicted"]
    np.testing.assert_allclose(predicted, model.predict(runs))


def test_copied_rows_do_not_flatter_the_held_out_error(run):
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(25, 5)), columns=list("abcdy"))
    pd.concat([noise] * 3).to_csv("copies.csv", index=False)
    line = "fit copies.csv --method lm --hidden 10 --starts 2 --epochs 60"
    assert run(f"{line} --json").json["held_out"]["network"]["r2"][0] < 0.1
    assert "keeping rows with nearly the same inputs together" in run(line).out


def test_repeated_runs_stay_together_though_their_results_differ(run):
    random = np.random.default_rng(0)
    runs = pd.DataFrame(np.tile(random.normal(size=(25, 5)), (3, 1)), columns=list("abcdy"))
    runs.assign(y=runs["y"] + random.normal(0, 0.01, 75)).to_csv("repeats.csv", index=False)
    line = "fit repeats.csv --method lm --hidden 10 --starts 2 --epochs 60 --json"
    assert run(line).json["held_out"]["network"]["r2"][0] < 0.1
    assert run(f"{line} --split shuffle").json["held_out"]["network"]["r2"][0] > 0.5


def test_predict_keeps_cases_named_like_statistics(run, model):
    cases = ["base", "min", "max", "mean"]
    Path("new.csv").write_text("case,a,b,c,kind\n" + "".join(f"{c},0.1,0,0,acid\n" for c in cases))
    frame = run("predict m.json new.csv").frame
    assert frame["case"].tolist() == cases
    assert frame["y_predicted"].notna().all()


def test_predict_refuses_another_unit(run, runs):
    for unit in ("kg", "lb"):
        runs.assign(a=runs["a"].astype(str) + f" {unit}").to_csv(f"{unit}.csv", index=False)
    assert run(f"fit kg.csv {QUICK} --folds 0 --out m.json").status == 0
    assert run("predict m.json kg.csv").status == 0
    assert "'a' is in lb, but the model was trained on kg" in run("predict m.json lb.csv").err


def test_no_usable_row_is_one_line(run, runs):
    assert "only 0 rows can be used" in run("fit runs.csv --weight kind").err


def test_an_export_name_is_refused_before_training(run, runs):
    outcome = run(f"fit runs.csv {QUICK} --out my-net.m")
    assert (outcome.status, outcome.out) == (1, "")
    assert "my_net.m" in outcome.err


def test_an_export_replaces_the_users_own_file_only_by_force(run, model):
    Path("main.f90").write_text("program main")
    for line in ("export m.json net.h main.f90", f"fit runs.csv {QUICK} --folds 2 --out main.f90"):
        outcome = run(line)
        assert (outcome.status, outcome.out) == (1, "")
        assert outcome.err.endswith("replace it with --force\n")
        assert Path("main.f90").read_text() == "program main"
        assert run(line, "--force").status == 0
        assert "main_predict" in Path("main.f90").read_text("utf-8")
        Path("main.f90").write_text("program main")


def test_ctrl_c_during_the_folds_keeps_the_model(run, runs, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    assert run(f"fit runs.csv {QUICK} --folds 2 --out whole.json").status == 0
    monkeypatch.setattr("bpfast.cli.fit.cross_validate", interrupt)
    assert run(f"fit runs.csv {QUICK} --folds 2 --out cut.json").status == 130
    whole, cut = bpfast.load("whole.json"), bpfast.load("cut.json")
    np.testing.assert_array_equal(cut.predict(runs), whole.predict(runs))
    assert cut.provenance["table"] == whole.provenance["table"]
    assert cut.provenance["held_out"] is None
    assert "network" in whole.provenance["held_out"]


def test_a_swept_transform_passes_over_categories(run, runs):
    runs.assign(**{name: runs[name].abs() + 1 for name in "abc"}).to_csv("runs.csv", index=False)
    outcome = run(f"sweep runs.csv {QUICK} --folds 2 --vary x-transform=none,log --out s.csv")
    assert outcome.status == 0, outcome.err
    assert pd.read_csv("s.csv")["x_transform"].fillna("").tolist() == ["", "log"]


def test_the_report_numbers_rows_as_the_file_does(run, runs, monkeypatch):
    from bpfast.report import plots

    drawn, by_row = {}, plots.by_row

    def spy(*given, kind, **options):
        ax = by_row(*given, kind=kind, **options)
        drawn[kind] = dict(ax.lines[0].get_xydata())
        return ax

    monkeypatch.setattr(plots, "by_row", spy)
    runs.assign(y=runs["y"].mask(runs.index == 3)).to_csv("runs.csv", index=False)
    assert run(f"fit runs.csv {QUICK} --folds 2 --report r.html").status == 0
    expected = {place + 2: y for place, y in runs["y"].drop(3).items()}
    assert drawn == {"held-out": expected, "training": expected}


MONTHS = pd.date_range("2020-01-01", periods=30, freq="MS")


@pytest.mark.parametrize(
    ("times", "following"),
    [
        ({"Year": MONTHS.year, "Month": MONTHS.month}, "2022-07-01"),
        ({"Year": MONTHS.year, "Month": MONTHS.month_name()}, "2022-07-01"),
        (
            {"year": 2000 + np.arange(30) // 4, "quarter": [f"Q{k % 4 + 1}" for k in range(30)]},
            "2007-07-01",
        ),
        ({"week": range(30)}, "30"),
    ],
)
def test_a_series_listed_newest_first_goes_forward(run, times, following):
    pd.DataFrame({**times, "v": 100 + 5 * np.arange(30)})[::-1].to_csv("s.csv", index=False)
    assert run(f"forecast s.csv {QUICK} --lags 2 --horizon 1 --out next.csv").status == 0
    time, value = pd.read_csv("next.csv").iloc[0, :2]
    assert str(time).removesuffix(".0") == following
    assert value == pytest.approx(250, abs=1)
