"""The report's profiler, in a real browser."""

import json
import re
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from browser import chromium, opened, settle
from zoo import AWKWARD_NAMES, KINDS, specimen

import bpfast
from bpfast.export import javascript

QUICK = {"n_starts": 2, "method": "lm", "hidden": 4, "epochs": 30}
STAGE = "</script><script>console.log(1)</script><!--"
LEVELS = ['"><img src=x>', "a & b", "钌"]


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture(scope="module")
def plant(tmp_path_factory):
    """Two inputs that move together, a category, gaps, six decades of flow, and two targets."""
    random = np.random.default_rng(0)
    heat, stage = random.uniform(300, 400, 200), random.integers(0, 3, 200)
    X = pd.DataFrame(
        {
            "heat": heat,
            "steam": heat / 10 + random.normal(0, 0.3, 200),
            "flow": 10 ** random.uniform(-3, 3, 200),
            "damp": np.where(random.random(200) < 0.2, np.nan, random.uniform(0, 1, 200)),
            STAGE: np.array(LEVELS)[stage],
        }
    )
    noise = random.normal(0, 0.1, (2, 200))
    Y = pd.DataFrame(
        {"yield": np.sin(heat / 20) * stage + noise[0], "<i>cost": np.log(X["flow"]) + noise[1]}
    )
    options = QUICK | {"validation": 0.3, "committee": 2, "x_transform": {"flow": "log"}}
    fit = bpfast.train_restarts(X, Y, **options)
    fit.report(path := tmp_path_factory.mktemp("plant") / "report.html")
    return fit.model, path


def control(tab, name, kind):
    return tab.get_by_role(kind, name=name, exact=True)


def settings(tab):
    """As the controls show them."""
    shown = tab.eval_on_selector_all(
        ".controls [type=number], .controls select",
        "all => all.map(c => [c.ariaLabel, c.selectedOptions?.[0].text ?? c.valueAsNumber])",
    )
    return pd.DataFrame([dict(shown)])


def readings(tab, part="value"):
    cells = tab.locator(f".readings .{part}").all()
    exact = [float(cell.get_attribute("value")) for cell in cells]
    texts = [cell.inner_text() for cell in cells]
    shown = [float(text[:-1]) / 100 if text.endswith("%") else float(text) for text in texts]
    assert shown == pytest.approx(exact, rel=6e-4, abs=6e-4 * texts[0].endswith("%"))
    return exact


def check_against_python(tab, model):
    row = settings(tab)
    expected = model.predict(row), *model.predict_interval(row)
    for part, values in zip(("value", "low", "high"), expected, strict=True):
        assert readings(tab, part) == pytest.approx(values.ravel(), rel=1e-9)


def test_a_slider_gives_pythons_prediction_and_no_request_leaves(browser, plant):
    model, path = plant
    with opened(browser, path) as tab:
        check_against_python(tab, model)
        before, slider = readings(tab), control(tab, "heat", "slider")
        slider.scroll_into_view_if_needed()
        box = slider.bounding_box()
        tab.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        tab.mouse.down()
        tab.mouse.move(box["x"] + box["width"] * 0.9, box["y"] + box["height"] / 2, steps=3)
        tab.mouse.up()
        assert 385 < settings(tab)["heat"][0] == float(slider.input_value()) < 400
        assert readings(tab) != before
        check_against_python(tab, model)

        control(tab, "flow", "slider").fill("0.25")  # a quarter of six decades
        assert 0.02 < settings(tab)["flow"][0] < 0.05
        check_against_python(tab, model)


def test_the_menu_of_an_embedded_category(browser, tmp_path, monkeypatch):
    monkeypatch.setattr("bpfast.data.categories.LONG_VALUES", 0)
    level, heat = np.arange(400) % 40, np.random.default_rng(0).uniform(1, 2, 400)
    X = pd.DataFrame({"heat": heat, "part": [f"part {k}" for k in level]})
    X.loc[:1, "part"] = ["rare", "rarer"]  # they share the average's row
    fit = bpfast.train_restarts(X, np.sin(level) * heat + np.cos(level), **QUICK)
    fit.report(path := tmp_path / "report.html")
    with opened(browser, path) as tab:
        for name in ("part 7", "rarer", "part 31"):
            control(tab, "part", "combobox").select_option(label=name)
            assert settings(tab)["part"][0] == name
            assert readings(tab) == pytest.approx(fit.predict(settings(tab)))


def test_menus_gaps_and_remembered_settings(browser, plant):
    model, path = plant
    with opened(browser, path) as tab:
        first, menu = readings(tab), control(tab, STAGE, "combobox")
        assert menu.locator("option").all_text_contents() == LEVELS
        for level in LEVELS:
            menu.select_option(label=level)
            check_against_python(tab, model)
        tab.get_by_label("no reading").check()
        assert np.isnan(settings(tab)["damp"][0])
        check_against_python(tab, model)

        kept = readings(tab)
        control(tab, "Remember", "button").click()
        assert "damp no reading" in tab.locator(".remembered").inner_text()
        control(tab, "Reset", "button").click()
        assert readings(tab) == first != kept
        control(tab, "Restore", "button").click()
        assert readings(tab) == kept
        assert tab.locator("img, i").count() == 0


def test_the_flag_outside_the_data(browser, plant):
    model, path = plant
    with opened(browser, path) as tab:
        for heat, steam, words in [
            (350, 35, "Within the data"),
            (390, 31, "no such combination"),
            (450, 39, "beyond the training range of heat."),
        ]:
            control(tab, "heat", "spinbutton").fill(str(heat))
            control(tab, "steam", "spinbutton").fill(str(steam))
            assert words in tab.locator(".flag").inner_text()
            assert (model.novelty(settings(tab))[0] <= 1) == words.startswith("Within")
            check_against_python(tab, model)
        control(tab, "flow", "spinbutton").fill("-1")  # which has no logarithm
        settle(tab)
        assert "no prediction" in tab.locator(".flag").inner_text()


def drawn_curve(card, kind):
    """The first chart's points, read off its own tick labels."""

    def scale(labels):
        script = "all => all.map(s => [parseFloat(s.style.left || s.style.bottom), +s.textContent])"
        return np.polyfit(*np.transpose(labels.evaluate_all(script)), 1)

    chart = card.locator(".chart").first
    x, y = np.array(re.findall(r"(-?\d+),(-?\d+)", chart.locator(kind).get_attribute("d")), int).T
    across, up = scale(card.locator(".x span")), scale(chart.locator(".y span"))
    return np.polyval(across, x / 10), np.polyval(up, 100 - y / 10)


def test_the_curves_follow_the_other_inputs(browser, plant):
    model, path = plant
    with opened(browser, path) as tab:
        card = tab.locator("figure", has=control(tab, "heat", "slider"))
        for level in LEVELS[::2]:
            control(tab, STAGE, "combobox").select_option(label=level)
            tab.get_by_label("zoom to the curves").click()
            settle(tab)
            heat, drawn = drawn_curve(card, ".outside")
            rows = settings(tab).iloc[[0] * len(heat)].assign(heat=heat)
            assert np.ptp(heat) > 95
            np.testing.assert_allclose(drawn, model.predict(rows)[:, 0], atol=0.02)
            solid = drawn_curve(card, ".inside")[0]
            assert set(solid) == set(heat[model.novelty(rows) <= 1]) != set(heat)

        picture = card.locator(".chart svg").first
        picture.click(position={"x": picture.bounding_box()["width"] / 4, "y": 40})
        assert settings(tab)["heat"][0] == pytest.approx(325, abs=2)


def test_nothing_overflows_or_overprints_on_a_phone(browser, plant):
    with opened(browser, plant[1], width=390) as tab:
        assert tab.evaluate("document.documentElement.scrollWidth") == 390
        axes = tab.eval_on_selector_all(
            ".x, .levels",
            "all => all.map(axis => [...axis.querySelectorAll('span')]"
            ".map(label => label.getBoundingClientRect()))",
        )
        assert len(axes) >= 15
        assert all(a["right"] <= b["left"] for labels in axes for a, b in pairwise(labels))


def test_a_classifier_with_awkward_names_and_folded_inputs(browser, tmp_path):
    names = [*AWKWARD_NAMES[:-1], *(f"x{k}" for k in range(10))]
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(150, len(names))), columns=names)
    labels = np.array(LEVELS)[np.digitize(X.iloc[:, 0], [-0.5, 0.5])]
    fit = bpfast.train_restarts(X, labels, 2, method="lbfgs", epochs=10, output="softmax")
    fit.report(tmp_path / "report.html")
    with opened(browser, tmp_path / "report.html") as tab:
        tab.locator(".profiler summary").click()
        tab.locator(".profiler figure").last.locator(".inside").first.wait_for(state="attached")
        control(tab, names[0], "slider").fill("1.25")
        row = settings(tab)
        row = row.rename(columns={n: names[4] for n in row if n.startswith("two")})  # it has a NUL
        assert row[names[0]][0] == 1.25
        assert readings(tab) == pytest.approx(fit.predict_proba(row)[0], rel=1e-9)
        assert tab.locator(".readings .name").all_text_contents() == LEVELS


def results_of(browser, model, x):
    tab = browser.new_page()
    found = tab.evaluate(
        f"""() => {{
            const predict = {javascript.function(model, 0.8)};
            return {json.dumps(x.tolist())}.map(row =>
                Object.fromEntries(Object.entries(predict(row)).map(([k, v]) => [k, [...v]])));
        }}"""
    )
    tab.close()
    return {key: np.array([row[key] for row in found]) for key in found[0]}


@pytest.mark.parametrize("kind", KINDS)
def test_the_script_computes_every_kind_of_model(browser, kind):
    case = specimen(kind)
    case.check_values(results_of(browser, case.model, case.x)["value"])


@pytest.mark.parametrize("options", [{}, {"validation": 0.3}], ids=["posterior", "bands"])
def test_the_script_gives_both_intervals_and_the_novelty(browser, wave, options):
    model, x = bpfast.train_restarts(*wave, **QUICK | options).model, 2 * wave[0][:20]
    found = results_of(browser, model, x)
    np.testing.assert_allclose(found["novelty"][:, 0], model.novelty(x), rtol=1e-9)
    for kind in "observation", "curve":
        ends = found[f"{kind}_low"][:, 0], found[f"{kind}_high"][:, 0]
        np.testing.assert_allclose(ends, model.predict_interval(x, 0.8, kind), rtol=1e-8)
