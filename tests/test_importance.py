"""Shapley values of features for a property, against every order of the features."""

import json
from dataclasses import replace
from itertools import combinations, permutations

import numpy as np
import pytest
from samples import GRID, WALK, binding, grid_policy, plain_scores, random_network

import secateur
from secateur import InputError, Layer, Network, Policy
from secateur.cli import main
from secateur.pruning import importance

GOAL, FEATURES = 'P=? [F "goal"]', ["x", "y", "x-y", "x*y"]
POLICY = Policy(random_network([4, 12, 3], 7), binding(FEATURES, "east,north,west", "mask"))


def credits(result):
    return {name: each[0] for name, each in result.shapley.credits.items()}


def test_values_equal_the_mean_gain_over_every_order(write):
    model = write(GRID)

    def worth(kept):
        features = [name if name in kept else "0" for name in FEATURES]
        return secateur.check(model, POLICY, GOAL, features=features).results[0].value

    worths = {frozenset(s): worth(s) for k in range(5) for s in combinations(FEATURES, k)}
    expected = dict.fromkeys(FEATURES, 0)
    for order in permutations(FEATURES):
        for k, name in enumerate(order):
            expected[name] += (
                worths[frozenset(order[: k + 1])] - worths[frozenset(order[:k])]
            ) / 24
    result = secateur.prune(model, POLICY, GOAL, "feature", shapley=True, tolerance=0.05)
    assert {name: each.value for name, each in credits(result).items()} == pytest.approx(expected)
    assert len(set(expected.values())) == 4
    keeping = [s for s, value in worths.items() if abs(value - worth(FEATURES)) <= 0.05]
    assert set(result.shapley.minimal) in keeping
    assert len(result.shapley.minimal) == min(map(len, keeping))


@pytest.mark.parametrize("features", [["s+1", "1+s", "7"], ["s+1", "s+1", "7"]])
def test_features_that_stand_in_for_each_other_share_the_credit(write, features):
    layer = Layer(np.float32([[0, 0, 0], [1, 1, 0]]), np.float32([0.5, 0]))
    policy = Policy(Network((layer,)), binding(features, "go,wait"))
    result = secateur.prune(write(WALK), policy, GOAL, "feature", shapley=True)
    assert [point.results[0].value for point in result.points] == [1, 1, 1]
    assert [each.value for each in credits(result).values()] == pytest.approx([0.095, 0.095, 0])
    assert result.shapley.minimal == ("s+1",)


def test_sampled_values_have_intervals_around_the_exact_ones(write, monkeypatch):
    case = (write(GRID), POLICY, GOAL, "feature")
    exact = secateur.prune(*case, shapley=True)
    monkeypatch.setattr(importance, "EXACT_FEATURES", 3)
    sampled = secateur.prune(*case, shapley=True, samples=200)
    for name, (value, low, high, _) in credits(sampled).items():
        assert low < value < high < low + 0.05
        assert abs(value - credits(exact)[name].value) < high - low
    totals = [sum(each.value for each in credits(result).values()) for result in (exact, sampled)]
    assert totals[0] == pytest.approx(totals[1])
    assert sampled.shapley.minimal_check.results[0].value == pytest.approx(
        exact.original.results[0].value
    )


@pytest.mark.parametrize("kind", ["network", "function", "graph"])
def test_a_cut_feature_can_read_its_mean_over_the_reached_states(write, tmp_path, kind):
    model, policy, seen = write(GRID), grid_policy(5), set()
    options = {"features": "x,y", "actions": "east,north,west", "disabled": "mask"}

    def function(rows):
        seen.update(map(tuple, rows.tolist()))
        return plain_scores(policy.network, rows)

    secateur.check(model, function, GOAL, **options)
    mean = np.mean([x for x, _ in seen])
    expected = secateur.check(model, policy, GOAL, features=[repr(float(mean)), "y"]).results
    given, out = (function, None) if kind == "function" else (policy, tmp_path / "cut.onnx")
    if kind == "graph":  # Only ONNX Runtime runs a tree.
        secateur.distill(model, policy, GOAL, out=(given := tmp_path / "tree.onnx"))
        expected = secateur.check(model, given, GOAL, features=[repr(float(mean)), "y"]).results
    result = secateur.prune(model, given, GOAL, "feature", cut="x", fill="mean", out=out, **options)
    assert result.points[0].results == expected
    assert (
        secateur.prune(model, given, GOAL, "feature", cut="x", **options).points[0].results
        != expected
    )
    assert not out or secateur.check(model, out, GOAL).results == expected


def test_infinite_values_and_broken_thresholds_are_said_so(write, tmp_path, capsys):
    secateur.save_policy(replace(grid_policy(5)), path := tmp_path / "p.onnx")
    model = write(GRID + "rewards true : 1; endrewards")
    command = ["prune", str(model), "--policy", str(path), "--method", "feature", "--shapley"]
    command += ["--property", 'R=? [F "goal"]', "--property", 'P>=1 [F "goal"]']
    assert main(command) == 0
    assert "a value is infinite" in (text := capsys.readouterr().out)
    assert "breaks a threshold" in text
    main([*command, "--json"])
    assert json.loads(capsys.readouterr().out)["shapley"]["minimal"] is None
    with pytest.raises(InputError, match="need --method feature"):
        secateur.prune(model, path, GOAL, shapley=True)
