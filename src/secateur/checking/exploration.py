"""Breadth-first search under a policy, which is asked about a whole frontier at once.

The order of the search depends on the picks alone, not on what the space held before. So a chain
is the same, bit for bit, in a fresh space and in one that a sweep has been using.
"""

from collections.abc import Callable
from typing import NamedTuple, NoReturn

import numpy as np

from secateur.arrays import Floats, Ints, with_room
from secateur.checking.control import REFUSED, UNDECIDED, Control, Decisions, Scorer
from secateur.environments.space import StateSpace
from secateur.kernels import kernel
from secateur.policies.network import Network
from secateur.progress import progress


class Shares(NamedTuple):
    """For each pick of a policy that samples: the place of its state, and its chance there."""

    owners: Ints
    weights: Floats


class Reached(NamedTuple):
    """The states that are reached, in search order, and the pick in each.

    `position` holds each state's place in that order plus one, by its number in the space.
    With `shares`, a state may have several picks.
    """

    states: Ints
    picks: Ints
    position: Ints
    fallback_states: int = 0
    close_calls: int = 0
    shares: Shares | None = None


def explore_model(space: StateSpace) -> Reached:
    """Everything that can be reached when no choice is filtered."""
    space.expand_all()
    states = np.arange(len(space), dtype=np.uint32)
    return Reached(states, np.zeros(len(space), np.int32), states + 1)


def explore_policy(
    control: Control, network: Network, scorer: Scorer | None = None, likely: Ints | None = None
) -> Reached:
    """What the network reaches. It is asked about the `likely` states in advance, all together."""
    return search(
        control.space,
        lambda states: control.decide(network, states, scorer),
        lambda state: control.refuse(network, state),
        likely,
    )


def search(
    space: StateSpace,
    decide: Callable[[Ints], Decisions],
    refuse: Callable[[Ints], NoReturn],
    likely: Ints | None = None,
    roots: Ints | None = None,
) -> Reached:
    """From the initial states, or from `roots` that begin with them."""
    order = np.arange(space.initial_count, dtype=np.uint32) if roots is None else roots.copy()
    done, found, position = 0, len(order), np.zeros(len(space), np.uint32)
    position[order] = np.arange(1, found + 1)
    # One row for each state: its pick less UNDECIDED, whether by fallback, whether close.
    decided = np.zeros((len(space), 3), np.int32)

    def ask(states: Ints) -> None:
        picks, decided[states, 1], decided[states, 2] = decide(states)
        decided[states, 0] = picks - UNDECIDED

    if likely is not None:
        ask(likely)
    with progress("exploring", "states") as bar:
        while True:
            order, position = with_room(order, len(space)), with_room(position, len(space))
            decided = with_room(decided, len(space))
            graph, before = space.graph, done
            edges = (graph.slots, graph.row_start, graph.targets)
            done, found = _follow(*edges, decided, order, position, done, found)
            bar.update(done - before)
            if done == found:
                break
            frontier = order[done:found]
            if len(new := frontier[decided[frontier, 0] == 0]):
                ask(new)
            picks = decided[frontier, 0] + UNDECIDED
            if picks.min() == REFUSED:
                refuse(frontier[picks == REFUSED][:1])
            space.expand(frontier, picks)
    picks, fallback, close = decided.take(order[:found], axis=0).T
    return Reached(
        order[:found], picks + UNDECIDED, position, int(fallback.sum()), int(close.sum())
    )


@kernel
def _follow(
    slots: Ints,
    row_start: Ints,
    targets: Ints,
    decided: Ints,
    order: Ints,
    position: Ints,
    done: int,
    found: int,
) -> tuple[int, int]:
    """Work through the queue `order[done:found]`, up to a state with no pick or no rows yet."""
    while done < found:
        state = order[done]
        pick = decided[state, 0] + UNDECIDED
        if pick < 0 or slots[state, pick, 1] == 0:
            break
        first, end = row_start[slots[state, pick, 0]], row_start[slots[state, pick, 1]]
        for entry in range(np.uint64(first), np.uint64(end)):
            if position[targets[entry]] == 0:
                order[found] = targets[entry]
                found += 1
                position[targets[entry]] = found
        done += 1
    return done, found
