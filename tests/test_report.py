"""Plots, pages and the demos."""

import json
import re
from dataclasses import replace
from html.parser import HTMLParser
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import bpfast
from bpfast import plots
from bpfast.cli.demos import run_demo
from bpfast.cli.main import main
from bpfast.report.effects import Effects
from bpfast.report.page import Page

QUICK = {"n_starts": 4, "method": "lm", "hidden": 4, "epochs": 20}
NAMES = ["吹止温度", "<b>x</b> & y", r"$\frac$ a $"]
TARGET = "</svg><i>温度"


class Reader(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts, self.links = [], [], []
        self.feed(html if isinstance(html, str) else html.read_text("utf-8"))
        self.text = " | ".join(self.texts)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name.endswith(("href", "src"))]

    def handle_data(self, data):
        if data.strip():
            self.texts.append(data.strip())

    def between(self, first, last):
        """The texts between two headings, which the links at the top repeat."""
        start, end = (len(self.texts) - 1 - self.texts[::-1].index(each) for each in (first, last))
        return self.texts[start + 1 : end]


@pytest.fixture
def ax():
    return Figure().subplots()


@pytest.fixture
def page(tmp_path):
    def read(result, *arguments, **keywords):
        result.report(tmp_path / "report.html", *arguments, **keywords)
        return Reader(tmp_path / "report.html")

    return read


def test_a_report_is_self_contained_and_names_stay_text(wave, page):
    X, Y = pd.DataFrame(wave[0], columns=NAMES), pd.Series(wave[1], name=TARGET)
    fit = bpfast.train_restarts(X, Y, **QUICK)
    report = page(fit)
    assert all(report.texts.count(name) >= 3 for name in [*NAMES, TARGET])
    assert all(link.startswith(("#", "data:")) for link in report.links)
    assert report.tags.count("script") == 1
    assert not {"i", "link"} & set(report.tags)
    assert not {"i", "link", "script"} & set(Reader(fit._repr_html_()).tags)
    assert "Training error is not accuracy" in report.text
    assert "held-out RMSE" not in report.text


def test_studies_keep_names_as_text(wave, page):
    Y = pd.Series(wave[1], name=TARGET)
    sweep = bpfast.sweep(wave[0], Y, {"learning_rate": [50, 0.001]}, method="gd", epochs=20)
    for result, pictures in (sweep, 1), (bpfast.forecast(Y[:20], 3), 2):
        for shown in Reader(result._repr_html_()), (report := page(result)):
            assert TARGET in shown.text
            assert "i" not in shown.tags
        assert report.tags.count("svg") == pictures


def test_only_unseen_rows_are_called_held_out(wave, ax, page):
    x, y = wave
    fit = bpfast.train_restarts(x[:100], y[:100], validation=0.2, **QUICK)
    rmse = np.sqrt(np.mean((fit.predict(x[100:]) - y[100:]) ** 2))
    plots.by_row(fit, np.asfortranarray(x[::-1]), y[::-1], ax=ax)
    assert ax.get_title("left") == f"held-out RMSE {rmse:.4g}"
    assert "held-out RMSE" not in page(fit, x[:100], y[:100]).text


def test_a_long_table_keeps_few_rows_but_knows_them_all():
    x = np.random.default_rng(0).integers(0, 50, (30_000, 6)).astype(float)
    y = x.sum(axis=1)
    fit = bpfast.train_restarts(x[:20_000], y[:20_000], 1, method="lm", hidden=(), epochs=3)
    kept = fit.plotted_rows["training"].data
    assert len(kept.x) == 2000
    assert not np.shares_memory(kept.x, x)
    assert (
        fit.has_seen(replace(kept, x=x, y=y[:, None])).tolist()
        == [True] * 20_000 + [False] * 10_000
    )


def test_cross_validation_in_the_report(steel, page):
    fit = bpfast.train_restarts(*steel, validation=0.2, **QUICK)
    folded = bpfast.cross_validate(*steel, **QUICK)
    report = page(fit, cross_validation=folded)
    assert f"held-out RMSE {folded.rmse:.4g}" in report.texts
    assert "of 30" not in report.text
    assert "the network is no better than predicting the mean" in report.text


def test_one_error_comes_first_and_training_last(wave, page):
    x, y = wave
    fit = bpfast.train_restarts(x[:100], y[:100], validation=0.2, **QUICK)
    folded = bpfast.cross_validate(x[:100], y[:100], 2, **QUICK)
    errors = {
        "validation": fit.scores["validation"].rmse[0],
        "folds": folded.rmse,
        "tested": np.sqrt(np.mean((fit.predict(x[100:]) - y[100:]) ** 2)),
        "training": fit.scores["training"].rmse[0],
    }
    for first, arguments, words in [
        ("validation", (), "helped to choose this model"),
        ("folds", (None, None, folded), "100 rows, each by a fit that never saw it: 2 shuffled"),
        ("tested", (x[90:], y[90:], folded), "The fit has seen 10 of the 30 rows"),
    ]:
        report = page(fit, *arguments)
        top = report.texts[: report.texts.index("Errors in detail", 10)]
        assert [kind for kind, error in errors.items() if f"{error:.4g}" in top] == [first]
        assert words in report.text
    assert report.links[:4] == ["#inputs", "#profiler", "#errors", "#training"]


def test_every_input_has_a_curve_or_the_page_says_not(page, monkeypatch):
    x = np.random.default_rng(0).normal(size=(100, 20))
    fit = bpfast.train_restarts(x, x @ 1.5 ** np.arange(20), 1, method="lm", hidden=())
    headings = "How each input moves y", "The strongest interactions in y"
    names = [text for text in page(fit).between(*headings) if re.fullmatch(r"x\d+", text)]
    assert sorted(names) == sorted(f"x{k}" for k in range(20))
    assert names[:2] == ["x19", "x18"]
    monkeypatch.setattr("bpfast.report.inputs.MAX_INPUTS", 2)
    report = page(fit)
    assert "the 2 most important of the 20 inputs" in report.text
    assert "The 18 inputs of least importance stay" in report.text


def test_interactions_of_a_known_function(wave, page):
    fit = bpfast.train_restarts(*wave, **QUICK | {"hidden": 8, "epochs": 100})
    [found] = [each for each in Effects.of(fit).interactions(0) if each.notable]
    assert set(found.inputs) == {1, 2}
    assert found.size == pytest.approx(4 / 3, rel=0.15)  # that of x1 * x2, each within (-2, 2)
    assert re.search(r"x[12] \| with x[12] \| size 1\.", page(fit).text)


def test_inputs_that_move_together_are_named_and_show_no_false_interaction(page):
    a, b, noise = np.random.default_rng(0).uniform(-1, 1, (3, 300))
    x = np.column_stack([a, a + noise / 20, b])
    fit = bpfast.train_restarts(x, a + b, **QUICK)
    # Nearly zero in the rows, but large wherever the first two inputs part.
    kink = bpfast.Model.from_layers(
        [([[1, -1, 0], [1, 0, 1]], [-0.3, 9]), ([[5, 1]], [-9])], "relu"
    )
    effects = replace(Effects.of(fit), model=replace(kink, domain=fit.model.domain))
    assert not any(each.notable for each in effects.interactions(0))
    assert "move together with others in the table: x0, x1." in page(fit).text.replace(
        "x1, x0", "x0, x1"
    )


def test_a_fit_of_one_input_shows_rows_curve_and_bands(ax, page):
    x = np.random.default_rng(0).uniform(0, 6, 80)
    y = np.sin(x) + np.random.default_rng(1).normal(0, 0.1, 80)
    fit = bpfast.train_restarts(x[:70], y[:70], validation=0.3, **QUICK)
    assert fit.plot(x[70:], y[70:], ax=ax) is ax
    lines = {line.get_label(): line.get_xydata() for line in ax.lines}
    at, curve = lines.pop("model").T
    np.testing.assert_allclose(curve, fit.predict(at))
    assert [len(points) for points in lines.values()] == [49, 21, 10]
    assert sorted(map(tuple, np.vstack([*lines.values()]))) == sorted(zip(x, y, strict=True))
    for band, kind in zip(ax.collections, ("observation", "curve"), strict=True):
        at, edge = band.get_paths()[0].vertices.T
        assert abs(np.array(fit.predict_interval(at, 0.9, kind)) - edge).min(axis=0).max() < 1e-9
    for shown in Reader(fit._repr_html_()), page(fit):
        assert {"model", "training rows", "90% band for a new reading"} <= set(shown.texts)


def test_other_fits_plot_what_suits_them(wave):
    x, y = wave
    classes = {"n_starts": 2, "method": "lbfgs", "epochs": 5, "output": "softmax"}
    kinds = pd.DataFrame({"kind": np.where(y > 10, "high", "low")})
    for fit, labels in [
        (bpfast.train_restarts(x, y, **QUICK), ("target: y", "output")),
        (bpfast.train_restarts(x, y > 10, **classes), ("predicted class", "true class")),
        (bpfast.train_restarts(x[:, 0], y > 10, **classes), ("x", "probability of False")),
        (bpfast.train_restarts(kinds, y, **QUICK), ("kind", "y")),
    ]:
        ax = fit.plot(ax=Figure().subplots())
        assert (ax.get_xlabel(), ax.get_ylabel()) == labels
    with pytest.raises(bpfast.InputError, match="one input, not 3"):
        plots.curve(bpfast.train_restarts(x, y, **QUICK))


def test_the_command_names_its_file_and_ranks_the_inputs(tmp_path, capsys):
    a, b = np.random.default_rng(0).normal(size=(2, 500))
    table = pd.DataFrame({"a": a, "b": b, "remark": np.nan, "y": a - 3 * b})
    table.loc[3, "y"] = np.nan
    table.to_csv(tmp_path / "runs.csv", index=False)
    words = ["fit", str(tmp_path / "runs.csv"), "--method", "lm", "--starts", "1", "--hidden", "2"]
    assert main([*words, "--folds", "0", "--json", "--report", str(tmp_path / "r.html")]) == 0
    importance = json.loads(capsys.readouterr().out)["importance"]
    assert list(importance["y"]) == ["b", "a"]
    assert importance == {"y": pytest.approx({"a": 2**0.5, "b": 3 * 2**0.5}, rel=0.12)}
    text = Reader(tmp_path / "r.html").text
    for part in "| runs.csv: 499 of 500 rows", "Left out | row 5: ", "Left out | remark: ":
        assert part in text
    assert "no held-out error, since --folds is 0" in text


@pytest.mark.parametrize("ratio", [1.001, 1.5, 9, 11, 40, 99, 900, 1e8, 1e25])
def test_the_labels_of_final_errors_stay_apart(wave, ratio):
    fit = bpfast.train_restarts(*wave, **QUICK | {"epochs": 1})
    fit.losses = np.geomspace(0.000123, 0.000123 * ratio, 4)
    ax = plots.final_errors(fit, ax=Figure((5.2, 3.4)).subplots())
    ax.figure.draw_without_rendering()
    low, high = ax.get_xlim()
    labels = [t for t in ax.get_xticklabels(which="both") if low <= t.get_position()[0] <= high]
    boxes = sorted(t.get_window_extent().intervalx.tolist() for t in labels if t.get_text())
    assert len(boxes) >= 2
    assert all(left[1] < right[0] for left, right in pairwise(boxes))


def test_regression_line(wave, ax):
    fit = bpfast.train_restarts(*wave, **QUICK)
    assert plots.regression(fit, ax=ax) is ax
    points, _, line = (each.get_xydata() for each in ax.lines)
    np.testing.assert_allclose(points.T, [wave[1], fit.predict(wave[0])])
    np.testing.assert_allclose(line[:, 1], np.polyval(np.polyfit(*points.T, 1), line[:, 0]))


def test_importance_and_response_of_a_known_model(ax):
    x = np.random.default_rng(0).normal(size=(1000, 3))
    model = bpfast.Model.from_layers([([[1, 0, -3]], [5])])
    plots.importance(model, x, ax=ax)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["x1", "x0", "x2"]
    widths = [bar.get_width() for bar in ax.patches]
    np.testing.assert_allclose(widths, np.sqrt(2) * np.array([0, 1, 3]), rtol=0.08)
    mean = plots.response(model, "x2", x, ax=Figure().subplots()).lines[-2].get_xydata()
    np.testing.assert_allclose(np.polyfit(*mean.T, 1), [-3, 5], atol=0.2)


def test_a_category_counts_as_one_input(wave, ax):
    X = pd.DataFrame({"kind": np.where(wave[0][:, 0] > 0, "a", "b"), "z": wave[0][:, 1]})
    fit = bpfast.train_restarts(X, 7.0 * (X["kind"] == "a"), **QUICK)
    plots.response(fit, "kind", ax=ax)
    np.testing.assert_allclose(ax.lines[-1].get_ydata(), [7, 0], atol=0.01)


def test_confusion_matrix(wave, ax, page):
    x, labels = wave[0], np.where(wave[1] > 11, "良", "差")
    options = {**QUICK, "method": "lbfgs", "epochs": 3, "output": "softmax"}
    fit = bpfast.train_restarts(x, labels, **options)
    counts = pd.crosstab(labels, fit.predict(x)).to_numpy().ravel()
    assert [text.get_text() for text in plots.confusion(fit, ax=ax).texts] == list(map(str, counts))
    report = page(fit, cross_validation=bpfast.cross_validate(x, labels, **options))
    assert report.texts.count("predicted class") == 2


def test_every_start_has_a_curve_and_a_place_in_the_histogram(steel, ax):
    fit = bpfast.train_restarts(*steel, 30, method="gd", epochs=500)
    curves = plots.error_curves(fit, ax=ax).collections[0].get_segments()
    np.testing.assert_allclose(
        [curve[-1] for curve in curves], np.column_stack([fit.epochs, fit.losses])
    )
    assert plots.final_errors(fit, ax=Figure().subplots()).patches[0].get_data().values.sum() == 30


def test_forecast_plot(ax):
    series = pd.Series(np.arange(12.0), pd.period_range("2020-01", periods=12, freq="M"))
    result = bpfast.forecast(series, 2)
    line = plots.forecast(result, ax=ax).lines[-1]
    assert line.get_xdata()[-1] == np.datetime64("2021-02-01")
    np.testing.assert_allclose(line.get_ydata(), [11, 12, 13])


@pytest.mark.parametrize(
    ("x", "y", "options"),
    [
        ([[1.0]], [2.0], {}),
        (np.ones((9, 2)), np.ones(9), {}),
        (np.c_[np.arange(9.0), np.full(9, np.nan)] * 1e-100, np.arange(9.0) * 1e100, {}),
        (np.eye(5), np.arange(10.0).reshape(5, 2), {"epochs": 0}),
    ],
    ids=["one row", "constant", "only gaps", "untrained"],
)
def test_degenerate_fits_still_report(x, y, options, page):
    assert "network, training" in page(bpfast.train_restarts(x, y, **QUICK | options)).texts


@pytest.mark.parametrize("letter", ["W", "温"])
def test_long_names_leave_room_for_the_plots(wave, page, letter):
    names = [f"{k}{letter * 300}" for k in range(3)]
    X, labels = pd.DataFrame(wave[0], columns=names), np.array(names)[np.arange(120) % 3]
    fit = bpfast.train_restarts(X, labels, 2, method="lbfgs", epochs=3, output="softmax")
    assert names[0] in page(fit).texts  # in the table; a layout that fails would warn


def test_a_forecast_too_short_to_test_says_so(page):
    assert "too few points for a backtest" in page(bpfast.forecast(range(10), 2, lags=7)).text


def test_a_failed_report_leaves_the_old_file(wave, tmp_path):
    (path := tmp_path / "old.html").write_text("old")
    with pytest.raises(ValueError, match="X and Y go together"):
        bpfast.train_restarts(*wave, **QUICK).report(path, wave[0])
    assert path.read_text() == "old"


def test_a_full_disk_leaves_the_old_report(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    (path := tmp_path / "report.html").write_text("old")
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(OSError, match=r"No space.*report\.html"):
        Page("new").write(path)
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


def test_steel_demo(tmp_path):
    text, report = run_demo("steel", tmp_path / "s.html"), Reader(tmp_path / "s.html")
    training, held_out = map(float, re.search(r"batch recipe +(\S+) +(\S+)", text).groups())
    assert training < 2 < 17 < held_out
    for part in "epochs 180", "hidden 16", "every start diverged", "target_noise 0.8", "1557.0":
        assert part in report.texts


def test_coal_demo(tmp_path):
    text = run_demo("coal", tmp_path / "c.html")
    correlations = re.findall(r"training correlation is (\d\.\d+)", text)
    assert [float(value) > 0.97 for value in correlations] == [True] * 3
    for rule in "on-line recipe", "default forecast", "naive", "drift":
        assert Reader(tmp_path / "c.html").texts.count(rule) >= 3
