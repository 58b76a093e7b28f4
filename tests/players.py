"""Small pixel agents whose behaviour is known."""

import numpy as np

BALL, PADDLE = (236, 236, 236), (92, 186, 92)


def height_of(colour, screen):
    field = screen[34:194]
    (found,) = np.nonzero(field[..., 0].ravel() == colour[0])  # One channel first, for speed.
    rows = found[(field.reshape(-1, 3)[found] == colour).all(axis=1)] // field.shape[1]
    return rows.mean() if len(rows) else 80


class Chaser:
    """Moves Pong's paddle towards the ball. It looks at nothing else, and remembers nothing."""

    def start(self, episodes):
        return ()

    def act(self, frames, memory):
        gaps = np.array([height_of(PADDLE, f[1]) - height_of(BALL, f[1]) for f in frames])
        return np.outer(gaps, [0, 0, 1, -1, 0, 0]) + np.array([8, 0, 0, 0, 0, 0]), memory


class Cycler:
    """Takes the given actions in turn, whatever it sees."""

    def __init__(self, actions, count="6"):
        self.turns, self.count = np.array([int(each) for each in actions]), int(count)

    def start(self, episodes):
        return (np.zeros(episodes, int),)

    def act(self, frames, memory):
        (steps,) = memory
        return np.eye(self.count)[self.turns[steps % len(self.turns)]], (steps + 1,)
