"""Prioritised replay, which holds each frame once and makes stacks and returns when sampled.

The environments step together. Row r of the ring has the frame of each at one moment, with what
followed it. A transition is numbered row * environments + environment.
"""

from typing import NamedTuple

import numpy as np

from secateur.arrays import Array, Bools, Floats, Ints
from secateur.kernels import kernel
from secateur.training.rainbow.settings import Settings


class Batch(NamedTuple):
    """The target of each sample is its `returns` plus `discounts` times the value `after` them.

    A stack is the numbers of its frames, the oldest first.
    """

    stacks: Ints
    after: Ints
    actions: Ints
    returns: Floats
    discounts: Floats
    weights: Floats


class Replay:
    """`moments` counts the frames of one environment so far; the last of them awaits its action.

    `first` marks a frame that begins an episode, and `terminal` a step that nothing follows.
    `sums` is a binary tree from position 1, whose leaves are the priorities; position 0 holds the
    highest that there has been.
    """

    def __init__(self, settings: Settings, frames: Array, steps: int) -> None:
        self._settings = settings
        margin = settings.history + settings.multi_step
        shape = (min(settings.capacity, steps) // len(frames) + margin, len(frames))
        self.frames = np.zeros((*shape, *frames.shape[1:]), np.uint8)
        self.actions, self.rewards = np.zeros(shape, np.int8), np.zeros(shape, np.float32)
        self.first, self.terminal = np.zeros(shape, bool), np.zeros(shape, bool)
        self.sums = np.zeros(2 << self.actions.size.bit_length())
        self.frames[0], self.first[0], self.sums[0], self.moments = frames, True, 1, 1

    def current(self) -> Ints:
        """The stack that each environment is to act on."""
        return self._stacks(self._numbers(self.moments - 1))

    def add(
        self, actions: Ints, rewards: Floats, terminal: Bools, frames: Array, first: Bools
    ) -> None:
        """One step of every environment, and the frames that it led to."""
        now, rows, ahead = self.moments, len(self.frames), self._settings.multi_step
        before = (now - 1) % rows
        self.actions[before] = actions
        self.rewards[before] = rewards
        self.terminal[before] = terminal
        self.frames[now % rows], self.first[now % rows] = frames, first
        self.moments += 1
        # The oldest rows have lost their history. A row can be sampled once its return is known.
        _set(self.sums, self._numbers(now + self._settings.history - 1), np.zeros(len(frames)))
        if now >= ahead:
            cut_off = self.first[(now - ahead + 1) % rows] & ~self.terminal[(now - ahead) % rows]
            _set(self.sums, self._numbers(now - ahead), self.sums[0] * ~cut_off)

    def sample(self, correction: float, ahead: int, random: np.random.Generator) -> Batch:
        """One transition from each equal share of the total priority. Returns look `ahead` no
        further than the settings say."""
        count = self._settings.batch
        numbers = np.empty(count, np.int64)
        _find(self.sums, (np.arange(count) + random.random(count)) * self.sums[1] / count, numbers)
        weights = self.sums[len(self.sums) // 2 + numbers] ** -correction
        returns, discounts = np.zeros((2, count), np.float32)
        later, steps = numbers.copy(), (self.rewards, self.terminal, self.first)
        _look_ahead(*steps, ahead, self._settings.discount, later, returns, discounts)
        return Batch(
            stacks=self._stacks(numbers),
            after=self._stacks(later),
            actions=self.actions.ravel()[numbers].astype(np.int64),
            returns=returns,
            discounts=discounts,
            weights=(weights / weights.max()).astype(np.float32),
        )

    def prioritise(self, numbers: Ints, losses: Floats) -> None:
        # Rounding can leave a loss at 0 or just below, and its transition must stay in reach.
        priorities = np.maximum(losses, 1e-6).astype(float) ** self._settings.priority_exponent
        self.sums[0] = max(self.sums[0], priorities.max())
        _set(self.sums, numbers, priorities)

    def _numbers(self, moment: int) -> Ints:
        rows, environments = self.first.shape
        return np.arange(environments) + moment % rows * environments

    def _stacks(self, numbers: Ints) -> Ints:
        """An episode's first frame stands in for those before it."""
        history = [numbers]
        for _ in range(self._settings.history - 1):
            back = self.first.shape[1] * ~self.first.ravel()[history[-1]]
            history.append((history[-1] - back) % self.first.size)
        return np.column_stack(history[::-1])


@kernel
def _set(sums: Floats, numbers: Ints, priorities: Floats) -> None:
    for k in range(len(numbers)):
        node = len(sums) // 2 + numbers[k]
        sums[node] = priorities[k]
        while node > 1:
            node //= 2
            sums[node] = sums[2 * node] + sums[2 * node + 1]


@kernel
def _find(sums: Floats, masses: Floats, numbers: Ints) -> None:
    """The leaf at each cumulative mass. Rounding never leads into an empty branch."""
    for k in range(len(masses)):
        node, mass = 1, masses[k]
        while node < len(sums) // 2:
            node *= 2
            if mass >= sums[node] and sums[node + 1] > 0:
                node, mass = node + 1, mass - sums[node]
        numbers[k] = node - len(sums) // 2


@kernel
def _look_ahead(
    rewards: Floats,
    terminal: Bools,
    first: Bools,
    steps: int,
    discount: float,
    numbers: Ints,
    returns: Floats,
    discounts: Floats,
) -> None:
    """Move each number on by some steps. An episode that is cut off is valued at its last frame."""
    rows, environments = rewards.shape
    for k in range(len(numbers)):
        row, environment = divmod(numbers[k], environments)
        total, factor = 0.0, 1.0
        for _ in range(steps):
            following = (row + 1) % rows
            if first[following, environment] and not terminal[row, environment]:
                break
            total += factor * rewards[row, environment]
            if terminal[row, environment]:
                factor = 0.0
                break
            row, factor = following, factor * discount
        numbers[k], returns[k], discounts[k] = row * environments + environment, total, factor
