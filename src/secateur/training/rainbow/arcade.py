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
        self._consoles = [
            (forked_console if forked else Console)(game) for _ in range(environments)
        ]
        episodes = [(_FIRST_EPISODE + k, ()) for k in range(environments)]
        self.restore({"steps": 0, "curve": [], "episodes": episodes})

    def step(self, actions: Ints) -> Step:
        before = [answer.score for answer in self._answers]
        self._play(Order([int(action)]) for action in actions)
        _, scores, terminal, over = map(np.array, zip(*self._answers, strict=True))
        self._steps += len(actions)
        for k, (_, chosen) in enumerate(self._episodes):
            chosen.append(int(actions[k]))
            if over[k]:
                number = _FIRST_EPISODE + len(actions) + len(self.curve)
                self.curve.append(Finish(self._steps, int(scores[k]), len(chosen)))
                self._consoles[k].send(Order([], number))
                self._episodes[k], self._answers[k] = (number, []), self._consoles[k].recv()
                self.frames[k] = self._answers[k].frame
        return Step(np.clip(scores - before, -1, 1).astype(np.float32), terminal, over)

    def state(self) -> dict[str, Any]:
        return {"steps": self._steps, "curve": self.curve, "episodes": self._episodes}

    def restore(self, state: Mapping[str, Any]) -> None:
        """The emulator is deterministic, so an episode is restored by playing its actions."""
        self._steps, self.curve = state["steps"], [Finish(*each) for each in state["curve"]]
        self._episodes = [(number, list(chosen)) for number, chosen in state["episodes"]]
        self._play(Order(chosen, number) for number, chosen in self._episodes)

    def _play(self, orders: Iterable[Order]) -> None:
        for console, order in zip(self._consoles, orders, strict=True):
            console.send(order)
        self._answers = [console.recv() for console in self._consoles]
        self.frames = np.stack([answer.frame for answer in self._answers])
