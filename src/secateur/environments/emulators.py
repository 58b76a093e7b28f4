"""ale-py's emulators, each loaded once and used for many episodes.

ale-py takes a seed only as it loads a game, which takes as long as a thousand frames. In nearly
every game that seed decides nothing but which actions stick. So those are drawn here, from the
numbers that ale-py would draw, and an episode is frame for frame what a new emulator would play.
"""

import atexit
import weakref
from collections.abc import Iterator
from functools import cache
from itertools import repeat

import numpy as np
from ale_py import Action, ALEInterface, LoggerMode

_FRAMES_PER_DRAW = 1024


class Emulator:
    """A game that has just been reset. Play it with `act`, and read it from `ale`, which another
    episode may get once this object is gone."""

    def __init__(self, rom: str, seed: int, sticky: float) -> None:
        if (shelf := _shelf(rom)).reusable:
            self.ale, self._sticks = shelf.lend(self), _sticks(seed, sticky)
        else:
            self.ale, self._sticks = load(rom, seed, sticky), repeat(False)
        self.ale.reset_game()
        self._held = Action.NOOP

    def act(self, action: Action) -> int:
        """Play one frame, and give its reward."""
        if not next(self._sticks):
            self._held = action
        return self.ale.act(self._held)


def minimal_actions(rom: str) -> list[Action]:
    return _shelf(rom).actions


def load(rom: str, seed: int, sticky: float) -> ALEInterface:
    ALEInterface.setLoggerMode(LoggerMode.Error)
    ale = ALEInterface()
    ale.setInt("random_seed", seed)
    ale.setFloat("repeat_action_probability", sticky)
    ale.loadROM(rom)
    return ale


class _Shelf:
    """The idle emulators of one game. They are not `reusable` if its reset draws on the seed, as
    in Berzerk and Double Dunk."""

    def __init__(self, rom: str) -> None:
        ale = load(rom, 0, 0)
        self._rom, self._idle, self._loaded = rom, [ale], ale.cloneState()
        self.actions = ale.getMinimalActionSet()
        undrawn = ale.cloneState(include_rng=True)
        ale.reset_game()
        ale.restoreState(self._loaded)
        self.reusable = ale.cloneState(include_rng=True).equals(undrawn)

    def lend(self, borrower: object) -> ALEInterface:
        """As it was when it had just been loaded, but for its screens, which a reset clears."""
        try:
            ale = self._idle.pop()
        except IndexError:
            ale = load(self._rom, 0, 0)
        ale.restoreState(self._loaded)
        weakref.finalize(borrower, self._idle.append, ale)
        return ale


_shelf = cache(_Shelf)
atexit.register(_shelf.cache_clear)  # ale-py reports each emulator that is left as a leak.


def _sticks(seed: int, sticky: float) -> Iterator[bool]:
    """Whether each frame repeats the action before. ale-py draws one word of the Mersenne Twister
    for each of two players, and holds the chance as a float32."""
    twister, bound = np.random.RandomState(seed), float(np.float32(sticky)) * 2**32
    while True:
        words = twister.randint(2**32, size=(_FRAMES_PER_DRAW, 2), dtype=np.uint32)
        yield from (words[:, 0] < bound).tolist()
