"""Gymnasium's environments as models, against their own rollouts and closed forms."""

import json

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.wrappers import TransformReward
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.utils import get_action_masks
from sb3_contrib.common.wrappers import ActionMasker
from scipy import stats
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common.monitor import Monitor

import secateur
from secateur import InputError, UnsupportedError
from secateur.cli import main

GOAL = 'P=? [F "goal"]'


def action_values(environment, discount):
    """By value iteration on the table."""
    table = environment.unwrapped.P
    values = np.zeros(len(table))
    for _ in range(150):
        q = [
            [
                sum(p * (r + discount * values[t] * (not end)) for p, t, r, end in row)
                for row in rows.values()
            ]
            for rows in table.values()
        ]
        values = np.max(q, axis=1)
    return np.array(q)


def taught(name, sharpness):
    """An SB3 agent whose logits are scaled advantages."""
    environment = gymnasium.make(name)
    q = action_values(environment, 0.97)
    logits = sharpness * (q - q.max(1, keepdims=True)) / (np.ptp(q, axis=1, keepdims=True) + 1e-12)
    model = PPO("MlpPolicy", environment, policy_kwargs={"net_arch": []}, seed=0)
    model.policy.action_net.weight.data = torch.tensor(logits.T).float()
    return model


def rollouts(model, name, deterministic, count=600):
    """The return and the last reward of each of many episodes, played side by side."""
    environments, (returns, last) = [gymnasium.make(name) for _ in range(50)], np.zeros((2, count))
    for first in range(0, count, 50):
        running = {k: environments[k % 50].reset(seed=k)[0] for k in range(first, first + 50)}
        while running:
            actions, _ = model.predict(np.array([*running.values()]), deterministic=deterministic)
            for k, action in zip(list(running), actions.tolist(), strict=True):
                running[k], last[k], *ended, _ = environments[k % 50].step(action)
                returns[k] += last[k]
                if any(ended):
                    del running[k]
    return returns, last


@pytest.mark.parametrize("stochastic", [False, True])
@pytest.mark.parametrize(
    ("name", "sharpness", "prize"), [("FrozenLake8x8-v1", 8, 1), ("Taxi-v4", 12, 20)]
)
def test_the_value_lies_in_the_interval_of_the_librarys_rollouts(
    name, sharpness, prize, stochastic
):
    model, queries = taught(name, sharpness), ['P=? [F "won"]', "R=? [C]"]
    result = secateur.check(
        f"gym:{name}", model, queries, stochastic=stochastic, label=f"won=reward={prize}"
    )
    (wins, reward), (returns, last) = (
        (a.value for a in result.results),
        rollouts(model, name, not stochastic),
    )
    assert stats.binomtest(int(np.sum(last == prize)), len(last), wins).pvalue > 0.001
    assert stats.ttest_1samp(returns, reward).pvalue > 0.001
    assert (result.horizon, result.acting) == (200, "stochastic" if stochastic else "greedy")


def by_table(rows):
    return lambda observations: np.array(rows, float)[observations[:, 0].astype(int)]


@pytest.mark.parametrize("horizon", [None, 37, "none"])
def test_the_time_limit_holds(horizon):
    environment = gymnasium.make("FrozenLake-v1", map_name="8x8")
    q, step = action_values(environment, 0.99), np.zeros((64, 64))
    for state, action in enumerate(q.argmax(1)):
        for chance, target, _, _ in environment.unwrapped.P[state][action]:
            step[state, target] += chance
    expected = np.linalg.matrix_power(step, {None: 100, "none": 2**20}.get(horizon, horizon))[0, 63]
    scores = by_table(np.eye(4)[q.argmax(1)])
    for model, const in (("gym:FrozenLake-v1", "map_name=8x8"), (environment, None)):
        result = secateur.check(model, scores, GOAL, const=const, horizon=horizon)
        assert result.results[0].value == pytest.approx(expected, rel=1e-6)


def test_cliff_walking_pays_until_the_goal_and_falls_are_seen():
    def values(rows, **options):
        queries = ["R=? [C]", 'R=? [F "terminated"]', "R=? [C<=5]", 'P=? [F "cliff"]']
        result = secateur.check("gym:CliffWalking-v1", by_table(rows), queries, **options)
        return [answer.value for answer in result.results]

    safe = np.eye(4)[[2 if s % 12 == 11 else 0 if s == 36 else 1 for s in range(48)]]
    assert values(safe) == pytest.approx([-13, -13, -5, 0])
    assert values(np.eye(4)[[1] * 48]) == pytest.approx([-np.inf, np.inf, -500, 1])
    assert values(np.eye(4)[[1] * 48], horizon=7)[0] == pytest.approx(-700)


def test_start_states_are_weighted_and_thresholds_are_about_the_episode():
    environment = gymnasium.make("FrozenLake-v1", desc=["SG", "SH"], is_slippery=False)
    environment.unwrapped.initial_state_distrib = np.array([0.9, 0, 0.1, 0])
    queries = [GOAL, 'P>=0.9 [F "goal"]', 'P>0.9 [F "goal"]', 'P=? [F "hole" & row=1 & col=1]']
    result = secateur.check(
        environment, by_table(np.eye(4)[[2] * 4]), [*queries, 'P>=1 [F "terminated"]']
    )
    assert [a.value for a in result.results] == pytest.approx([0.9, True, False, 0.1, True])


def test_taxi_has_its_own_names_and_an_optimum():
    queries = ["Rmax=? [C]", "Pmax=? [passenger!=destination U passenger=4]"]
    environment = gymnasium.make("Taxi-v4")
    best = action_values(environment, 1).max(1) @ environment.unwrapped.initial_state_distrib
    assert [a.value for a in secateur.check("gym:Taxi-v4", None, queries).results] == pytest.approx(
        [best, 1]
    )


def test_an_sb3_zip_needs_no_flags(tmp_path, capsys):
    environment = gymnasium.make("FrozenLake-v1", desc=["SF", "HG"], is_slippery=False)
    A2C("MlpPolicy", environment, seed=0).save(tmp_path / "lake.zip")
    command = [
        "check",
        "gym:FrozenLake-v1",
        "--policy",
        str(tmp_path / "lake.zip"),
        "--property",
        GOAL,
    ]
    assert (
        main([*command, "--const", "desc=[SF,HG],is_slippery=false", "--stochastic", "--json"]) == 0
    )
    # Nearly uniform: v0 = (2 v0 + v1) / 4 and v1 = (v0 + 2 v1 + 1) / 4.
    assert json.loads(capsys.readouterr().out)["results"][0]["value"] == pytest.approx(
        1 / 3, abs=0.02
    )
    assert main(command) == 2
    assert "trained on 4 observations" in capsys.readouterr().err


@pytest.mark.parametrize(("algo", "steps"), [("dqn", 12_000), ("ppo", 30_000)])
def test_both_algorithms_learn_on_a_gym_model(tmp_path, algo, steps):
    options = {"steps": steps, "hidden": [32], "learning_rate": 0.005, "out": tmp_path / "p.onnx"}
    secateur.train("gym:FrozenLake-v1", algo, 'Pmax=? [F "goal"]', **options)
    (answer,) = secateur.check("gym:FrozenLake-v1", options["out"], GOAL, best=True).results
    assert answer.best[1] == pytest.approx(0.7442, abs=1e-4)
    assert answer.value > 0.65


class Skewed(gymnasium.Wrapper):
    """It never makes a step that the table lacks, but it slips less than the table says."""

    def step(self, action):
        rows = self.unwrapped.P[self.unwrapped.s]
        usual, rows[action] = rows[action], [(1, *rows[action][0][1:])]
        result = super().step(action)
        rows[action] = usual
        return result


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("gym:Taxi-v4", {"const": "fickle_passenger=true"}, "departs from its own"),
        (TransformReward(gymnasium.make("Taxi-v4"), abs), {}, "departs from its own"),
        (Skewed(gymnasium.make("FrozenLake-v1")), {}, "were due"),
        ("gym:CartPole-v1", {}, "no transition table"),
        ("gym:FrozenLak-v1", {}, "Did you mean"),
        ("gym:FrozenLake-v1", {"const": "slippery=false"}, "slippery"),
        ("gym:FrozenLake-v1", {"horizon": "0"}, "--horizon"),
        ("gym:FrozenLake-v1", {"label": "top"}, "name=expression"),
        ("gym:FrozenLake-v1", {"label": "top=rows=0"}, "Did you mean row"),
        ("zoo:taxi", {"horizon": 5}, "is for a gym"),
    ],
)
def test_what_would_mislead_is_refused(model, options, message):
    with pytest.raises(UnsupportedError if "departs" in message else InputError, match=message):
        secateur.check(model, property="Pmax=? [F true]", **options)


def test_q_values_explore_by_epsilon():
    model = DQN("MlpPolicy", gymnasium.make("FrozenLake-v1"), buffer_size=1)
    uniform = secateur.check(
        "gym:FrozenLake-v1", by_table(np.zeros((16, 4))), GOAL, stochastic=True
    )
    result = secateur.check("gym:FrozenLake-v1", model, GOAL, epsilon=1)
    assert result.results[0].value == pytest.approx(uniform.results[0].value)
    assert result.results[0].value == pytest.approx(0.0139, abs=1e-4)


def test_maskable_ppo_obeys_the_environments_mask():
    taxi = gymnasium.make("Taxi-v4", max_episode_steps=20)
    masked = ActionMasker(taxi, lambda each: each.unwrapped.action_mask(each.unwrapped.s))
    model = MaskablePPO("MlpPolicy", masked, seed=0)
    for environment in (masked, taxi):
        # A legal step costs 1, and 20 of them hardly ever finish.
        result = secateur.check(environment, model, "R=? [C]", stochastic=True)
        assert result.results[0].value == pytest.approx(-20, abs=0.5)
    model = MaskablePPO("MlpPolicy", gymnasium.make("FrozenLake-v1"))
    with pytest.raises(InputError, match="offers none"):
        secateur.check("gym:FrozenLake-v1", model, GOAL)


class Coin(gymnasium.Env):
    """Each step wins with 0.01. It keeps its own time, and has no row for its last state."""

    observation_space, action_space = gymnasium.spaces.Discrete(2), gymnasium.spaces.Discrete(1)
    P = ([[(0.99, 0, 0, False), (0.01, 1, 1, True)]], [[]])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.s = self.time = 0
        return 0, {}

    def step(self, action):
        self.s, self.time = int(self.np_random.random() < 0.01), self.time + 1
        return self.s, self.s, bool(self.s), self.time >= 50, {}


def test_an_environments_own_time_limit_is_found_and_its_log_left_alone(tmp_path):
    result = secateur.check(Monitor(Coin(), str(tmp_path / "log")), None, 'P=? [F "terminated"]')
    assert (result.horizon, result.results[0].value) == (50, pytest.approx(1 - 0.99**50))
    assert len((tmp_path / "log.monitor.csv").read_text().splitlines()) == 2


def test_a_policy_for_another_map_is_refused():
    policy = secateur.train("gym:FrozenLake8x8-v1", "ppo", steps=64, hidden=[4]).policy
    with pytest.raises(InputError, match="trained on 64 observations"):
        secateur.check("gym:FrozenLake-v1", policy, GOAL)


def test_the_mask_is_the_one_that_maskable_ppo_asks_for():
    def south_or_pickup(env, mask=np.zeros(6, bool)):  # noqa: B008 (it fills one array)
        mask[:] = np.arange(6) == 4 * (env.unwrapped.s % 2)
        return mask

    taxi = ActionMasker(gymnasium.make("Taxi-v4", max_episode_steps=1), south_or_pickup)
    policy = MaskablePPO("MlpPolicy", taxi, seed=0)

    def earned(seed):
        observation, _ = taxi.reset(seed=seed)
        action, _ = policy.predict(observation, action_masks=get_action_masks(taxi))
        return taxi.step(int(action))[1]

    played = secateur.check(taxi, policy, measure="return", episodes=40).results[0]
    assert played.estimate == np.mean([earned(seed) for seed in range(40)])
    expected = taxi.unwrapped.initial_state_distrib @ [
        row[4 * (state % 2)][0][2] for state, row in taxi.unwrapped.P.items()
    ]
    assert secateur.check(taxi, policy, "R=? [C]").results[0].value == pytest.approx(expected)
