"""Words for a syntax error: what was found, what would fit, and how the statement is written."""

import re

from lark import Lark, UnexpectedCharacters, UnexpectedToken

from secateur.errors import Source, Span, suggest
from secateur.prism.expressions import FUNCTIONS

_OPERATORS = {"OPERATOR", "RELATION", "TIMES", "PLUS", "MINUS", "AND", "OR", "EQUALS", "QUESTION"}
_OPERATORS |= {"UNTIL", "WEAK_UNTIL", "R"}
_WORDS = {
    "NAME": "a name",
    "LABEL": "a name in quotes",
    "PRIMED": "a variable with a prime, such as x'",
    "TYPE": "a type",
    "MODEL_TYPE": "mdp or dtmc",
    "RELATION": "a comparison",
    "$END": "the end",
}
_SLIPS = {
    r"==": "Equality is a single =.",
    r"&&|\band\b": "Conjunction is a single &.",
    r"\|\||\bor\b": "Disjunction is a single |.",
    r"<>\s*[\w(]": "Inequality is !=.",
    r"#": "Comments begin with //.",
    r"%\s*[:\[]": "A probability is a number from 0 to 1, such as 0.7.",
    r"%": "The remainder is mod(i, n).",
    r"\w+[\u2019\u2032`]\s*=": "A prime is a straight quote: x'.",
    r"[\u2018\u2019\u201c\u201d\u2032]": "Use straight quotes.",
    r"(?<![\w'])'\w+'": 'Quotes are double: "goal".',
    r"\bnot\s+[\w(\"]": "Negation is !.",
    r"\bif\s+[\w(]|\bif\(|\bthen\b": "There is no if. Write c ? a : b, or a command for each case.",
    r"\b(MDP|DTMC|Mdp|Dtmc|Module|MODULE)\b": "Keywords are in lower case.",
    r"\b(mdp|dtmc|endmodule|endrewards|endinit)\s*;": "No ; follows this keyword.",
    r"\bend\s+(module|rewards|init)\b": "Write it as one word, such as endmodule.",
    r"\bclock\b|\binvariant\b": "Clocks and invariants (pta models) are not supported.",
    r"->\s*\[": "Interval probabilities (idtmc and imdp models) are not supported.",
    r"\bmulti\s*\(": "Multi-objective properties are not supported.",
    r"<<": "Strategy operators (games) are not supported.",
}
_PROPERTY = 'A property looks like P=? [ F "goal" ], P>=0.9 [ G x<4 ] or R{"time"}=? [ C<=10 ].'
_COMMAND = "A command looks like [go] x<4 -> 0.9:(x'=x+1) & (y'=0) + 0.1:(y'=1);"
_REWARDS = 'Rewards look like rewards "time" [go] x<4 : 1; endrewards'
_MODULE = "A module is module NAME, its variables, its commands and endmodule, with no braces."
# How a line of a model begins, and the form of what was meant. The first that fits counts.
_FORMS = {
    r"rewards?\b": _REWARDS,
    r"label\b": 'A label looks like label "goal" = x=4; and stands outside any module.',
    r"formula\b": "A formula looks like formula far = x>4; and stands outside any module.",
    r"module\b": _MODULE,
    r"\[|[+&]|.*(->|')": _COMMAND,
    r"(const|int|double|float|bool)\b|\w+\s*=[^[]*$": (
        "A constant looks like const int N = 4; with int, double or bool, outside any module."
    ),
    r"global\b|\w+\s*[:=]": (
        "A variable looks like x : [0..4] init 0; or b : bool init false; inside a module."
    ),
}
_BLOCK_WORD = re.compile(r"^[ \t]*((?:end)?(?:module|rewards))\b", re.MULTILINE)
_DECLARATION = re.compile(r"(const|formula|global|label|module|rewards)\s")


def describe_syntax_error(
    error: UnexpectedCharacters | UnexpectedToken, source: Source, parser: Lark
) -> str:
    if isinstance(error, UnexpectedCharacters):
        start = error.pos_in_stream or 0
        span = Span(source, start, start + 1)
        advice = _slip(span) or _form(span, parser)
        return span.explain(f"unexpected character {span.text!r}", advice)
    token = error.token
    start, end = token.start_pos or 0, token.end_pos or 0
    at_end = token.type == "$END"
    span = Span(source, end if at_end else start, end)
    found = "the text ends" if at_end else f"found '{token}'"
    acceptable = set(error.accepts or error.expected)
    before = source.text[:start].rstrip()
    advice = _slip(span)
    if not advice and "SEMICOLON" in acceptable and "\n" in source.text[len(before) : start]:
        advice = "Is a ; missing from the line before?"
    cause = f"expected {_list(acceptable, parser)}, but {found}"
    return span.explain(cause, advice or _form(span, parser))


def _list(terminals: set[str], parser: Lark) -> str:
    words = set()
    if "MODULE" in terminals:
        return "a declaration, such as const, formula, module, label or rewards"
    if "TIMES" in terminals:
        words.add("an operator")
        terminals = terminals - _OPERATORS
    if "NUMBER" in terminals:
        words.add("an expression")
        terminals = {t for t in terminals if t in ("PRIMED", "$END") or t.startswith("END")}
    for name in terminals:
        if name in _WORDS:
            words.add(_WORDS[name])
        elif (pattern := parser.get_terminal(name).pattern).type == "str":
            words.add(f"'{pattern.value}'")
    return " or ".join(sorted(words)) or "something else"


def _slip(span: Span) -> str:
    offset = max(0, span.start - 40)
    nearby = span.source.text[offset : span.end + 40]
    start = span.start - offset
    for pattern, advice in _SLIPS.items():
        if any(match.start() <= start <= match.end() for match in re.finditer(pattern, nearby)):
            return advice
    if span.text == "(" and (called := re.search(r"[A-Za-z_]\w*$", nearby[:start])):
        return f"There is no function {called[0]}. {suggest(called[0], FUNCTIONS)}"
    return ""


def _form(span: Span, parser: Lark) -> str:
    """An example of the statement that the user seems to be writing."""
    if "properties" in parser.options.start:
        return _PROPERTY
    text = span.source.text
    if ";" not in text:  # A lone expression, such as a feature.
        return ""
    start = text.rfind("\n", 0, span.start) + 1
    line = text[start : start + 200].partition("\n")[0].partition("//")[0].strip()
    block = ["", *_BLOCK_WORD.findall(text, 0, start)][-1]
    if block in ("module", "rewards") and _DECLARATION.match(line):
        return f"This cannot stand inside a block. Is end{block} missing before it?"
    if block == "rewards":
        return _REWARDS
    if block == "module" and text[:start].rstrip().endswith("module"):
        return _MODULE
    return next((form for begins, form in _FORMS.items() if re.match(begins, line)), "")
