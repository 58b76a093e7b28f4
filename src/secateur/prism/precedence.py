"""Groups a flat run of operands and operators as the PRISM manual does.

Unary minus binds tightest, so `-2^2` is 4. Only `=>`, `?:` and the binary temporal operators
group to the right. A prefix operator reaches as far right as its own precedence allows.
"""

from collections.abc import Sequence
from typing import NamedTuple

from secateur.errors import InputError, Span
from secateur.prism.growth import require_depth
from secateur.prism.syntax import Call, Steps, Temporal, Term

_LOOSEST_FIRST = ["U W R", "X F G", "?", "=>", "<=>", "|", "&", "!", "= !=", "< <= >= >", "+ -"]
_LOOSEST_FIRST += ["* /", "^"]
_LEVEL = {symbol: level for level, row in enumerate(_LOOSEST_FIRST) for symbol in row.split()}
_NEGATION = len(_LOOSEST_FIRST)
_TO_THE_RIGHT = {"U", "W", "R", "?", "=>"}


class Operator(NamedTuple):
    """`middle` is what stands between `?` and `:`. Only temporal operators have `steps`."""

    symbol: str
    span: Span
    middle: Term | None = None
    steps: Steps | None = None


def group(run: Sequence[Term | Operator]) -> Term:
    """The one term that the run spells."""
    if any(isinstance(item, Operator) and item.steps is not None for item in run):
        _refuse_ambiguous(run)
    return _take(list(reversed(run)), 0, 0)


def _take(rest: list[Term | Operator], loosest: int, depth: int) -> Term:
    """Pop a term whose operators are all at the given level or tighter. `depth` counts the
    operators that are known to enclose it."""
    if depth > len(_LOOSEST_FIRST):  # Only a chain of prefixes, or one to the right, gets here.
        require_depth(depth, rest[-1].span)
    left = _take_operand(rest, depth)
    while rest and isinstance(operator := rest[-1], Operator):
        symbol = operator.symbol
        level = _LEVEL[symbol]
        if level < loosest:
            break
        if symbol in ("&", "|"):
            operands = [left]
            while rest and isinstance(rest[-1], Operator) and rest[-1].symbol == symbol:
                rest.pop()
                operands.append(_take(rest, level + 1, depth + 1))
            left = _balanced(symbol, operands)
            continue
        rest.pop()
        right = _take(rest, level if symbol in _TO_THE_RIGHT else level + 1, depth + 1)
        arguments = (left, right) if operator.middle is None else (left, operator.middle, right)
        left = _apply(operator, arguments, left.span.through(right.span))
    return left


def _take_operand(rest: list[Term | Operator], depth: int) -> Term:
    first = rest.pop()
    if not isinstance(first, Operator):
        return first
    level = _NEGATION if first.symbol == "-" else _LEVEL[first.symbol]
    operand = _take(rest, level, depth + 1)
    return _apply(first, (operand,), first.span.through(operand.span))


def _refuse_ambiguous(run: Sequence[Term | Operator]) -> None:
    """Refuse `F a & G b` and `a & F b | c`, as PRISM does: texts on LTL group them both ways."""
    after_temporal = after_connective = False
    enclosed = None  # A temporal prefix operator that stands to the right of a connective.
    for item in run:
        if not isinstance(item, Operator):
            continue
        prefix = item.symbol in ("X", "F", "G")
        connective = item.symbol in ("&", "|", "=>", "<=>", "?")
        binary = item.symbol in ("U", "W", "R")
        if prefix and after_connective:
            enclosed = enclosed or item
        if enclosed and (after_temporal or connective or binary):
            cause = "this formula can be read in two ways"
            advice = "Put each temporal operator in brackets, as in (F a) & (G b)."
            raise InputError(enclosed.span.explain(cause, advice))
        after_temporal = not binary and (after_temporal or (prefix and not enclosed))
        after_connective = not binary and (after_connective or connective)


def _apply(operator: Operator, arguments: tuple[Term, ...], span: Span) -> Term:
    if operator.steps is None:
        return Call(operator.symbol, arguments, span)
    return Temporal(operator.symbol, arguments, operator.steps, span)


def _balanced(symbol: str, operands: list[Term]) -> Term:
    """A shallow tree for a long conjunction or disjunction, evaluated in the same order."""
    if len(operands) == 1:
        return operands[0]
    half = len(operands) // 2
    left, right = _balanced(symbol, operands[:half]), _balanced(symbol, operands[half:])
    return Call(symbol, (left, right), left.span.through(right.span))
