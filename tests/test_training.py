"""The Gymnasium environment, and short runs of DQN."""

import shlex

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from samples import GRID, WALK, constant_policy
from stable_baselines3.common.env_checker import check_env as check_env_for_sb3

import secateur
from secateur import InputError
from secateur.cli import main

# Raw inputs near a million, and rewards in millionths. Only the exact stop pays.
FAR = """mdp module m x : [1000000..1000006] init 1000000; stopped : bool;
[walk] !stopped -> 0.9:(x'=min(x+1,1000006)) + 0.1:true;
[stop] !stopped -> (stopped'=true); endmodule
rewards [stop] x=1000004 : 0.000001; endrewards"""
QUICK = {"steps": 12_000, "hidden": "32,32", "learning_rate": 0.005}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rule", ["mask", "first", "stay"])
@pytest.mark.parametrize("model", ["zoo:taxi", "zoo:avoidance"])
def test_the_environment_passes_both_checkers(model, rule):
    check_env(secateur.make_env(model, disabled=rule), skip_render_check=True)
    check_env_for_sb3(secateur.make_env(model, disabled=rule))


def test_episodes_follow_the_models_probabilities_and_costs(write):
    environment, wins, total = secateur.make_env(write(WALK)), 0, 0
    environment.reset(seed=0)
    for _ in range(4000):
        over = False
        while not over:
            observation, reward, over, _, _ = environment.step(0)
            total += reward
        wins += observation[0] == 2
        environment.reset()
    assert (wins / 4000, total / 4000) == pytest.approx((0.81, -1.9), abs=0.02)


def test_it_learns_whatever_the_units_and_the_saved_network_reads_raw_values(write, tmp_path):
    model, file = write(FAR), tmp_path / "far.onnx"
    secateur.train(model, out=file, **QUICK)
    assert secateur.check(model, file, "P=? [F stopped & x=1000004]").results[0].value == 1


def test_a_property_alone_is_enough_and_the_best_checked_network_is_kept(write):
    model, property = write(GRID), 'Pmax=? [F "goal"]'
    result = secateur.train(model, property=property, **QUICK)
    checked = secateur.check(model, result.policy, property, best=True).results[0]
    assert checked.value == max(each.results[0].value for each in result.history.values())
    assert checked.value > 0.95 * checked.best[1]


def test_the_recorded_command_trains_the_same_network(write, tmp_path):
    options = {"steps": 800, "hidden": [8], "seed": 4, "features": "s,s*s", "cost": "steps"}
    first = secateur.train(write(WALK), property='P>0.9 [F "goal"]', **options).policy
    words = shlex.split(first.provenance["command"])
    file = tmp_path / "again.safetensors"
    assert main([*words[1:], "--out", str(file)]) == 0
    again = secateur.load_policy(file)
    assert again.binding == first.binding
    assert np.array_equal(again.network.layers[0].weights, first.network.layers[0].weights)


@pytest.mark.parametrize(
    ("structure", "earned"),
    [('"penalty" s<2 : -3', -3), ('"penalty" s<2 : 3', -3), ('"step_reward" s<2 : 3', 3)],
)
def test_a_cost_is_told_by_its_name_and_its_sign(write, structure, earned):
    environment = secateur.make_env(write(WALK.replace('"steps" s<2 : 1', structure)))
    environment.reset(seed=0)
    assert environment.step(1)[1] == earned


def test_missing_the_goal_is_not_the_greatest_reward(write, monkeypatch):
    def learn(*settings):
        review = settings[-1]
        for step, scores in enumerate(([1, 0], [0, 1], [1, 0])):
            review(step, constant_policy(scores, "s", "go,wait").network)

    monkeypatch.setattr("secateur.training.learning.learn", learn)
    result = secateur.train(write(WALK), property='Rmax=? [F "goal"]')
    values = [check.results[0].value for check in result.history.values()]
    assert (values, result.kept_step) == (pytest.approx([np.inf, 6, np.inf]), 1)


def test_a_property_with_no_direction_is_said_not_to_count(write, tmp_path, capsys):
    command = ["train", str(write(WALK)), "--property", 'P=? [F "goal"]', "--steps", "200"]
    assert main([*command, "--out", str(tmp_path / "p.onnx")]) == 0
    assert 'did not count: P=? [F "goal"]' in capsys.readouterr().out


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (GRID, {"property": 'P=? [F "goal"]'}, "no rewards to learn from"),
        (WALK.replace("mdp", "dtmc"), {}, "nothing to choose"),
        (WALK, {"hidden": "64x64"}, "--hidden"),
        (WALK, {"cost": "step"}, "Did you mean steps"),
        (WALK, {"out": "policy.zip"}, "must end in"),
    ],
)
def test_bad_input_is_refused_before_training(write, model, options, message):
    with pytest.raises(InputError, match=message):
        secateur.train(write(model), **options)


def test_training_can_leave_the_models_costs_aside(write):
    aim = 'Pmax=? [ F "goal" ]'
    result = secateur.train(write(WALK), property=aim, reward="none", steps=16, hidden="2")
    assert result.objective == f"reach the goal of {aim}"
