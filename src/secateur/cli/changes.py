"""What `diff`, `shrink` and `distill` found, as text for a terminal."""

import math
from collections.abc import Iterator
from dataclasses import replace

from secateur.checking.blame import DiffResult
from secateur.checking.results import CheckResult
from secateur.cli.checks import describe, number, path_table, valuation, value_of
from secateur.cli.layout import table
from secateur.pruning.shrinking import ShrinkResult
from secateur.report import distilled
from secateur.surrogate.distillation import DistillResult

_STATES_SHOWN, _LEAVES_SHOWN = 10, 40
_STOPPED = {
    "done": "The search found nothing smaller, after {:,} checks.",
    "budget": "The budget ran out after {:,} checks. A larger --budget may find a smaller one.",
    "interrupt": "The search was interrupted after {:,} checks, and this is the best so far.",
    "limit": "The search reached a limit after {:,} checks, and this is the best so far.",
}


def render(result: DiffResult | ShrinkResult | DistillResult) -> str:
    if isinstance(result, DiffResult):
        return "\n\n".join(_diff(result))
    paragraphs = _shrink(result) if isinstance(result, ShrinkResult) else _distill(result)
    return "\n\n".join([*paragraphs, _STOPPED[result.stopped].format(result.checks)])


def _diff(result: DiffResult) -> Iterator[str]:
    (before,), (after,) = result.policy.results, result.against.results
    yield (
        f"{before.title()} goes from {value_of(before)} under --policy to {value_of(after)} under "
        f"--against: delta is {result.delta:+.6g}.\nThey act differently in {len(result.states):,} "
        f"of the {result.against.states:,} states that --against reaches."
    )
    shown = [each for each in result.states[:_STATES_SHOWN] if each.contribution]
    rows = [[f"{share:+.6g}", old or "", new, valuation(state)] for state, old, new, share in shown]
    if rest := result.states[len(shown) :]:
        total = sum(each.contribution for each in rest)
        rows.append([f"{total:+.6g}", "", "", f"{len(rest):,} other states"])
    if shown:
        yield table(["share", "policy", "against", "state"], rows)
    if result.path:
        title = "The likeliest path under --against that shows the change:"
        yield f"{title}\n{path_table(result.path, ['policy', 'against'])}"


def _shrink(result: ShrinkResult) -> Iterator[str]:
    before, after = (
        "-".join(map(str, widths)) for widths in (result.widths_before, result.widths_after)
    )
    yield (
        f"{result.weights_after:,} of {result.weights_before:,} weights keep every property "
        f"({100 * result.weights_after / result.weights_before:.3g}%).\n"
        f"The layers are now {after} wide, from {before}."
    )
    yield from _compared(result.original, result.shrunk, "shrunk")


def _distill(result: DistillResult) -> Iterator[str]:
    share = number(math.floor(1000 * result.agreement) / 10)
    yield (
        f"A tree of {result.leaves:,} {'leaves' if result.leaves > 1 else 'leaf'} keeps every "
        f"property. It takes the network's action on {share}% of the network's visits."
    )
    large = result.leaves > _LEAVES_SHOWN
    yield "To read it, add --export tree.txt or tree.svg." if large else distilled.as_text(result)
    yield from _compared(result.original, result.tree, "tree")


def _compared(original: CheckResult, found: CheckResult, name: str) -> Iterator[str]:
    pairs = zip(original.results, found.results, strict=True)
    rows = [[old.title(), value_of(old), value_of(new)] for old, new in pairs]
    yield table(["property", "original", name], rows)
    yield from describe(replace(found, results=()))
