"""Opening an Atari game, and naming its objects."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

from secateur.api.options import Labels, listed, require_whole
from secateur.api.simulators import require_episodes
from secateur.environments.atari import Game, find_rom
from secateur.errors import InputError
from secateur.sprites.cast import Cast
from secateur.surrogate.recording import LAST_ACTION

ROLLOUTS: dict[str, Any] = {"sticky": 0.25, "seed": 0, "max_steps": 3000, "episodes": 30}
"""The options for playing a game, with their defaults."""


def plan_rollouts(env: str, stated: Mapping[str, Any]) -> tuple[Game, int]:
    """The game, and the number of episodes."""
    sticky, seed, max_steps, episodes = (stated.get(key, usual) for key, usual in ROLLOUTS.items())
    game = open_game(env, sticky, seed, max_steps)
    require_episodes(episodes, max_steps)
    return game, int(episodes)


def open_game(env: str, sticky: float, seed: int, max_steps: int) -> Game:
    if not (isinstance(sticky, Real) and 0 <= float(sticky) < 1):
        raise InputError(f"--sticky is a probability from 0 to less than 1, not {sticky}")
    require_whole(0, 2**31 - 1, seed=seed)
    require_whole(1, max_steps=max_steps)
    find_rom(env)  # This refuses an unknown game.
    return Game(env, float(sticky), int(seed), int(max_steps))


def renamed(cast: Cast, name: Labels) -> Cast:
    names = {}
    for pair in listed(name):
        old, _, new = (part.strip() for part in pair.partition("="))
        if not (old and new) or new == LAST_ACTION:
            raise InputError(f"--name takes OLD=NEW, as in white1=ball, not {pair}")
        names[old] = new
    return cast.renamed(names)
