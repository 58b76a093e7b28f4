"""Expansion on several threads, with the very graph that one thread would give.

Each thread expands some states into a draft: a graph of its own, in which every successor counts
as new. It then looks the successors up in the real index, which nothing writes meanwhile. Only
those that were not found are numbered one after another.
"""

import numpy as np

from secateur.arrays import Array, Ints
from secateur.environments import expansion
from secateur.environments.expansion import ROWS, STATES, Graph
from secateur.environments.packing import UNINDEXED, locate, number
from secateur.environments.tables import CompiledModel
from secateur.kernels import kernel

STATES_AT_ONCE = 8192

_ENTRIES = 1 << 19
_UNKNOWN = 2**32 - 1


class Draft:
    """Its `graph` begins with the `states` that were expanded. Entry e leads to the e-th after."""

    def __init__(self, model: CompiledModel, controller: Ints, picks: int) -> None:
        self._tables = model.tables._replace(registers=model.tables.registers.copy())
        self._scratch = expansion.new_scratch(model.tables, model.words)
        self._controller = controller
        self.graph = Graph(
            counts=np.zeros(2, np.int64),
            keys=np.zeros((STATES_AT_ONCE + _ENTRIES, model.words), np.int64),
            index_cells=np.zeros(0, np.uint32),
            slots=np.zeros((STATES_AT_ONCE, picks, 2), np.uint32),
            row_start=np.zeros(_ENTRIES + 1, np.int64),
            row_action=np.zeros(_ENTRIES, np.int32),
            targets=np.zeros(_ENTRIES, np.uint32),
            probabilities=np.zeros(_ENTRIES),
        )

    def fill(self, real: Graph, shift: int, states: Ints, picks: Ints) -> bool:
        """Say whether it went well. It does not if a state is faulty, or the draft too small."""
        graph, count = self.graph, len(states)
        graph.keys[:count], graph.counts[:], graph.slots[:count] = real.keys[states], (count, 0), 0
        machine = (self._tables, self._scratch, graph, UNINDEXED, self._controller)
        own = np.arange(count, dtype=np.uint32)
        reason, _, _ = expansion.expand(*machine, own, picks, 0, count)
        self._states, self._picks, self.rows = states, picks, int(graph.counts[ROWS])
        self.entries = int(graph.row_start[self.rows])
        self._successors = graph.keys[count : count + self.entries]
        _look_up(real.keys, real.index_cells, shift, self._successors, graph.targets)
        return reason == expansion.DONE

    def admit(self, real: Graph, shift: int) -> None:
        """Number its new states, and claim its rows. There must be room for all its entries."""
        known = (real.keys, real.index_cells, shift, real.counts[STATES])
        real.counts[STATES] = _number_unknown(*known, self._successors, self.graph.targets)
        self._first_row = first = int(real.counts[ROWS])
        self._first_entry = int(real.row_start[first])
        real.counts[ROWS] += self.rows
        real.row_start[first + self.rows] = self._first_entry + self.entries

    def copy(self, real: Graph) -> None:
        graph, row, entry = self.graph, self._first_row, self._first_entry
        slots = graph.slots[np.arange(len(self._picks)), self._picks]
        real.slots[self._states, self._picks] = slots + np.uint32(row)
        real.row_start[row : row + self.rows] = graph.row_start[: self.rows] + entry
        real.row_action[row : row + self.rows] = graph.row_action[: self.rows]
        real.targets[entry : entry + self.entries] = graph.targets[: self.entries]
        real.probabilities[entry : entry + self.entries] = graph.probabilities[: self.entries]

    def suited(self) -> int:
        """How many states like the last ones leave it half empty."""
        fitting = len(self._states) * _ENTRIES // max(2 * self.entries, 1)
        return max(1, min(fitting, STATES_AT_ONCE))


@kernel
def _look_up(keys: Array, index: Ints, shift: int, successors: Array, targets: Ints) -> None:
    """An empty cell holds 0, which leaves _UNKNOWN."""
    for entry in range(len(successors)):
        targets[entry] = index[locate(keys, index, shift, successors, entry)] - 1


@kernel
def _number_unknown(
    keys: Array, index: Ints, shift: int, count: int, successors: Array, targets: Ints
) -> int:
    known = np.uint64(count)
    for entry in range(len(successors)):
        if targets[entry] == _UNKNOWN:
            targets[entry], known = number(keys, index, shift, known, successors, entry)
    return int(known)
