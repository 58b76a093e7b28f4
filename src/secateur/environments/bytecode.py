"""Typed expressions to instructions for the interpreter.

An instruction is (op, a, b, c, d), where a and b are registers. A comparison goes on at c if it
holds and at d if not. Arithmetic writes register c and goes on at d. A routine ends by going to
FALSE or TRUE. Registers are doubles; the first ones hold the state's variables.

A routine that gives a double works in pairs (see `fine`): its operators have FINE added, and the
second half of the registers holds the low parts. Conditions and integers use plain doubles, as in
PRISM.

Each instruction names its successor, so routines are assembled from the end backwards.
"""

from typing import NamedTuple

import numpy as np

from secateur import limits
from secateur.arrays import Floats, Ints
from secateur.environments.fine import Pair, pair_of
from secateur.prism.arithmetic import Number, Op
from secateur.prism.expressions import (
    UNDEFINED,
    Constant,
    Expression,
    Lookup,
    Operation,
    Read,
    Type,
)

FALSE, TRUE = 0, 1
FINE = 32
LOOKUP = 2 * FINE  # Copies the pair that lies as many registers after b as register a says.


class Routine(NamedTuple):
    """Running from `entry` leaves a value in `register`."""

    entry: int
    register: int


class Assembler:
    def __init__(self, variables: int) -> None:
        self._code: list[tuple[int, int, int, int, int]] = [(0, 0, 0, 0, 0)] * 2
        self._registers = [(0.0, 0.0)] * variables
        self._variables, self._size = variables, 0
        self._constants: dict[Pair, int] = {}
        self._branches: dict[tuple[Operation, int, int], int] = {}
        self._tables: dict[Lookup, int] = {}
        self._origins: dict[int, Operation] = {}

    def finish(self) -> tuple[Ints, Floats]:
        """The instructions, and the registers with their constants loaded."""
        registers = np.zeros((len(self._registers), 2))
        registers[self._variables :] = np.reshape(self._registers[self._variables :], (-1, 2))
        return np.array(self._code, np.uint32), registers.T.flatten()

    def why_undefined(self, address: int) -> tuple[Expression, str]:
        """The expression at which the interpreter stopped, and the reason."""
        origin = self._origins[address]
        return origin, f"this is undefined: {UNDEFINED[origin.op]}"

    def routine(self, expression: Expression) -> Routine:
        self._size += expression.size
        cause = "with their formulas, this and the expressions before it have {} operations"
        limits.MODEL_SIZE.require(self._size, cause, expression.span)
        register = self._register(expression)
        return Routine(self._compute(expression, register, TRUE, _is_real(expression)), register)

    def branch(self, condition: Expression, yes: int = TRUE, no: int = FALSE) -> int:
        """The entry of code that goes to `yes` or `no`, and evaluates no more than it must."""
        if isinstance(condition, Constant):
            return yes if condition.value else no
        if isinstance(condition, Read):
            return self._emit(Op.EQUAL, condition.variable, self._constant(0), no, yes)
        assert isinstance(condition, Operation)
        if (condition, yes, no) not in self._branches:  # Guards often share a formula.
            self._branches[condition, yes, no] = self._decide(condition, yes, no)
        return self._branches[condition, yes, no]

    def _decide(self, condition: Operation, yes: int, no: int) -> int:
        op, first, last = condition.op, condition.arguments[0], condition.arguments[-1]
        if op is Op.NOT:
            return self.branch(first, no, yes)
        if op is Op.AND:
            return self.branch(first, self.branch(last, yes, no), no)
        if op is Op.OR:
            return self.branch(first, yes, self.branch(last, yes, no))
        if op is Op.IF:
            then = self.branch(condition.arguments[1], yes, no)
            return self.branch(first, then, self.branch(last, yes, no))
        return self._binary(condition, yes, no, False)

    def _binary(self, operation: Operation, c: int, d: int, fine: bool) -> int:
        first, last = operation.arguments[0], operation.arguments[-1]
        a = self._register(first)
        b = a if last is first else self._register(last)
        entry = self._emit(operation.op + FINE * fine, a, b, c, d)
        if operation.op in UNDEFINED:
            self._origins[entry] = operation
        if last is not first:
            entry = self._compute(last, b, entry, fine and _is_real(last))
        return self._compute(first, a, entry, fine and _is_real(first))

    def _compute(self, expression: Expression, register: int, then: int, fine: bool) -> int:
        """The entry of code that leaves the value in the register and goes to `then`."""
        if isinstance(expression, Lookup):
            if expression not in self._tables:
                self._tables[expression] = len(self._registers)
                self._registers += map(pair_of, expression.values)
            return self._emit(LOOKUP, expression.variable, self._tables[expression], register, then)
        if not isinstance(expression, Operation):
            return self._move(self._register(expression), register, then, fine)
        if expression.type is Type.BOOL:
            yes, no = [self._move(self._constant(value), register, then, fine) for value in (1, 0)]
            return self.branch(expression, yes, no)
        if expression.op is Op.IF:
            condition, *branches = expression.arguments
            yes, no = [self._compute(branch, register, then, fine) for branch in branches]
            return self.branch(condition, yes, no)
        return self._binary(expression, register, then, fine)

    def _move(self, source: int, register: int, then: int, fine: bool) -> int:
        if source == register:
            return then
        return self._emit(Op.ADD + FINE * fine, source, self._constant(0), register, then)

    def _register(self, expression: Expression) -> int:
        if isinstance(expression, Read):
            return expression.variable
        if isinstance(expression, Constant):
            return self._constant(expression.value)
        self._registers.append((0.0, 0.0))
        return len(self._registers) - 1

    def _constant(self, number: Number) -> int:
        value = pair_of(number)
        if value not in self._constants:
            self._constants[value] = len(self._registers)
            self._registers.append(value)
        return self._constants[value]

    def _emit(self, op: int, a: int, b: int, c: int, d: int) -> int:
        self._code.append((int(op), a, b, c, d))
        return len(self._code) - 1


def _is_real(expression: Expression) -> bool:
    return expression.type is Type.DOUBLE
