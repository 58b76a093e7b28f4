"""How often the tree agrees with the agent, beside what would look as good with no insight."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from secateur.arrays import Bools, Floats, Ints
from secateur.environments.outcomes import Outcome
from secateur.surrogate.recording import Recording

FEWEST_UNSEEN, _SAMPLED_STATES = 100, 200
_LEAST_PROBABILITY = 1e-15  # As the published cross-entropies were clipped.


class Mean(NamedTuple):
    """A mean, and the standard deviation over folds or episodes, where there are several."""

    mean: float
    spread: float | None

    @classmethod
    def of(cls, values: ArrayLike) -> Self:
        spread = float(np.asarray(values).std(ddof=1)) if np.size(values) > 1 else None
        return cls(float(np.asarray(values).mean()), spread)


class Scores(NamedTuple):
    """What each scores when it plays alone."""

    agent: Mean
    tree: Mean
    random: Mean

    @classmethod
    def of(cls, *players: Iterable[Outcome]) -> Self:
        return cls._make(Mean.of([outcome.score for outcome in each]) for each in players)

    def account(self) -> dict[str, Any]:
        """Its part of a result's JSON."""
        scores = self._asdict().items()
        return {
            "score": {player: score.mean for player, score in scores},
            "score_spread": {player: score.spread for player, score in scores},
        }


class Agreement(NamedTuple):
    accuracy: Mean
    cross_entropy: Mean

    @classmethod
    def over(cls, parts: Iterable[tuple[Floats, Ints]]) -> Self:
        """Each part is some rows' probabilities, and the actions that the agent chose."""
        accuracies, entropies = [], []
        for probabilities, actions in parts:
            given = probabilities[np.arange(len(actions)), actions]
            accuracies.append(np.mean(probabilities.argmax(axis=1) == actions))
            entropies.append(np.mean(np.log(1 / np.maximum(given, _LEAST_PROBABILITY))))
        return cls(Mean.of(accuracies), Mean.of(entropies))


@dataclass(frozen=True)
class Fidelity:
    """Shares of the test rows. `leaked` rows have the screens of a training row, as do the steps
    before them. `unseen` is the accuracy on the `unseen_rows`, which are neither leaked nor frozen,
    or None if they are too few. The trivial predictors are scored on those rows, or else on all.

    `changes` is the accuracy on those of the same rows where the agent changes its action.
    `frozen` is a share of all steps, and `cut_short` of all episodes.
    """

    all: float
    unseen: float | None
    majority: float
    repeat: float
    leaked: float
    rows: int
    unseen_rows: int
    frozen: float
    cut_short: float
    changes: float | None

    @property
    def accuracy(self) -> float:
        """On the rows that the trivial predictors are scored on."""
        return self.all if self.unseen is None else self.unseen

    @property
    def judged_on(self) -> str:
        return "all" if self.unseen is None else "unseen"

    @property
    def verdict(self) -> str:
        rival = "repeating the last action"
        if self.majority >= self.repeat:
            rival = "always taking the commonest action"
        accuracy = self.accuracy
        margin = accuracy - max(self.majority, self.repeat)
        figures = f"{accuracy:.1%} against {accuracy - margin:.1%}"
        too_few = (
            f"{self.unseen_rows:,} of {self.rows:,} test rows are neither frozen nor copies of "
            f"training rows, and it takes {FEWEST_UNSEEN} to judge"
        )
        if margin <= 0:
            rows = f"on all rows; {too_few}" if self.unseen is None else "on unseen rows"
            return f"The tree does no better than {rival}: {figures} {rows}."
        if self.unseen is None:
            return f"The tree's accuracy of {accuracy:.1%} shows nothing: {too_few}."
        # Twice the standard error, were the rows and the two predictors independent.
        if margin < 2 * (2 * accuracy * (1 - accuracy) / self.unseen_rows) ** 0.5:
            return f"The tree does no better than {rival}, within chance: {figures} on unseen rows."
        return f"The tree beats {rival} by {100 * margin:.1f} points: {figures} on unseen rows."


def measure_fidelity(table: Recording, predicted: Ints) -> Fidelity:
    """`predicted` has an action for each test row."""
    split, moments = table.training_rows, _moments(table)
    leaked, frozen = np.isin(moments[split:], moments[:split]), frozen_rows(table)
    unseen = ~leaked & ~frozen[split:]
    enough = np.count_nonzero(unseen) >= FEWEST_UNSEEN
    judged = unseen if enough else np.ones_like(unseen)
    chosen, before = table.action[split:], _one_step_before(table, table.action)[split:]

    def accuracy(guess: Ints | np.integer, rows: Bools = judged) -> float:
        return float(np.mean((chosen == guess)[rows]))

    changes = judged & (chosen != before)
    return Fidelity(
        all=float(np.mean(chosen == predicted)),
        unseen=accuracy(predicted) if enough else None,
        changes=accuracy(predicted, changes) if changes.any() else None,
        majority=accuracy(np.bincount(table.action[:split]).argmax()),
        repeat=accuracy(before),
        leaked=float(leaked.mean()),
        rows=len(predicted),
        unseen_rows=int(unseen.sum()),
        frozen=float(frozen.mean()),
        cut_short=float(np.mean([not outcome.finished for outcome in table.outcomes])),
    )


def frozen_rows(table: Recording) -> Bools:
    """Where the screens have not changed, or go round in a loop: this step and the one before
    were seen earlier in the episode."""
    episodes = np.repeat(np.arange(len(table.outcomes)), np.diff(table.first_row))
    looping = np.ones(len(table), bool)
    looping[np.unique(_moments(table) * len(table.outcomes) + episodes, return_index=True)[1]] = 0
    return np.asarray(looping | (table.screen == _one_step_before(table, table.screen)))


def _moments(table: Recording) -> Ints:
    """A number for each row, equal where its screens and those of the step before are."""
    now = np.unique(table.screen, return_inverse=True)[1] + 1
    return np.unique(now * (len(now) + 1) + _one_step_before(table, now), return_inverse=True)[1]


def _one_step_before(table: Recording, values: Ints) -> Ints:
    """0 at the start of an episode."""
    before = np.roll(values, 1)
    before[table.first_row[:-1]] = 0
    return before


def sample_rows(table: Recording, first: int, end: int, random: np.random.Generator) -> Ints:
    """Some rows in order, none of them frozen. An episode's first row never is."""
    rows = first + np.flatnonzero(~frozen_rows(table)[first:end])
    return np.sort(random.permutation(rows)[:_SAMPLED_STATES])


def step_to_show(table: Recording, asked: tuple[int, int] | None) -> tuple[int, int]:
    """By default, halfway through the steps of the first test episode that are not frozen."""
    if asked:
        episode, step = asked
        return episode, min(step, table.outcomes[episode].steps - 1)  # No one knew its length.
    episode = table.test_episodes.start
    steps = np.flatnonzero(~frozen_rows(table)[slice(*table.first_row[episode : episode + 2])])
    return episode, int(steps[len(steps) // 2])
