"""A result does not depend on the number of threads."""

import numpy as np
import pytest
from samples import ACTIONS, random_model, random_policy

import secateur
from secateur import InputError, LimitError, threads
from secateur.api.cases import Case
from secateur.environments import drafts, space

WIDE = """dtmc
module m
  x : [0..{top}]; y : [0..{top}]; far : [0..1000000000000];
  [] true -> 0.25:(x'=mod(7*x+y+1, 400)) + 0.25:(y'=mod(x*y+3, 400)) + 0.5:(y'={update});
endmodule
"""


@pytest.fixture
def eager(monkeypatch):
    """Drafts so small that little models use them, and overflow them."""
    monkeypatch.setattr(space, "_WORTH_A_THREAD", 2)
    monkeypatch.setattr(space, "_STATES_PER_CALL", 4)
    monkeypatch.setattr(drafts, "_ENTRIES", 100)


def explored(model, count):
    with threads.using(count):
        (whole := Case(model, None, {}, needed=False).space()).expand_all()
    graph, rows = whole.graph, whole.graph.counts[1]
    entries = graph.row_start[rows]
    parts = (graph.keys[: len(whole)], graph.slots[: len(whole)], graph.row_start[:rows])
    return *parts, graph.row_action[:rows], graph.targets[:entries], graph.probabilities[:entries]


@pytest.mark.parametrize("seed", range(12))
def test_any_number_of_threads_builds_the_same_graph(write, eager, seed):
    model = write(random_model(seed, uncontrolled=seed % 2))
    np.testing.assert_equal(explored(model, 2 + seed % 3), explored(model, 1))
    options = {"property": 'Pmax=? [ F "goal" ]', "actions": ACTIONS}
    alone, together = (
        secateur.check(model, random_policy(seed), jobs=n, **options) for n in (1, 3)
    )
    assert alone == together


def test_so_does_a_large_model_with_hashed_states(write):
    model = write(WIDE.format(top=399, update="mod(y+1, 400)"))
    alone = explored(model, 1)
    assert len(alone[0]) == 400**2
    np.testing.assert_equal(explored(model, 3), alone)


def test_threads_report_the_same_fault_and_obey_the_limit(write):
    model, messages = write(WIDE.format(top=399, update="y+1")), set()
    for jobs in (1, 4):
        with pytest.raises(InputError, match="sets y to 400") as caught:
            secateur.check(model, property="true", jobs=jobs)
        messages.add(str(caught.value))
    assert len(messages) == 1
    with pytest.raises(LimitError, match="more than 100,000 reachable"):
        secateur.check(
            write(WIDE.format(top=399, update="y")), None, "true", jobs=4, max_states=10**5
        )


@pytest.mark.parametrize("options", [{}, {"epsilon": 0.1}])
def test_values_agree_to_the_last_bit(options):
    asked = ['P=? [ F<=30 "collision" ]', 'R=? [ F "collision" ]', "R=? [ C<=10 ]"]
    results = [
        secateur.check("zoo:avoidance", "zoo:avoidance", asked, jobs=jobs, **options)
        for jobs in (1, 3)
    ]
    assert results[0] == results[1]
