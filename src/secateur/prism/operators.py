"""The type rules of PRISM's operators and functions.

Each spelling is checked, then written with the few operations of `arithmetic.Op`.
"""

from collections.abc import Sequence
from fractions import Fraction

from secateur.errors import InputError, Span, suggest
from secateur.prism.arithmetic import Op
from secateur.prism.expressions import (
    FUNCTIONS,
    Expression,
    Type,
    constant,
    joined,
    negation,
    operation,
    widest,
)

_ARITHMETIC = {"+": Op.ADD, "-": Op.SUBTRACT, "*": Op.MULTIPLY, "min": Op.MIN, "max": Op.MAX}
_ORDER = {"<": Op.LESS, ">": Op.LESS, "<=": Op.AT_MOST, ">=": Op.AT_MOST}
_ACCEPTED = {
    Type.BOOL: (Type.BOOL,),
    Type.INT: (Type.INT,),
    Type.DOUBLE: (Type.INT, Type.DOUBLE),
    Type.PATH: (Type.BOOL, Type.PATH),
}
_WANTED = {
    Type.BOOL: "true or false",
    Type.INT: "an integer",
    Type.DOUBLE: "a number",
    Type.PATH: "true or false",
}
_ADVICE = {
    (Type.DOUBLE, Type.INT): "Round it with floor, ceil or round. Division always gives a double.",
    (Type.BOOL, Type.INT): "Write (condition ? 1 : 0).",
    (Type.BOOL, Type.DOUBLE): "Write (condition ? 1 : 0).",
    (Type.INT, Type.BOOL): "Compare it with a number, as in x>0.",
    (Type.INT, Type.PATH): "Compare it with a number, as in x>0.",
    (Type.PATH, Type.BOOL): "A path formula belongs inside P=? [ ... ].",
}
_CHAINED = "Comparisons do not chain. Write 0<x & x<5."


def require(
    expression: Expression, wanted: Type, role: str, span: Span, advice: str = ""
) -> Expression:
    """Refuse an expression whose type does not fit its role."""
    if expression.type not in _ACCEPTED[wanted]:
        cause = f"{role} must be {_WANTED[wanted]}, but this has the type {expression.type.value}"
        raise InputError(span.explain(cause, advice or _advice(expression.type, wanted, span)))
    return expression


def _advice(found: Type, wanted: Type, span: Span) -> str:
    if wanted in (Type.BOOL, Type.PATH):
        if span.text in ("0", "1"):
            return "Write true or false."
        if span.source.text[span.end : span.end + 20].lstrip().startswith("=>"):
            return "=> is implication. At least is written >=."
    return _ADVICE.get((found, wanted), "")


def apply(
    symbol: str, arguments: Sequence[Expression], places: Sequence[Span], span: Span
) -> Expression:
    """Type an operator or function. `places` says where each argument was written."""
    role = f"an operand of {symbol}"
    if symbol == "?":
        require(arguments[0], Type.BOOL, "the condition of ?", places[0])
        branches = _family(arguments[1])
        require(arguments[2], branches, "the second branch, like the first,", places[2])
        return operation(Op.IF, arguments, widest(arguments[1:]), span)
    if symbol in ("=", "!="):
        wanted = _family(arguments[0])
    else:
        logical = symbol in ("!", "&", "|", "=>", "<=>")
        wanted = Type.PATH if logical else Type.INT if symbol == "mod" else Type.DOUBLE
    for argument, place in zip(arguments, places, strict=True):
        chained = symbol in _ORDER and getattr(argument, "op", None) in _ORDER.values()
        require(argument, wanted, role, place, _CHAINED if chained else "")
    if wanted is Type.PATH:
        return _logic(symbol, arguments, span)
    if symbol.isalpha():
        _require_arity(symbol, len(arguments), span)
    return _numeric(symbol, arguments, span)


def _logic(symbol: str, arguments: Sequence[Expression], span: Span) -> Expression:
    type = widest(arguments)
    if symbol == "!":
        return operation(Op.NOT, arguments, type, span)
    if symbol == "=>":
        return operation(Op.OR, [negation(arguments[0]), arguments[1]], type, span)
    result = operation({"&": Op.AND, "|": Op.OR}.get(symbol, Op.EQUAL), arguments, type, span)
    return negation(result) if symbol == "!=" else result


def _numeric(symbol: str, arguments: Sequence[Expression], span: Span) -> Expression:
    type = widest(arguments)
    if symbol in ("=", "!="):
        equal = operation(Op.EQUAL, arguments, Type.BOOL, span)
        return equal if symbol == "=" else negation(equal)
    if symbol in _ORDER:
        ordered = arguments if "<" in symbol else arguments[::-1]
        return operation(_ORDER[symbol], ordered, Type.BOOL, span)
    if symbol in _ARITHMETIC:
        if symbol == "-" and len(arguments) == 1:
            arguments = [constant(0, Type.INT, span), *arguments]
        return joined(_ARITHMETIC[symbol], arguments, span)
    if symbol in ("^", "pow"):
        return operation(Op.INTEGER_POWER if type is Type.INT else Op.POWER, arguments, type, span)
    if symbol in ("/", "log"):
        return operation(Op.DIVIDE if symbol == "/" else Op.LOG, arguments, Type.DOUBLE, span)
    if symbol == "round":  # Halves go up, so round(-1.5) is -1.
        half = constant(Fraction(1, 2), Type.DOUBLE, span)
        arguments = [operation(Op.ADD, [*arguments, half], Type.DOUBLE, span)]
    op = {"mod": Op.MOD, "ceil": Op.CEIL}.get(symbol, Op.FLOOR)
    return operation(op, arguments, Type.INT, span)


def _require_arity(function: str, given: int, span: Span) -> None:
    if function not in FUNCTIONS:
        raise InputError(span.explain(f"unknown function {function}", suggest(function, FUNCTIONS)))
    if (wanted := FUNCTIONS[function]) not in (None, given):
        noun = "argument" if wanted == 1 else "arguments"
        raise InputError(span.explain(f"{function} takes {wanted} {noun}, but has {given}"))


def _family(expression: Expression) -> Type:
    return Type.PATH if expression.type in _ACCEPTED[Type.PATH] else Type.DOUBLE
