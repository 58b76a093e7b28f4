"""From a dataset to a small tree, with the measures of how far it can be trusted."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from secateur.errors import InputError
from secateur.policies.tree import Tree
from secateur.surrogate.fidelity import Mean, Scores, lively_step, measure_fidelity, sample_rows
from secateur.surrogate.small.counterfactuals import Counterfactual
from secateur.surrogate.small.datasets import Dataset, Subject
from secateur.surrogate.small.fitting import Fitter
from secateur.surrogate.small.reasons import Reasoner
from secateur.surrogate.small.results import Size, Still, TreeResult

GOALS = ("imitate", "play")
_FILMED = 1000
_FIRST_SCORED = 15_000_000  # Far from every episode that is fitted on.


class Wishes(NamedTuple):
    """`scored` is a number of fresh episodes to score on, in place of the test episodes' starts.
    `shown` is the episode and step to picture, by default one of the first test episode."""

    leaves: int = 64
    goal: str = "imitate"
    last_action: bool = False
    scored: int | None = None
    shown: tuple[int, int] | None = None


def steps_around(data: Dataset, episode: int, step: int) -> range:
    steps = data.outcomes[episode].steps
    first = max(min(step - _FILMED // 2, steps - _FILMED), 0)
    return range(first, min(first + _FILMED, steps))


def explain_small(
    data: Dataset,
    subject: Subject,
    wishes: Wishes,
    setting: dict[str, Any],
    counterfactual: Callable[[Tree, int, int], Counterfactual | None],
) -> TreeResult:
    if data.training_rows < 5:
        raise InputError("too little was played to fit a tree. Raise --episodes or --max-steps.")
    fitter, split = Fitter(data, wishes.last_action, setting["seed"]), data.training_rows
    playing = wishes.goal == "play"
    tree, smaller = (
        fitter.play(subject, wishes.leaves) if playing else fitter.imitate(wishes.leaves)
    )
    tested = np.arange(split, len(data))
    by_size = {
        t.leaves: measure_fidelity(data, data.taken(t.act(data.features[tested]), tested))
        for t in (*smaller, tree)
    }
    fresh = wishes.scored and range(_FIRST_SCORED, _FIRST_SCORED + wishes.scored)
    own = subject.outcomes(fresh) if fresh else data.outcomes[data.test_episodes.start :]
    numbers, reasoner = fresh or data.test_episodes, Reasoner(data, tree)
    outcomes = (own, subject.outcomes(numbers, tree), subject.by_chance(numbers))
    episode, step = wishes.shown or lively_step(data)
    step = min(step, data.outcomes[episode].steps - 1)  # No one could know its length before.
    return TreeResult(
        goal=wishes.goal,
        fidelity=by_size[tree.leaves],
        curve=tuple(
            Size(k, f.all if f.unseen is None else f.unseen, f.changes) for k, f in by_size.items()
        ),
        score=Scores._make(Mean.of([outcome.score for outcome in each]) for each in outcomes),
        scored=len(numbers),
        objects=reasoner.ranking(
            sample_rows(data, split, len(data), np.random.default_rng(setting["seed"]))
        ),
        shown=reasoner.why(episode, step),
        shown_counterfactual=counterfactual(tree, episode, step),
        setting=setting,
        surrogate=subject.player(tree),
        reasoner=reasoner,
        counterfactual=partial(counterfactual, tree),
        film=lambda: (
            Still(reasoner.why(episode, k), counterfactual(tree, episode, k))
            for k in steps_around(data, episode, step)
        ),
    )
