"""From a dataset to a small tree, with the measures of how far it can be trusted."""

from typing import Any, NamedTuple

import numpy as np

from secateur.errors import InputError
from secateur.policies.tree import Tree
from secateur.surrogate.fidelity import (
    Fidelity,
    Scores,
    measure_fidelity,
    sample_rows,
    step_to_show,
)
from secateur.surrogate.recording import TOO_LITTLE
from secateur.surrogate.small.datasets import Dataset, Subject
from secateur.surrogate.small.fitting import Fitter
from secateur.surrogate.small.reasons import Reasoner
from secateur.surrogate.small.results import Size, Stills, TreeResult

GOALS = ("imitate", "play")
_FIRST_SCORED = 15_000_000  # Far from every episode that is fitted on.


class Wishes(NamedTuple):
    """`scored` is a number of fresh episodes to score on, in place of the test episodes' starts.
    `shown` is the episode and step to picture, by default one of the first test episode."""

    leaves: int = 64
    goal: str = "imitate"
    last_action: bool = False
    scored: int | None = None
    shown: tuple[int, int] | None = None


def explain_small(
    data: Dataset, subject: Subject, wishes: Wishes, setting: dict[str, Any], stills: Stills
) -> TreeResult:
    if data.training_rows < 5:
        raise InputError(TOO_LITTLE)
    fitter = Fitter(data, wishes.last_action, setting["seed"])
    if wishes.goal == "play":
        tree, smaller = fitter.play(subject, wishes.leaves)
    else:
        tree, smaller = fitter.imitate(wishes.leaves)
    by_size = {each.leaves: _fidelity(data, each) for each in (*smaller, tree)}
    fresh = range(_FIRST_SCORED, _FIRST_SCORED + (wishes.scored or 0))
    own = subject.outcomes(fresh) if fresh else data.test_outcomes
    numbers, reasoner = fresh or data.test_episodes, Reasoner(data, tree)
    random = np.random.default_rng(setting["seed"])
    episode, step = step_to_show(data, wishes.shown)
    (still,) = stills(reasoner, episode, [step])
    return TreeResult(
        goal=wishes.goal,
        fidelity=by_size[tree.leaves],
        curve=tuple(Size(leaves, each.accuracy, each.changes) for leaves, each in by_size.items()),
        score=Scores.of(own, subject.outcomes(numbers, tree), subject.by_chance(numbers)),
        scored=len(numbers),
        objects=reasoner.ranking(sample_rows(data, data.training_rows, len(data), random)),
        still=still,
        setting=setting,
        surrogate=subject.player(tree),
        reasoner=reasoner,
        stills=stills,
    )


def _fidelity(data: Dataset, tree: Tree) -> Fidelity:
    tested = np.arange(data.training_rows, len(data))
    return measure_fidelity(data, data.taken(tree.act(data.features[tested]), tested))
