"""Typed expressions: names resolved, formulas substituted, constants folded.

A constant is an exact fraction wherever it can be, so `1 - 0.9 - 0.1` is 0. Expressions compare by
identity. A Boolean counts as 0 or 1.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum

from secateur.errors import Span
from secateur.prism.arithmetic import Number, Op, calculate_exactly, compare, within_reason

# The number of arguments of each function; None is any.
FUNCTIONS = {"min": None, "max": None, "floor": 1, "ceil": 1, "round": 1}
FUNCTIONS |= {"pow": 2, "mod": 2, "log": 2}

UNDEFINED = {
    Op.INTEGER_POWER: "a power of integers needs an exponent of 0 or more, and a result below 2^53",
    Op.MOD: "mod needs a positive divisor, and arguments below 2^53",
    Op.FLOOR: "only a finite number below 2^53 can be rounded",
    Op.CEIL: "only a finite number below 2^53 can be rounded",
}


class Type(Enum):
    BOOL = "bool"
    INT = "int"
    DOUBLE = "double"
    PATH = "path formula"


@dataclass(frozen=True, eq=False, slots=True)
class Expression:
    """`size` counts the nodes, as if no part were shared.

    `local` is true where a state's own variables decide the value, and false where it takes
    the whole chain, as a probability does.
    """

    type: Type
    span: Span
    size: int
    local: bool


@dataclass(frozen=True, eq=False, slots=True)
class Constant(Expression):
    value: Number


@dataclass(frozen=True, eq=False, slots=True)
class Read(Expression):
    """The value of the variable with this index."""

    variable: int


@dataclass(frozen=True, eq=False, slots=True)
class Lookup(Expression):
    """One of the `values`, by a variable that counts from 0. PRISM text has no such thing."""

    variable: int
    values: tuple[Number, ...]


@dataclass(frozen=True, eq=False, slots=True)
class Operation(Expression):
    op: Op
    arguments: tuple[Expression, ...]


def constant(value: Number, type: Type, span: Span) -> Constant:
    return Constant(type, span, 1, True, value)


def operation(op: Op, arguments: Sequence[Expression], type: Type, span: Span) -> Expression:
    """The operation, or its value if that is known already.

    An undefined operation stays as it is: it is an error only if a state evaluates it.
    """
    first, last = arguments[0], arguments[-1]
    if isinstance(first, Constant):
        if op is Op.NOT:
            return constant(not first.value, type, span)
        if op in (Op.AND, Op.OR):
            return last if bool(first.value) == (op is Op.AND) else first
        if op is Op.IF:
            branch = arguments[1] if first.value else last
            if isinstance(branch, Constant):
                return constant(branch.value, Type.BOOL if type is Type.PATH else type, span)
            if branch.type is type:
                return branch
        elif isinstance(last, Constant):
            if op <= Op.EQUAL:
                return constant(compare(op, first.value, last.value), type, span)
            value = within_reason(calculate_exactly(op, first.value, last.value))
            if op not in UNDEFINED:
                return constant(value, type, span)
            if value == value:
                return constant(int(value), type, span)
    size, local = 1, True
    for argument in arguments:
        size += argument.size
        local &= argument.local
    return Operation(type, span, size, local, op, tuple(arguments))


def joined(op: Op, terms: Sequence[Expression], span: Span | None = None) -> Expression:
    """A shallow tree that applies an associative operation to the terms."""
    if len(terms) == 1:
        return terms[0]
    half = len(terms) // 2
    halves = [joined(op, terms[:half], span), joined(op, terms[half:], span)]
    return operation(op, halves, widest(halves), span or terms[0].span)


def widest(arguments: Sequence[Expression]) -> Type:
    for argument in arguments:
        if argument.type in (Type.DOUBLE, Type.PATH):
            return argument.type
    return arguments[0].type


def negation(formula: Expression) -> Expression:
    if isinstance(formula, Operation) and formula.op is Op.NOT:
        return formula.arguments[0]
    return operation(Op.NOT, [formula], formula.type, formula.span)


def variables_of(expression: Expression) -> set[int]:
    """The indices of the variables that a local expression reads."""
    found, pending, seen = set(), [expression], set()
    while pending:
        part = pending.pop()
        if isinstance(part, Read | Lookup):
            found.add(part.variable)
        elif isinstance(part, Operation) and part not in seen:
            seen.add(part)
            pending += part.arguments
    return found


def substitute(expression: Expression, values: Mapping[int, int]) -> Expression:
    """Fold a local expression again, with some variables fixed."""
    return _substitute(expression, values, {})


def _substitute(
    part: Expression, values: Mapping[int, int], done: dict[Expression, Expression]
) -> Expression:
    if isinstance(part, Read) and part.variable in values:
        return constant(values[part.variable], part.type, part.span)
    if isinstance(part, Lookup) and part.variable in values:
        return constant(part.values[values[part.variable]], part.type, part.span)
    if isinstance(part, Operation) and part not in done:
        arguments = [_substitute(argument, values, done) for argument in part.arguments]
        done[part] = operation(part.op, arguments, part.type, part.span)
    return done.get(part, part)
