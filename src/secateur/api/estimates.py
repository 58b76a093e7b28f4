"""`check` and `prune` of an agent on an Atari game, which can only be played."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from secateur.api.agents import open_agent
from secateur.api.factories import Arguments
from secateur.api.games import open_game, renamed
from secateur.api.inputs import Labels, Names
from secateur.api.options import refuse_options
from secateur.api.simulators import read_measures
from secateur.checking.measures import EstimateResult, estimates
from secateur.errors import InputError, require_one_of
from secateur.policies.pixels.protocol import CheckedAgent
from secateur.progress import progress
from secateur.pruning.plan import Cut
from secateur.pruning.results import Point, PruneResult
from secateur.pruning.sweep import ranked
from secateur.sprites.cast import Cast
from secateur.surrogate.rollouts import outcomes_of
from secateur.surrogate.small.audition import audition
from secateur.surrogate.small.blinding import Blinded


class GameTrial:
    def __init__(
        self,
        env: str,
        policy: object,
        measure: Names,
        *,
        episodes: int = 30,
        max_steps: int = 3000,
        seed: int = 0,
        sticky: float = 0.25,
        policy_arg: Arguments = None,
        preprocessing: str | None = None,
        white: int | None = None,
        **others: Any,
    ) -> None:
        refuse_options(others, (), "a game")
        self._game = open_game(env.removeprefix("gym:"), sticky, seed, max_steps)
        self._measures, self._episodes = read_measures(measure, episodes, max_steps), episodes
        if any(each.kind == "ever" for each in self._measures):
            raise InputError("a condition is about a vector observation, and a game has pixels")
        if policy is None:
            raise InputError("add --policy: a measure is estimated by letting it play")
        self._agent = open_agent(policy, self._game, policy_arg, preprocessing, white)

    def check(self, cast: Cast | None = None, erased: int = 0) -> EstimateResult:
        """With a cast, one of its kinds is erased from the agent's view."""
        game = self._game

        def disguise(agent: CheckedAgent) -> CheckedAgent:
            if not cast:
                return agent
            return CheckedAgent(Blinded(agent, cast, erased), agent.name, game.actions)

        outcomes = outcomes_of(game, self._agent, range(self._episodes), [cast, erased], disguise)
        found = estimates(self._measures, outcomes, {}, game.seed)
        cut_short = float(np.mean([not each.finished for each in outcomes]))
        return EstimateResult(found, self._episodes, game.max_steps, cut_short, game.seed, "greedy")

    def prune(self, cut: Sequence[str], name: Labels) -> PruneResult[EstimateResult]:
        """Erase each kind of object in turn."""
        cast = renamed(audition(self._game, self._agent), name)
        for each in cut:
            require_one_of("object", each, cast.names)
        before, points, kinds = self.check(), [], list(dict.fromkeys(cut)) or cast.names
        with progress("erasing", "objects", len(kinds)) as bar:
            for kind in kinds:
                found = self.check(cast, cast.names.index(kind))
                points.append(Point(**vars(Cut("feature", 1, feature=kind)), check=found))
                bar.update()
        return ranked(before, points)
