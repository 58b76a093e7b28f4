"""The one evaluator of expressions in states. `bytecode` describes its instructions."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from secateur import threads
from secateur.arrays import Array, Floats, Ints
from secateur.environments.bytecode import FINE, LOOKUP, TRUE, Assembler
from secateur.environments.fine import calculate_finely
from secateur.environments.packing import unpack
from secateur.kernels import inner, kernel
from secateur.limits import deep_nesting
from secateur.prism.arithmetic import Op, calculate, compare
from secateur.prism.expressions import Expression

_WORTH_A_THREAD = 4096  # States.

_calculate, _compare = inner(calculate), inner(compare)


class Routines:
    """Some expressions, compiled to be evaluated together."""

    def __init__(self, expressions: Sequence[Expression], variables: int) -> None:
        self.assembler = Assembler(variables)
        with deep_nesting():
            routines = [self.assembler.routine(expression) for expression in expressions]
        self._routines = np.array(routines, np.uint32).reshape(-1, 2)
        self._code, self._registers = self.assembler.finish()

    def evaluate(self, fields: Ints, keys: Array, states: Ints) -> tuple[Floats, int, int]:
        """The values, (states, expressions); the position of the first state where one is
        undefined, or -1; and the address of the instruction that failed there."""
        values = np.empty((len(states), len(self._routines)))
        states = np.ascontiguousarray(states, np.uint32)
        parts = threads.shares(len(states), _WORTH_A_THREAD)

        def evaluate(part: slice) -> tuple[int, int]:
            registers = self._registers.copy() if part.start else self._registers
            machine = (self._code, registers, self._routines)
            return _evaluate(*machine, fields, keys, states[part], values[part])

        for part, (failed, address) in zip(parts, threads.each(evaluate, parts), strict=True):
            if failed >= 0:
                return values, part.start + failed, address
        return values, -1, 0

    def evaluate_rows(self, rows: Floats) -> tuple[Floats, int, int]:
        """The same, where the variables are given as rows of numbers."""
        values = np.empty((len(rows), len(self._routines)))
        return values, *_evaluate_rows(self._code, self._registers, self._routines, rows, values)


@inner
def run(code: Ints, registers: Floats, entry: Any) -> Any:
    """Run to FALSE or TRUE. Any other result is the address of an undefined operation."""
    at = np.uint32(entry)
    while at > TRUE:
        op, a, b = code[at, 0], registers[code[at, 1]], registers[code[at, 2]]
        if op <= Op.EQUAL:
            at = code[at, 3] if _compare(op, a, b) else code[at, 4]
            continue
        lows = np.uint64(len(registers) // 2)
        if op < FINE:
            value = _calculate(op, a, b)
        elif op == LOOKUP:
            source = code[at, 2] + np.uint64(a)
            value, registers[lows + code[at, 3]] = registers[source], registers[lows + source]
        else:
            first, second = (a, registers[lows + code[at, 1]]), (b, registers[lows + code[at, 2]])
            value, registers[lows + code[at, 3]] = calculate_finely(op - FINE, first, second)
        if value != value and op % FINE >= Op.INTEGER_POWER:
            break
        registers[code[at, 3]] = value
        at = code[at, 4]
    return at


@kernel
def _evaluate(
    code: Ints,
    registers: Floats,
    routines: Ints,
    fields: Ints,
    keys: Array,
    states: Ints,
    values: Floats,
) -> tuple[int, Any]:
    for i in range(len(states)):
        unpack(fields, keys, states[i], registers)
        end = _run_all(code, registers, routines, values[i])
        if end > TRUE:
            return i, end
    return -1, 0


@kernel
def _evaluate_rows(
    code: Ints, registers: Floats, routines: Ints, rows: Floats, values: Floats
) -> tuple[int, Any]:
    for i in range(len(rows)):
        for variable in range(rows.shape[1]):
            registers[variable] = rows[i, variable]
        end = _run_all(code, registers, routines, values[i])
        if end > TRUE:
            return i, end
    return -1, 0


@inner
def _run_all(code: Ints, registers: Floats, routines: Ints, values: Floats) -> Any:
    for r in range(len(routines)):
        end = run(code, registers, routines[r, 0])
        if end > TRUE:
            return np.int64(end)
        values[r] = registers[routines[r, 1]]
    return np.int64(TRUE)
