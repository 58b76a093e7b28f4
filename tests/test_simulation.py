"""Estimates by simulation, against exact values, scipy, and Stable-Baselines3's own play."""

import csv
import json

import gymnasium
import numpy as np
import pytest
from samples import WALK, binding, constant_policy, random_network, shared, table_policy
from scipy.stats import binomtest, bootstrap
from stable_baselines3 import A2C
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

import secateur
from secateur import InputError, Layer, Network, Policy
from secateur.cli import main

CART = "CartPole-v1"
LEANING = Policy(Network((Layer(np.float32([[0, 0, 0, 0], [0, 0, 1, 0.002]]), np.zeros(2)),)))


def by_hand(env, act, episodes):
    """Each episode's observations and return."""
    for seed in range(episodes):
        (observation, _), total, over = env.reset(seed=seed), 0, False
        seen = [observation]
        while not over:
            observation, reward, terminated, truncated, _ = env.step(act(observation))
            seen, total, over = [*seen, observation], total + reward, terminated or truncated
        yield np.array(seen), total


def test_each_measure_is_what_a_plain_loop_and_scipy_give():
    played = list(by_hand(gymnasium.make(CART), lambda x: int(x[2] + 0.002 * x[3] > 0), 60))
    returns = np.array([total for _, total in played])
    middle = int(np.median(returns))
    measures = ["return", f"return >= {middle}", f"terminates<={middle}", "ever pole_angle>0.2095"]
    result = secateur.check(CART, LEANING, measure=measures, episodes=60)
    mean, *chances = result.results
    assert (mean.estimate, mean.approximate) == (returns.mean(), True)
    assert (mean.low, mean.high) == pytest.approx(
        bootstrap((returns,), np.mean, rng=0).confidence_interval
    )
    tipped = sum((seen[:, 2] > 0.2095).any() for seen, _ in played)  # Only the last observation is.
    for found, count in zip(
        chances, [(returns >= middle).sum(), (returns <= middle).sum(), tipped], strict=True
    ):
        assert 0 < found.estimate == count / 60 < 1
        assert (found.low, found.high) == pytest.approx(binomtest(int(count), 60).proportion_ci())
    assert secateur.check(gymnasium.make(CART), LEANING, measure=measures, episodes=60) == result


def test_intervals_cover_the_exact_values_of_a_zoo_model_as_often_as_they_claim():
    queries = ["P=? [F<=8 buy_price>=5]", 'R{"gain"}=? [C<=8]']
    exact = secateur.check("zoo:stock-market", "zoo:stock-market", queries).results
    policy = secateur.load_policy(secateur.zoo.find("zoo:stock-market").file(".safetensors"))
    env = secateur.make_env("zoo:stock-market", binding=policy.binding, max_steps=8, reward="gain")
    # A table of the network's answers plays faster than the network.
    answers = {}
    remembered = Policy(
        secateur.load_policy(
            lambda rows: np.array(
                [
                    answers[key]
                    if (key := row.tobytes()) in answers
                    else answers.setdefault(key, policy.network.logits(row[None])[0])
                    for row in rows
                ]
            )
        ).network,
        policy.binding,
    )
    covered = np.zeros(2)
    for seed in range(60):
        found = secateur.check(
            env, remembered, measure=["ever buy_price>=5", "return"], episodes=30, seed=seed
        )
        covered += [
            each.low <= truth.value <= each.high
            for each, truth in zip(found.results, exact, strict=True)
        ]
    assert 0.05 < exact[0].value < 0.95
    assert found.max_steps == 8
    # Fewer than 52 of 60 has a chance of 0.3% at 95%. The bootstrap is only approximate.
    assert covered[0] >= 52
    assert covered[1] >= 49


@pytest.mark.parametrize(
    ("options", "chance"), [({"stochastic": True}, 0.75), ({"epsilon": 0.4}, 0.8)]
)
def test_a_policy_that_samples(write, options, chance):
    model = """mdp module m s:[0..2]; [a] s=0 -> (s'=1); [b] s=0 -> (s'=2); endmodule
    rewards [a] true : 1; endrewards"""
    policy = constant_policy([np.log(3), 0], "s", "a,b", "first")
    env = secateur.make_env(write(model), binding=policy.binding)
    (found,) = secateur.check(env, policy, measure="ever s=1", episodes=1500, **options).results
    assert found.low < chance < found.high < found.low + 0.05


def test_a_binding_names_actions_and_masks_are_obeyed(write):
    names = ["left", "down", "right", "up"]
    picks = [names[k] for k in [1, 2, 1, 0, 1, 0, 1, 0, 2, 1, 1, 0, 0, 2, 2, 0]]
    lake = {"measure": "return", "const": "is_slippery=false", "episodes": 2}
    assert (
        secateur.check("FrozenLake-v1", table_policy(picks, sorted(names)), **lake)
        .results[0]
        .estimate
        == 1
    )
    blocked = WALK.replace("[go]   s<2", "[go]   s=1").replace(
        "0.9:(s'=s+1) + 0.1:(s'=3)", "(s'=2)"
    )
    policy = constant_policy([1, 0], "s", "go,wait", "mask")
    env = secateur.make_env(write(blocked), binding=policy.binding)
    assert secateur.check(env, policy, measure="ever s=2", episodes=9).results[0].estimate == 1


def test_a_normalised_agent_plays_as_in_its_library_and_its_pruned_file_keeps_that(tmp_path):
    model = A2C("MlpPolicy", stats := VecNormalize(make_vec_env(CART)), seed=0).learn(200)
    act = lambda x: model.predict(stats.normalize_obs(x), deterministic=True)[0]  # noqa: E731
    expected = np.mean([total for _, total in by_hand(gymnasium.make(CART), act, 8)])
    out = tmp_path / "pruned.safetensors"
    result = secateur.prune(CART, model, amounts=0.3, episodes=8, out=out)
    assert result.original.results[0].estimate == expected
    assert secateur.check(CART, out, episodes=8) == result.points[0].check


def test_a_sweep_plays_the_same_episodes_and_never_gives_a_value(tmp_path, capsys):
    secateur.save_policy(LEANING, path := tmp_path / "leaning.onnx")
    command = ["prune", CART, "--policy", str(path), "--method", "feature", "--method", "random"]
    command += ["--amounts", "0,1", "--samples", "2", "--episodes", "5", "--measure", "return"]
    files = ["--csv", str(tmp_path / "p.csv"), "--plot", str(tmp_path / "p.svg"), "--fill", "mean"]
    assert main([*command, *files, "--json"]) == 0
    text = capsys.readouterr().out
    points, original = json.loads(text)["points"], json.loads(text)["original"]
    assert '"value"' not in text
    assert (points[0]["feature"], original["max_steps"]) == ("pole_angle", 500)
    unchanged = [p for p in points if p["amount"] == 0 or str(p["feature"]).startswith("cart")]
    assert [p["results"][0]["change"] for p in unchanged] == [0] * 4
    assert next(csv.DictReader((tmp_path / "p.csv").open()))["low"] == str(
        points[0]["results"][0]["low"]
    )
    assert main(command) == 0
    assert "no proof" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("env", "options", "message"),
    [
        (CART, {"measure": "reward"}, "unknown measure"),
        (CART, {"measure": "terminates<=600"}, "cut at 500 steps"),
        (CART, {"measure": "ever angle>0"}, "pole_angle"),
        (CART, {"measure": "ever pole_angle"}, "true or false"),
        (CART, {"property": "P=? [F true]"}, "Give --measure"),
        (CART, {"sticky": 0.1}, "--sticky is not for"),
        (CART, {"features": "a,b"}, "has 2 names"),
        (CART, {"features": "a,b,b,c"}, "a name of its own"),
        (CART, {"features": "a,b,-c,d"}, "a name of its own"),
        (CART, {"disabled": "first"}, "its own rule"),
        ("PongNoFrameskip-v4", {}, "ALE/Pong-v5"),
        ("Acrobot-v1", {}, "has 4 inputs"),
        ("Pendulum-v1", {}, "needs Discrete"),
        ("CartPole-v9", {}, "making CartPole-v9"),
        ("zoo:taxi", {"measure": "return"}, "checked exactly"),
        ("zoo:taxi", {"episodes": 5}, "no --measure"),
    ],
)
def test_bad_input_is_named(env, options, message):
    with pytest.raises(InputError, match=message):
        secateur.check(env, LEANING, **options)


def test_a_policy_with_other_actions_is_refused():
    with pytest.raises(InputError, match="Give --actions"):
        secateur.check(CART, Policy(random_network([1, 2], 0), binding("pole_angle", "a,b")))


def test_a_tree_finds_the_values_that_the_agent_reads_and_plays_in_its_place(tmp_path, capsys):
    result = secateur.explain(CART, LEANING, leaves=6, episodes=12, out=tmp_path)
    assert {each.name for each in result.objects} <= {"pole_angle", "pole_velocity"}
    assert result.leaves <= 6
    assert result.fidelity.all > 0.95
    why, changed = result.shown, result.shown_counterfactual
    assert why.base + sum(each.shapley for each in why.reasons) == pytest.approx(why.probability)
    row = result.table.features[result.table.row(why.episode, why.step)].copy()
    row[result.table.names.index(changed.name)] += changed.move[0]
    assert changed.tree_action != why.tree_action
    assert changed.agent_action == ["left", "right"][int(row[2] + 0.002 * row[3] > 0)]
    assert json.loads((tmp_path / "result.json").read_text()) == result.to_dict()
    again = secateur.explain(CART, tmp_path / "tree.safetensors", episodes=12)
    assert again.score.agent == result.score.tree
    assert (
        main(["explain", CART, "--policy", str(tmp_path / "tree.safetensors"), "--episodes", "6"])
        == 0
    )
    assert "if pole_angle is" in capsys.readouterr().out


def test_a_tree_that_is_fitted_to_play_scores_as_its_agent_does():
    steady = Policy(Network((Layer(np.float32([[0, 0, 0, 0], [0.1, 0.3, 4, 1]]), np.zeros(2)),)))
    result = secateur.explain(
        CART, steady, goal="play", leaves=8, episodes=6, max_steps=200, scored=5
    )
    assert result.score.tree.mean == result.score.agent.mean == 200 > 4 * result.score.random.mean


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")
@pytest.mark.parametrize(
    "folder", sorted(shared("agents").glob("sb3-*")), ids=lambda path: path.name
)
def test_each_published_agent_gets_a_tree_and_a_pruning_curve(folder):
    (file,) = folder.glob("*.zip")
    env, options = file.stem.replace("LunarLander-v2", "LunarLander-v3"), {"normalize": "none"}
    result = secateur.prune(env, file, amounts="0,0.5,1", episodes=3, **options)
    first, _, last = (point.results[0].estimate for point in result.points)
    assert first == result.original.results[0].estimate > last
    explained = secateur.explain(env, file, episodes=6, leaves=16, **options)
    assert explained.fidelity.all > explained.fidelity.majority
    assert explained.score.agent.mean > explained.score.random.mean


class Drawn(gymnasium.Env):
    """Observations are drawn at random. The first action is offered when `offers` says."""

    action_space, observation_space = (
        gymnasium.spaces.Discrete(2),
        gymnasium.spaces.Box(-1e9, 1e9, (2,)),
    )

    def __init__(self, draw, offers=lambda _: True):
        self.draw, self.offers = draw, offers

    def reset(self, *, seed=None, options=None):
        self.random = np.random.RandomState(seed)
        return self.step(0)[::4]

    def step(self, action):
        seen = np.float32([self.draw(self.random), self.random.rand()])
        return seen, action, False, False, {"action_mask": [self.offers(seen), True]}


@pytest.mark.parametrize(
    "draw",
    [
        lambda random: random.randint(1, 3) / 3,
        lambda random: random.randint(4) / 3,
        lambda random: 1e5 if random.rand() < 0.005 else random.rand(),
    ],
)
def test_a_threshold_stays_between_the_values_that_it_parts(draw):
    result = secateur.explain(
        Drawn(draw), lambda x: x[:, :1] * [0, 1] + [0.5, 0], episodes=12, max_steps=100, seed=1
    )
    assert result.leaves <= 4
    assert result.fidelity.all > 0.97


def test_under_a_mask_a_tree_is_judged_by_what_it_takes():
    env, eager = (
        Drawn(lambda random: random.rand(), lambda seen: seen[1] > 0.3),
        lambda x: 0 * x + [1, 0],
    )
    result = secateur.explain(env, eager, disabled="mask", leaves=1, episodes=6, max_steps=40)
    assert (result.fidelity.all, result.score.tree) == (1, result.score.agent)
    assert {result.step(5, k).tree_action == result.step(5, k).agent_action for k in range(40)} == {
        True
    }


def test_an_encoded_observation_is_not_taken_for_its_variable(write, tmp_path):
    policy = table_policy(["wait", "go", "go", "go"], ["go", "wait"])
    env = secateur.make_env(model := write(WALK), binding=policy.binding)
    with pytest.raises(InputError, match="obs0"):
        secateur.check(env, policy, measure="ever s=2")
    result, tree = (
        secateur.explain(env, policy, episodes=12, out=tmp_path),
        tmp_path / "tree.safetensors",
    )
    assert secateur.check(model, tree, 'P=? [F "goal"]').results[0].value == pytest.approx(0.9)
    assert secateur.explain(env, tree, episodes=12).score.agent == result.score.tree


def test_one_cut_is_saved_beside_a_folder_of_pieces(tmp_path):
    given = {"measure": "return", "episodes": 2, "amounts": [1.0], "resume": tmp_path}
    secateur.prune(CART, LEANING, out=tmp_path / "cut.safetensors", **given)
    assert not secateur.load_policy(tmp_path / "cut.safetensors").network.layers[0].weights.any()
