"""PRISM text to syntax, by the `.lark` grammars beside this file."""

import re
from contextlib import suppress
from contextvars import ContextVar
from fractions import Fraction
from functools import cache
from importlib.util import cache_from_source
from pathlib import Path
from typing import Any, NoReturn

from lark import Lark, Token, UnexpectedCharacters, UnexpectedToken

from secateur.errors import InputError, Source, Span, UnsupportedError
from secateur.limits import deep_nesting
from secateur.prism import syntax as ast
from secateur.prism.diagnosis import describe_syntax_error
from secateur.prism.precedence import Operator, group
from secateur.prism.syntax import Term

_LONGEST_NUMBER = 400
_MODEL_TYPES = {"dtmc": "dtmc", "probabilistic": "dtmc", "mdp": "mdp", "nondeterministic": "mdp"}
_BLOCKS = {
    "system": "system ... endsystem blocks",
    "observable": "observables (pomdp models)",
    "observables": "observables (pomdp models)",
    "player": "players (smg models)",
}

_source: ContextVar[Source] = ContextVar("source")


def parse_model(source: Source) -> list[ast.Declaration]:
    return list(_parse(source, "model", "model"))


def parse_properties(source: Source) -> list[ast.Declaration]:
    return list(_parse(source, "property", "properties"))


def parse_expression(source: Source) -> Term:
    """An expression over a model's names, without the operators of properties."""
    term: Term = _parse(source, "model", "expr")
    return term


@deep_nesting()
def _parse(source: Source, grammar: str, start: str) -> Any:
    _source.set(source)
    try:
        return _parser(grammar).parse(source.text, start=start)
    except (UnexpectedCharacters, UnexpectedToken) as error:
        raise InputError(describe_syntax_error(error, source, _parser(grammar))) from None


@cache
def _parser(grammar: str) -> Lark:
    here = Path(__file__).parent
    text = "".join((here / f"{name}.lark").read_text("utf-8") for name in ("expression", grammar))
    start = ["model", "expr"] if grammar == "model" else ["properties"]
    # The tables lie beside Python's own bytecode. lark does without them if it cannot write there.
    tables = Path(cache_from_source(__file__)).with_suffix(f".{grammar}.tables")
    with suppress(OSError):
        tables.parent.mkdir(parents=True, exist_ok=True)
    return Lark(text, parser="lalr", start=start, transformer=_Builder(), cache=str(tables))


def _span(first: Token, last: Token | None = None) -> Span:
    return Span(_source.get(), first.start_pos or 0, (last or first).end_pos or 0)


def _name(token: Token) -> ast.Name:
    """A name without its quotes, prime or colon."""
    text = token.split('"')[1] if token[0] == '"' else token.rstrip("'").rstrip()
    return ast.Name(str(text), _span(token))


def _unsupported(token: Token, feature: str, advice: str = "") -> NoReturn:
    raise UnsupportedError(_span(token).explain(f"{feature} are not supported", advice))


class _Builder:
    """One method for each rule of the grammars. It gets the rule's parts, in order."""

    def expr(self, run: list[Any]) -> Term:
        if len(run) == 1:
            only: Term = run[0]
            return only
        return group([Operator(str(x), _span(x)) if type(x) is Token else x for x in run])

    def then(self, parts: list[Any]) -> Operator:
        return Operator("?", _span(parts[0]), middle=parts[1])

    def truth(self, parts: list[Token]) -> ast.Literal:
        return ast.Literal(parts[0] == "true", _span(parts[0]))

    def number(self, parts: list[Token]) -> ast.Literal:
        text, span = parts[0], _span(parts[0])
        exponent = text.lower().partition("e")[2]
        if len(text) > _LONGEST_NUMBER or abs(int(exponent or 0)) > _LONGEST_NUMBER:
            raise InputError(span.explain("this number is beyond the range of a double"))
        return ast.Literal(int(text) if text.isdigit() else Fraction(text), span)

    def name(self, parts: list[Token]) -> ast.Name:
        return ast.Name(str(parts[0]), _span(parts[0]))

    def label_name(self, parts: list[Token]) -> ast.LabelName:
        return ast.LabelName(*_name(parts[0]))

    def bracketed(self, parts: list[Any]) -> Term:
        opening, term, closing = parts
        wider: Term = type(term)(*term[:-1], _span(opening, closing))
        return wider

    def call(self, parts: list[Any]) -> ast.Call:
        head, *arguments, closing = parts
        return ast.Call(re.findall(r"\w+", head)[-1], tuple(arguments), _span(head, closing))

    def constant(self, parts: list[Any]) -> ast.Constant:
        kind, name, value = parts
        declared = "double" if kind in ("rate", "prob") else str(kind or "int")
        return ast.Constant(_name(name), declared, value)

    def formula(self, parts: list[Any]) -> ast.Formula:
        return ast.Formula(_name(parts[0]), parts[1])

    def label(self, parts: list[Any]) -> ast.Label:
        return ast.Label(_name(parts[0]), parts[1])

    # Models.

    model = properties = updates = assignments = range = staticmethod(tuple)

    def global_variable(self, parts: list[ast.Variable]) -> ast.Variable:
        return parts[0]

    def variable(self, parts: list[Any]) -> ast.Variable:
        return ast.Variable(_name(parts[0]), parts[1], parts[2])

    def module(self, parts: list[Any]) -> ast.Module:
        variables = tuple(part for part in parts if isinstance(part, ast.Variable))
        commands = tuple(part for part in parts if isinstance(part, ast.Command))
        return ast.Module(_name(parts[0]), variables, commands)

    def renamed_module(self, parts: list[Any]) -> ast.RenamedModule:
        return ast.RenamedModule(_name(parts[0]), _name(parts[1]), tuple(parts[2:]))

    def renaming(self, parts: list[Token]) -> tuple[ast.Name, ast.Name]:
        return _name(parts[0]), _name(parts[1])

    def command(self, parts: list[Any]) -> ast.Command:
        return ast.Command(*parts)

    def action(self, parts: list[Any]) -> ast.Name:
        return _name(parts[1]) if parts[1] else ast.Name("", _span(parts[0]))

    def certain_update(self, parts: list[Any]) -> tuple[ast.Update]:
        return (ast.Update(None, parts[0]),)

    def update(self, parts: list[Any]) -> ast.Update:
        return ast.Update(*parts)

    def no_assignments(self, _: list[Token]) -> tuple[()]:
        return ()

    def assignment(self, parts: list[Any]) -> ast.Assignment:
        opening, variable, value, closing = parts
        return ast.Assignment(_name(variable), value, _span(opening, closing))

    def rewards(self, parts: list[Any]) -> ast.Rewards:
        return ast.Rewards(_name(parts[0]) if parts[0] else None, tuple(parts[1:]))

    def reward(self, parts: list[Any]) -> ast.Reward:
        return ast.Reward(*parts)

    def initial(self, parts: list[Term]) -> ast.Initial:
        return ast.Initial(parts[0])

    # Properties.

    def property(self, parts: list[Any]) -> ast.Property:
        return ast.Property(_name(parts[0]) if parts[0] else None, parts[1])

    def temporal(self, parts: list[Any]) -> Operator:
        steps = parts[-1] if isinstance(parts[-1], ast.Steps) else ast.Steps()
        return Operator(str(parts[0]), _span(parts[0]), steps=steps)

    def compared_steps(self, parts: list[Any]) -> ast.Steps:
        relation, bound = parts
        if relation in ("<", ">"):
            one = ast.Literal(1, bound.span)
            bound = ast.Call("-" if relation == "<" else "+", (bound, one), bound.span)
        return ast.Steps(None if "<" in relation else bound, None if ">" in relation else bound)

    def step_range(self, parts: list[Term]) -> ast.Steps:
        return ast.Steps(*parts)

    def structure(self, parts: list[Term]) -> Term:
        return parts[0]

    def no_threshold(self, _: list[Token]) -> None:
        return None

    def threshold(self, parts: list[Any]) -> tuple[str, Term]:
        return str(parts[0]), parts[1]

    def total(self, parts: list[Any]) -> ast.Total:
        head, span = parts[0], _span(parts[0])
        if head.type == "CUMULATIVE":
            return ast.Total("C", parts[1] or ast.Steps(), parts[3], span)
        if head.type == "INSTANT":
            return ast.Total("I", ast.Steps(upper=parts[1]), None, span)
        return ast.Total("S", ast.Steps(), None, span)

    def query(self, parts: list[Any]) -> ast.Query:
        return self.reward_query([parts[0], None, *parts[1:]])

    def reward_query(self, parts: list[Any]) -> ast.Query:
        head, structure, direction, threshold, body, closing = parts
        if head.endswith(("min", "max")):
            direction = head[-3:]
        kind = "S" if head.startswith("LRA") else head[0]
        direction = direction and str(direction)
        return ast.Query(kind, structure, direction, threshold, body, _span(head, closing))

    def filter(self, parts: list[Any]) -> ast.Filter:
        head, body, states, closing = parts
        kind = head.partition("(")[2].rstrip(",").strip()
        return ast.Filter(kind, body, states, _span(head, closing))

    # A method named for a token runs as soon as that is read, whatever follows.

    def MODEL_TYPE(self, word: Token) -> ast.ModelType:
        if word not in _MODEL_TYPES:
            advice = "Secateur reads dtmc and mdp models whose modules run in parallel."
            _unsupported(word, _BLOCKS.get(word, f"{word} models"), advice)
        return ast.ModelType(ast.Name(_MODEL_TYPES[word], _span(word)))

    def QUANTIFIER(self, token: Token) -> NoReturn:
        advice = "P>0 [...] and P>=1 [...] ask nearly the same."
        _unsupported(token, "the CTL operators E [...] and A [...]", advice)

    def REWARD_BOUND(self, token: Token) -> NoReturn:
        advice = "Count the reward in a variable of the model, and bound that."
        _unsupported(token, "reward-bounded operators (Storm's syntax)", advice)

    def OLD_FILTER(self, token: Token) -> NoReturn:
        advice = "Write filter(state, PROPERTY, STATES), or filter(min, ...) or filter(max, ...)."
        _unsupported(token, "legacy filters in braces", advice)
