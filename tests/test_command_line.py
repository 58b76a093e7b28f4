"""The command line's contract."""

import json
import subprocess
import sys

import pytest
from samples import GRID, WALK, grid_policy

import secateur
from secateur.cli import main


@pytest.fixture
def run(capfd):
    """Output is caught below Python too, where Storm would write."""

    def call(*words):
        status = main([str(word) for word in words])
        return status, *capfd.readouterr()

    return call


def modules_after(code):
    script = f"import sys\ntry:\n {code}\nexcept SystemExit: pass\nprint(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


def test_help_imports_nothing_heavy():
    loaded = modules_after("from secateur.cli import main; main(['--help'])")
    assert "secateur.cli" in loaded
    assert not loaded & {"numba", "stormpy", "torch", "numpy"}


def test_checking_and_pruning_need_no_torch():
    loaded = modules_after(
        "import secateur.report.views.sweeps; secateur.prune('zoo:taxi', 'zoo:taxi', amounts=0.5)"
    )
    assert "stormpy" in loaded
    assert not loaded & {"torch", "gymnasium"}


def test_every_public_name_is_there():
    assert [getattr(secateur, name).__name__ for name in secateur.__all__] == secateur.__all__


def test_check_prints_one_json_object(run, write):
    properties = ["--property", 'R=? [F "goal"]', "--property", 'Pmin=? [G F "goal"]']
    status, out, _ = run("check", write(WALK), *properties, "--json")
    data = json.loads(out)
    assert (status, data["states"], data["transitions"], data["fallback_states"]) == (0, 4, 10, 0)
    ranged, single = data["results"]
    assert (ranged["value"], ranged["min"], ranged["max"]) == (None, pytest.approx(6), "inf")
    assert single == {"property": 'Pmin=? [G F "goal"]', "value": pytest.approx(0.81)}


def test_prune_prints_its_points_as_json_and_as_a_table(run, write, tmp_path):
    secateur.save_policy(grid_policy(), file := tmp_path / "my policy.onnx")
    words = ["prune", write(GRID), "--policy", file, "--property", 'P=? [F "goal"]']
    words += ["--method", "random", "--method", "feature", "--amounts", "0,0.5", "--samples", "2"]
    data = json.loads(run(*words, "--json")[1])
    assert data["points"][0]["results"][0]["value"] == data["original"]["results"][0]["value"]
    cuts = [(p["method"], p["layer"], p["amount"], p["sample"]) for p in data["points"]]
    assert (
        cuts
        == [("random", 1, a, k) for k in (0, 1) for a in (0, 0.5)]
        + [("feature", 1, None, None)] * 2
    )
    assert all({"feature", "states", "fallback_states"} < set(point) for point in data["points"])
    lowest = min(point["results"][0]["value"] for point in data["points"])
    assert ["lowest", f"{lowest:.6g}"] in [
        line.split()[4:6] for line in run(*words)[1].splitlines()
    ]


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["--property", 'P>=0.8 [F "goal"]'], 0, ""),
        (["--property", 'P>=0.9 [F "goal"]'], 1, ""),
        (["--property", 'P=? [F "gaol"]'], 2, "Did you mean"),
        ([], 2, "no property"),
        (["--property", "true", "--policy", "zoo:taxy"], 2, "Did you mean zoo:taxi"),
        (["--property", "true", "--max-states", "2"], 3, "--max-states"),
    ],
)
def test_exit_statuses(run, write, words, status, message):
    found, out, err = run("check", write(WALK), *words)
    assert (found, bool(out), err.startswith("error: ")) == (status, status < 2, status >= 2)
    assert message in err


def test_inspect_shows_a_model_a_policy_and_the_zoo(run, write):
    assert "actions: go, wait" in run("inspect", write(WALK))[1]
    assert "zoo:avoidance" in run("inspect", "zoo")[1]
    assert "features: done, fuel, jobs_done" in run("inspect", "zoo:taxi")[1]
    data = json.loads(run("inspect", "zoo:taxi", "--const", "TANK=7", "--json")[1])
    assert {"name": "fuel", "type": "int", "low": 0, "high": 7, "initial": 7} in data["model"][
        "variables"
    ]


def test_the_demo_prints_its_tables_and_writes_its_plot(run, tmp_path):
    status, out, _ = run("demo", "--out", tmp_path / "new")
    assert status == 0
    assert all(word in out for word in ("two_jobs", "l1, layer 1", "passenger_loc_x", "lowest"))
    assert "zoo:pong on ALE/Pong-v5" in out
    assert (tmp_path / "new" / "taxi.png").stat().st_size > 10_000


def test_a_game_ends_without_a_word_about_its_emulators(tmp_path):
    words = "train ALE/Pong-v5 --algo rainbow --preset quick --steps 200 --out a.safetensors"
    command = [sys.executable, "-m", "secateur", *words.split()]
    assert (
        b"leak" not in subprocess.run(command, cwd=tmp_path, check=True, capture_output=True).stderr
    )
