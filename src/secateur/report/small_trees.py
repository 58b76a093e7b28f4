"""A small tree's files: result, text, picture, fidelity against size, and a step."""

from pathlib import Path

from secateur.files import write_json, write_text
from secateur.report import trees
from secateur.report.blocks import Line, Lines
from secateur.surrogate.small.counterfactuals import Still
from secateur.surrogate.small.results import TreeResult


def worded(result: TreeResult) -> trees.Worded:
    return trees.Worded(result.tree, result.reasoner.phrases.__getitem__, result.table.actions)


def write(result: TreeResult, folder: Path) -> None:
    from secateur.report.drawing import draw, plain_text, save_figure
    from secateur.report.scenes import step_figure

    verdict = result.fidelity.verdict
    write_json(folder / "result.json", result.to_dict())
    write_text(folder / "tree.txt", f"{verdict}\n\n{trees.as_text(worded(result))}\n")
    with plain_text():
        save_figure(trees.as_figure(worded(result), verdict), folder / "tree.png")
        save_figure(draw([fidelity_chart(result)]), folder / "fidelity.png")
        if result.still.screen is not None:
            caption = counterfactual_text(result.still)
            save_figure(step_figure(result.still, caption, verdict), folder / "step.png")


def fidelity_chart(result: TreeResult) -> Lines:
    fidelity, (leaves, accuracy, changes) = result.fidelity, zip(*result.curve, strict=True)
    lines = [Line("the tree", leaves, accuracy)]
    if None not in changes:
        lines.append(Line("the tree, where the agent changes action", leaves, changes))
    levels = {"the last action": fidelity.repeat, "the commonest action": fidelity.majority}
    up = f"accuracy on {fidelity.judged_on} test rows"
    return Lines("Fidelity against size", "leaves", up, lines, levels, ("log", "percent"))


def counterfactual_text(still: Still) -> str:
    if not (found := still.counterfactual):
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
    same = found.agent_action == still.why.agent_action
    return f"{text} Refuted: the agent {'still ' * same}takes {found.agent_action}."
