"""The rows of a game's episodes while they are played side by side."""

from array import array
from collections import defaultdict

import numpy as np
from numpy.typing import ArrayLike
from xxhash import xxh3_64_intdigest

from secateur.arrays import Array
from secateur.environments.atari import NOOP, Episode


def screen_hash(screens: Array) -> int:
    return xxh3_64_intdigest(screens.data)


def last_action(episode: Episode) -> int:
    return NOOP if episode.fresh else episode.chosen[-1]


class Log:
    """Its columns are `last_action`, `screen` and those named, each with a type code of `array`.

    They grow in place. Thousands of small arrays, made between the agent's large ones, would keep
    the heap from reusing those.
    """

    def __init__(self, **codes: str) -> None:
        self._codes = {"last_action": "b", "screen": "Q", **codes}
        self._episodes: dict[int, dict[str, array[int]]] = defaultdict(
            lambda: {name: array(code) for name, code in self._codes.items()}
        )

    def begin_row(self, episode: Episode, **cells: ArrayLike) -> None:
        self.add(episode, last_action=last_action(episode), screen=screen_hash(episode.screens))
        self.add(episode, **cells)

    def add(self, episode: Episode, **cells: ArrayLike) -> None:
        columns = self._episodes[episode.number]
        for name, cell in cells.items():
            columns[name].frombytes(np.asarray(cell, self._codes[name]).tobytes())

    def columns(self) -> dict[str, Array]:
        """Each is flat, with one episode after another."""
        episodes = self._episodes.values()
        return {name: np.concatenate([each[name] for each in episodes]) for name in self._codes}
