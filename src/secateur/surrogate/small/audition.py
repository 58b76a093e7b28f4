"""A little play, at random and by the agent, from which a game's objects are found."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import count, islice

import numpy as np

from secateur.arrays import Ints
from secateur.environments.atari import Episode, Game
from secateur.policies.pixels.protocol import CheckedAgent
from secateur.sprites.cast import Cast
from secateur.sprites.casting import Glimpse, find_cast
from secateur.sprites.scenery import Scenery
from secateur.surrogate.rollouts import play

_FIRST_EPISODE = 20_000_000  # Far from those that are fitted or tested.
_SCENERY_STEPS, _RANDOM_STEPS, _LONGEST = 1200, 3000, 600
_AGENT_EPISODES, _AGENT_STEPS = 2, 1000
_HELD = 6  # For so many steps a random action is held on average, so that a slow player shows it.


def audition(game: Game, agent: CheckedAgent | None) -> Cast:
    colours, wandered = _wander(replace(game, max_steps=_LONGEST))
    scenery, played = Scenery(colours), defaultdict(list)

    def watch(episode: Episode) -> None:
        played[episode.number].append(_glimpse(scenery, episode))

    if agent:
        short = replace(game, max_steps=min(game.max_steps, _AGENT_STEPS))
        play(short, agent, range(_FIRST_EPISODE - _AGENT_EPISODES, _FIRST_EPISODE), watch)
    return find_cast(scenery, [*wandered, *played.values()])


@lru_cache(maxsize=1)
def _wander(game: Game) -> tuple[Ints, list[list[Glimpse]]]:
    """The scenery's colours, and the episodes of random play. They are the same for every agent."""
    wandering, episodes = _at_random(game), defaultdict(list)
    screens = [each.screens[1].copy() for each in islice(wandering, 0, _SCENERY_STEPS, 10)]
    scenery = Scenery.of(np.array(screens))
    for episode in islice(wandering, _RANDOM_STEPS):
        episodes[episode.number].append(_glimpse(scenery, episode, episode.chosen[-1]))
    return scenery.colours, list(episodes.values())


def _glimpse(scenery: Scenery, episode: Episode, action: int = -1) -> Glimpse:
    first, last = map(scenery.runs, episode.screens)
    return Glimpse(first, last, action)


def _at_random(game: Game) -> Iterator[Episode]:
    random = np.random.default_rng(game.seed)
    for number in count(_FIRST_EPISODE):
        episode, action = Episode(game, number, False), 0
        while not episode.over:
            if random.random() < 1 / _HELD:
                action = int(random.integers(len(game.actions)))
            episode.step(action)
            yield episode
