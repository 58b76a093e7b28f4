"""A local expression as PRISM text, which Storm too reads as PRISM does."""

from fractions import Fraction

from secateur.prism.arithmetic import Op
from secateur.prism.expressions import Constant, Expression, Operation, Read, Type
from secateur.prism.program import Program

_FORMS = {
    Op.LESS: "({0}<{1})",
    Op.AT_MOST: "({0}<={1})",
    Op.EQUAL: "({0}={1})",
    Op.ADD: "({0}+{1})",
    Op.SUBTRACT: "({0}-{1})",
    Op.MULTIPLY: "({0}*{1})",
    Op.DIVIDE: "({0}/{1})",
    Op.MIN: "min({0},{1})",
    Op.MAX: "max({0},{1})",
    Op.POWER: "pow({0},{1})",
    Op.LOG: "log({0},{1})",
    Op.INTEGER_POWER: "pow({0},{1})",
    Op.MOD: "mod(mod({0},{1}),{1})",  # To Storm, mod(-3,3) is 3.
    Op.FLOOR: "floor({0})",
    Op.CEIL: "ceil({0})",
    Op.NOT: "(!{0})",
    Op.AND: "({0} & {1})",
    Op.OR: "({0} | {1})",
    Op.IF: "({0} ? {1} : {2})",
}


def write(expression: Expression, program: Program) -> str:
    if isinstance(expression, Read):
        return program.variables[expression.variable].name
    if isinstance(expression, Constant):
        value = expression.value
        if expression.type is Type.BOOL:
            return str(bool(value)).lower()
        if isinstance(value, Fraction):
            return f"({value.numerator}.0/{value.denominator}.0)"
        return f"({value})" if value < 0 else str(value)
    assert isinstance(expression, Operation)
    # A generator would recurse through C, whose stack is small.
    return _FORMS[expression.op].format(*[write(each, program) for each in expression.arguments])
