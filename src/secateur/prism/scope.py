"""What the names of a model mean, and terms typed under them.

Declarations may come in any order, so each is resolved when it is first used. Formulas are
substituted before a module is renamed, as in PRISM; labels are not renamed.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from copy import copy
from functools import cached_property
from typing import Self, TypeAlias

from secateur import limits
from secateur.errors import InputError, Source, Span, suggest
from secateur.prism import syntax as ast
from secateur.prism.arithmetic import Number
from secateur.prism.expressions import (
    UNDEFINED,
    Constant,
    Expression,
    Operation,
    Read,
    Type,
    constant,
    variables_of,
)
from secateur.prism.growth import Copies, Depth
from secateur.prism.operators import apply, require
from secateur.prism.parser import parse_expression

Given: TypeAlias = Mapping[str, str]
"""The values of undefined constants, as PRISM text."""

BUILT_IN_LABELS = ("init", "deadlock")


class Scope:
    def __init__(self, given: Given) -> None:
        self.given = given
        self.names: dict[str, ast.Constant | ast.Formula | Read] = {}
        self.labels: dict[str, ast.Label] = {}
        self._renaming: Mapping[str, str] = {}
        self._plain = self  # The same scope without the renaming.
        self._resolved: dict[str, Expression | None] = {}  # None while being resolved.
        self._heights: dict[str, int] = {}  # The levels of nesting in each resolved definition.
        self._changed: set[str] = set()  # The names whose meaning the renaming changes.
        self._copy: Span | None = None  # The renamed module's name.
        self._depth, self._copies = Depth(), Copies()

    def declare(self, declarations: Iterable[ast.Declaration]) -> None:
        """Take the constants, formulas and labels among the declarations."""
        for declaration in declarations:
            if isinstance(declaration, ast.Constant | ast.Formula):
                self.define(declaration.name, declaration)
            elif isinstance(declaration, ast.Label):
                name = declaration.name
                if name.text in self.labels or name.text in BUILT_IN_LABELS:
                    raise InputError(name.span.explain(f'the label "{name.text}" exists already'))
                self.labels[name.text] = declaration

    def define(self, name: ast.Name, meaning: ast.Constant | ast.Formula | Read) -> None:
        if name.text in self.names:
            raise InputError(name.span.explain(f"{name.text} is declared twice"))
        self.names[name.text] = meaning

    def provide(self, name: str, meaning: Expression) -> None:
        """A formula that has no text."""
        word = ast.Name(name, meaning.span)
        self.define(word, ast.Formula(word, word))
        self._resolved[name] = meaning

    def inherit(self, outer: Scope) -> None:
        """Start from the names of another scope, which stays as it is."""
        self.names, self.labels = dict(outer.names), dict(outer.labels)
        self._resolved, self._heights = dict(outer._resolved), dict(outer._heights)

    def renamed(self, renaming: Mapping[str, str], module: Span) -> Self:
        """The scope inside a renamed module."""
        changed, pending = set(renaming), list(renaming)
        while pending:
            users = self._users.get(pending.pop(), set())
            self._copies.add(len(users), module)
            pending += users - changed
            changed |= users
        inside = copy(self)
        inside._renaming, inside._changed, inside._copy = renaming, changed, module
        inside._resolved, inside._heights = {}, {}
        return inside

    def rename(self, name: str) -> str:
        return self._renaming.get(name, name)

    def resolve(self, term: ast.Term) -> Expression:
        if self._copy:
            self._copies.add(1, self._copy)
        depth = self._depth
        depth.reach(depth.level, term.span)
        depth.level += 1
        try:
            result = self._meaning(term)
        finally:
            depth.level -= 1
        if result.size > 1:
            cause = "with its formulas this has {} operations"
            limits.EXPRESSION_SIZE.require(result.size, cause, term.span)
        return result

    def _meaning(self, term: ast.Term) -> Expression:
        if isinstance(term, ast.Call):
            arguments = [self.resolve(argument) for argument in term.arguments]
            places = [argument.span for argument in term.arguments]
            return apply(term.operator, arguments, places, term.span)
        if isinstance(term, ast.Name):
            return self._name(term)
        if isinstance(term, ast.Literal):
            type = {bool: Type.BOOL, int: Type.INT}.get(term.value.__class__, Type.DOUBLE)
            return constant(term.value, type, term.span)
        if isinstance(term, ast.LabelName):
            return self._plain.label(term.text, term.span)
        raise InputError(term.span.explain("this belongs in a property, not in a model"))

    def typed(self, term: ast.Term, wanted: Type, role: str) -> Expression:
        return require(self.resolve(term), wanted, role, term.span)

    def value(self, term: ast.Term, wanted: Type, role: str) -> Number:
        """The value of a term that must be the same in every state."""
        expression = self.typed(term, wanted, role)
        if isinstance(expression, Constant):
            return expression.value
        if expression.local and not variables_of(expression):
            raise InputError(_why_undefined(expression))
        raise InputError(term.span.explain(f"{role} must be constant, but depends on the state"))

    def label(self, name: str, span: Span) -> Expression:
        if name not in self.labels:
            advice = suggest(f'"{name}"', [f'"{known}"' for known in self.labels])
            if name in self.names:
                advice = f"{name} is not a label: write it without quotes."
            raise InputError(span.explain(f'unknown label "{name}"', advice))
        body = self.labels[name].body
        return self.once(f'"{name}"', span, lambda: self.typed(body, Type.BOOL, "a label"))

    def once(self, key: str, span: Span, resolve: Callable[[], Expression]) -> Expression:
        """Resolve a definition on its first use, and refuse one that uses itself."""
        depth = self._depth
        if key not in self._resolved:
            self._resolved[key] = None
            before, depth.deepest = depth.deepest, 0
            try:
                self._resolved[key] = resolve()
                self._heights[key] = depth.deepest - depth.level
            finally:
                depth.deepest = before
                if self._resolved[key] is None:
                    del self._resolved[key]
        if (resolved := self._resolved[key]) is None:
            raise InputError(span.explain(f"{key} is defined in terms of itself"))
        depth.reach(depth.level + self._heights.get(key, 0), span)
        return resolved

    def _name(self, name: ast.Name) -> Expression:
        formula = self.names.get(name.text)
        if isinstance(formula, ast.Formula):
            # Renamed modules share a formula that their renaming leaves as it is.
            scope = self if name.text in self._changed else self._plain
            return scope.once(name.text, name.span, lambda: scope.resolve(formula.body))
        text = self.rename(name.text)
        meaning = self.names.get(text)
        if isinstance(meaning, Read):
            return meaning
        if isinstance(meaning, ast.Formula):
            return self._plain._name(ast.Name(text, name.span))
        if meaning is not None:
            return self._plain.once(text, name.span, lambda: self._plain._constant(meaning))
        advice = suggest(text, [*self.names, "true", "false"])
        if text in self.labels:
            advice = f'{text} is a label: write "{text}", in quotes.'
        raise InputError(name.span.explain(f"unknown name {text}", advice))

    @cached_property
    def _users(self) -> dict[str, set[str]]:
        """For each name, the formulas whose own text has it."""
        users: dict[str, set[str]] = {}
        for name, meaning in self.names.items():
            pending = [meaning.body] if isinstance(meaning, ast.Formula) else []
            while pending:
                if isinstance(term := pending.pop(), ast.Call):
                    pending += term.arguments
                elif isinstance(term, ast.Name):
                    users.setdefault(term.text, set()).add(name)
        return users

    def _constant(self, declared: ast.Constant) -> Constant:
        name, type = declared.name, Type(declared.type)
        term = declared.value
        if term is None:
            if name.text not in self.given:
                missing = [f"{n}=..." for n in self.open_constants() if n not in self.given]
                advice = f"Add --const {','.join(missing)}"
                raise InputError(name.span.explain(f"{name.text} has no value", advice))
            term = parse_expression(Source(f"--const {name.text}", self.given[name.text]))
        role = f"the constant {name.text}"
        if isinstance(term, ast.Literal):
            found = self.resolve(term)
            require(found, type, role, term.span, f"Declare it as const {found.type.value}.")
        return constant(self.value(term, type, role), type, name.span)

    def open_constants(self) -> list[str]:
        """The constants that are declared without a value."""
        return [
            name
            for name, meaning in self.names.items()
            if isinstance(meaning, ast.Constant) and meaning.value is None
        ]

    def require_given_are_open(self) -> None:
        """Refuse a value for a constant that does not ask for one."""
        for name in self.given.keys() - self.open_constants():
            if isinstance(meaning := self.names.get(name), ast.Constant):
                advice = f"To set it with --const, declare it as: const {meaning.type} {name};"
                raise InputError(meaning.name.span.explain(f"{name} has a value already", advice))
            raise InputError(f"unknown constant {name}. {suggest(name, self.open_constants())}")


def _why_undefined(expression: Expression) -> str:
    """Name the first operation that kept an expression of constants from being folded."""
    assert isinstance(expression, Operation)
    for argument in expression.arguments:
        if not isinstance(argument, Constant):
            return _why_undefined(argument)
    return expression.span.explain(f"this is undefined: {UNDEFINED[expression.op]}")
