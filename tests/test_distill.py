"""`distill`, its exports, and the trees that it grows."""

import json
import runpy
import subprocess
import sys
from itertools import product

import numpy as np
import pytest
import stormpy as sp
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from samples import GRID, WALK, grid_policy, random_model, random_policy, table_policy
from sklearn.tree import DecisionTreeClassifier

import secateur
from secateur import InputError, NotKeptError, zoo
from secateur.cli import main
from secateur.surrogate.growing import Grower
from secateur.surrogate.sketches import Bins, leaves_of

GOAL = 'P=? [F "goal"]'


def by_storm(path, query):
    """The least and the greatest value, with nothing of ours between the text and the number."""
    program = sp.parse_prism_program(str(path))
    model = sp.build_model[float](program, options=sp.BuilderOptions(build_full=True))
    both = [query.replace("=?", f"{direction}=?") for direction in ("min", "max")]
    results = [sp.model_checking(model, sp.parse_property(each)) for each in both]
    return model.nr_states, [each.get_value(model.initial_states[0]) for each in results]


def test_a_taxi_needs_few_leaves_and_each_file_gives_the_reported_values(tmp_path, capsys):
    out, exports = (
        tmp_path / "tree.safetensors",
        [tmp_path / f"tree.{x}" for x in ("txt", "svg", "prism")],
    )
    command = ["distill", "zoo:taxi", "--policy", "zoo:taxi", "--out", str(out), "--json"]
    assert main([*command, *(f"--export={each}" for each in exports)]) == 0
    found = json.loads(capsys.readouterr().out)
    assert found["leaves"] <= 8
    assert [each["value"] for each in found["tree"]["results"]] == [1, 1, 0, 1]
    secateur.save_policy(policy := secateur.load_policy(out), tmp_path / "tree.onnx")
    check = [sys.executable, "-m", "secateur", "check", "zoo:taxi", "--json", "--policy", out]
    assert json.loads(subprocess.check_output(check)) == found["tree"]
    assert secateur.check("zoo:taxi", tmp_path / "tree.onnx").to_dict() == found["tree"]
    assert policy.provenance["verified"]["constants"] == zoo.find("zoo:taxi").constants
    assert (
        exports[0].read_text().count("else:") + exports[0].read_text().count("elif ")
        == found["leaves"] - 1
    )
    assert "<svg" in exports[1].read_text()
    assert secateur.inspect(out).policy["tree"]["leaves"] == found["leaves"]


@pytest.mark.parametrize("seed", range(9))
def test_the_prism_module_gives_the_trees_value_in_storm_alone(write, tmp_path, seed):
    text, module = random_model(seed, seed > 5), tmp_path / "tree.prism"
    queries = ['P=? ["safe" U<=7 "goal"]', "R=? [C<=9]"]
    policy = random_policy(seed, ["mask", "first", "stay"][seed % 3])
    result = secateur.distill(write(text), policy, queries, tolerance=0.01, export=module)
    for query, old, new in zip(queries, result.original.results, result.tree.results, strict=True):
        states, values = by_storm(write(f"{text}\n{module.read_text()}"), query)
        assert (states, values) == (result.tree.states, pytest.approx(new.numbers()))
        assert new.numbers() == pytest.approx(old.numbers(), abs=0.01, rel=0.01)


def test_the_module_avoids_what_storm_misreads(write, tmp_path):
    text = """mdp const double e = pow(0.95, 20); module m x : [-6..1] init -6;
    [a] x<-1-e -> (x'=mod(x+6,3)=0 ? x+1 : 1); [b] x<-1 -> (x'=mod(x+6,3)=0 ? 1 : x+1);
    [c] x=-1 -> (x'=0); endmodule label "goal" = x=0;"""
    options = {
        "features": "mod(x,3)",
        "variables": "mod(x,3)",
        "actions": "a,b,c",
        "disabled": "first",
    }
    module = tmp_path / "tree.prism"
    result = secateur.distill(
        write(text), lambda x: x * [0, 1, 0] + [0.5, 0, 0], GOAL, export=module, **options
    )
    assert result.tree.fallback_states
    assert by_storm(write(f"{text}\n{module.read_text()}"), GOAL) == (7, [1, 1])


def test_the_python_function_is_the_tree(write, tmp_path):
    model = write(GRID.replace("x", "lambda").replace("malambda", "max"))
    policy, export = grid_policy(5), tmp_path / "tree.py"
    result = secateur.distill(
        model, policy, GOAL, features="lambda,y", variables="lambda,y,y>lambda", export=export
    )
    act, actions = runpy.run_path(str(export))["act"], result.policy.binding.actions
    assert result.leaves > 1
    for x, y in product(range(5), repeat=2):
        best = result.policy.network.logits(np.float32([[x, y, y > x]])).argmax()
        assert act({"lambda": x, "y": y, "y>lambda": y > x}) == actions[best]


def test_agreement_is_weighted_by_visits(write):
    policy = table_policy(["wait", "go", "go", "go"], ["go", "wait"])
    result = secateur.distill(write(WALK), policy, 'P>=0.9 [F "goal"]')
    assert (result.leaves, result.tree.results[0].quantity) == (1, 1)
    assert result.agreement == pytest.approx(2 / 3)  # The network is twice in 0, and once in 1.
    exact = secateur.distill(write(WALK), policy, GOAL)
    assert (exact.leaves, exact.agreement) == (2, 1)


def test_variables_that_cannot_keep_the_value_give_no_tree(write):
    policy = table_policy(["wait", "go", "go", "go"], ["go", "wait"])
    with pytest.raises(NotKeptError, match="found no tree"):
        secateur.distill(write(WALK), policy, GOAL, variables="s>=2")
    with pytest.raises(InputError, match="integers and Booleans"):
        secateur.distill(write(WALK), policy, GOAL, variables="s/2")


def test_a_function_in_a_gymnasium_environment_becomes_a_tree_over_its_grid(tmp_path):
    best = np.eye(4)[[0, 3, 3, 3, 0, 0, 0, 0, 3, 1, 0, 0, 0, 2, 1, 0]]
    case = ("gym:FrozenLake-v1", lambda s: best[s[:, 0].astype(int)], 'P>=0.7 [F "goal"]')
    result = secateur.distill(*case, out=(out := tmp_path / "tree.safetensors"))
    assert [each.expression for each in result.policy.binding.features] == ["row", "col", "s"]
    assert secateur.check(case[0], out, case[2]) == result.tree
    assert result.leaves <= 7
    with pytest.raises(InputError, match="not a PRISM model"):
        secateur.distill(*case, export=tmp_path / "tree.prism")


def test_a_tree_loses_a_feature_as_a_network_does(write, tmp_path):
    policy = table_policy(["wait", "go", "go", "go"], ["go", "wait"])
    tree, out = (
        secateur.distill(model := write(WALK), policy, GOAL).policy,
        tmp_path / "cut.safetensors",
    )
    assert secateur.prune(model, tree, GOAL, "feature", out=out).points[0].results[0].value == 1
    assert secateur.check(model, out, GOAL).results[0].value == 1


def test_the_model_is_never_overwritten_and_a_damaged_tree_is_refused(write, tmp_path):
    with pytest.raises(InputError, match="this command reads it"):
        secateur.distill(model := write(GRID), grid_policy(5), GOAL, export=model)
    secateur.distill(model, grid_policy(5), GOAL, out=(out := tmp_path / "tree.safetensors"))
    with safe_open(out, "numpy") as file:
        header, tensors = file.metadata(), load_file(out)
    tensors["children"][0, 0] = 0
    save_file(tensors, out, header)
    with pytest.raises(InputError, match="do not form a tree"):
        secateur.load_policy(out)


def table(seed, rows=300):
    random = np.random.default_rng(seed)
    values = random.integers(0, 40, (rows, 4)).astype(float)
    return values, Bins.of(values, [np.unique(column)[:-1] for column in values.T]), random


@pytest.mark.parametrize("seed", range(5))
def test_on_plain_labels_the_first_test_is_that_of_scikit_learn(seed):
    values, bins, random = table(seed)
    labels = (values @ random.normal(size=(4, 3))).argmax(axis=1) ^ (random.random(300) < 0.1)
    tree = bins.tree(Grower(bins, 1 - np.eye(4)[labels], random).grown(1e-9), 4)
    theirs = DecisionTreeClassifier(max_depth=1).fit(values, labels).tree_
    assert np.array_equal(
        values[:, tree.column[0]] > tree.threshold[0],
        values[:, theirs.feature[0]] > theirs.threshold[0],
    )
    assert tree.is_whole(4, 4)
    assert np.array_equal(tree.act(values), labels)


@pytest.mark.parametrize("seed", range(5))
def test_improving_never_raises_the_cost_with_the_price_of_the_leaves(seed):
    values, bins, random = table(seed)
    costs = np.sin(values[:, :3] / 5) + random.random((300, 3))
    grower, totals = Grower(bins, costs, random), []
    sketch = grower.grown(1.0)
    for _ in range(6):
        totals.append(costs[range(300), bins.tree(sketch, 3).act(values)].sum() + leaves_of(sketch))
        sketch = grower.improved(sketch, 1.0, 0.5)
    assert (np.diff(totals) < 1e-9).all()
    assert totals[-1] < totals[0]
