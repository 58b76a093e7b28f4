"""An Atari game as Rainbow's world: rewards are clipped to [-1, 1], and a lost life is terminal."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from secateur.arrays import Ints
from secateur.environments.atari import Game
from secateur.training.rainbow.consoles import Console, Order, forked_console
from secateur.training.rainbow.learner import Step

_FIRST_EPISODE = 30_000_000  # Far from the numbers, and so the seeds, that `explain` plays.


class Finish(NamedTuple):
    """A training episode's raw score, and how many steps training had taken at its end."""

    step: int
    score: int
    length: int


class Arcade:
    def __init__(self, game: Game, environments: int, forked: bool = False) -> None:
        self.actions = len(game.actions)
        # Loading a game takes as long as hundreds of steps, so a spare console does it in advance.
        self._spare, *self._consoles = (
            (forked_console if forked else Console)(game) for _ in range(environments + 1)
        )
        self._spare.send(Order([], _FIRST_EPISODE + environments))
        episodes = [(_FIRST_EPISODE + k, ()) for k in range(environments)]
        self.restore({"steps": 0, "curve": [], "episodes": episodes})

    def begin(self, actions: Ints) -> None:
        for (_, chosen), action in zip(self._episodes, actions.tolist(), strict=True):
            chosen.append(action)
        self._send(Order(chosen[-1:]) for _, chosen in self._episodes)

    def finish(self) -> Step:
        before = [answer.score for answer in self._answers]
        self._receive()
        _, scores, terminal, over = map(np.array, zip(*self._answers, strict=True))
        self._steps += len(over)
        for k in np.flatnonzero(over):
            (_, chosen), self._episodes[k] = self._episodes[k], (self._next_episode(), [])
            self.curve.append(Finish(self._steps, int(scores[k]), len(chosen)))
            self._answers[k] = self._spare.recv()
            self.frames[k] = self._answers[k].frame
            self._consoles[k], self._spare = self._spare, self._consoles[k]
            self._spare.send(Order([], self._next_episode()))
        return Step(np.clip(scores - before, -1, 1).astype(np.float32), terminal, over)

    def state(self) -> dict[str, Any]:
        return {"steps": self._steps, "curve": self.curve, "episodes": self._episodes}

    def restore(self, state: Mapping[str, Any]) -> None:
        """The emulator is deterministic, so an episode is restored by playing its actions."""
        self._steps, self.curve = state["steps"], [Finish(*each) for each in state["curve"]]
        self._episodes = [(number, list(chosen)) for number, chosen in state["episodes"]]
        self._send(Order(chosen, number) for number, chosen in self._episodes)
        self._receive()
        if self.curve:
            self._spare.recv()
            self._spare.send(Order([], self._next_episode()))

    def _next_episode(self) -> int:
        return _FIRST_EPISODE + len(self._consoles) + len(self.curve)

    def _send(self, orders: Iterable[Order]) -> None:
        for console, order in zip(self._consoles, orders, strict=True):
            console.send(order)

    def _receive(self) -> None:
        self._answers = [console.recv() for console in self._consoles]
        self.frames = np.stack([answer.frame for answer in self._answers])
