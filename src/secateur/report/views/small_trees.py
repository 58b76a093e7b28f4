"""The default recipe's result. Its first line is the verdict."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from secateur.report import small_trees, trees
from secateur.report.blocks import Block, Code, Player, View, mean_text, share_text, table
from secateur.surrogate.small.results import TreeResult

if TYPE_CHECKING:
    from secateur.surrogate.small.edits import MoveTest

_LISTED, _LEAVES_SHOWN = 8, 16


def _paragraphs(result: TreeResult) -> Iterator[Block]:
    fidelity, data, why = result.fidelity, result.table, result.shown
    yield fidelity.verdict
    yield (
        f"{data.agent} on {data.env}: {len(data.outcomes):,} episodes, {len(data):,} steps.\n"
        f"{fidelity.cut_short:.0%} of the episodes were cut short, and {fidelity.leaked:.1%} of "
        f"the test rows are copies of training rows.\nThe tree was fitted to {result.goal}. It has "
        + (
            f"{result.leaves:,} leaves, and is {result.tree.depth:,} levels deep."
            if result.leaves > 1
            else "one leaf, so it reads nothing."
        )
    )
    if cast := result.cast:
        kinds = [f"{kind.name} ({kind.size:.0f} px)" for kind in cast.kinds[:-1]]
        player = "No player was found. " * (cast.player is None)
        yield f"Objects: {', '.join(kinds) or 'none'}.\n{player}--name OLD=NEW renames one."
    rows = [[f"tree of {k:,}", share_text(a), share_text(c)] for k, a, c in result.curve[::-1]]
    rows += [["last action", share_text(fidelity.repeat), share_text(0)]]
    rows += [["commonest action", share_text(fidelity.majority), ""]]
    judged = f"{fidelity.unseen_rows:,} unseen"
    if fidelity.unseen is None:
        judged = f"all {fidelity.rows:,}"
    yield table(["accuracy", f"{judged} test rows", "where the agent changes action"], rows)
    scores = [[f"episodes: {result.scored:,}", *map(mean_text, result.score)]]
    yield table(["score, playing alone", *result.score._fields], scores)
    ranked = [(each.name, each.feature, f"{each.shapley:.3f}") for each in result.objects[:_LISTED]]
    if ranked:
        yield table(["what it reads", "feature that counts", "mean |Shapley value|"], ranked)
    if result.edit_test:
        yield from _moves(result.edit_test)
    if result.leaves <= _LEAVES_SHOWN:
        yield Code(trees.as_text(small_trees.worded(result)))
    head = (
        f"At step {why.step:,} of episode {why.episode}, the agent took {why.agent_action}. "
        f"The tree takes {why.tree_action}{', because:' if why.path else '.'}"
    )
    path = "".join(f"\n  {phrase}" for phrase in why.path)
    yield f"{head}{path}\n{small_trees.counterfactual_text(result.still)}"


def _moves(test: "MoveTest") -> Iterator[Block]:
    moved = {
        "the top object": test.top,
        "another sprite": test.other_sprite,
        "another object": test.other_object,
    }
    rows = [[name, share_text(each[0]), f"{each[1]:.3g}"] for name, each in moved.items() if each]
    headers = [f"moved, in {test.states} states", "agent's action changed", "|score change|"]
    yield table(headers, rows)
    if test.excess:
        mean, low, high = test.excess
        yield f"Score change, top less other: {mean:.3g} ({low:.3g} to {high:.3g})."


def _extras(result: TreeResult) -> Iterator[Block | Player]:
    from secateur.report.film import player

    yield player(result)
    if result.leaves > _LEAVES_SHOWN:
        yield Code(trees.as_text(small_trees.worded(result)))


VIEW = View(
    headline=lambda result: result.fidelity.verdict,
    blocks=_paragraphs,
    rows=lambda result: [reason._asdict() for reason in result.objects],
    charts=lambda result: [small_trees.fidelity_chart(result)],
    extras=_extras,
)
