"""What the graph of a matrix decides, whatever its probabilities."""

import numpy as np

from secateur.arrays import Bools, Ints
from secateur.checking.matrix import Matrix
from secateur.kernels import kernel


class Predecessors:
    """For each state, the rows that lead to it."""

    def __init__(self, matrix: Matrix) -> None:
        self._matrix, self._owners = matrix, matrix.row_states().astype(np.uint32)
        self._start = np.zeros(matrix.states + 2, np.int64)
        self._sources = np.empty(len(matrix.targets), np.uint32)
        _turn(matrix.row_start, matrix.targets, self._start, self._sources)

    def reaching(self, goal: Bools, through: Bools, forced: bool = False) -> Bools:
        """The states with a path to the goal that stays in `through` until then. If it is to be
        `forced`, there is one whichever choices are made."""
        return self._spread(goal, through[self._owners], forced)

    def certain(self, stay: Bools, goal: Bools, maximise: bool = False) -> tuple[Bools, Bools]:
        """The states where `stay U goal` has probability 0, and those where it has 1."""
        lost = never = ~self.reaching(goal, stay, forced=not maximise)
        if not (maximise and self._matrix.has_choices):
            return never, ~self.reaching(never, ~goal)
        _, row_start, targets, _ = self._matrix
        while True:
            lost = self.reaching(lost, ~goal, forced=True)
            safe = ~(np.logical_or.reduceat(lost[targets], row_start[:-1]) | lost[self._owners])
            sure = self._spread(goal, safe, False)
            if (sure | lost).all():
                return never, sure
            lost = ~sure

    def _spread(self, goal: Bools, usable: Bools, forced: bool) -> Bools:
        found, stack = goal.copy(), np.empty(len(goal), np.uint32)
        needed = np.diff(self._matrix.first_row) if forced else np.ones(len(goal), np.int64)
        _spread(self._start, self._sources, self._owners, usable, needed, found, stack)
        return found


def recurrent(chain: Matrix) -> Bools:
    """The states that a run comes back to for ever, once it has been there."""
    from scipy.sparse.csgraph import connected_components

    _, parts = connected_components(chain.sparse(), connection="strong")
    sources = parts[chain.entry_rows()]
    return ~np.isin(parts, sources[sources != parts[chain.targets]])


def successors_first(matrix: Matrix, among: Bools) -> Ints:
    """Some states, each after its successors wherever no cycle prevents that."""
    order = np.empty(np.count_nonzero(among), np.uint32)
    start, stack = matrix.row_start[matrix.first_row], np.empty_like(order)
    _finish_order(start, matrix.targets, among.copy(), start.copy(), stack, order)
    return order


def components(matrix: Matrix, among: Bools) -> tuple[Ints, Ints]:
    """Some states by their strongly connected component, each after all that it leads to, and
    where each component starts. That ends with the count of the states."""
    from scipy.sparse.csgraph import connected_components

    order = successors_first(matrix, among)
    by_state = Matrix(np.arange(matrix.states + 1), matrix.row_start[matrix.first_row], *matrix[2:])
    edges = by_state.sparse()[order][:, order]
    edges.sum_duplicates()
    count, parts = connected_components(edges, connection="strong")
    finished = np.zeros(count, np.int64)  # A search finishes a component after those below it.
    np.maximum.at(finished, parts, np.arange(len(order)))
    places = np.argsort(finished[parts], kind="stable")
    return order[places], np.flatnonzero(np.diff(parts[places], prepend=-1, append=-2))


@kernel
def _turn(row_start: Ints, targets: Ints, start: Ints, sources: Ints) -> None:
    """A counting sort. It leaves the sources of state s from `start[s]` to `start[s + 1]`."""
    for target in targets:
        start[target + np.uint64(2)] += 1
    for state in range(2, len(start)):
        start[state] += start[state - 1]
    for row in range(len(row_start) - 1):
        for entry in range(np.uint64(row_start[row]), np.uint64(row_start[row + 1])):
            cursor = targets[entry] + np.uint64(1)
            sources[np.uint64(start[cursor])] = row
            start[cursor] += 1


@kernel
def _spread(
    start: Ints, sources: Ints, owners: Ints, usable: Bools, needed: Ints, found: Bools, stack: Ints
) -> None:
    """A state is found once the `needed` number of its `usable` rows lead to found ones."""
    height = 0
    for state in range(len(found)):
        if found[state]:
            stack[height] = state
            height += 1
    while height:
        height -= 1
        state = stack[height]
        for entry in range(np.uint64(start[state]), np.uint64(start[state + 1])):
            row = sources[entry]
            if usable[row]:
                usable[row], source = False, owners[row]
                needed[source] -= 1
                if needed[source] == 0 and not found[source]:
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
