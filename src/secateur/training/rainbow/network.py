"""Convolutions, then noisy duelling streams that give a distribution of returns for each action.

The input is a tiled stack of frames. Images have their channels last.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import conv2d, linear

from secateur.policies.pixels.duelling import Affine, DuellingWeights
from secateur.training.rainbow.convolution import Windows
from secateur.training.rainbow.hardware import Hardware
from secateur.training.rainbow.parameters import MEAN, Noise, Parameter
from secateur.training.rainbow.patches import Patches
from secateur.training.rainbow.settings import Settings
from secateur.training.rainbow.sparse import STRIP, drawn_product, sparse_product
from secateur.training.rainbow.tiles import Scaling, untiled_kernel

Function = Callable[[Any], Tensor]
Images = Tensor | Patches

_STREAM_LAYERS = 4


class Layer(NamedTuple):
    """A convolution has a `kernel`, and no noise. A bias is a matrix of one row."""

    weight: Parameter
    bias: Parameter
    kernel: int = 0
    stride: int = 1
    sparse: bool = False

    def apply(self, weight: Tensor, bias: Tensor, x: Tensor | Windows) -> Tensor:
        """To images, to the windows of their patches, or to a row for each sample."""
        if isinstance(x, Windows):
            return x.convolve(weight.T, bias)
        if x.dim() == 4:
            return conv2d(x, self.shaped(weight), bias[0], self.stride)
        if self.sparse:
            return sparse_product(x, weight.T) + bias
        return linear(x.to(weight.dtype), weight, bias[0])

    def shaped(self, weight: Tensor) -> Tensor:
        return weight.view(len(weight), self.kernel, self.kernel, -1).permute(0, 3, 1, 2)


class Network:
    """`layers` are the convolutions, two for the value, and two for the advantages."""

    def __init__(
        self,
        settings: Settings,
        frame: tuple[int, int],
        actions: int,
        random: np.random.Generator,
        hardware: Hardware,
    ) -> None:
        self._settings, self._frame, device = settings, frame, hardware.device

        def layer(
            outputs: int, inputs: int, on: Hardware, kernel: int = 0, stride: int = 1
        ) -> Layer:
            bound, spread = inputs**-0.5, 0 if kernel else settings.noise
            weight, bias = (
                Parameter(random.uniform(-bound, bound, shape), spread * bound, on)
                for shape in ((outputs, inputs), (1, outputs))
            )
            sparse = on.compiled and not kernel and outputs % STRIP == 0
            return Layer(weight, bias, kernel, stride, sparse)

        (first, kernel, side), *others = settings.convolutions
        channels, size, self.layers = settings.history * side**2, np.array(frame) // side, []
        for outputs, width, stride in [(first, kernel // side, 1), *others]:
            self.layers.append(layer(outputs, width**2 * channels, hardware, width, stride))
            channels, size = outputs, (size - width) // stride + 1
        self.convolutions = [(each.kernel, each.stride) for each in self.layers]
        for outputs in (settings.atoms, actions * settings.atoms):
            self.layers.append(layer(settings.hidden, channels * size.prod(), hardware))
            # Actions differ by less than a half-precision output could show.
            self.layers.append(
                layer(outputs, settings.hidden, hardware._replace(dtype=torch.float32))
            )
        largest = settings.largest_value
        self.support = torch.linspace(-largest, largest, settings.atoms, device=device)
        self._sides = [side for layer in self.layers for side in layer.weight.drawn.shape]
        self._one = torch.ones(1, device=device)

    def parameters(self) -> list[Parameter]:
        return [part for layer in self.layers for part in (layer.weight, layer.bias)]

    def noise(self, random: np.random.Generator) -> Tensor:
        """One draw for the whole network, on the host: a number for each output and each input."""
        normal = np.zeros(sum(self._sides), np.float32)
        quiet = sum(self._sides[: 2 * len(self._settings.convolutions)])
        random.standard_normal(out=normal[quiet:], dtype=np.float32)
        return torch.from_numpy(np.copysign(np.sqrt(np.abs(normal)), normal))

    def shared_out(self, noise: Tensor) -> list[Noise]:
        """Each parameter's part of a draw."""
        parts = noise.split(self._sides)  # type: ignore[no-untyped-call]
        pairs = zip(parts[::2], parts[1::2], strict=True)
        return [each for pair in pairs for each in (Noise(*pair), Noise(self._one, pair[0]))]

    def draw(self, noise: Tensor) -> None:
        parts = self.shared_out(noise.to(self.support.device))
        for parameter, part in zip(self.parameters(), parts, strict=True):
            parameter.draw(part)

    def features(self, images: Images, functions: Sequence[Function] = ()) -> Tensor:
        """A row for each sample, by the drawn weights or by other functions for the layers."""
        convolutions = (functions or self._drawn())[:-_STREAM_LAYERS]
        if isinstance(images, Patches):
            return images.convolve(convolutions)
        for convolution in convolutions:
            images = convolution(images).relu_()
        return images.permute(0, 2, 3, 1).flatten(1)

    def logits(self, x: Tensor, functions: Sequence[Function] = ()) -> Tensor:
        """(samples, actions, atoms), from features."""
        *_, value_in, value_out, advantage_in, advantage_out = functions or self._drawn()
        value = value_out(value_in(x).relu_())[:, None]
        advantages = advantage_out(advantage_in(x).relu_()).view(len(x), -1, len(self.support))
        return value + advantages - advantages.mean(1, keepdim=True)

    def greedy(self, features: Tensor) -> Tensor:
        with torch.no_grad():
            return (self.logits(features).softmax(2) @ self.support).argmax(1)

    def without_noise(self, scaling: Scaling) -> DuellingWeights:
        """The mean weights, in the usual layouts, for pixels that are only divided by 255."""
        side, pairs = self._settings.convolutions[0][2], []
        channels = self._settings.convolutions[-1][0]
        for number, layer in enumerate(self.layers, -len(self.layers)):
            weight, bias = (part.state[0, MEAN].cpu() for part in (layer.weight, layer.bias))
            if layer.kernel:
                weight = layer.shaped(weight)
            elif number in (-4, -2):  # These read the last image.
                weight = weight.view(len(weight), -1, channels).transpose(1, 2).flatten(1)
            pairs.append(Affine(weight.numpy().copy(), bias[0].numpy().copy()))
        kernel = untiled_kernel(pairs[0].weight, side) * np.float32(scaling.contrast)
        shift = kernel.sum(axis=(1, 2, 3)) * np.float32(scaling.background / 255)
        pairs[0] = Affine(kernel, pairs[0].bias - shift)
        return DuellingWeights(
            shape=(self._settings.history, *self._frame),
            strides=tuple(stride for _, _, stride in self._settings.convolutions),
            layers=tuple(pairs),
            support=self.support.cpu().numpy(),
        )

    def _drawn(self) -> list[Function]:
        return [partial(each.apply, each.weight.drawn, each.bias.drawn) for each in self.layers]


class Target:
    """A network as it once was. `copies` has the mean and spread of each of its parameters."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self.copies = [p.hardware.matrices(2, *p.drawn.shape) for p in network.parameters()]
        self.catch_up()

    def catch_up(self) -> None:
        for copy, parameter in zip(self.copies, self._network.parameters(), strict=True):
            copy.copy_(parameter.state[0])

    def logits(self, images: Images, noise: Tensor) -> Tensor:
        network, weights, biases = self._network, self.copies[::2], self.copies[1::2]
        parts = zip(network.layers, weights, biases, network.shared_out(noise)[::2], strict=True)
        functions = [partial(_noisy, *each) for each in parts]
        return network.logits(network.features(images, functions), functions)


def _noisy(layer: Layer, weight: Tensor, bias: Tensor, noise: Noise, x: Any) -> Tensor:
    """Without writing out the drawn matrix. In plain torch, the noise scales inputs and outputs."""
    if layer.sparse:
        return drawn_product(x, weight[0].T, weight[1].T, noise) + bias[0] + bias[1] * noise.rows
    mean = layer.apply(weight[0], bias[0], x)
    if layer.kernel:
        return mean
    rows, columns = (part.to(weight) for part in noise)
    return mean.addcmul_(rows, layer.apply(weight[1], bias[1], x * columns))
