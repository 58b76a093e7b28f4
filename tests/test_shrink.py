"""`shrink`: every result is held to a check of the file that it wrote."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from samples import GRID, WALK, binding, constant_policy, grid_policy, random_network

import secateur
from secateur import InputError, Layer, Network, NotKeptError, Policy, UnsupportedError
from secateur.checking import arena
from secateur.checking.search import Search
from secateur.cli import main
from secateur.policies.network import ACTIVATIONS, Head
from secateur.pruning.gradients import Pass
from secateur.pruning.units import without_dead_units

GOAL = 'P=? [F "goal"]'


def weights_of(policy):
    return np.concatenate([layer.weights.ravel() for layer in policy.network.layers])


@pytest.fixture(autouse=True)
def hurried(monkeypatch):
    monkeypatch.setattr("secateur.pruning.shrinking._FAILURES", 2)
    monkeypatch.setattr("secateur.pruning.shrinking._ROUNDS", 2)
    monkeypatch.setattr("secateur.pruning.shrinking._DESCENTS", 1)


@pytest.mark.parametrize("suffix", [".safetensors", ".onnx"])
def test_the_file_gives_the_reported_values_in_a_new_process(tmp_path, capsys, suffix):
    out, threshold = str(tmp_path / f"small{suffix}"), 'P>=0.99 [F "crossed"]'
    command = ["zoo:freeway", "--property", threshold, "--json", "--policy"]
    assert main(["shrink", *command, "zoo:freeway", "--out", out]) == 0
    found = json.loads(capsys.readouterr().out)
    again = subprocess.check_output([sys.executable, "-m", "secateur", "check", *command, out])
    assert json.loads(again) == found["shrunk"]
    policy, original = secateur.load_policy(out), secateur.inspect("zoo:freeway").policy
    assert found["weights_before"] == sum(layer["nonzero"] for layer in original["layers"])
    assert (
        np.count_nonzero(weights_of(policy))
        == found["weights_after"]
        < found["weights_before"] / 20
    )
    verified = policy.provenance["verified"]
    assert (verified["model"], verified["properties"]) == (
        "zoo:freeway",
        found["shrunk"]["results"],
    )


@pytest.mark.parametrize("activation", ["relu", "tanh"])
def test_by_default_weights_are_only_zeroed_and_dead_units_go(write, activation):
    policy = replace(grid_policy(), network=random_network([2, 12, 10, 3], 3, activation))
    result = secateur.shrink(write(GRID), policy, GOAL)
    assert result.shrunk.results[0].value == pytest.approx(
        result.original.results[0].value, rel=1e-6
    )
    assert set(weights_of(result.policy)) <= {0, *weights_of(policy)}
    assert result.weights_after < result.weights_before / 2
    layers = result.policy.network.layers
    assert not result.weights_after or all(each.weights.any(axis=0).all() for each in layers[1:])
    assert not result.weights_after or all(each.weights.any(axis=1).all() for each in layers[:-1])


@pytest.mark.parametrize("repair", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_a_value_stays_within_the_tolerance_on_both_sides(write, seed, repair):
    model, queries = write(GRID + 'rewards "steps" !over : 1; endrewards'), [GOAL, "R=? [C<=20]"]
    result = secateur.shrink(model, grid_policy(seed), queries, tolerance=0.02, repair=repair)
    before, after = (
        secateur.check(model, p, queries).results for p in (grid_policy(seed), result.policy)
    )
    assert after == result.shrunk.results
    assert after[0].value == pytest.approx(before[0].value, abs=0.02)
    assert after[1].value == pytest.approx(before[1].value, rel=0.02)


def test_repair_needs_far_fewer_weights_than_zeroing():
    options = {
        "model": "zoo:stock-market",
        "policy": "zoo:stock-market",
        "property": 'R{"gain"}>=850 [C<=100]',
    }
    zeroed, refitted = (
        secateur.shrink(**options, repair=each).weights_after for each in (False, True)
    )
    assert refitted < min(zeroed / 2, 400)


def test_a_seed_repeats_the_search(write):
    first, second = (secateur.shrink(write(GRID), grid_policy(), GOAL, seed=4) for _ in range(2))
    assert np.array_equal(weights_of(first.policy), weights_of(second.policy))


@pytest.mark.parametrize("repair", [False, True])
@pytest.mark.parametrize(
    ("head", "options"),
    [
        (Head(2), {}),
        (Head(2, (-1.0, 1.0)), {}),
        (None, {"stochastic": True}),
        (None, {"disabled": "stay"}),
    ],
)
def test_heads_sampling_and_rules(write, head, options, repair):
    policy = replace(
        grid_policy(), network=replace(random_network([2, 12, 6 if head else 3], 3), head=head)
    )
    queries = ["P>=0.001 [F x=4 | y=4]", 'P<=0.99 [G F "hole"]']
    result = secateur.shrink(model := write(GRID), policy, queries, repair=repair, **options)
    assert secateur.check(model, result.policy, queries, **options) == result.shrunk
    assert result.shrunk.holds


def test_a_model_too_large_to_hold_whole_is_searched_near_the_policy(monkeypatch):
    monkeypatch.setattr(arena, "_STATES", 10)
    result = secateur.shrink("zoo:taxi", "zoo:taxi", "two_jobs")
    assert secateur.check("zoo:taxi", result.policy, "two_jobs").results[0].value == 1
    assert result.weights_after < result.weights_before / 5


@pytest.mark.parametrize("command", [secateur.shrink, secateur.distill])
def test_the_search_fits_in_a_limit_on_states_that_the_policy_fits_in(write, command):
    model = """mdp module m x:[0..1000000]; d:bool;
    [stop] !d -> (d'=true); [go] !d & x<1000000 -> (x'=x+1); endmodule"""
    layer = Layer(np.float32([[1, 0.1], [0, 0.1]]), np.float32([0, 2.5]))
    policy = Policy(Network((layer,)), binding("x,d", "stop,go"))
    result = command(write(model), policy, "P=? [F d & x=3]", max_states=1000)
    assert result.history[-1][1].results[0].value == 1


@pytest.mark.parametrize("command", ["shrink", "distill"])
def test_an_original_that_breaks_a_threshold_writes_nothing(tmp_path, capsys, command):
    arguments = ["zoo:taxi", "--policy", "zoo:taxi", "--property", 'P>0.5 [F "empty"]']
    assert main([command, *arguments, "--out", str(tmp_path / "out.onnx")]) == 1
    assert 'itself breaks P>0.5 [F "empty"] (its value is 0)' in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_where_every_weight_is_needed_nothing_is_written(write, tmp_path):
    layer = Layer(np.float32([[0], [1]]), np.float32([0.5, 0]))
    policy = Policy(Network((layer,)), binding("s", "go,wait"))
    for repair in (False, True):
        with pytest.raises(NotKeptError, match="no network with fewer weights"):
            secateur.shrink(write(WALK), policy, GOAL, repair=repair, out=tmp_path / "out.onnx")
    with pytest.raises(NotKeptError):
        secateur.shrink(write(WALK), constant_policy([1, 0], "s", "go,wait"), GOAL)
    assert not (tmp_path / "out.onnx").exists()


@pytest.mark.parametrize("command", [secateur.shrink, secateur.distill])
def test_the_budget_and_an_interrupt_give_the_best_so_far(monkeypatch, tmp_path, command):
    case, judge = ("zoo:taxi", "zoo:taxi", "two_jobs"), Search.judge
    assert command(*case, budget=0).stopped == "budget"

    def judge_or_interrupt(search, *candidate):
        if search.account()["checks"] == 3:
            raise KeyboardInterrupt
        return judge(search, *candidate)

    monkeypatch.setattr(Search, "judge", judge_or_interrupt)
    result = command(*case, out=(out := tmp_path / "out.safetensors"))
    assert (result.stopped, result.checks) == ("interrupt", 3)
    assert secateur.check("zoo:taxi", out, "two_jobs").results[0].value == 1


def test_a_later_cut_drops_the_claim_to_be_verified(write, tmp_path):
    policy, out = (
        secateur.shrink(model := write(GRID), grid_policy(), GOAL).policy,
        tmp_path / "p.onnx",
    )
    secateur.prune(model, policy, GOAL, amounts=0.5, out=out)
    assert "verified" in policy.provenance
    assert "verified" not in secateur.load_policy(out).provenance


def test_bad_input_is_named(write):
    for options in ({"tolerance": -1}, {"budget": float("nan")}, {"out": "small.zip"}):
        with pytest.raises(InputError, match=r"number from 0 up|must end in"):
            secateur.shrink(write(GRID), grid_policy(), GOAL, **options)
    with pytest.raises(UnsupportedError, match="distill takes any policy"):
        secateur.shrink(write(WALK), lambda x: x * [1, 2], GOAL, features="s", actions="go,wait")
    with pytest.raises(TypeError, match="Did you mean const"):
        secateur.shrink(write(GRID), grid_policy(), GOAL, consts="N=1")


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("seed", range(4))
def test_removing_dead_units_keeps_the_function(activation, seed):
    network, random = (
        random_network([3, 9, 7, 5, 2], seed, activation, 0.3),
        np.random.default_rng(seed),
    )
    masks = {
        k: each.weights * (random.random(each.weights.shape) < 0.25)
        for k, each in enumerate(network.layers)
    }
    sparse, inputs = network.with_weights(masks), random.normal(size=(20, 3))
    small = without_dead_units(sparse)
    assert small.logits(inputs) == pytest.approx(sparse.logits(inputs), abs=1e-6)
    assert sum(len(each.bias) for each in small.layers) < 23


@pytest.mark.parametrize("head", [None, Head(3), Head(3, (-2.0, 0.0, 2.0))])
@pytest.mark.parametrize("activation", ["relu", "tanh", "silu"])
def test_gradients_are_those_of_torch(activation, head):
    first, last = layers = random_network([3, 5, 6], 0, activation).layers
    inputs = np.random.default_rng(0).normal(size=(7, 3)).astype(np.float32)
    sums = torch.tensor(inputs @ first.weights.T + first.bias, requires_grad=True)
    scores = getattr(torch.nn.functional, activation)(sums) @ torch.tensor(
        last.weights.T
    ) + torch.tensor(last.bias)
    if head and head.support:
        scores = scores.view(7, 2, 3).softmax(2) @ torch.tensor(head.support)
    elif head:
        scores = scores.view(7, 3, 2).mean(1)
    (scores**2 / 2).sum().backward()
    run = Pass(layers, head, inputs)
    assert run.back(run.scores)[0] == pytest.approx(sums.grad.numpy(), abs=1e-4, rel=1e-4)
