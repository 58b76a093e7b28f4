"""A check, and a path."""

from collections.abc import Iterator, Mapping, Sequence
from math import isfinite
from typing import Any

from secateur.checking.estimates import SMALLEST
from secateur.checking.results import Answer, CheckResult
from secateur.report.blocks import Bars, Block, Chart, Table, View, level_of, table

_ENDS_SHOWN, _NAMED = 15, 4
ACTING = {
    "greedy": "Checked as greedy: the policy takes its best-scoring action.",
    "stochastic": "Checked as stochastic: the policy samples its action.",
    "epsilon-greedy": "Checked as epsilon-greedy: the policy acts at random with probability {:g}.",
}


def number(value: float) -> str:
    """Six digits, but 1 is kept for a value that is exactly 1."""
    if 0 < value <= SMALLEST:
        return f"<={SMALLEST:g}"
    text = f"{value:.6g}" if isinstance(value, float) else str(value)
    return f"{value:.16g}" if text == "1" and value < 1 else text


def span(low: float, high: float) -> str:
    return number(low) if low == high else f"{number(low)} to {number(high)}"


def value_of(answer: Answer) -> str:
    if not isinstance(answer.value, bool):
        return span(*answer.numbers()) if answer.value is None else number(answer.value)
    behind = "" if answer.quantity is None else f" ({number(answer.quantity)})"
    return str(answer.value).lower() + behind


def describe(result: CheckResult) -> Iterator[Block]:
    answers = result.results
    columns = {
        "name": [answer.name or "" for answer in answers],
        "property": [answer.property for answer in answers],
        "value": [value_of(answer) for answer in answers],
        "any policy": [span(*answer.best) if answer.best else "" for answer in answers],
        "note": [answer.note or "" for answer in answers],
    }
    if filled := {header: cells for header, cells in columns.items() if any(cells)}:
        yield table(list(filled), zip(*filled.values(), strict=True))
    lines = [f"{result.states:,} states, {result.transitions:,} transitions."]
    if result.acting:
        lines.append(ACTING[result.acting].format(result.epsilon))
    if result.starts:
        limit = f"of at most {result.horizon:,} steps" if result.horizon else "with no time limit"
        starts = f", from {result.starts:,} start states by their chances" * (result.starts > 1)
        lines.append(f"This is about one episode {limit}{starts}.")
    if rule := result.disabled:
        count = result.fallback_states
        lines.append(f"The rule '{rule}' replaced a disabled action in {count:,} states.")
    if ties := result.close_calls:
        lines.append(f"Near ties were settled in double precision in {ties:,} states.")
    if result.uncontrolled:
        lines.append(f"The policy does not control: {', '.join(result.uncontrolled)}.")
    if result.choices > result.states:
        lines.append(f"Choices remain: {result.choices:,} in all.")
    yield "\n".join(lines)
    for answer in answers:
        if answer.path:
            title = f"A path that shows why {answer.title()} is false"
            yield path_table(answer.path, ["action"], title)


def valuation(state: Mapping[str, int | bool]) -> str:
    return ", ".join(f"{name}={str(value).lower()}" for name, value in state.items())


def path_table(path: Sequence[tuple[Any, ...]], headers: Sequence[str], title: str) -> Table:
    """The first state in full, and then what changes. The `headers` are for a step's actions."""
    states = [step[0] for step in path]
    rows: list[list[object]] = []
    for k, (state, *actions, probability) in enumerate(path):
        changed = {name: now for name, now in state.items() if k and states[k - 1][name] != now}
        text = valuation(changed) or ("no change" if k else "")
        if k == len(path) - 1 and state in states[:-1]:
            text += f" (as at step {states.index(state)})"
        rows.append([k, number(probability), text, *(action or "" for action in actions)])
    if len(rows) > 2 * _ENDS_SHOWN + 1:
        rows[_ENDS_SHOWN:-_ENDS_SHOWN] = [["...", *[""] * (len(headers) + 2)]]
    columns = ["step", "probability", "what changed", *headers]
    return table(columns, rows, f"{title}:\nFrom {valuation(states[0])}")


def summary(result: CheckResult) -> str:
    """A clause with the first few answers."""
    answers = result.results
    clauses = [f"{each.title()} is {value_of(each)}" for each in answers[:_NAMED]]
    return "; ".join(clauses) + f"; and {len(answers) - _NAMED:,} more" * (len(answers) > _NAMED)


def _headline(result: CheckResult) -> str:
    if false := [each.title() for each in result.results if each.value is False]:
        return f"{false[0]} is false{f', as are {len(false) - 1:,} more' * (len(false) > 1)}."
    return f"{summary(result) or 'No property was checked'}."


def rows_of(result: CheckResult) -> list[dict[str, Any]]:
    keys = ("name", "property", "value", "min", "max", "quantity")
    return [{key: getattr(answer, key) for key in keys} for answer in result.results]


def _charts(result: CheckResult) -> Iterator[Chart]:
    """Rewards would dwarf the probabilities, and an infinite one has no bar."""
    for title, inside in (("Values from 0 to 1", True), ("Other values", False)):
        ends = [
            (name, value)
            for each in result.results
            for name, value in level_of(each.title(), each.numbers()).items()
            if isfinite(value) and (0 <= value <= 1) == inside
        ]
        if ends:
            yield Bars(title, "value", [name for name, _ in ends], [value for _, value in ends], {})


VIEW = View(_headline, describe, rows_of, _charts)
