"""Pages in headless Chromium, and results in a notebook."""

import csv
import hashlib
import os
import shlex
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from players import Chaser
from playwright.sync_api import expect, sync_playwright
from samples import GRID, WALK, grid_policy, table_policy
from stable_baselines3 import A2C
from stable_baselines3.common.logger import configure

import secateur
from secateur import InputError
from secateur.cli import main

NASTY = "</script><b>=1+1$$"
GOAL = 'P=? [F "goal"]'
GO, WAIT = (table_policy([pick] * 4, ["go", "wait"]) for pick in ("go", "wait"))


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium")) and not os.environ.get("CI"):
        pytest.skip("chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=program, args=["--host-resolver-rules=MAP * ~NOTFOUND"]
        )


@pytest.fixture
def visit(browser):
    """Open a page on a narrow screen. It must ask for nothing, and log no error."""
    page, faults = browser.new_page(viewport={"width": 400, "height": 800}), []
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error))
    page.on(
        "request",
        lambda asked: asked.url.startswith(("file:", "data:")) or faults.append(asked.url),
    )

    def go(path):
        page.goto(Path(path).as_uri())
        expect(page.locator(".chart:not(.js-plotly-plot)")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") <= 400
        assert page.locator("b").count() == 0
        if folder := os.environ.get("SECATEUR_SCREENSHOTS"):
            page.screenshot(path=Path(folder, f"{Path(path).stem}.png"), full_page=True)
        return page

    yield go
    page.close()
    assert not faults


def test_a_sweep_shows_its_values_on_hover_and_how_to_repeat_it(visit, tmp_path, capsys):
    model, policy = tmp_path / "<b>a model.prism", tmp_path / "p.onnx"
    model.write_text(GRID)
    secateur.save_policy(grid_policy(5), policy)
    command = ["prune", str(model), "--policy", str(policy), "--property", f'"{NASTY}": {GOAL}']
    command += [
        "--method",
        "l1",
        "--method",
        "feature",
        "--shapley",
        "--layer",
        "each",
        "--amounts",
        "0:1:0.25",
    ]
    assert (
        main([*command, "--report", str(tmp_path / "prune.html"), "--csv", str(tmp_path / "p.csv")])
        == 0
    )
    page, printed = visit(tmp_path / "prune.html"), capsys.readouterr().out
    assert f"{NASTY} moves most" in page.locator("h1").inner_text()
    assert page.locator("figcaption").all_inner_texts() == [
        NASTY,
        *(f"{NASTY}, by {what}" for what in ("layer", "what is cut", "feature")),
    ]
    area = page.locator(".chart .nsewdrag").first.bounding_box()
    page.mouse.move(area["x"] + area["width"] / 2, area["y"] + area["height"] / 2)
    rows = list(csv.DictReader((tmp_path / "p.csv").open()))
    value = next(
        float(row["value"]) for row in rows if (row["layer"], row["amount"]) == ("2", "0.5")
    )
    expect(page.locator(".hoverlayer").first).to_contain_text(f"{value:.6g}")
    assert rows[0]["name"] == NASTY
    assert hashlib.sha256(model.read_bytes()).hexdigest() in page.locator("#origin").inner_text()
    assert main(shlex.split(page.locator("#origin pre").inner_text())[1:]) == 0
    assert capsys.readouterr().out == printed


def test_a_name_stays_text_in_a_chart_and_in_a_spreadsheet(visit, write, tmp_path):
    def method(weights, amount):
        return abs(weights) >= amount

    method.__name__ = "=1+1 <b>x</b> 2"
    files = {"report": tmp_path / "names.html", "csv": tmp_path / "p.csv"}
    secateur.prune(write(GRID), grid_policy(), GOAL, method, amounts="0,1", **files)
    page = visit(files["report"])
    assert page.locator(".legendtext").first.text_content() == "=1+1 <b>x</b> 2, layer 1"
    assert next(csv.DictReader(files["csv"].open()))["method"] == "'=1+1 <b>x</b> 2"
    assert "policy=<Policy>" in page.locator("#origin pre").inner_text()


def test_the_player_scrubs_and_finds_the_next_disagreement(visit, tmp_path):
    options = {
        "episodes": 3,
        "max_steps": 300,
        "leaves": 3,
        "name": {"white1": NASTY},
        "at": (2, 20),
    }
    result = secateur.explain("ALE/Pong-v5", Chaser(), report=tmp_path / "explain.html", **options)
    page = visit(tmp_path / "explain.html")
    assert page.locator("h1").inner_text() == result.fidelity.verdict
    assert page.locator("figcaption").first.inner_text() == "Fidelity against size"
    screen, whys = page.locator("#screen"), [result.step(2, step) for step in range(300)]
    expect(screen).to_have_attribute("data-step", "20")
    page.locator("#scrub").fill("60")
    page.locator("#scrub").press("ArrowRight")
    expect(screen).to_have_attribute("data-step", "61")
    assert page.locator("#path li").all_inner_texts() == list(whys[61].path)
    assert NASTY in "".join(whys[61].path)
    assert page.locator("#path img").count() == len(whys[61].path)
    assert result.counterfactual(2, 61).tree_action in page.locator("#counterfactual").inner_text()
    page.keyboard.press("n")
    following = next(why for why in whys[62:] if why.agent_action != why.tree_action)
    expect(screen).to_have_attribute("data-step", str(following.step))
    assert f"the agent took {following.agent_action}" in page.locator("#actions").inner_text()


RUNS = {
    "check": lambda m, **k: secateur.check(m, GO, [GOAL, 'P>=1 [F "goal"]', "R=? [F s=2]"], **k),
    "diff": lambda m, **k: secateur.diff(m, WAIT, GO, GOAL, **k),
    "shrink": lambda m, **k: secateur.shrink(m, WAIT, GOAL, **k),
    "distill": lambda m, **k: secateur.distill(
        m, table_policy(["wait", "go"] * 2, ["go", "wait"]), GOAL, **k
    ),
    "train": lambda m, **k: secateur.train(
        m, property='Pmax=? [F "goal"]', steps=300, hidden="4", **k
    ),
    "inspect": lambda _, **k: secateur.inspect("zoo:avoidance", **k),
    "estimate": lambda _, **k: secateur.check("CartPole-v1", lambda x: x[:, 1:3], episodes=4, **k),
    "sweep": lambda _, **k: secateur.prune(
        "CartPole-v1", lambda x: x[:, 1:3], None, "feature", episodes=4, **k
    ),
    "vectors": lambda _, **k: secateur.explain("CartPole-v1", lambda x: x[:, 1:3], episodes=6, **k),
}


@pytest.mark.parametrize("name", RUNS)
def test_each_result_has_a_page_a_plot_a_frame_and_a_notebook_display(visit, write, tmp_path, name):
    result = RUNS[name](write(WALK), report=(path := tmp_path / f"{name}.html"))
    page = visit(path)
    assert page.locator(".chart").count() == len(result.plot().axes) > 0
    assert page.locator("main > :last-child h2").inner_text() == "To repeat this run"
    assert page.locator("h1").inner_text().endswith(".")
    assert "<table>" in result._repr_html_()
    assert len(result.to_frame())
    assert result.plot()._repr_png_().startswith(b"\x89PNG")


def test_a_frame_has_the_numbers_and_a_notebook_escapes_names(write):
    result = secateur.diff(model := write(WALK), WAIT, GO, f'"{NASTY}": {GOAL}')
    assert result.to_frame().set_index("s").contribution.to_dict() == pytest.approx(
        {0: -0.1, 1: -0.09}
    )
    assert "<b>" not in result._repr_html_()
    frame = secateur.prune(model, GO, "R=? [F s=2]", amounts="0,1").to_frame()
    assert frame.value.tolist() == [float("inf")] * 2


def test_a_report_that_cannot_be_written_is_refused_before_the_work(tmp_path):
    with pytest.raises(InputError, match="must end in"):
        secateur.check("missing.prism", report=tmp_path / "page.txt")


def test_a_callback_logs_the_checked_value_during_training(tmp_path):
    callback = secateur.CheckCallback(
        "gym:FrozenLake-v1",
        [f'"goal": {GOAL}', "P=? [F min(steps, 50)>3]"],
        every=40,
        stochastic=True,
    )
    model = A2C("MlpPolicy", "FrozenLake-v1", seed=0)
    model.set_logger(configure(str(tmp_path), ["csv"]))
    model.learn(100, callback)
    rows = [
        row for row in csv.DictReader((tmp_path / "progress.csv").open()) if row["secateur/goal"]
    ]
    logged = [float(row["secateur/goal"]) for row in rows]
    assert [int(row["time/total_timesteps"]) for row in rows] == [0, 40, 80, 100]
    assert all(row["secateur/property_2"] and not row.get("train/value_loss") for row in rows)
    assert list(callback.history) == [0, 40, 80, 100]
    assert logged == [each.results[0].value for each in callback.history.values()]
    assert (
        logged[-1]
        == secateur.check("gym:FrozenLake-v1", model, GOAL, stochastic=True).results[0].value
    )


def test_charts_keep_both_ends_of_a_range_and_infinite_values(visit, write, tmp_path):
    gusty = write(WALK.replace("endmodule", "[] s=1 -> (s'=3); endmodule"))
    policy = table_policy(["wait", "wait", "go", "go"], ["go", "wait"])
    secateur.distill(gusty, policy, GOAL, report=tmp_path / "range.html")
    legend = visit(tmp_path / "range.html").locator(".legendtext").all_text_contents()
    assert legend == ["verified, min", "verified, max", "original, min", "original, max"]
    options = {"amounts": np.array([0.0, 1.0]), "report": tmp_path / "infinite.html"}
    secateur.prune(write(WALK), policy, "R=? [F s=2]", ["l1", "feature"], **options)
    page = visit(options["report"])
    assert "l1, layer 1: inf" in page.locator(".legendtext").all_text_contents()
    assert page.locator(".bartext").all_text_contents() == ["inf"]
    assert "amounts=[0.0, 1.0]" in page.locator("#origin pre").inner_text()


def test_weights_outside_an_onnx_file_are_hashed_too(write, tmp_path):
    secateur.save_policy(grid_policy(), file := tmp_path / "p.onnx")
    onnx.save(
        onnx.load(file), file, save_as_external_data=True, location="p.data", size_threshold=0
    )
    secateur.shrink(write(GRID), file, GOAL, budget=0, report=tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text()
    assert hashlib.sha256((tmp_path / "p.data").read_bytes()).hexdigest() in page
    assert "secateur.shrink(model=" in page  # The command line would need --out.
