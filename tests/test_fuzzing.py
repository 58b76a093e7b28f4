"""Any text gives a result or one of our own errors."""

import json
from collections import Counter
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import GRID, WALK, grid_policy
from scribbles import Grammar, binding_text, damaged

import secateur
from secateur import InputError, SecateurError

PROPERTIES = """const int K = 3; formula near = s>0; label "far" = !near;
"safe": P>=0.5 [ !"far" U<=K "goal" ]; filter(max, R{"steps"}min=? [ C<=K ], "far");"""
SEEDS = st.integers(0, 2**32)


def outcome(model, **options):
    try:
        result = secateur.check(model, max_states=2000, **options)
    except SecateurError:
        return "refused"
    json.dumps(result.to_dict(), allow_nan=False)
    return "answered"


def fuzz(examples, attempt):
    """Both outcomes must be common, or the input is not reaching past the first error."""
    seen = Counter()

    @settings(max_examples=examples)
    @given(SEEDS)
    def run(seed):
        seen[attempt(Random(seed))] += 1

    run()
    assert min(seen["answered"], seen["refused"]) >= examples / 25


def test_text_from_the_grammar(write):
    def attempt(rng):
        grammar = Grammar(rng)
        return outcome(write(grammar.model()), property=grammar.property())

    fuzz(150, attempt)


def test_damaged_models(write):
    fuzz(100, lambda rng: outcome(write(damaged(Grammar(rng).model(), rng)), property="true"))


def test_damaged_property_files(write):
    model = write(WALK)
    fuzz(100, lambda rng: outcome(model, properties=write(damaged(PROPERTIES, rng), ".props")))


@pytest.mark.parametrize(
    ("option", "text"),
    [("const", "N=2*2,p=0.5"), ("label", "near=x+1>y-2"), ("features", "min(x,4)/2,y+1")],
)
def test_damaged_options(write, option, text):
    model, policy = write(GRID + "const N; const double p;"), grid_policy()
    sound = {"const": "N=1,p=1", "property": "Pmax=? [ F<=N x>p ]", "policy": policy}
    fuzz(60, lambda rng: outcome(model, **sound | {option: damaged(text, rng)}))


def test_any_json_in_a_binding(write):
    model, options = write(GRID), {"policy": grid_policy(), "property": 'P=? [ F "goal" ]'}
    fuzz(200, lambda rng: outcome(model, binding=write(binding_text(rng), ".json"), **options))


@settings(max_examples=60)
@given(st.binary(max_size=40), st.sampled_from(["model", "properties", "binding"]))
def test_bytes_that_are_no_text_are_refused(write, content, role):
    files = {"model": write(GRID), role: write(b"\xff" + content)}
    with pytest.raises(InputError):
        secateur.check(**files, policy=grid_policy(), property="true")


def test_a_path_formula_may_fold_to_a_constant(value):
    assert value(WALK, 'Pmax=? [ X (true ? true : (F "goal")) ]') == 1


def test_an_integer_too_long_to_print_is_refused(value):
    with pytest.raises(InputError, match="outside its range"):
        value(WALK.replace("init 0", "init " + "*".join(["9" * 390] * 12)), "true")


def test_an_infinite_reward_is_refused_in_fractions_too(value):
    with pytest.raises(InputError, match="this reward is inf"):
        value(WALK.replace("s<2 : 1", "s<2 : 1/s"), "Smax=? [ s=2 ] + Rmin=? [ C ]")
