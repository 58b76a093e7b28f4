"""Random models and networks, against Storm's own builder and a net in plain numpy."""

import numpy as np
import pytest
import stormpy as sp
from samples import (
    ACTIONS,
    GRID,
    VARIABLES,
    binding,
    grid_policy,
    plain_scores,
    random_model,
    random_network,
)

import secateur

QUERIES = [
    'P{}=? [F "goal"]',
    'P{}=? ["safe" U "goal"]',
    'P{}=? ["safe" U<=7 "goal"]',
    'P{}=? [G "safe"]',
    'P{}=? [X "goal"]',
    'P{}=? [G F "goal"]',
    'P{}=? [F ("goal" & (X !"safe"))]',
    'Rmin=? [F "goal" | !"safe" | "deadlock"]',  # On some seeds, Rmax takes Storm minutes.
    "R{}=? [C<=9]",
    'LRA{}=? ["goal"]',
]


def storms_model(path, network, rule):
    """The whole MDP, less the choices that the network filters out; and where the rule acted."""
    program = sp.parse_prism_program(str(path))
    mdp = sp.build_model[float](program, options=sp.BuilderOptions(build_full=True))
    if network is None:
        return mdp
    columns = {v.name: v for v in mdp.state_valuations.get_all_variables()}
    values = [mdp.state_valuations.get_values_states(columns[name]) for name in VARIABLES]
    start, rows = mdp.nondeterministic_choice_indices, []
    for state, scores in enumerate(plain_scores(network, np.transpose(values))):
        labels = {
            row: min(mdp.choice_labeling.get_labels_of_choice(row), default="")
            for row in range(start[state], start[state + 1])
        }
        ranked = [ACTIONS[k] for k in np.argsort(-scores, kind="stable")]
        wishes = ranked if rule == "mask" else [ranked[0], *ACTIONS]
        pick = next((action for action in wishes if action in labels.values()), None)
        rows += [row for row, label in labels.items() if label == pick or label not in ACTIONS]
    bits = sp.datastructures.BitVector
    return sp.transformations.build_submodel(
        mdp, bits(mdp.nr_states, True), bits(mdp.nr_choices, rows), keep_unreachable_states=False
    ).model


def storms_value(model, formula):
    return sp.model_checking(model, sp.parse_property(formula)).get_value(model.initial_states[0])


@pytest.mark.parametrize("seed", range(27))
def test_a_check_agrees_with_storms_own_route(write, seed):
    rule = ["mask", "first"][seed % 2]
    path = write(random_model(seed, uncontrolled=seed % 3 == 0))
    network = random_network([6, 16, 16, 3], seed) if seed % 9 else None
    policy = network and secateur.Policy(network, binding(VARIABLES, ACTIONS, rule))
    model = storms_model(path, network, rule)
    queries = [query.format(direction) for query in QUERIES for direction in ("min", "max")]
    expected = [storms_value(model, query) for query in queries]
    for engine in ("auto", "storm"):
        result = secateur.check(path, policy, queries, engine=engine)
        sizes = (result.states, result.choices, result.transitions)
        assert sizes == (model.nr_states, model.nr_choices, model.nr_transitions)
        # On an MDP, Storm takes an LTL minimum as 1 less a maximum, so its error is absolute.
        assert [a.value for a in result.results] == pytest.approx(expected, rel=1e-5, abs=1e-6)


@pytest.mark.parametrize("policy", [grid_policy(), None])
def test_an_exported_chain_gives_storm_the_same_values(write, tmp_path, policy):
    model = write(GRID + "rewards x>1 : 0.5; [north] true : y; endrewards")
    queries, file = ['Pmax=? [F<=9 "hole"]', "Rmin=? [C<=9]"], tmp_path / "chain.drn"
    result = secateur.check(model, policy, queries, export=file)
    loaded = sp.build_model_from_drn(str(file))
    assert loaded.nr_states == result.states == file.read_text().count("//[x=")
    expected = [storms_value(loaded, query) for query in queries]
    assert [answer.value for answer in result.results] == pytest.approx(expected, rel=1e-9)
