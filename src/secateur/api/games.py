"""Opening an Atari game, and naming its objects."""

from numbers import Real

from secateur.api.inputs import Labels, label_texts
from secateur.api.options import require_whole
from secateur.environments.atari import Game
from secateur.errors import InputError
from secateur.sprites.cast import Cast
from secateur.surrogate.recording import LAST_ACTION


def open_game(env: str, sticky: float, seed: int, max_steps: int) -> Game:
    if not (isinstance(sticky, Real) and 0 <= float(sticky) < 1):
        raise InputError(f"--sticky is a probability from 0 to less than 1, not {sticky}")
    require_whole(0, 2**31 - 1, seed=seed)
    require_whole(1, max_steps=max_steps)
    game = Game(env, float(sticky), int(seed), int(max_steps))
    assert game.rom  # This refuses an unknown game.
    return game


def renamed(cast: Cast, name: Labels) -> Cast:
    names = {}
    for pair in label_texts(name):
        old, _, new = (part.strip() for part in pair.partition("="))
        if not (old and new) or new == LAST_ACTION:
            raise InputError(f"--name takes OLD=NEW, as in white1=ball, not {pair}")
        names[old] = new
    return cast.renamed(names)
