"""The two published studies, end to end."""

import json
from unittest.mock import Mock

import pytest

import secateur
from secateur import InputError
from secateur.cli import main
from secateur.studies import surrogate_games
from secateur.training.rainbow.run import Run


def test_a_long_study_is_foretold_by_the_speed_of_every_game(tmp_path, monkeypatch, capsys):
    speeds = iter([200, 50])
    monkeypatch.setattr(Run, "speeds", lambda _: speeds)
    monkeypatch.setattr(Run, "start", Mock(side_effect=KeyboardInterrupt))
    with pytest.raises(KeyboardInterrupt):
        secateur.reproduce("surrogate", games="Pong,BeamRider", steps=720_000, out=tmp_path)
    assert "about 5.0 hours" in capsys.readouterr().err  # One hour, and four.


def test_the_pruning_study(tmp_path, capsys):
    assert (
        main(["reproduce", "pruning", "--out", str(tmp_path), "--report", str(tmp_path / "r.html")])
        == 0
    )
    assert "<td>avoidance</td>" in (tmp_path / "r.html").read_text()
    study = json.loads((tmp_path / "study.json").read_text())
    assert (len(study["methods"]["points"]), len(study["layers"]["points"])) == (1111, 505)
    cut = secateur.prune("zoo:avoidance", "zoo:avoidance", method="feature", cut="x").points[0]
    row = next(line for line in capsys.readouterr().out.splitlines() if "avoidance" in line)
    assert row.replace(" ", "").endswith(f"|{cut.results[0].value:.4g}|0.68|0.25|")
    assert {"methods.png", "layers.png", "study.md"} < {file.name for file in tmp_path.iterdir()}


def test_the_surrogate_study_trains_explains_and_resumes(tmp_path, monkeypatch, capsys):
    options = {"games": ["ms pacman"], "steps": 200, "preset": "quick", "out": tmp_path}
    options |= {"episodes": 2, "max_steps": 100}
    explain = surrogate_games.explain

    def stop_at_sticky(*arguments, **keywords):
        if keywords["sticky"]:
            raise KeyboardInterrupt
        return explain(*arguments, **keywords)

    monkeypatch.setattr(surrogate_games, "explain", stop_at_sticky)
    with pytest.raises(KeyboardInterrupt):
        secateur.reproduce("surrogate", **options)
    assert "steps a second" in capsys.readouterr().err
    first = (tmp_path / "MsPacman/plain/result.json").stat().st_mtime_ns
    monkeypatch.setattr(surrogate_games, "explain", explain)
    monkeypatch.delattr(Run, "start")
    study = secateur.reproduce("surrogate", report=tmp_path / "r.html", **options)
    assert (tmp_path / "r.html").read_text().count("<img alt=") == 3
    assert study.to_frame().condition.tolist() == ["plain", "sticky"]
    assert (tmp_path / "MsPacman/plain/result.json").stat().st_mtime_ns == first
    assert [result["game"]["sticky"] for result in study.games[0].results] == [0, 0.25]
    page = (tmp_path / "study.md").read_text()
    assert all(text in page for text in ("--steps 200", "88.7 ± 0.199 (3.79)", "94.6", "figure3"))
    with pytest.raises(InputError, match="holds a study with other"):
        secateur.reproduce("surrogate", **options | {"steps": 300})


@pytest.mark.parametrize(
    ("study", "options", "message"),
    [
        ("prunning", {}, "Did you mean pruning"),
        ("pruning", {"games": "Pong"}, "--games is not an option"),
        ("surrogate", {"games": "Pong,Brekout"}, "ALE/Breakout-v5"),
        ("surrogate", {"steps": 0}, "--steps"),
    ],
)
def test_bad_input_is_refused_before_any_work(tmp_path, study, options, message):
    with pytest.raises(InputError, match=message):
        secateur.reproduce(study, out=tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()
