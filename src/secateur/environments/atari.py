"""Atari games on ale-py. A step holds one action of the game's minimal set for four frames."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from ale_py import Action, roms
from ale_py.registration import rom_id_to_name

from secateur.arrays import Array
from secateur.environments.emulators import Emulator, minimal_actions
from secateur.errors import InputError, suggest

FRAMES_PER_STEP = 4
NOOP = 0

_TWO_PLAYERS_ONLY = {"combat", "joust", "maze_craze", "warlords"}
_FIRST_SEED, _SEEDS_APART = 1000, 100_003
_NOOP_STARTS = 30


def find_rom(game: str) -> str:
    """The file for an id such as ALE/Pong-v5."""
    names = [rom for rom in roms.get_all_rom_ids() if rom not in _TWO_PLAYERS_ONLY]
    known = {f"ALE/{rom_id_to_name(rom)}-v5": rom for rom in names}
    if game not in known:
        name = game.rpartition("/")[2].partition("-")[0].removesuffix("NoFrameskip")
        raise InputError(f"unknown game {game}. {suggest(f'ALE/{name}-v5', known)}")
    return str(roms.get_rom_path(known[game]))


@dataclass(frozen=True)
class Game:
    """Episode k begins with k mod 30 no-op frames, and has an emulator seed of its own.

    `sticky` is the chance that a frame repeats the action before it. An episode covers all lives.
    """

    id: str
    sticky: float
    seed: int
    max_steps: int

    @cached_property
    def rom(self) -> str:
        return find_rom(self.id)

    @cached_property
    def actions(self) -> tuple[str, ...]:
        return tuple(action.name for action in minimal_actions(self.rom))

    def emulator(self, episode: int) -> Emulator:
        seed = (_FIRST_SEED + _SEEDS_APART * self.seed + episode) % 2**31
        return Emulator(self.rom, seed, self.sticky)


class Episode:
    """With `restarts`, it acts as Stable-Baselines3's wrapper does: it presses FIRE and then the
    next action at the start and, after a no-op step, whenever a life is lost.

    It is `fresh` where the agent must start with an empty memory.
    """

    def __init__(self, game: Game, number: int, restarts: bool) -> None:
        self.number, self._max_steps, self._restarts = number, game.max_steps, restarts
        self._emulator = emulator = game.emulator(number)
        self._actions = minimal_actions(game.rom)
        self._presses = [1, 2] if restarts and self._actions[1].name == "FIRE" else []
        self.score, self.fresh, self.lost_life = 0, True, False
        self.chosen: list[int] = []
        for _ in range(number % _NOOP_STARTS):
            self.score += emulator.act(Action.NOOP)
        self.screens: Array = np.stack([emulator.ale.getScreenRGB()] * 2)
        self._lives = 0
        self._press(self._presses)

    @property
    def steps(self) -> int:
        return len(self.chosen)

    @property
    def finished(self) -> bool:
        return bool(self._emulator.ale.game_over())

    @property
    def over(self) -> bool:
        return self.steps >= self._max_steps or self.finished

    def step(self, action: int) -> None:
        """Leave the last two frames in `screens`."""
        self.chosen.append(action)
        self._hold(action)
        before, self._lives = self._lives, self._emulator.ale.lives()
        self.lost_life = 0 < self._lives < before
        self.fresh = self._restarts and self.lost_life
        if self.fresh:
            self._press([NOOP, *self._presses])

    def _press(self, actions: list[int]) -> None:
        for action in actions:
            self._hold(action)
        self._lives = self._emulator.ale.lives()

    def _hold(self, action: int) -> None:
        for remaining in range(FRAMES_PER_STEP - 1, -1, -1):
            self.score += self._emulator.act(self._actions[action])
            if remaining < 2:
                self._emulator.ale.getScreenRGB(self.screens[1 - remaining])
