"""`diff`, and the path of a failed `check`, against closed forms and sums over every path."""

import json
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import WALK, constant_policy, random_model, random_network, random_policy, table_policy

import secateur
from secateur import InputError, Policy, UnsupportedError
from secateur.checking.payoffs import rewound
from secateur.cli import main

GO, WAIT = (table_policy([pick] * 4, ["go", "wait"]) for pick in ("go", "wait"))
QUERIES = [
    'P=? [F "goal"]',
    'P=? ["safe" U "goal"]',
    'P=? ["safe" U<=7 "goal"]',
    'P=? ["safe" U[2,5] "goal"]',
    'P=? [F>=3 "goal"]',
    'P=? [G "safe"]',
    'P=? [G<=9 "safe"]',
    'P=? [X "goal"]',
    "R=? [C<=9]",
    "R=? [Cdiscount=0.9]",
    'R=? [F "goal" | !"safe" | "deadlock"]',
]


def shares(result):
    return {each.state["s"]: each.contribution for each in result.states}


def test_shares_are_visits_times_advantages(write):
    result = secateur.diff(write(WALK), WAIT, GO, 'P=? [F "goal"]')
    assert result.delta == pytest.approx(0.81 - 1)
    assert shares(result) == pytest.approx({0: -0.1, 1: -0.09})
    assert result.states[0][:3] == ({"s": 0}, "wait", "go")
    assert result.path == (({"s": 0}, "wait", "go", 1), ({"s": 3}, None, None, 0.1))


@pytest.mark.parametrize("seed", range(12))
def test_shares_sum_to_the_difference_of_two_checks(write, seed):
    model, rule = write(random_model(seed, False)), ["mask", "first", "stay"][seed % 3]
    policies = random_policy(seed, rule), random_policy(seed + 100, rule)
    before, after = (secateur.check(model, each, QUERIES).results for each in policies)
    for query, old, new in zip(QUERIES, before, after, strict=True):
        if np.inf in (old.value, new.value):
            with pytest.raises(InputError, match="the goal is missed with probability"):
                secateur.diff(model, *policies, query)
            continue
        result = secateur.diff(model, *policies, query)
        assert result.delta == pytest.approx(new.value - old.value, abs=1e-6 * max(1, old.value))
        assert sum(each.contribution for each in result.states) == pytest.approx(
            result.delta, abs=1e-8
        )
        assert all(each.action != each.against for each in result.states)
        assert result.path or abs(result.delta) < 1e-12


def dense_model(seed, states=5):
    """Two actions in each state but the last two, which are the goal and a pit."""
    random = np.random.default_rng(seed)
    weights = random.integers(0, 9, (2, states, states)) * (
        random.random((2, states, states)) < 0.6
    )
    weights[:, range(states), np.roll(range(states), -1)] += 1
    weights[:, -2:] = np.eye(states)[-2:]
    commands = [
        f"[{name}] s={s} -> "
        + "+".join(f"{w}/{row.sum()}:(s'={t})" for t, w in enumerate(row) if w)
        + ";"
        for name, rows in zip("ab", weights, strict=True)
        for s, row in enumerate(rows)
    ]
    text = f"mdp module m s : [0..{states - 1}]; {' '.join(commands)} endmodule"
    return text, weights / weights.sum(axis=2, keepdims=True)


def paths(chain, steps):
    """Every path from 0 up to its first end, with its probability."""
    found = {}
    for rest in product(range(5), repeat=steps):
        path = (0, *rest)
        path = path[: next((k + 1 for k, s in enumerate(path) if s >= 3), None)]
        found[path] = chain[path[:-1], path[1:]].prod()
    return found


@pytest.mark.parametrize("seed", range(10))
def test_bounded_shares_and_paths_equal_those_from_dense_matrices(write, seed):
    text, chances = dense_model(seed)
    first, second = chances[0], np.where(np.arange(5)[:, None] % 2, chances[0], chances[1])
    policies = table_policy("aaaaa", ["a", "b"]), table_policy("babab", ["b", "a"])
    result = secateur.diff(write(text), *policies, "P=? [F<=4 s=3]")
    power = np.linalg.matrix_power
    expected = sum(
        power(second, t)[0] * ((second - first) @ power(first, 3 - t)[:, 3]) for t in range(4)
    )
    assert shares(result) == pytest.approx({s: expected[s] for s in shares(result)})
    assert sum(shares(result).values()) == pytest.approx(expected.sum())
    guilty = set(np.flatnonzero(expected * result.delta > 1e-12))
    showing = [
        chance
        for path, chance in paths(second, 4).items()
        if (path[-1] == 3) == (result.delta > 0) and guilty & set(path[:-1])
    ]
    walked = tuple(step.state["s"] for step in result.path)
    assert result.path[-1].probability == pytest.approx(second[walked[:-1], walked[1:]].prod())
    assert result.path[-1].probability >= max(showing) - 1e-12
    assert (walked[-1] == 3) == (result.delta > 0)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("formula", ["P<=0 [F s=3]", "P<=0 [F<=3 s=3]", "P>=1 [G<=4 s!=3]"])
def test_a_failed_check_gives_the_likeliest_path_to_the_harm(write, seed, formula):
    text, chances = dense_model(seed)
    (answer,) = secateur.check(write(text), table_policy("aaaaa", ["a", "b"]), formula).results
    best = max(chance for path, chance in paths(chances[0], 3).items() if path[-1] == 3)
    assert (answer.value, answer.path[-1].state) == (False, {"s": 3})
    assert answer.path[-1].probability == pytest.approx(best)
    assert [step.action for step in answer.path] == ["a"] * (len(answer.path) - 1) + [None]


LOOP = """mdp
module m
  s : [0..3];
  [a] s=0 -> (s'=3);   [b] s=0 -> 0.5:(s'=1) + 0.5:(s'=3);
  [a] s=1 -> (s'=2);   [b] s=1 -> (s'=3);
  [a] s=2 -> (s'=3);   [b] s=2 -> (s'=1);
endmodule
rewards [a] true : 1; [b] true : 5; endrewards
"""


def test_a_cycle_that_never_reaches_the_target_is_charged_with_its_loss(write):
    policies = table_policy("aaaa", ["a", "b"]), table_policy("baba", ["a", "b"])
    result = secateur.diff(write(LOOP), *policies, "P=? [F s=3]")
    assert (result.delta, shares(result)) == (-0.5, {2: -0.5, 0: 0})
    assert [step.state["s"] for step in result.path] == [0, 1, 2, 1]
    (answer,) = secateur.check(write(LOOP), policies[1], "R<=100 [F s=3]").results
    assert [step.state["s"] for step in answer.path] == [0, 1, 2, 1]


def test_the_first_policy_may_fail_where_only_the_second_goes(write):
    looping, direct = table_policy("aaba", ["a", "b"]), table_policy("bbba", ["a", "b"])
    result = secateur.diff(write(LOOP), looping, direct, "R=? [F s=3]")
    assert (result.delta, shares(result)) == (6.5, {0: 6.5, 1: 0})
    refused = secateur.diff(
        write(LOOP.replace("[a] s=1", "[a] false")), looping, direct, "R=? [F s=3]"
    )
    assert (refused.delta, refused.states[1][1:]) == (6.5, (None, "b", 0))


def test_the_path_of_a_reward_is_one_that_breaks_the_bound(write):
    model = """dtmc module m s : [0..3]; [] s=0 -> 0.9:(s'=1) + 0.1:(s'=2); [] s>0 -> (s'=3);
    endmodule rewards s=1 : 1; s=2 : 1000; endrewards"""
    high, low = secateur.check(write(model), None, ["R<=10 [F s=3]", "R>=200 [C<=5]"]).results
    assert [step.state["s"] for step in high.path] == [0, 2, 3]
    assert [step.state["s"] for step in low.path][:3] == [0, 1, 3]


def test_tiny_probabilities_keep_their_digits(write):
    model = WALK.replace("0.9:(s'=s+1) + 0.1:(s'=3)", "1e-6:(s'=s+1) + 1-1e-6:(s'=3)")
    model = model.replace("0.5:(s'=0) + 0.5:(s'=s+1)", "3e-6:(s'=s+1) + 1-3e-6:(s'=3)")
    found = shares(secateur.diff(write(model), GO, WAIT, 'P=? [F "goal"]'))
    assert found == pytest.approx({0: 2e-12, 1: 6e-12}, rel=1e-9, abs=0)


def test_an_episode_of_a_gymnasium_environment_starts_by_its_chances():
    actions = ["south", "north", "east", "west", "pickup", "dropoff"]
    features = ["row", "col", "passenger", "destination"]
    policies = [Policy(random_network([4, 8, 6], seed)) for seed in (1, 2)]
    options = {"features": features, "actions": actions, "horizon": 12, "property": "R=? [C]"}
    old, new = (
        secateur.check("gym:Taxi-v4", each, **options).results[0].value for each in policies
    )
    result = secateur.diff("gym:Taxi-v4", *policies, **options)
    assert sum(each.contribution for each in result.states) == pytest.approx(new - old)
    assert new != old


def test_flags_for_one_policy_leave_the_binding_of_the_other(write):
    bare = Policy(constant_policy([0, 1], "s", "go,wait").network)
    result = secateur.diff(write(WALK), bare, GO, 'P=? [F "goal"]', features="s", actions="go,wait")
    assert result.delta == pytest.approx(-0.19)


@pytest.mark.parametrize(
    ("model", "query", "message"),
    [
        (WALK, 'P=? [G F "goal"]', "cannot share out"),
        (WALK, 'P=? [F P>0.5 [X "goal"]]', "cannot share out"),
        (WALK.replace("endmodule", "[] s=1 -> (s'=3); endmodule"), "P=? [F s=2]", "choices remain"),
    ],
)
def test_what_has_no_shares_is_refused(write, model, query, message):
    with pytest.raises(UnsupportedError, match=message):
        secateur.diff(write(model), GO, WAIT, query)


@given(st.integers(1, 70))
@settings(max_examples=40)
def test_a_recurrence_is_given_backwards(count):
    assert (
        list(rewound(0, lambda done, x: x + done, count))
        == [k * (k - 1) // 2 for k in range(count)][::-1]
    )


def test_a_recurrence_that_has_settled_is_not_stepped_until_it_changes():
    taken = []

    def step(done, x):
        taken.append(done)
        return min(x + 1, 3) if done < 9990 else x + 1

    assert next(rewound(0, step, 10_001, 9990)) == 13
    assert len(taken) < 300


def test_the_command_shows_where_a_pruned_taxi_goes_wrong(tmp_path, capsys):
    pruned = str(tmp_path / "pruned.safetensors")
    point = secateur.prune("zoo:taxi", "zoo:taxi", "two_jobs", amounts=0.9, out=pruned).points[0]
    command = [
        "diff",
        "zoo:taxi",
        "--policy",
        "zoo:taxi",
        "--against",
        pruned,
        "--property",
        "two_jobs",
    ]
    assert main([*command, "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert found["delta"] == point.results[0].value - 1 < 0
    assert set(found["states"][0]) == {"state", "action", "against", "contribution"}
    assert found["path"][0]["state"]["fuel"] == 10
    assert main(command) == 0
    assert "what changed" in capsys.readouterr().out
    assert (
        main(["check", "zoo:taxi", "--policy", pruned, "--property", "P>=1 [F jobs_done=2]"]) == 1
    )
    assert "A path that shows why" in capsys.readouterr().out
