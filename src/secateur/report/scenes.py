"""One step of a game: its objects outlined by Shapley value, beside its counterfactual."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from secateur.arrays import Array, Floats
from secateur.report.figures import plain_text, save_figure
from secateur.report.small_trees import counterfactual_text
from secateur.sprites.blobs import BOTTOM, LEFT
from secateur.sprites.cast import KIND
from secateur.surrogate.small.results import TreeResult


def write_step(
    result: TreeResult, screen: Array, objects: Floats, credits: Floats, path: Path
) -> None:
    with plain_text():
        save_figure(step_figure(result, screen, objects, credits), path)


def step_figure(result: TreeResult, screen: Array, objects: Floats, credits: Floats) -> Figure:
    assert result.cast
    why, changed = result.shown, result.shown_counterfactual
    figure = Figure((13, 5.6), layout="constrained")
    now, words, otherwise = figure.subplots(1, 3, width_ratios=[3, 4, 3])
    now.imshow(screen, interpolation="nearest")
    now.set_title(f"episode {why.episode}, step {why.step}")
    named = set()
    for k in np.argsort(-np.abs(credits), kind="stable"):
        left, top, right, bottom = objects[k, LEFT : BOTTOM + 1]
        width = 0.7 + 2 * abs(credits[k]) / (np.abs(credits).max() or 1)
        now.add_patch(
            Rectangle(
                (left - 2, top - 2),
                right - left + 3,
                bottom - top + 3,
                fill=False,
                color="yellow",
                linewidth=width,
            )
        )
        if (name := result.cast.names[int(objects[k, KIND])]) not in named or credits[k]:
            box = {"facecolor": "black", "linewidth": 0, "pad": 1.5, "alpha": 0.7}
            now.text(
                left,
                top - 5,
                f"{name} {credits[k]:+.2f}",
                color="white",
                fontsize="small",
                ha="center",
                bbox=box,
            )
        named.add(name)
    lines = [
        f"The agent took {why.agent_action}.",
        f"The tree takes {why.tree_action}, because:",
        "",
    ]
    lines += [f"• {phrase}" for phrase in why.path]
    words.text(0, 1, "\n".join(lines), va="top", fontsize="small", linespacing=1.6)
    if changed:
        otherwise.imshow(changed.frame, interpolation="nearest")
    otherwise.set_title(
        counterfactual_text(why, changed).replace(". ", ".\n"), fontsize="small", wrap=True
    )
    for axes in (now, words, otherwise):
        axes.axis("off")
    figure.supxlabel(result.fidelity.verdict, fontsize="small", wrap=True)
    return figure
