"""A state as a row of 64-bit words, and the hash table that numbers rows of integers.

A variable's field holds its value less its lower bound, and lies within one word.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from secateur.arrays import Array, Ints
from secateur.kernels import inner, kernel
from secateur.prism.program import Variable

WORD, SHIFT, MASK, LOW, HIGH = range(5)
UNINDEXED = -1  # The shift of a graph that takes every successor for a new state.

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_ALWAYS_DIRECT_BITS = 20


def lay_out(variables: Sequence[Variable]) -> tuple[Ints, int]:
    """A row of (WORD, SHIFT, MASK, LOW, HIGH) for each variable, and the bits that they span."""
    fields, used = [], 0
    for variable in variables:
        width = (variable.high - variable.low).bit_length()
        if used % 64 + width > 64:
            used += -used % 64
        word, shift = divmod(used, 64) if width else (0, 0)
        fields.append((word, shift, (1 << width) - 1, variable.low, variable.high))
        used += width
    return np.array(fields, np.int64).reshape(-1, 5), used


def pack(fields: Ints, words: int, values: Ints) -> Array:
    """Rows of variable values to rows of words."""
    keys = np.zeros((len(values), words), np.int64)
    for column, (word, shift, _, low, _) in enumerate(fields):
        keys[:, word] |= (values[:, column] - low) << shift
    return keys


@inner
def unpack(fields: Ints, keys: Array, state: Any, registers: Array) -> None:
    for v in range(len(fields)):
        field = keys[state, np.uint64(fields[v, WORD])] >> fields[v, SHIFT] & fields[v, MASK]
        registers[v] = field + fields[v, LOW]


def new_index(keys: Array, count: int, bits: int) -> tuple[Ints, int, int]:
    """An index of the first `count` keys, its hash shift, and how many keys it has room for.

    A cell holds a state's number plus one. Once the index would be nearly as long as there are
    possible keys, the key itself is the position, and the shift is 0.
    """
    size = (2 * len(keys) - 1).bit_length()
    direct = bits <= max(size + 3, _ALWAYS_DIRECT_BITS)
    index = np.zeros(1 << (bits if direct else size), np.uint32)
    shift = 0 if direct else 64 - size
    _fill(keys, count, index, shift)
    return index, shift, 2**63 - 1 if direct else len(index) // 2


@inner
def locate(keys: Array, index: Ints, shift: int, sought: Array, row: Any) -> Any:
    """The cell of the index that names the key `sought[row]`, or the empty one where it belongs."""
    if shift == 0:
        return np.uint64(sought[row, 0])
    mixed = np.uint64(0)
    for w in range(keys.shape[1]):
        mixed = (mixed ^ np.uint64(sought[row, w])) * _GOLDEN
        mixed ^= mixed >> np.uint64(32)
    cell = (mixed * _GOLDEN) >> np.uint64(shift)
    while index[cell]:
        other = np.uint64(index[cell] - np.uint32(1))
        difference = 0
        for w in range(keys.shape[1]):
            difference |= keys[other, w] ^ sought[row, w]
        if difference == 0:
            break
        cell = (cell + np.uint64(1)) & np.uint64(len(index) - 1)
    return cell


@inner
def number(keys: Array, index: Ints, shift: int, count: Any, sought: Array, row: Any) -> Any:
    """The number of the key `sought[row]`, which is the next if it is new, and the new count."""
    cell = locate(keys, index, shift, sought, row)
    if index[cell] == 0:
        for w in range(keys.shape[1]):
            keys[count, w] = sought[row, w]
        count += np.uint64(1)
        index[cell] = count
    return index[cell] - np.uint32(1), count


@kernel
def _fill(keys: Array, count: int, index: Ints, shift: int) -> None:
    for state in range(count):
        index[locate(keys, index, shift, keys, state)] = state + 1
