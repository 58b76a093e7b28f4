"""The emulators of a training run, in this process or each in one of its own.

A console is sent an order, and its answer is fetched later, so that several can work at once.
"""

import multiprocessing
import signal
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import NamedTuple

from secateur.arrays import Array
from secateur.environments.atari import Episode, Game
from secateur.policies.pixels.stacks import grey_frame

PREPROCESSING = "gymnasium"
_SIZE = (84, 84)


class Order(NamedTuple):
    """Play some actions, after starting an episode if one is named."""

    actions: Sequence[int]
    episode: int | None = None


class Answer(NamedTuple):
    frame: Array
    score: int
    terminal: bool
    over: bool


class Console:
    def __init__(self, game: Game) -> None:
        self._game = game

    def send(self, order: Order) -> None:
        if order.episode is not None:
            self._episode = Episode(self._game, order.episode, False)
        for action in order.actions:
            self._episode.step(action)

    def recv(self) -> Answer:
        episode = self._episode
        frame = grey_frame(episode.screens, PREPROCESSING, _SIZE)
        return Answer(frame, episode.score, episode.lost_life or episode.finished, episode.over)


def forked_console(game: Game) -> "Connection[Order, Answer]":
    """The emulator holds Python's lock, so threads would take turns. The process ends when the
    connection does. It is forked, as spawning would run the user's script again."""
    ours, theirs = multiprocessing.Pipe()
    context = multiprocessing.get_context("fork")
    context.Process(target=_serve, args=(Console(game), theirs, ours), daemon=True).start()
    return ours


def _serve(console: Console, line: "Connection[Answer, Order]", other_end: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    other_end.close()
    with suppress(EOFError, ConnectionError):
        while True:
            console.send(line.recv())
            line.send(console.recv())
