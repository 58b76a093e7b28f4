"""Property text to typed properties, in the scope of a program and of a properties file."""

import re
from collections.abc import Sequence
from typing import cast

from secateur.errors import InputError, Source, Span, UnsupportedError, suggest
from secateur.limits import deep_nesting
from secateur.prism import syntax as ast
from secateur.prism.expressions import Expression, Operation, Type, constant, negation
from secateur.prism.formulas import (
    BuiltInLabel,
    Direction,
    Filter,
    LongRun,
    Next,
    Probability,
    Property,
    Query,
    Reward,
    Until,
)
from secateur.prism.growth import require_total
from secateur.prism.operators import apply, require
from secateur.prism.parser import parse_properties
from secateur.prism.program import Program, RewardStructure
from secateur.prism.scope import BUILT_IN_LABELS, Scope

_LABEL_OR_COMMENT = re.compile(r'("[^"\n]*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
_FILTER_SYMBOLS = {"+": "sum", "&": "forall", "|": "exists"}
# What each filter takes and gives. None is the type of its operand.
_FILTERS = {
    "min": (Type.DOUBLE, None),
    "max": (Type.DOUBLE, None),
    "sum": (Type.DOUBLE, None),
    "range": (Type.DOUBLE, None),
    "avg": (Type.DOUBLE, Type.DOUBLE),
    "argmin": (Type.DOUBLE, Type.BOOL),
    "argmax": (Type.DOUBLE, Type.BOOL),
    "count": (Type.BOOL, Type.INT),
    "forall": (Type.BOOL, None),
    "exists": (Type.BOOL, None),
    "first": (None, None),
    "state": (None, None),
}


@deep_nesting()
def read_properties(
    program: Program, texts: Sequence[str], file: Source | None = None
) -> list[Property]:
    """Each text is a property, or names one in the file. No text means all of the file's."""
    declarations = parse_properties(file) if file else []
    scope = _PropertyScope(program, declarations)
    scope.require_given_are_open()
    chosen = [] if texts else [each for each in declarations if isinstance(each, ast.Property)]
    for text in texts:
        if named := scope.properties.get(text.strip().strip('"')):
            chosen.append(named)
            continue
        if re.fullmatch(r"[^\[\"]+\.(props|pctl|prop|csl|txt)", text):
            raise InputError(f"{text} is a file's name. Give it by --properties.")
        parsed = parse_properties(Source("property", text))
        if len(parsed) != 1 or not isinstance(only := parsed[0], ast.Property):
            raise InputError(_not_one_property(text, parsed))
        if isinstance(only.body, ast.Name) and only.body.text not in scope.names:
            advice = suggest(text, [*scope.properties, *scope.names])
            if text in scope.labels:
                advice = f'That is a label. The chance of reaching it is P=? [ F "{text}" ].'
            raise InputError(f"unknown property {text}. {advice}")
        chosen.append(only)
    properties = [scope.property(each) for each in chosen]
    require_total((each.formula for each in properties), "the list of properties")
    return properties


def _not_one_property(text: str, parsed: list[ast.Declaration]) -> str:
    advice = 'A property looks like P=? [ F "goal" ]. Repeat --property to give several.'
    if len(parsed) > 1 and isinstance(second := parsed[1], ast.Property):
        return second.body.span.explain("expected an operator or the end of the property", advice)
    return f"{text!r} is not a property. {advice}"


class _PropertyScope(Scope):
    def __init__(self, program: Program, declarations: list[ast.Declaration]) -> None:
        super().__init__(program.scope.given)
        self.inherit(program.scope)
        self.declare(declarations)
        self._program = program
        self.properties: dict[str, ast.Property] = {}
        for each in declarations:
            if isinstance(each, ast.Property) and (name := each.name):
                if name.text in self.properties:
                    raise InputError(name.span.explain(f'"{name.text}" names two properties'))
                self.properties[name.text] = each

    def property(self, text: ast.Property) -> Property:
        body = text.body
        formula = self._filter(body) if isinstance(body, ast.Filter) else self.resolve(body)
        if formula.type is Type.PATH:
            require(formula, Type.BOOL, "a property", body.span)
        quantity = None
        if isinstance(body, ast.Query) and isinstance(formula, Operation):
            quantity = next(each for each in formula.arguments if isinstance(each, Query))
        name = text.name.text if text.name else None
        words = _LABEL_OR_COMMENT.sub(lambda found: found[1] or " ", body.span.text).split()
        return Property(" ".join(words), name, formula, quantity)

    def _meaning(self, term: ast.Term) -> Expression:
        if isinstance(term, ast.Temporal):
            return self._temporal(term)
        if isinstance(term, ast.Query):
            return self._compared(term)
        if isinstance(term, ast.Filter):
            if term.kind == "range":
                raise InputError(term.span.explain("a range filter must be the whole property"))
            return self._filter(term)
        return super()._meaning(term)

    def label(self, name: str, span: Span) -> Expression:
        if name in BUILT_IN_LABELS:
            return BuiltInLabel(Type.BOOL, span, 1, False, name)
        if name in self.properties and name not in self.labels:
            return self.once(f'"{name}"', span, lambda: self.resolve(self.properties[name].body))
        return super().label(name, span)

    def _temporal(self, term: ast.Temporal) -> Expression:
        symbol, span = term.operator, term.span
        parts = [self.typed(each, Type.PATH, f"an operand of {symbol}") for each in term.arguments]
        if symbol == "X":
            return Next(Type.PATH, span, 1 + parts[0].size, False, parts[0])
        left, right = parts if len(parts) == 2 else (constant(True, Type.BOOL, span), parts[0])
        if symbol == "G":
            right = negation(right)
        elif symbol == "R":
            left, right = negation(left), negation(right)
        elif symbol == "W":
            left, right = negation(right), negation(apply("|", parts, [span, span], span))
        size = 1 + left.size + right.size
        until = Until(Type.PATH, span, size, False, left, right, *self._steps(term.steps))
        return until if symbol in "FU" else negation(until)

    def _steps(self, steps: ast.Steps) -> tuple[int, int | None]:
        ends = []
        for end in steps:
            value = None if end is None else self.value(end, Type.INT, "a step bound")
            if end is not None and value is not None and not 0 <= value < 2**62:
                cause = "is too large" if value > 0 else "allows no step, not even step 0"
                raise InputError(end.span.explain(f"this step bound {cause}"))
            ends.append(None if value is None else int(value))
        lower, upper = ends[0] or 0, ends[1]
        if steps.upper is not None and upper is not None and lower > upper:
            raise InputError(steps.upper.span.explain(f"no step lies in [{lower},{upper}]"))
        return lower, upper

    def _compared(self, term: ast.Query) -> Expression:
        direction = cast(Direction | None, term.direction)
        if term.threshold is None:
            return self._query(term, direction)
        relation, text = term.threshold
        bound = self.value(text, Type.DOUBLE, "a threshold")
        if term.kind in "PS" and not 0 <= bound <= 1:
            raise InputError(text.span.explain("a threshold on a probability lies from 0 to 1"))
        # A threshold must hold however the remaining choices are resolved.
        query = self._query(term, direction or ("min" if ">" in relation else "max"))
        sides = [query, constant(bound, Type.DOUBLE, text.span)]
        return apply(relation, sides, [term.span, text.span], term.span)

    def _query(self, term: ast.Query, direction: Direction | None) -> Query:
        def head(size: int) -> tuple[Type, Span, int, bool, Direction | None]:
            return Type.DOUBLE, term.span, 1 + size, False, direction

        body = term.body
        if isinstance(body, ast.Total):
            lower, steps = self._steps(body.steps)
            if lower:
                raise InputError(body.span.explain("C takes an upper bound alone, as in C<=10"))
            discount = self.value(body.discount, Type.DOUBLE, "a discount") if body.discount else 1
            if body.discount and not 0 < discount <= 1:
                raise InputError(body.discount.span.explain("a discount is above 0 and at most 1"))
            structure = self._structure(term)
            return Reward(*head(0), structure, body.kind, steps=steps, discount=discount)
        if term.kind == "S":
            condition = self.typed(body, Type.BOOL, "the operand of S")
            return LongRun(*head(condition.size), condition)
        path = self.typed(body, Type.PATH, f"the operand of {term.kind}")
        if term.kind == "P":
            return Probability(*head(path.size), path)
        plain = isinstance(body, ast.Temporal) and (body.operator, body.steps) == ("F", ast.Steps())
        if not (plain and isinstance(path, Until) and path.goal.type is Type.BOOL):
            cause = "rewards over co-safe LTL formulas are not supported"
            raise UnsupportedError(body.span.explain(cause, "Use F goal, C<=k, C, I=k or S."))
        return Reward(*head(path.size), self._structure(term), "F", goal=path.goal)

    def _structure(self, term: ast.Query) -> RewardStructure:
        if term.kind == "T":
            return RewardStructure("steps", constant(1, Type.INT, term.span), {})
        structures, which = self._program.rewards, term.structure
        if not structures:
            raise InputError(term.span.explain(f"{self._program.name} has no rewards"))
        if which is None:
            return structures[0]
        named = {each.name: each for each in structures if each.name}
        if isinstance(which, ast.Name) and which.text in named and which.text not in self.names:
            raise InputError(which.span.explain(f'write "{which.text}", in quotes'))
        if isinstance(which, ast.LabelName):
            if which.text not in named:
                cause = f'unknown reward structure "{which.text}"'
                raise InputError(which.span.explain(cause, suggest(which.text, named)))
            return named[which.text]
        position = self.value(which, Type.INT, "the number of a reward structure")
        if not 1 <= position <= len(structures):
            cause = f"the reward structures are numbered from 1 to {len(structures)}"
            raise InputError(which.span.explain(cause))
        return structures[int(position) - 1]

    def _filter(self, term: ast.Filter) -> Filter:
        kind = _FILTER_SYMBOLS.get(term.kind, term.kind)
        if kind not in _FILTERS:
            cause = f"the filter {kind} is not supported"
            raise UnsupportedError(term.span.explain(cause, suggest(kind, _FILTERS)))
        takes, gives = _FILTERS[kind]
        body = self.resolve(term.body)
        if takes or body.type is Type.PATH:
            require(body, takes or Type.BOOL, f"the operand of the filter {kind}", term.body.span)
        states: Expression = constant(True, Type.BOOL, term.span)
        if term.states is not None:
            states = self.typed(term.states, Type.BOOL, "the states of a filter")
        size = 1 + body.size + states.size
        return Filter(gives or body.type, term.span, size, False, kind, body, states)
