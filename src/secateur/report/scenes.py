"""One step of a game: its objects outlined by Shapley value, beside its counterfactual."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.patches import Rectangle
from matplotlib.transforms import Bbox

from secateur.surrogate.small.counterfactuals import Still

_PLATE = {"facecolor": "black", "linewidth": 0, "pad": 1.5, "alpha": 0.7}
_LABEL = {"color": "white", "fontsize": "small", "horizontalalignment": "center", "bbox": _PLATE}
_LETTER, _LINE = 3.2, 8  # The size of a label, in pixels of a game's screen.


def step_figure(still: Still, caption: str, verdict: str) -> Figure:
    """The `caption` is for the counterfactual."""
    # The layout alone leaves too little room for a title above a picture of fixed shape.
    why, figure = still.why, Figure((13, 6), layout=ConstrainedLayoutEngine(rect=(0, 0, 1, 0.93)))
    now, words, otherwise = figure.subplots(1, 3, width_ratios=[3, 4, 3])
    now.imshow(still.screen, interpolation="nearest")
    now.set_title(f"episode {why.episode}, step {why.step}")
    _outline(now, still)
    text = f"The agent took {why.agent_action}.\nThe tree takes {why.tree_action}, because:\n"
    text += "".join(f"\n• {phrase}" for phrase in why.path)
    words.text(0, 1, text, va="top", fontsize="small", linespacing=1.6)
    if still.counterfactual:
        otherwise.imshow(still.counterfactual.frame, interpolation="nearest")
    otherwise.set_title(caption.replace(". ", ".\n"), fontsize="small", wrap=True)
    for axes in (now, words, otherwise):
        axes.axis("off")
    figure.supxlabel(verdict, fontsize="small", wrap=True)
    return figure


def _outline(axes: Axes, still: Still) -> None:
    """An object that counts for nothing is labelled only if it is the first of its kind."""
    objects, named = sorted(still.objects, key=lambda each: -abs(each[2])), set()
    taken: list[Bbox] = []
    for name, (left, top, right, bottom), credit in objects:
        corner, size = (left - 2, top - 2), (right - left + 3, bottom - top + 3)
        width = 0.7 + 2 * abs(credit) / (abs(objects[0][2]) or 1)
        axes.add_patch(Rectangle(corner, *size, fill=False, color="yellow", linewidth=width))
        if credit or name not in named:
            label = f"{name} {credit:+.2f}"
            taken.append(place := _free_place(axes, label, left, top - 5, taken))
            axes.text(left, place.y1, label, _LABEL)
        named.add(name)


def _free_place(axes: Axes, label: str, x: float, y: float, taken: Sequence[Bbox]) -> Bbox:
    """The nearest line above or below where the label covers no other, in the screen's pixels."""
    (bottom, top), width = axes.get_ylim(), len(label) * _LETTER
    lines = sorted(np.arange(y % _LINE + _LINE, bottom - top, _LINE), key=lambda at: abs(at - y))
    places = [Bbox.from_bounds(x - width / 2, at - _LINE + 1, width, _LINE - 1) for at in lines]
    return next((place for place in places if not place.count_overlaps(taken)), places[0])
