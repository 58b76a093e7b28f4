"""A policy that samples its action: the chance of each pick, and all that those picks reach."""

from typing import NamedTuple

import numpy as np

from secateur.arrays import Floats, Ints, joined_ranges, with_room
from secateur.checking.control import REFUSED, Control
from secateur.checking.exploration import Reached, Shares
from secateur.policies.network import Network
from secateur.progress import progress

_BATCH = 8192
_LEAST = 1e-200  # A softmax is never 0, and its products with probabilities must not be either.


class Chances(NamedTuple):
    """`of_picks` is (states, picks). The rule takes some probability in the `fallback` states."""

    of_picks: Floats
    fallback: int
    close_calls: int


def explore_sampling(control: Control, network: Network) -> Reached:
    space, done, fallback, close = control.space, 0, 0, 0
    order = np.arange(space.initial_count, dtype=np.uint32)
    found, position, parts = len(order), order + 1, []
    with progress("exploring", "states") as bar:
        while done < found:
            frontier = order[done : min(found, done + _BATCH)]
            chances = _chances(control, network, frontier)
            owners, picks = np.nonzero(chances.of_picks)
            space.expand(frontier[owners], picks)
            position = with_room(position, len(space))
            targets = _targets(control, frontier[owners], picks)
            targets = targets[position[targets] == 0]
            new = targets[np.sort(np.unique(targets, return_index=True)[1])]
            order = with_room(order, found + len(new))
            order[found : found + len(new)], position[new] = new, found + 1 + np.arange(len(new))
            parts.append((owners + done, picks, chances.of_picks[owners, picks]))
            fallback, close = fallback + chances.fallback, close + chances.close_calls
            done, found = done + len(frontier), found + len(new)
            bar.update(len(frontier))
    owners, picks, weights = map(np.concatenate, zip(*parts, strict=True))
    return Reached(order[:found], picks, position, fallback, close, Shares(owners, weights))


def _targets(control: Control, states: Ints, picks: Ints) -> Ints:
    graph = control.space.graph
    first, end = graph.row_start[graph.slots[states, picks]].T
    return graph.targets[joined_ranges(first, end)]


def _chances(control: Control, network: Network, states: Ints) -> Chances:
    space, rule, epsilon = control.space, control.binding.disabled, control.acting.epsilon
    enabled = control.enabled(states)
    of_picks = np.zeros((len(states), space.stay + 1))
    of_picks[:, space.no_pick] = ~enabled.any(axis=1)
    if not len(asked := np.flatnonzero(enabled.any(axis=1))):
        return Chances(of_picks, 0, 0)
    states, enabled, close = states[asked], enabled[asked], 0
    if epsilon is None:
        logits = network.logits(control.observe(states))
        if len(broken := np.flatnonzero(~np.isfinite(logits.max(axis=1)))):
            control.refuse(network, states[broken[:1]])
        disabled = (~enabled & (logits > -np.inf)).any(axis=1)
        if rule == "mask":  # Where nothing enabled has any chance, all of them share it.
            logits[~(enabled & (logits > -np.inf)).any(axis=1)] = 0
            logits[~enabled] = -np.inf
        weights = np.exp(logits - logits.max(axis=1, keepdims=True))
        weights = np.where(logits > -np.inf, np.maximum(weights, _LEAST), 0)
    else:
        greedy = control.decide(network, states)
        if REFUSED in greedy.picks:
            control.refuse(network, states[greedy.picks == REFUSED][:1])
        of_picks[asked, greedy.picks] = 1 - epsilon
        weights = np.ones(enabled.shape) * (enabled if rule == "mask" else 1)
        disabled, close = greedy.fallback | ~enabled.all(axis=1), int(greedy.close.sum())
    weights *= (epsilon or 1) / weights.sum(axis=1, keepdims=True)
    of_picks[asked, : space.no_pick] += weights * enabled
    if len(astray := np.flatnonzero(lost := (weights * ~enabled).sum(axis=1))):
        if rule is None:
            action = int((weights * ~enabled)[astray[0]].argmax())
            control.refuse(network, states[astray[:1]], action)
        of_picks[asked[astray], control.instead(enabled[astray])] += lost[astray]
    return Chances(of_picks, int(disabled.sum()), close)
