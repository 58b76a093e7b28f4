"""Noisy weights that carry their own Adam state.

Autograd sees only the *drawn* weights, mean + spread * noise, whose gradient gives those of the
mean and the spread. On a CPU, moving these through memory costs as much as the network does, so one
kernel takes both Adam steps and draws the next weights in a single pass.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import hardshrink

from secateur.arrays import Floats
from secateur.kernels import inner, kernel
from secateur.training.rainbow.hardware import Hardware

MEAN, SPREAD = 0, 1
_BETA1, _BETA2 = 0.9, 0.999
_TINY = 1e-30  # A moment that decayed into the subnormal numbers would be slow to compute with.

F = np.float32


class Noise(NamedTuple):
    """Factorised: the noise of a weight is that of its row times that of its column."""

    rows: Tensor
    columns: Tensor


def adam_at(step: int, rate: float, epsilon: float) -> Tensor:
    """One step's rate and epsilon, with the bias corrections folded in."""
    correction = (1 - _BETA2**step) ** 0.5
    return torch.tensor([rate * correction / (1 - _BETA1**step), epsilon * correction])


class Parameter:
    """A matrix. `state` is (3, 2, rows, columns): the MEAN and SPREAD, and their two moments."""

    def __init__(self, mean: Floats, spread: float, hardware: Hardware) -> None:
        self.hardware, device = hardware, hardware.device
        self.state = hardware._replace(dtype=torch.float32).matrices(3, 2, *mean.shape)
        self.state[0, MEAN], self.state[0, SPREAD] = torch.from_numpy(mean), spread
        self.drawn = hardware.matrices(*mean.shape).requires_grad_()
        self.noise = Noise(*(torch.zeros(size, device=device) for size in mean.shape))

    def draw(self, noise: Noise) -> None:
        mean, spread = self.state[0]
        torch.addcmul(mean, spread, torch.outer(*noise), out=self.drawn.detach())
        self._keep(noise)

    def learn(self, gradient: Tensor, adam: Tensor, noise: Noise) -> None:
        """Step along the gradient of the drawn weights, then draw with new noise."""
        if self.hardware.compiled:
            matrices = self.state.mT, gradient.T.contiguous(), self.drawn.detach().T
            arrays: list[Any] = [part.numpy() for part in (*matrices, *self.noise, *noise)]
            _learn(*arrays, *adam.numpy())
            self._keep(noise)
            return
        (values, first, second), (rate, epsilon) = self.state, adam
        gradients = torch.stack([gradient.float(), gradient * torch.outer(*self.noise)])
        first.lerp_(gradients, 1 - _BETA1)
        second.lerp_(gradients.square_(), 1 - _BETA2)
        if values.is_cpu:
            first.copy_(hardshrink(first, _TINY))
            second.clamp_(min=_TINY)
        values.addcdiv_(first * rate, second.sqrt().add_(epsilon), value=-1)
        self.draw(noise)

    def _keep(self, noise: Noise) -> None:
        for kept, part in zip(self.noise, noise, strict=True):
            kept.copy_(part)


@inner
def _adam(first: F, second: F, gradient: F, rate: F, epsilon: F) -> tuple[F, F, F]:
    """The two new moments, and the step."""
    first += F(1 - _BETA1) * (gradient - first)
    second += F(1 - _BETA2) * (gradient * gradient - second)
    first, second = first if abs(first) > F(_TINY) else F(0), max(second, F(_TINY))
    return first, second, rate * first / (np.sqrt(second) + epsilon)


@kernel
def _learn(
    state: Floats,
    gradients: Floats,
    drawn: Floats,
    old_rows: Floats,
    old_columns: Floats,
    new_rows: Floats,
    new_columns: Floats,
    rate: F,
    epsilon: F,
) -> None:
    """The matrices come transposed."""
    for j in range(len(drawn)):
        gradient, weights, old, new = gradients[j], drawn[j], old_columns[j], new_columns[j]
        mean, first, second = state[0, MEAN, j], state[1, MEAN, j], state[2, MEAN, j]
        for k in range(len(weights)):
            first[k], second[k], step = _adam(first[k], second[k], gradient[k], rate, epsilon)
            mean[k] -= step
        spread, first, second = state[0, SPREAD, j], state[1, SPREAD, j], state[2, SPREAD, j]
        for k in range(len(weights)):
            noisy = gradient[k] * (old * old_rows[k])
            first[k], second[k], step = _adam(first[k], second[k], noisy, rate, epsilon)
            spread[k] -= step
        for k in range(len(weights)):
            weights[k] = mean[k] + spread[k] * (new * new_rows[k])
