"""Cancellation, rare events and infinite rewards, against closed forms."""

from fractions import Fraction
from itertools import product
from math import inf

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import WALK, constant_policy, random_model

import secateur
from secateur import InputError, LimitError, UnsupportedError
from secateur.api.cases import Case
from secateur.checking.chain import Chain
from secateur.checking.exploration import explore_model
from secateur.checking.solver import Solver


def risk(probability, x):
    return f"""dtmc module m x : [0..99] init {x}; s : [0..2];
    [] s=0 -> ({probability}):(s'=1) + 1-({probability}):(s'=2); endmodule"""


@pytest.mark.parametrize(
    ("probability", "x", "expected"),
    [
        ("1-x/10-0.3", 7, 0),
        ("1-x/(x+3)-3/(x+3)", 4, 0),
        ("max(0, x*0.1-0.3)", 3, 0),
        ("(x>1 ? x*0.1 : 0)+0.1-0.3", 2, 0),
        ("1-pow(1-1e-15, x)", 3, 3e-15),
        ("1-(1-x*1e-18)", 2, 2e-18),
    ],
)
def test_cancellation_neither_adds_an_edge_nor_loses_one(value, probability, x, expected):
    assert value(risk(probability, x), "P=? [F s=1]") == pytest.approx(expected, rel=1e-9, abs=0)


@given(st.integers(1, 99), st.integers(1, 999), st.integers(1, 9))
def test_a_state_dependent_probability_is_the_nearest_double(value, x, a, n):
    exact = (Fraction(a, 1000) * x / (x + 1)) ** n
    text = f"1-(1-pow({a}e-3*x/(x+1), {n}))" if exact > 1e-12 else f"pow({a}e-3*x/(x+1), {n})"
    assert value(risk(text, x), "P=? [X s=1]") == pytest.approx(float(exact), rel=1e-15, abs=0)


def test_reward_items_that_cancel_earn_nothing(value):
    model = risk(0.5, 0) + " rewards s=0 : 0.1; s=0 : 0.2; x=0 & s=0 : -0.3; endrewards"
    assert value(model, "R<=0 [F s>0]") is True


def walk(length, ends):
    return f"""dtmc module m x : [0..{length}] init 1;
    [] x>0 & x<{length} -> 0.1:(x'=x+1) + 0.9:(x'=x-1); {ends} endmodule"""


def test_the_long_run_share_of_a_very_rare_state(value):
    model = walk(30, "[] x=0 -> 0.1:(x'=1) + 0.9:true; [] x=30 -> 0.9:(x'=29) + 0.1:true;")
    weights = [Fraction(1, 9) ** k for k in range(31)]
    assert value(model, "S=? [x=30]") == pytest.approx(weights[-1] / sum(weights), 1e-9, abs=0)


def test_ltl_where_the_outcome_takes_ages(value):
    model = """dtmc module m x : [0..42] init 21;
    [] x>0 & x<21 -> 0.9:(x'=x+1) + 0.1:(x'=x-1); [] x=21 -> 0.5:(x'=20) + 0.5:(x'=22);
    [] x>21 & x<42 -> 0.1:(x'=x+1) + 0.9:(x'=x-1); endmodule"""
    assert value(model, "P=? [F G x=42]") == 0.5


def test_a_step_bound_that_stands_for_infinity(value):
    model = walk(5, "")
    assert value(model, "P=? [F<=1000000000 x=5]") == pytest.approx(8 / (9**5 - 1), rel=1e-6)
    assert value(model, "P=? [G<=1000000000 x<5]") == pytest.approx(1 - 8 / (9**5 - 1), rel=1e-6)
    with pytest.raises(LimitError, match="--limit exact-steps"):
        value(model, "P<8/59048 [F<=1000000000 x=5]")


FORK = "mdp module m s : [0..2]; [a] s=0 -> (s'=1); [b] s=0 -> (s'=2); {} endmodule"
PENALTIES = " rewards [a] true : -1; [b] true : -2; endrewards"


def test_a_choice_that_misses_the_goal_is_infinite_even_with_penalties(value):
    model = FORK.format("") + PENALTIES
    assert value(model, "R=? [F s=1]") == (-1, inf)
    assert value(model, "R<=0 [F s=1]") is False
    assert value(FORK.format("[] s=2 -> (s'=0);") + PENALTIES, "Rmin=? [F s=1]") == -inf
    with pytest.raises(UnsupportedError, match="both signs"):
        value(model.replace("-1", "1"), "Rmin=? [F s=1]")


@pytest.mark.parametrize("seed", range(10))
def test_penalties_until_a_goal_equal_the_extremes_over_all_policies(write, value, seed):
    random = np.random.default_rng(seed)
    commands = [
        f"[{action}] s={s} -> "
        + " + ".join(f"0.5:(s'={t})" for t in random.choice([*range(s + 1, 5), 3], 2))
        + ";"
        for s in range(3)
        for action in "ab"
    ]
    rewards = " rewards [a] true : -s-1; [b] true : -2; endrewards"

    def model(kept):
        return f"mdp module m s : [0..4]; {' '.join(kept)} endmodule{rewards}"

    policies = product(*zip(commands[::2], commands[1::2], strict=True))
    unused = ["[a] false -> true;", "[b] false -> true;"]
    each = [value(model([*policy, *unused]), "R=? [F s=3]") for policy in policies]
    assert value(model(commands), "R=? [F s=3]") == pytest.approx((min(each), max(each)))


@pytest.mark.parametrize(
    ("property", "best"),
    [('1-Pmax=? [F "goal"]', (0, 1)), ('filter(max, Pmin=? [F<=1 "goal"], s=1)', (0.5, 0.9))],
)
def test_best_ranges_over_all_policies_whatever_direction_is_written(write, property, best):
    model = WALK.replace("endmodule", "[quit] s=0 -> (s'=3); endmodule")
    policy = constant_policy([1, 0, 0], "s", "go,wait,quit")
    result = secateur.check(write(model), policy, property, best=True)
    assert result.results[0].best == pytest.approx(best)


def test_best_is_refused_where_no_policy_could_choose(write):
    policy = constant_policy([1, 0], "s", "go,wait")
    with pytest.raises(InputError, match="is a dtmc"):
        secateur.check(write(WALK.replace("mdp", "dtmc")), policy, "P=? [F s=2]", best=True)


def test_a_feature_beyond_single_precision_is_refused(write):
    with pytest.raises(InputError, match="too large"):
        secateur.check(write(WALK), constant_policy([1, 0], "(s+1)*1e39", "go,wait"), "P=? [F s=2]")


def test_an_export_names_booleans_that_are_true(write, tmp_path):
    file = tmp_path / "chain.drn"
    secateur.check(write("dtmc module m on : bool; [] true -> (on'=!on); endmodule"), export=file)
    assert "on=0" in file.read_text()
    assert "on=1" in file.read_text()


def test_a_large_sparse_chain_that_mixes_fast_is_not_factorised(value):
    # A shift register: its factors would be nearly dense, and take hours.
    model = """dtmc module m x : [0..65535];
    [] true -> 0.5:(x'=mod(2*x, 65536)) + 0.5:(x'=mod(2*x+1, 65536)); endmodule
    rewards mod(x, 2)=1 : 1; endrewards"""
    assert value(model, "R=? [Cdiscount=0.99]") == pytest.approx(0.5 * 0.99 / 0.01)


def test_ltl_where_nothing_leads_to_the_last_state(value):
    model = "dtmc module m x : [0..3]; [] x>0 -> (x'=x-1); endmodule init true endinit"
    assert value(model, "P=? [F (F x=0)]") == (1, 1)


def test_a_false_threshold_on_a_deep_condition_has_its_path(write):
    deep = "P>0.5 [F " + "+".join(["x"] * 2000) + "<0]"
    assert not secateur.check(write(walk(5, "")), property=deep).holds


def test_an_infinite_state_reward_is_refused_in_fractions_too(value):
    model = "dtmc module m x : [0..1]; [] true -> 0.5:(x'=0) + 0.5:(x'=1); endmodule"
    with pytest.raises(secateur.InputError, match="reward"):
        value(f"{model} rewards true : 1/x; endrewards", "R=? [I=1]")


WAITING = """mdp
module m
  x : [0..12]; charge : [0..30] init 30; end : [0..2];
  [go]   x<12 & charge>0 -> 0.55:(x'=x+1)&(charge'=charge-1) + 0.45:(charge'=charge-1);
  [rest] x<12 & charge>0 -> 0.2:(charge'=charge-1) + 0.7:(charge'=min(charge+2,30))
                          + 0.1:(x'=max(x-1,0));
  []     x=12 & end=0 -> 0.3:(end'=1) + 0.7:(end'=2);
endmodule"""


def test_a_policy_that_could_wait_almost_for_ever_needs_no_storm(value, monkeypatch):
    monkeypatch.delattr("secateur.checking.solver.Solver._storm")
    assert value(WAITING, "Pmax=? [F end=1]") == pytest.approx(0.3, rel=1e-7)


@pytest.mark.parametrize("seed", range(20))
def test_best_and_worst_chances_lie_within_their_bounds(write, seed):
    case = Case(write(random_model(seed, uncontrolled=False)), None, {}, needed=False)
    chain = Chain(space := case.space(), explore_model(space))
    stay, goal = np.random.default_rng(seed).random((2, len(space))) < [[0.85], [0.04]]
    for direction in ("min", "max"):
        found = Solver(chain.matrix, "auto", 1e-7).until(stay, goal, None, False, direction)
        true = Solver(chain.matrix, "storm", 1e-12).until(stay, goal, None, False, direction)
        assert ((found.low <= true.high) & (true.low <= found.high)).all()
        assert (found.high - found.low <= 1e-6 * found.high).all()
        assert np.array_equal(np.isin(found.value, (0, 1)), np.isin(true.value, (0, 1)))
