"""`check` and `prune` of an agent on an Atari game, which can only be played."""

from collections.abc import Sequence
from typing import Any

from secateur.api.agents import open_agent
from secateur.api.factories import Arguments
from secateur.api.games import ROLLOUTS, plan_rollouts, renamed
from secateur.api.options import Labels, Names, refuse_options
from secateur.api.simulators import read_measures, require_player
from secateur.checking.control import GREEDY
from secateur.checking.measures import EstimateResult, estimate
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
        policy_arg: Arguments = None,
        preprocessing: str | None = None,
        white: int | None = None,
        **stated: Any,
    ) -> None:
        refuse_options(stated, ROLLOUTS, "a game")
        self._game, self._episodes = plan_rollouts(env.removeprefix("gym:"), stated)
        self._measures = read_measures(measure, self._game.max_steps)
        if any(each.kind == "ever" for each in self._measures):
            raise InputError("a condition is about a vector observation, and a game has pixels")
        require_player(policy)
        self._agent = open_agent(policy, self._game, policy_arg, preprocessing, white)

    def check(self, cast: Cast | None = None, erased: int = 0) -> EstimateResult:
        """With a cast, one of its kinds is erased from the agent's view."""
        game = self._game

        def disguise(agent: CheckedAgent) -> CheckedAgent:
            if not cast:
                return agent
            return CheckedAgent(Blinded(agent, cast, erased), agent.name, game.actions)

        outcomes = outcomes_of(game, self._agent, range(self._episodes), [cast, erased], disguise)
        return estimate(self._measures, outcomes, {}, game.max_steps, game.seed, GREEDY)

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
