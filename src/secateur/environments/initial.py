"""The initial states of a program, as rows of variable values.

An init block is solved one variable at a time, dropping the partial states that already break
it. So `x=0 & y=0 & ...` never costs the product of the ranges.
"""

import numpy as np

from secateur import limits
from secateur.arrays import Ints
from secateur.environments.interpreter import Routines
from secateur.environments.tables import CompiledModel
from secateur.errors import InputError
from secateur.prism.arithmetic import Op
from secateur.prism.expressions import (
    Expression,
    Operation,
    Type,
    constant,
    joined,
    operation,
    variables_of,
)


def initial_values(model: CompiledModel) -> Ints:
    variables, condition = model.program.variables, model.program.initial
    rows = np.array([[variable.initial for variable in variables]], float)
    if condition is None:
        return rows.astype(np.int64)
    tests = _tests_by_variable(condition, len(variables))
    unapplied: list[Expression] = []
    for column, variable in enumerate(variables):
        width = variable.high - variable.low + 1
        cause = f"this init block leaves {{}} values to try at {variable.name}"
        advice = "Or narrow the variables' ranges."
        values = len(rows) * width * len(variables)
        limits.INITIAL_VALUES.require(values, cause, condition.span, advice)
        rows = np.repeat(rows, width, axis=0)
        rows[:, column] = np.resize(np.arange(variable.low, variable.high + 1), len(rows))
        unapplied = [condition] if variable is variables[-1] else unapplied + tests[column]
        if not unapplied:
            continue
        with limits.deep_nesting():
            test = joined(Op.AND, [_relaxed(each, column, True) for each in unapplied])
        routines = Routines([test], len(variables))
        holds, failed, address = routines.evaluate_rows(rows)
        if failed < 0:
            rows, unapplied = rows[holds[:, 0] != 0], []
        elif column == len(variables) - 1:
            origin, cause = routines.assembler.why_undefined(address)
            raise InputError(origin.span.explain(cause))
    if not len(rows):
        raise InputError(condition.span.explain("no state satisfies the init block"))
    return rows.astype(np.int64)


def _tests_by_variable(condition: Expression, variables: int) -> list[list[Expression]]:
    """For each variable, the conjuncts that read it."""
    tests: list[list[Expression]] = [[] for _ in range(variables)]
    pending, size = [condition], 0
    while pending:
        part = pending.pop()
        if isinstance(part, Operation) and part.op is Op.AND:
            pending += reversed(part.arguments)
            continue
        for variable in variables_of(part):
            tests[variable].append(part)
            size += part.size
        cause = "read once for each variable, this init block has {} operations or more"
        limits.MODEL_SIZE.require(size, cause, condition.span)
    return tests


def _relaxed(condition: Expression, last: int, hope: bool) -> Expression:
    """The condition, with each test of a variable after `last` taken to be as hoped."""
    if isinstance(condition, Operation) and condition.op in (Op.NOT, Op.AND, Op.OR):
        hope ^= condition.op is Op.NOT
        parts = [_relaxed(part, last, hope) for part in condition.arguments]
        return operation(condition.op, parts, Type.BOOL, condition.span)
    if max(variables_of(condition), default=0) > last:
        return constant(hope, Type.BOOL, condition.span)
    return condition
