"""Acting and learning. Every random draw follows from the seed and a count, so those two are all
that a checkpoint needs of them."""

import weakref
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from secateur import threads
from secateur.arrays import Array, Bools, Floats, Ints
from secateur.errors import InputError
from secateur.training.rainbow.hardware import Hardware
from secateur.training.rainbow.network import Images, Network, Target
from secateur.training.rainbow.parameters import adam_at
from secateur.training.rainbow.recording import on_device
from secateur.training.rainbow.replay import Replay
from secateur.training.rainbow.settings import Settings
from secateur.training.rainbow.tiles import Scaling, Stacker, tiled

_WEIGHTS, _ONLINE_NOISE, _SAMPLES = range(3)


class Step(NamedTuple):
    """For each environment. The frame of one that has ended is the `first` of a new episode."""

    rewards: Floats
    terminal: Bools
    first: Bools


class World(Protocol):
    """Environments that step together. `frames` is uint8[environments, height, width]."""

    actions: int
    frames: Array

    def begin(self, actions: Ints) -> None: ...

    def finish(self) -> Step: ...


class Learner:
    def __init__(
        self, settings: Settings, world: World, steps: int, seed: int, precision: str, device: str
    ) -> None:
        self.settings, self._world, self.total_steps, self._seed = settings, world, steps, seed
        self._side, (_, height, width) = settings.convolutions[0][2], world.frames.shape
        self.replay = Replay(settings, tiled(world.frames, self._side), steps)
        random, hardware = self._random(_WEIGHTS, 0), Hardware.of(device, precision)
        self.network = Network(settings, (height, width), world.actions, random, hardware)
        frames, self.scaling, self.hardware = self.replay.frames, Scaling(), hardware
        if settings.contrast:
            self.scaling = Scaling(float(np.median(world.frames)), settings.contrast)
        self._stacker = Stacker(frames.reshape(-1, *frames.shape[2:]), self.scaling, hardware)
        self.target, self.updates = Target(self.network), 0
        self._begin = partial(threads.begin, beside=hardware.compiled)
        self._await_streams: Callable[[], None] = lambda: None
        own = weakref.proxy(self)  # A cycle would keep gigabytes of replay after the run.
        self._act = on_device(lambda x: own.network.greedy(own._seen(x)[1]), device)
        self._learn = on_device(lambda *given: own._descend(*given), device)
        self.draw()

    @property
    def steps(self) -> int:
        return (self.replay.moments - 1) * len(self._world.frames)

    def advance(self) -> None:
        """Step every environment once, and meanwhile make the updates that are due."""
        settings, before = self.settings, self.steps
        actions = self._act(self._stacker.gather(self.replay.current())).numpy()
        self._world.begin(actions)
        while self.updates < (before - settings.steps_before_learning) // settings.steps_per_update:
            self._update()
        rewards, terminal, first = self._world.finish()
        self.replay.add(actions, rewards, terminal, tiled(self._world.frames, self._side), first)
        self._await_streams()
        if not self.updates:
            self.draw()
        if self.steps // settings.steps_per_target > before // settings.steps_per_target:
            self.target.catch_up()

    def draw(self) -> None:
        """The noise that belongs to this point of training."""
        self.network.draw(self._noise())

    def _update(self) -> None:
        settings = self.settings
        random, done = self._random(_SAMPLES, self.updates), min(self.steps / self.total_steps, 1)
        schedule = settings.at(done)
        batch = self.replay.sample(schedule.correction, schedule.multi_step, random)
        self.updates += 1
        divergences = self._learn(
            self._stacker.gather(np.concatenate([batch.stacks, batch.after])),
            *map(torch.from_numpy, batch[2:]),
            self.network.noise(random),
            self._noise(),
            adam_at(self.updates, schedule.learning_rate, settings.adam_epsilon),
        ).numpy()
        if not np.isfinite(divergences).all():
            raise InputError(f"training diverged at step {self.steps:,}. Lower --learning-rate.")
        self.replay.prioritise(batch.stacks[:, -1].copy(), divergences)

    def _descend(
        self,
        stacks: Tensor,
        actions: Tensor,
        returns: Tensor,
        discounts: Tensor,
        weights: Tensor,
        target_noise: Tensor,
        next_noise: Tensor,
        adam: Tensor,
    ) -> Tensor:
        """Take one step down the loss, and give that of each sample."""
        network, halves = self.network, stacks.chunk(2)
        ahead = self._begin(lambda: self._seen(halves[1]))
        # Double Q-learning: this network picks the next action, and the target values it.
        valued = self._begin(lambda: self.target.logits(ahead()[0], target_noise))
        features = network.features(self._images(halves[0]))
        self._await_streams()
        predicted = _of(network.logits(features), actions).log_softmax(1)
        picked = network.greedy(ahead()[1])
        wanted = project(_of(valued(), picked).softmax(1), returns, discounts, network.support)
        losses = (torch.xlogy(wanted, wanted) - wanted * predicted).sum(1)
        self._adjust((weights * losses).mean(), features, adam, next_noise)
        return losses.detach()

    def _adjust(self, loss: Tensor, features: Tensor, adam: Tensor, next_noise: Tensor) -> None:
        """A second thread may adjust the streams: call `_await_streams` before they are used."""
        parameters, noises = self.network.parameters(), self.network.shared_out(next_noise)
        drawn, split = [each.drawn for each in parameters], 2 * len(self.settings.convolutions)

        def learn(first: int, gradients: Sequence[Tensor]) -> None:
            for k, gradient in enumerate(gradients, first):
                parameters[k].learn(gradient, adam, noises[k])

        onward, *gradients = torch.autograd.grad(loss, [features, *drawn[split:]])
        self._await_streams = self._begin(lambda: learn(split, gradients))
        learn(0, torch.autograd.grad(features, drawn[:split], onward))

    def _seen(self, gathered: Tensor) -> tuple[Images, Tensor]:
        """Images, and their features, where nothing is learnt from them."""
        images = self._images(gathered)
        with torch.no_grad():
            return images, self.network.features(images)

    def _images(self, gathered: Tensor) -> Images:
        return self._stacker.images(gathered, self.network.convolutions)

    def _noise(self) -> Tensor:
        """It changes with each update, and with each step before the first."""
        purpose = _ONLINE_NOISE, self.updates, 0 if self.updates else self.steps
        return self.network.noise(self._random(*purpose))

    def _random(self, *purpose: int) -> np.random.Generator:
        return np.random.default_rng([self._seed, *purpose])


def _of(logits: Tensor, actions: Tensor) -> Tensor:
    """The atoms of one action for each sample."""
    return torch.take_along_dim(logits, actions[:, None, None], 1)[:, 0]


def project(future: Tensor, returns: Tensor, discounts: Tensor, support: Tensor) -> Tensor:
    """Shift and shrink distributions over the support, and share each atom's probability between
    the two atoms that it lands between. `future` is (samples, atoms)."""
    landed = (returns[:, None] + discounts[:, None] * support).clamp(support[0], support[-1])
    shares = 1 - (landed[:, :, None] - support).abs() / (support[1] - support[0])
    return (future[:, None] @ shares.relu_())[:, 0]
