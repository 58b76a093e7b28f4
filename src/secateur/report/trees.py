"""A tree as text, as a picture, and as a Python function."""

from collections.abc import Callable, Iterator, Sequence
from textwrap import fill
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from secateur.policies.tree import Tree, Turn
from secateur.report.blocks import COLOURS

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_DRAWN_LEAVES, _WRAP = 128, 44


class Worded(NamedTuple):
    """A tree, with the words for each way out of a test, and for each action."""

    tree: Tree
    condition: Callable[[Turn], str]
    actions: Sequence[str]

    def action(self, node: int) -> str:
        return self.actions[int(self.tree.actions[node])]


def as_text(worded: Worded) -> str:
    return "\n".join(_lines(worded, 0, _sizes(worded.tree), "elif"))


def as_python(worded: Worded, docstring: str) -> str:
    """The conditions must be Python, over a mapping called `state`."""
    returning = worded._replace(actions=[f"return {action!r}" for action in worded.actions])
    quoted = '"""' + docstring.replace('"', "'") + '"""'
    body = [quoted, *_lines(returning, 0, _sizes(worded.tree), "if")]
    return "".join(["def act(state):\n", *(f"    {line}\n" for line in body)])


def _sizes(tree: Tree) -> list[int]:
    """The leaves under each node."""
    sizes = [1] * len(tree.column)
    for node in np.flatnonzero(~tree.is_leaf)[::-1]:
        sizes[node] = sum(sizes[child] for child in tree.children[node])
    return sizes


def _lines(worded: Worded, node: int, sizes: Sequence[int], next_word: str) -> Iterator[str]:
    """The smaller subtree is the indented one, which keeps even a deep tree near the margin."""
    word = "if"
    while not worded.tree.is_leaf[node]:
        below, above = worded.tree.children[node].tolist()
        turn = Turn(node, sizes[above] < sizes[below])
        inner, node = (above, below) if turn.above else (below, above)
        yield f"{word} {worded.condition(turn)}:"
        yield from (f"    {line}" for line in _lines(worded, inner, sizes, next_word))
        word = next_word
    yield from ("else:", f"    {worded.action(node)}") if word == "elif" else [worded.action(node)]


def as_figure(worded: Worded, title: str) -> "Figure":
    """From left to right, with a line for each leaf. A very large tree is cut off at some depth."""
    from matplotlib.figure import Figure

    tree, sizes = worded.tree, _sizes(worded.tree)
    visits = list(tree.walk())
    splits = np.bincount([len(way) for node, way in visits if not tree.is_leaf[node]], minlength=1)
    depth = int(np.searchsorted(splits.cumsum(), _DRAWN_LEAVES))
    visits = [(node, way) for node, way in visits if len(way) <= depth]
    tips = [node for node, way in visits if tree.is_leaf[node] or len(way) == depth]
    places = {node: float(place) for place, node in enumerate(tips)}
    words = {node: fill(worded.condition(way[-1]), _WRAP) if way else "" for node, way in visits}
    widths = np.zeros(depth + 1)
    for node, way in reversed(visits):
        if node not in places:
            places[node] = float(np.mean([places[child] for child in tree.children[node]]))
        widths[len(way)] = max(widths[len(way)], 0.07 * min(len(words[node]), _WRAP) + 0.25)
    ends, pitch = widths.cumsum(), 0.3 + 0.15 * max(text.count("\n") for text in words.values())
    figure = Figure((max(ends[-1] + 1.6, 5), pitch * len(tips) + 0.8), layout="constrained")
    axes = figure.subplots()
    axes.set(xlim=(0, ends[-1] + 1.3), ylim=(len(tips) - 0.4, -0.8))
    axes.set_title(title, loc="left", fontsize="medium")
    axes.axis("off")
    for node, way in visits:
        x, y = ends[len(way)], places[node]
        if way:
            start = ends[len(way) - 1]
            axes.plot([start, start, x], [places[way[-1].node], y, y], color="grey", linewidth=1)
            axes.text(start + 0.06, y - 0.08, words[node], fontsize="small", va="bottom")
        if node in tips:
            leaf, colour = tree.is_leaf[node], COLOURS[tree.actions[node] % len(COLOURS)]
            box = {"boxstyle": "round", "facecolor": (colour, 0.25 * leaf), "linewidth": 0}
            text = worded.action(node) if leaf else f"{sizes[node]:,} more leaves"
            axes.text(x + 0.05, y, text, fontsize="small", va="center", bbox=box)
    return figure
