"""A small tree's files: its result, its text and picture, and its fidelity against size."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

from secateur.files import write_text
from secateur.report import trees
from secateur.surrogate.small.results import TreeResult

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def worded(result: TreeResult) -> trees.Worded:
    return trees.Worded(result.tree, result.reasoner.phrases.__getitem__, result.table.actions)


def write(result: TreeResult, folder: Path) -> None:
    from secateur.report.figures import plain_text, save_figure

    verdict = result.fidelity.verdict
    write_text(folder / "result.json", json.dumps(result.to_dict(), indent=2))
    write_text(folder / "tree.txt", f"{verdict}\n\n{trees.as_text(worded(result))}\n")
    with plain_text():
        save_figure(trees.as_figure(worded(result), verdict), folder / "tree.png")
        save_figure(fidelity_figure(result), folder / "fidelity.png")


def fidelity_figure(result: TreeResult) -> "Figure":
    from matplotlib.figure import Figure
    from matplotlib.ticker import PercentFormatter

    from secateur.report.figures import COLOURS

    figure, fidelity = Figure((6.4, 4), layout="constrained"), result.fidelity
    axes = figure.subplots()
    leaves, accuracy, changes = zip(*result.curve, strict=True)
    axes.plot(leaves, accuracy, "o-", color=COLOURS[0], label="the tree")
    axes.plot(
        leaves, changes, "s-", color=COLOURS[1], label="the tree, where the agent changes action"
    )
    axes.axhline(fidelity.repeat, color="grey", linestyle="--", label="the last action")
    axes.axhline(fidelity.majority, color="grey", linestyle=":", label="the commonest action")
    axes.set_xscale("log", base=2)
    axes.set_xticks(leaves, map(str, leaves))
    rows = "all" if fidelity.unseen is None else "unseen"
    axes.set(xlabel="leaves", ylabel=f"accuracy on {rows} test rows", ylim=(0, 1))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(fontsize="small", frameon=False)
    return figure


def counterfactual_text(result: TreeResult) -> str:
    if not (found := result.shown_counterfactual):
        return "No small move of one thing changes the tree's action here."
    if len(found.move) == 1:
        move = f"were {abs(found.move[0]):.3g} {'higher' if found.move[0] > 0 else 'lower'}"
    else:
        ways = zip(found.move, (("left", "right"), ("up", "down")), strict=True)
        move = "moved " + " and ".join(f"{abs(by):g} px {way[by > 0]}" for by, way in ways if by)
    text = f"If {found.name} {move}, the tree would take {found.tree_action}."
    if found.agent_action is None:
        return text
    if found.confirmed is None:
        return f"{text} The agent takes that either way, so this tests nothing."
    if found.confirmed:
        return f"{text} Confirmed: so does the agent."
    same = found.agent_action == result.shown.agent_action
    return f"{text} Refuted: the agent {'still ' * same}takes {found.agent_action}."
