"""Rainbow's hyperparameters. A step is one action in one environment."""

from dataclasses import dataclass
from typing import NamedTuple

_LAST_RATE, _LAST_MULTI_STEP = 0.1, 3


class Schedule(NamedTuple):
    """`correction` is the exponent of the weights that undo prioritised sampling."""

    learning_rate: float
    multi_step: int
    correction: float


@dataclass(frozen=True)
class Settings:
    """The defaults are those of Hessel et al., who have one environment where we step several.

    The `noise` is the one that they advise for noise drawn on a CPU.
    A convolution is (channels, kernel, stride). The first one's stride must divide its kernel.
    With a `contrast`, the learner sees each pixel's difference from the background, that many times
    as large. Small sprites are otherwise too faint for a high learning rate.
    After the share `anneal_after` of a run, the learning rate and the multi-step returns shrink.
    """

    convolutions: tuple[tuple[int, int, int], ...] = ((32, 8, 4), (64, 4, 2), (64, 3, 1))
    contrast: float | None = None
    hidden: int = 512
    atoms: int = 51
    largest_value: float = 10.0
    noise: float = 0.1
    learning_rate: float = 6.25e-5
    adam_epsilon: float = 1.5e-4
    discount: float = 0.99
    multi_step: int = 3
    batch: int = 32
    steps_per_update: int = 4
    steps_before_learning: int = 20_000
    steps_per_target: int = 8_000
    capacity: int = 1_000_000
    priority_exponent: float = 0.5
    first_correction: float = 0.4
    history: int = 4
    environments: int = 8
    anneal_after: float = 1.0

    def at(self, done: float) -> Schedule:
        """For the share of a run that is done."""
        late = (
            (done - self.anneal_after) / (1 - self.anneal_after) if done > self.anneal_after else 0
        )
        return Schedule(
            learning_rate=self.learning_rate * _LAST_RATE**late,
            multi_step=round(self.multi_step * min(1, _LAST_MULTI_STEP / self.multi_step) ** late),
            correction=done + (1 - done) * self.first_correction,
        )


PRESETS = {
    "paper": Settings(),
    "quick": Settings(
        convolutions=((32, 6, 6), (32, 4, 2)),
        contrast=8,
        hidden=128,
        noise=0.2,
        learning_rate=5e-4,
        adam_epsilon=5e-5,
        multi_step=7,
        batch=64,
        steps_per_update=8,
        steps_before_learning=5_000,
        steps_per_target=2_000,
        capacity=250_000,
        environments=16,
        anneal_after=0.3,
    ),
}
