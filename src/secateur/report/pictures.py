"""The published recipe's three pictures: what the tree sees, why it acts, and its top."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.offsetbox import AnnotationBbox, OffsetImage
from matplotlib.patches import Patch, Rectangle
from matplotlib.typing import ColorType

from secateur.arrays import Array
from secateur.files import write_json
from secateur.policies.tree import LEAF
from secateur.report.atlas import thumbnail, write_atlas
from secateur.report.blocks import COLOURS
from secateur.report.drawing import save_figure
from secateur.sprites.scene import Sprite
from secateur.surrogate.paper.results import ExplainResult
from secateur.surrogate.paper.steps import StepExplanation
from secateur.surrogate.paper.table import Table
from secateur.surrogate.paper.vocabulary import QUANTITIES

_BLENDED, _LISTED, _REASONS, _LEVELS = 5, 12, 5, 3


def figures_of(result: ExplainResult) -> dict[str, Figure]:
    figures = {
        "motion": motion_figure(result.table, result.shown),
        "shapley": shapley_figure(result.table, result.shown),
        "tree": tree_figure(result),
    }
    for figure in figures.values():
        figure.supxlabel(result.fidelity.verdict, fontsize="small", wrap=True)
    return figures


def write(result: ExplainResult, folder: Path) -> None:
    write_json(folder / "result.json", result.to_dict())
    for name, figure in figures_of(result).items():
        save_figure(figure, folder / f"{name}.png")
    write_atlas(result.table.vocabulary.looks, folder / "sprites.png")


def motion_figure(table: Table, step: StepExplanation) -> Figure:
    """Five frames blended, beside the last one's sprites and features, the fastest first."""
    figure = Figure((9, 5.5), layout="constrained")
    left, right = figure.subplots(1, 2)
    row = table.row(step.episode, step.step)
    first, blend = max(0, step.step - _BLENDED + 1), np.zeros((*table.shape, 3))
    blend += table.background[row]
    for ago in range(step.step - first, -1, -1):  # The older a frame, the fainter its sprites.
        frame = table.frame(row - ago)
        drawn = (frame != table.background[row - ago]).any(axis=2, keepdims=True)
        blend += (frame - blend) * drawn / (1 + ago)
    title = f"episode {step.episode}, steps {first} to {step.step}"
    _show(left, blend.round().astype(np.uint8), title)
    slots, values = table.sighting(row)
    listed = np.argsort(-np.abs(values[:, 2:]).sum(axis=1), kind="stable")[:_LISTED]
    right.set(xlim=(0, 8), ylim=(_LISTED, -1.5), title=f"{len(listed)} of {len(slots)} sprites")
    right.axis("off")
    _write_row(right, -1, "sprite", QUANTITIES, weight="bold")
    for place, index in enumerate(listed):
        _pin(right, table.vocabulary.look(slots[index]), 0.5, place)
        _write_row(right, place, table.vocabulary.slot_name(slots[index]), values[index].tolist())
    return figure


def shapley_figure(table: Table, step: StepExplanation) -> Figure:
    """Two successive frames, beside the five highest-ranked sprites."""
    figure = Figure((12, 5), layout="constrained")
    before, now, names, bars = figure.subplots(1, 4, width_ratios=[3, 3, 2.8, 2.4])
    for axes, number in ((before, max(step.step - 1, 0)), (now, step.step)):
        _show(axes, table.frame(table.row(step.episode, number)), f"step {number}")
    reasons = step.reasons[:_REASONS]
    for place, reason in enumerate(reasons):
        colour = COLOURS[place]
        if reason.sprite:
            _pin(names, reason.sprite, 0.15, place)
        if reason.sprite and reason.present:
            _frame(now, reason.sprite, colour, str(place + 1))
        state = f"is {reason.value}" if reason.present else "is 0: absent"
        if not reason.sprite:
            state = "holds" if reason.value else "does not hold"
        names.text(0.32, place, f"{place + 1}. {reason.feature}\n    {state}", va="center")
        bars.bar_label(bars.barh(place, reason.shapley, 0.5, color=colour), fmt="%+.2f", padding=2)
    names.axis("off")
    for axes in (names, bars):
        axes.set(ylim=(_REASONS - 0.5, -0.5), yticks=[])
    bars.axvline(0, color="grey", linewidth=1)
    bars.use_sticky_edges = False
    bars.margins(x=0.35)
    bars.set_xlabel(f"Shapley value for {step.tree_action}")
    bars.spines[["top", "left", "right"]].set_visible(False)
    figure.suptitle(
        f"Episode {step.episode}, step {step.step}: the tree takes {step.tree_action}, and the "
        f"agent took {step.agent_action}"
    )
    return figure


def tree_figure(result: ExplainResult) -> Figure:
    """The top three levels of tests, with each node coloured by its commonest action."""
    tree, actions = result.surrogate.tree, result.surrogate.actions
    vocabulary = result.table.vocabulary
    figure = Figure((14, 6), layout="constrained")
    axes = figure.subplots()
    axes.set(xlim=(0, 1), ylim=(_LEVELS + 0.4, -0.5))
    axes.set_title(f"The top of a tree of {tree.leaves:,} leaves. An absent sprite reads as 0.")
    axes.axis("off")
    palette = colormaps["tab10" if len(actions) <= 10 else "tab20"]
    pale = [tuple(0.55 + 0.45 * np.array(to_rgba(palette(k)))) for k in range(len(actions))]
    pending, used = [(0, 0, 0.5)], set()
    while pending:
        node, level, x = pending.pop()
        used.add(action := int(tree.shares[node].argmax()))
        text = f"{actions[action]} {tree.shares[node, action]:.0%}\nof {tree.cover[node]:,.0f} rows"
        if level < _LEVELS and tree.children[node, 0] != LEAF:
            column = int(tree.column[node])
            test, answers = vocabulary.column_name(column), ("no", "yes")
            if (slot := vocabulary.slot_of(column)) >= 0:
                test, answers = f"{test} ≤ {np.floor(tree.threshold[node]):.0f}", ("yes", "no")
                _pin(axes, vocabulary.look(slot), x, level - 0.35)
            text = f"{test}?\n{text}"
            for child, side, answer in zip(tree.children[node], (-1, 1), answers, strict=True):
                there = x + side / 2 ** (level + 2)
                axes.plot([x, there], [level, level + 1], color="grey", linewidth=1, zorder=0)
                plain = {"facecolor": "white", "linewidth": 0, "pad": 1}
                axes.text((x + there) / 2, level + 0.5, answer, ha="center", bbox=plain)
                pending.append((child, level + 1, there))
        box = {"boxstyle": "round,pad=0.4", "facecolor": pale[action], "linewidth": 0}
        axes.text(x, level, text, ha="center", va="center", bbox=box)
    patches = [Patch(color=pale[k], label=actions[k]) for k in sorted(used)]
    axes.legend(handles=patches, frameon=False)
    return figure


def _show(axes: Axes, frame: Array, title: str) -> None:
    axes.imshow(frame, interpolation="nearest")
    axes.set(title=title, xticks=[], yticks=[])


def _pin(axes: Axes, sprite: Sprite, x: float, y: float) -> None:
    picture = OffsetImage(np.asarray(thumbnail(sprite)), zoom=0.45, interpolation="nearest")
    axes.add_artist(AnnotationBbox(picture, (x, y), frameon=False))


def _frame(axes: Axes, sprite: Sprite, colour: ColorType, label: str) -> None:
    rows, columns = sprite.pixels()
    corner = (columns.min() - 1.5, rows.min() - 1.5)
    height, width = sprite.mask.shape
    axes.add_patch(Rectangle(corner, width + 2, height + 2, fill=False, color=colour, linewidth=2))
    box = {"facecolor": colour, "linewidth": 0, "pad": 1.5}
    axes.text(*corner, label, color="white", ha="right", va="bottom", fontsize="small", bbox=box)


def _write_row(
    axes: Axes, y: float, name: str, cells: Sequence[object], weight: str = "normal"
) -> None:
    axes.text(1.3, y, name, va="center", weight=weight)
    for place, cell in enumerate(cells):
        axes.text(4.8 + place, y, str(cell), ha="right", va="center", weight=weight)
