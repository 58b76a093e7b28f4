"""The kernel that turns a state into its choices and their successors.

An outcome of a command is a probability and a change: the bits of the state that it flips. The
modules in a synchronised choice write different variables, so their changes combine by XOR, and
distinct outcomes combine into distinct successors.
"""

from typing import Any, NamedTuple

import numpy as np

from secateur.arrays import Array, Floats, Ints
from secateur.environments.bytecode import FALSE, TRUE
from secateur.environments.interpreter import run
from secateur.environments.packing import HIGH, LOW, SHIFT, UNINDEXED, WORD, number, unpack
from secateur.environments.tables import Tables
from secateur.kernels import inner, kernel

# Why the kernel returned. The comment names the detail that comes with it.
DONE = 0
FULL = 1  # How many more states, rows and entries to make room for.
UNDEFINED = 2  # An address.
OUT_OF_RANGE = 3  # An assignment.
BAD_PROBABILITY = 4  # An update.
BAD_SUM = 5  # A command.

# The `row_action` of a self-loop that no command gives.
DEADLOCK, STAYING = -1, -2
UNCONTROLLED = -1
STATES, ROWS = range(2)

SUM_TOLERANCE = 1e-5  # PRISM's own.
_ROUNDING = 1e-12

U = np.uint64  # An unsigned index spares numba the test for a negative one.


class Graph(NamedTuple):
    """The states and choices found so far. `counts` says how many STATES and ROWS are in use.

    `slots[state, pick]` is the first row and the end row of the choices that the pick leaves in
    the state, or (0, 0) until they are generated. A row's entries begin at `row_start[row]`.
    """

    counts: Ints
    keys: Array
    index_cells: Ints
    slots: Ints
    row_start: Ints
    row_action: Ints
    targets: Ints
    probabilities: Floats


class Scratch(NamedTuple):
    """The enabled commands of one action, and their outcomes."""

    live: Ints
    first_live: Ints  # For each part.
    chosen: Ints  # For each part, a position in `live`.
    first_outcome: Ints  # For each position in `live`.
    changes: Array
    chances: Floats


def new_scratch(tables: Tables, words: int) -> Scratch:
    commands, parts = len(tables.guards) + 1, len(tables.first_command)
    updates = len(tables.probabilities) + 1
    positions = [np.zeros(size, np.uint32) for size in (commands, parts, parts, commands)]
    return Scratch._make([*positions, np.zeros((updates, words), np.int64), np.zeros(updates)])


@inner
def _find_live(tables: Tables, scratch: Scratch, action: Any) -> Any:
    """List each part's enabled commands. Give TRUE if all have some, FALSE, or an address."""
    count = np.int64(0)
    first = tables.first_part[action]
    for k in range(tables.first_part[action + 1] - first):
        part = U(first + k)
        for c in range(tables.first_command[part], tables.first_command[part + U(1)]):
            end = run(tables.code, tables.registers, tables.guards[c])
            if end > TRUE:
                return np.int64(end)
            scratch.live[U(count)] = c
            count += np.int64(end)
        if count == scratch.first_live[k]:
            return FALSE
        scratch.first_live[k + 1] = count
    return TRUE


@inner
def _find_outcomes(tables: Tables, scratch: Scratch, position: Any) -> tuple[int, Any]:
    """Evaluate one live command. Updates with the same effect become one outcome."""
    code, registers, fields = tables.code, tables.registers, tables.fields
    changes, chances = scratch.changes, scratch.chances
    command = scratch.live[position]
    first = count = U(scratch.first_outcome[position])
    total = 0.0
    for u in range(tables.first_update[command], tables.first_update[command + U(1)]):
        end = run(code, registers, tables.probabilities[u, 0])
        if end > TRUE:
            return UNDEFINED, np.int64(end)
        chance = registers[tables.probabilities[u, 1]]
        if not -_ROUNDING <= chance <= 1 + SUM_TOLERANCE:
            return BAD_PROBABILITY, np.int64(u)
        if chance <= 0:
            continue
        total += chance
        for w in range(changes.shape[1]):
            changes[count, w] = 0
        for a in range(tables.first_assignment[u], tables.first_assignment[u + U(1)]):
            end = run(code, registers, tables.assignments[a, 0])
            if end > TRUE:
                return UNDEFINED, np.int64(end)
            value, v = registers[tables.assignments[a, 1]], tables.assignments[a, 2]
            low = fields[v, LOW]
            if not low <= value <= fields[v, HIGH]:
                return OUT_OF_RANGE, np.int64(a)
            flipped = (np.int64(value) - low) ^ (np.int64(registers[v]) - low)
            changes[count, U(fields[v, WORD])] |= flipped << fields[v, SHIFT]
        chances[count] = 0.0
        for same in range(first, count + U(1)):
            difference = 0
            for w in range(changes.shape[1]):
                difference |= changes[same, w] ^ changes[count, w]
            if difference == 0:
                chances[same] += chance
                count += U(same == count)
                break
    if abs(total - 1) > SUM_TOLERANCE:
        return BAD_SUM, np.int64(command)
    if abs(total - 1) > 1e-15:
        for outcome in range(first, count):
            chances[outcome] /= total
    scratch.first_outcome[position + 1] = count
    return DONE, 0


@inner
def _add_row(
    graph: Graph, shift: int, scratch: Scratch, state: Any, parts: Any, action: int
) -> Any:
    """Append the product of the chosen commands' outcomes. Give 0, or the room that it needs."""
    keys, probabilities, first_outcome = graph.keys, graph.probabilities, scratch.first_outcome
    count, row = U(graph.counts[STATES]), U(graph.counts[ROWS])
    start = U(graph.row_start[row])
    needed: Any = 1
    for k in range(parts):
        position = scratch.chosen[k]
        needed = min(
            needed * np.int64(first_outcome[position + 1] - first_outcome[position]), 2**40
        )
    room = min(len(keys) - np.int64(count), len(probabilities) - np.int64(start))
    if needed > room or row == len(graph.row_action):
        return needed
    # The successors are multiplied out in the free rows of `keys`, from the back.
    for w in range(keys.shape[1]):
        keys[count, w] = keys[state, w]
    probabilities[start] = 1.0
    size = np.int64(1)
    for k in range(parts):
        first = np.int64(first_outcome[scratch.chosen[k]])
        outcomes = np.int64(first_outcome[scratch.chosen[k] + 1]) - first
        for j in range(size - 1, -1, -1):
            for o in range(outcomes - 1, -1, -1):
                old, new, outcome = U(j), U(j * outcomes + o), U(first + o)
                probabilities[start + new] = probabilities[start + old] * scratch.chances[outcome]
                for w in range(keys.shape[1]):
                    keys[count + new, w] = keys[count + old, w] ^ scratch.changes[outcome, w]
        size *= outcomes
    free = count
    for entry in range(start, start + U(size)):
        if shift == UNINDEXED:
            count += U(1)
        else:
            graph.targets[entry], count = number(keys, graph.index_cells, shift, count, keys, free)
        free += U(1)
    graph.row_action[row] = action
    graph.row_start[row + U(1)] = start + U(size)
    graph.counts[STATES], graph.counts[ROWS] = count, row + U(1)
    return 0


@inner
def _next_combination(scratch: Scratch, parts: Any) -> bool:
    for k in range(parts - 1, -1, -1):
        scratch.chosen[k] += 1
        if scratch.chosen[k] < scratch.first_live[k + 1]:
            return True
        scratch.chosen[k] = scratch.first_live[k]
    return False


@kernel
def expand(
    tables: Tables,
    scratch: Scratch,
    graph: Graph,
    shift: int,
    controller: Ints,
    states: Ints,
    picks: Ints,
    begin: int,
    end: int,
) -> tuple[int, int, Any]:
    """Fill the slot of each state and pick, from position `begin` to `end`.

    `controller[action]` is the pick that keeps the action, or UNCONTROLLED. The last pick adds a
    self-loop. If `states` is empty, every state is taken with the pick 0, new ones too.
    Give the reason for returning, the position reached, and the detail.
    """
    actions = len(controller)
    for i in range(begin, end):
        if len(states) == 0 and i == graph.counts[STATES]:
            return DONE, i, 0
        state, pick = (U(states[i]), np.int64(picks[i])) if len(states) else (U(i), 0)
        if graph.slots[state, pick, 1]:
            continue
        unpack(tables.fields, graph.keys, state, tables.registers)
        first_row = graph.counts[ROWS]
        for action in range(actions + 1):
            parts, label = np.int64(0), action
            if action == actions:
                label = STAYING if pick == graph.slots.shape[1] - 1 else DEADLOCK
                if label == DEADLOCK and graph.counts[ROWS] > first_row:
                    break
            elif controller[action] != UNCONTROLLED and controller[action] != pick:
                continue
            else:
                found = _find_live(tables, scratch, action)
                if found == FALSE:
                    continue
                if found > TRUE:
                    return UNDEFINED, i, found
                parts = np.int64(tables.first_part[action + 1] - tables.first_part[action])
            for position in range(scratch.first_live[parts]):
                reason, detail = _find_outcomes(tables, scratch, position)
                if reason != DONE:
                    return reason, i, detail
            for k in range(parts):
                scratch.chosen[k] = scratch.first_live[k]
            while True:
                needed = _add_row(graph, shift, scratch, state, parts, label)
                if needed:
                    needed += graph.row_start[graph.counts[ROWS]] - graph.row_start[first_row]
                    graph.counts[ROWS] = first_row
                    return FULL, i, needed
                if not _next_combination(scratch, parts):
                    break
        graph.slots[state, pick, 0], graph.slots[state, pick, 1] = first_row, graph.counts[ROWS]
    return DONE, end, 0
