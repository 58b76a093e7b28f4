"""Hidden units that can go without a change to the network's function."""

from dataclasses import replace

import numpy as np

from secateur.arrays import Bools, Floats
from secateur.policies.network import Network, Signal


def count_weights(network: Network) -> int:
    return sum(int(np.count_nonzero(layer.weights)) for layer in network.layers)


def without_dead_units(network: Network) -> Network:
    """A unit that reads nothing is a constant, which joins the next biases. One that nothing reads
    has no effect. A layer keeps at least one unit."""
    layers = list(network.layers)
    for k in range(len(layers) - 1):
        constant = np.flatnonzero(~layers[k].weights.any(axis=1))
        nothing = Signal.of(np.zeros((1, layers[k].weights.shape[1])), precise=True)
        values = layers[k].apply(nothing).values[0, constant]
        layers[k + 1] = layers[k + 1].without_inputs(dict(zip(constant, values, strict=True)))
    network = replace(network, layers=tuple(layers))
    for k in reversed(range(len(layers) - 1)):
        network = narrowed(network, k, read_units(network, k))
    return network


def without_silent_weights(network: Network, observations: Floats) -> Network:
    """Zero the weights whose input is 0 for all these observations."""
    heard = [np.zeros(layer.weights.shape[1], bool) for layer in network.layers]
    for start in range(0, len(observations), 512):
        signal = Signal.of(observations[start : start + 512])
        for inputs, layer in zip(heard, network.layers, strict=True):
            inputs |= signal.values.any(axis=0)
            signal = layer.apply(signal)
    return network.with_weights(
        {k: network.layers[k].weights * each for k, each in enumerate(heard)}
    )


def read_units(network: Network, k: int) -> Bools:
    """Those of the layer with index k that the next one reads."""
    return np.asarray(network.layers[k + 1].weights.any(axis=0))


def narrowed(network: Network, k: int, kept: Bools) -> Network:
    """With only some units of the layer with index k. If none is kept, an idle one stays."""
    (own, following), units = network.layers[k : k + 2], np.flatnonzero(kept) if kept.any() else [0]
    pair = (
        replace(own, weights=own.weights[units] * kept[units, None], bias=own.bias[units]),
        replace(following, weights=following.weights.take(units, axis=1)),
    )
    return replace(network, layers=(*network.layers[:k], *pair, *network.layers[k + 2 :]))
