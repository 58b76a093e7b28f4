"""What the graph of a chain decides, whatever its probabilities."""

import numpy as np

from secateur.arrays import Bools, Ints
from secateur.checking.matrix import Matrix
from secateur.kernels import kernel


class Predecessors:
    """The edges of a chain, turned round."""

    def __init__(self, chain: Matrix) -> None:
        self._start = np.zeros(chain.states + 2, np.int64)
        self._sources = np.empty(len(chain.targets), np.uint32)
        _turn(chain.row_start, chain.targets, self._start, self._sources)

    def reaching(self, goal: Bools, through: Bools) -> Bools:
        """The states with a path to the goal that stays in `through` until then."""
        found = goal.copy()
        _spread(self._start, self._sources, through, found, np.empty(len(goal), np.uint32))
        return found

    def certain(self, stay: Bools, goal: Bools) -> tuple[Bools, Bools]:
        """The states where `stay U goal` has probability 0, and those where it has 1."""
        never = ~self.reaching(goal, stay)
        return never, ~self.reaching(never, ~goal)


def recurrent(chain: Matrix) -> Bools:
    """The states that a run comes back to for ever, once it has been there."""
    from scipy.sparse.csgraph import connected_components

    _, parts = connected_components(chain.sparse(), connection="strong")
    sources = parts[chain.entry_rows()]
    return ~np.isin(parts, sources[sources != parts[chain.targets]])


def successors_first(chain: Matrix, among: Bools) -> Ints:
    """Some states, each after its successors wherever no cycle prevents that."""
    order = np.empty(np.count_nonzero(among), np.uint32)
    stack = np.empty_like(order)
    _finish_order(
        chain.row_start, chain.targets, among.copy(), chain.row_start.copy(), stack, order
    )
    return order


@kernel
def _turn(row_start: Ints, targets: Ints, start: Ints, sources: Ints) -> None:
    """A counting sort. It leaves the sources of state s from `start[s]` to `start[s + 1]`."""
    for target in targets:
        start[target + np.uint64(2)] += 1
    for state in range(2, len(start)):
        start[state] += start[state - 1]
    for state in range(len(row_start) - 1):
        for entry in range(np.uint64(row_start[state]), np.uint64(row_start[state + 1])):
            cursor = targets[entry] + np.uint64(1)
            sources[np.uint64(start[cursor])] = state
            start[cursor] += 1


@kernel
def _spread(start: Ints, sources: Ints, through: Bools, found: Bools, stack: Ints) -> None:
    height = 0
    for state in range(len(found)):
        if found[state]:
            stack[height] = state
            height += 1
    while height:
        height -= 1
        state = stack[height]
        for entry in range(np.uint64(start[state]), np.uint64(start[state + 1])):
            source = sources[entry]
            if through[source] and not found[source]:
                found[source] = True
                stack[height] = source
                height += 1


@kernel
def _finish_order(
    row_start: Ints, targets: Ints, unseen: Bools, cursor: Ints, stack: Ints, order: Ints
) -> None:
    """Depth-first search. `cursor[s]` is the next entry of s to follow."""
    finished = 0
    for root in range(len(unseen)):
        if not unseen[root]:
            continue
        unseen[root], stack[0], height = False, root, 1
        while height:
            state = stack[height - 1]
            if cursor[state] == row_start[state + 1]:
                order[finished] = state
                finished += 1
                height -= 1
                continue
            target = targets[cursor[state]]
            cursor[state] += 1
            if unseen[target]:
                unseen[target], stack[height] = False, target
                height += 1
