"""What `diff` found."""

from collections.abc import Iterator, Sequence
from typing import Any

from secateur.checking.blame import DiffResult
from secateur.report.blocks import Bars, Block, Chart, View, table
from secateur.report.views.checks import path_table, valuation, value_of

_STATES_SHOWN = 10


def _headline(result: DiffResult) -> str:
    (before,), (after,) = result.policy.results, result.against.results
    return (
        f"{before.title()} goes from {value_of(before)} under --policy to {value_of(after)} under "
        f"--against: delta is {result.delta:+.6g}."
    )


def _ranked(result: DiffResult) -> Sequence[Any]:
    """In a Gymnasium environment, an observation is one row at whatever step it occurs."""
    if not result.against.starts:
        return result.states
    joined: dict[tuple[object, ...], Any] = {}
    for each in result.states:
        key = (each.state["s"], each.action, each.against)
        total = each.contribution + (joined[key].contribution if key in joined else 0)
        joined[key] = each._replace(state={"s": each.state["s"]}, contribution=total)
    return sorted(joined.values(), key=lambda each: -abs(each.contribution))


def _diff(result: DiffResult) -> Iterator[Block]:
    yield _headline(result)
    yield (
        f"They act differently in {len(result.states):,} of the {result.against.states:,} states "
        "that --against reaches."
    )
    ranked, kind = _ranked(result), "observation" if result.against.starts else "state"
    shown = [each for each in ranked[:_STATES_SHOWN] if each.contribution]
    rows = [[f"{share:+.6g}", old or "", new, valuation(state)] for state, old, new, share in shown]
    if rest := ranked[len(shown) :]:
        total = sum(each.contribution for each in rest)
        rows.append([f"{total:+.6g}", "", "", f"{len(rest):,} other {kind}s"])
    if shown:
        yield table(["share", "policy", "against", kind], rows)
    if result.path:
        title = "The likeliest path under --against that shows the change"
        yield path_table(result.path, ["policy", "against"], title)


def _rows(result: DiffResult) -> list[dict[str, Any]]:
    """A variable gives way to a column of the same name."""
    own = ("action", "against", "contribution")
    return [
        {f"state.{name}" if name in own else name: value for name, value in each.state.items()}
        | dict(zip(own, each[1:], strict=True))
        for each in result.states
    ]


def _charts(result: DiffResult) -> Iterator[Chart]:
    """The states go by their rank in the table."""
    shown = [each for each in _ranked(result)[:_STATES_SHOWN] if each.contribution]
    names = [f"{k}: {each.action} → {each.against}" for k, each in enumerate(shown, 1)]
    title = "The states that count most, in the table's order"
    yield Bars(title, "share of delta", names, [each.contribution for each in shown], {})


VIEW = View(_headline, _diff, _rows, _charts)
