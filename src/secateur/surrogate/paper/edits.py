"""The edit test's verdict: what the agent does when sprites are moved in its own screens.

An edit gives some sprites a new position and velocity. It is painted into the last few steps, each
sprite where that velocity would have had it, and the agent sees those from the memory before them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from secateur.arrays import Array, Floats
from secateur.policies.pixels.protocol import CheckedAgent
from secateur.sprites.scene import Sprite
from secateur.sprites.screens import lift, repainted
from secateur.surrogate.paper.table import Table
from secateur.surrogate.paper.vocabulary import Sighting
from secateur.surrogate.replay import Moment, replay, scores_of

_REACH = 20  # In the small frame, how far a sprite may move and change size in one step.


class Effect(NamedTuple):
    """The share of states where the action changed, and three means: how far the original action's
    lead over the best other one fell, the size of a score's change, and that of the edit."""

    action_changed: float
    lead_lost: float
    score_change: float
    pixels_changed: float


@dataclass(frozen=True)
class EditTest:
    """`lead` is the mean lead of the agent's action before any edit. The `control` moves as many
    other sprites, as far. The ensemble's accuracies are on the same rows as the tree's."""

    episode: int
    states: int
    lead: float
    top: Effect
    control: Effect
    ensemble_all: float
    ensemble_unseen: float | None


def try_edits(
    table: Table, agent: CheckedAgent, episode: int, edits: Mapping[int, Sequence[Sighting]]
) -> tuple[Floats, Floats]:
    """The agent's scores at some rows of an episode, (rows, no edit and then each one, actions),
    and the mean number of pixels that each version changes on the last screen."""
    found, pixels = [], []
    for window in replay(table, agent, episode, max(edits)):
        if (row := window[-1].row) not in edits:
            continue
        versions = [painted(table, window, edit) for edit in edits[row]]
        found.append(scores_of(table, agent, window, versions))
        last = [window[-1].screens[1], *(each[-1][1] for each in versions)]
        pixels.append([np.any(each != last[0], axis=2).sum() for each in last])
    return np.array(found, float), np.mean(pixels, axis=0)


def painted(table: Table, window: Sequence[Moment], edit: Sighting) -> list[Array]:
    """The window's screens under an edit. A sprite whose new position is 0 is taken away."""
    now, versions = window[-1], []
    before = dict(zip(*(part.tolist() for part in table.sighting(now.row)), strict=True))
    wanted = zip(edit.slots.tolist(), edit.values.tolist(), strict=True)
    changes = {slot: values for slot, values in wanted if values != before[slot]}
    shown = table.sprites(now.row)
    originals = [shown[slot] for slot in changes]
    patches = [lift(now.screens, sprite) for sprite in originals]
    for ago, moment in enumerate(reversed(window)):
        if ago and originals:
            originals = _traced_back(table, moment.row, originals)
        erased = [lift(moment.screens, sprite) for sprite in originals]
        pasted = [
            patch.at(x - 1 - ago * dx, y - 1 - ago * dy)
            for patch, (x, y, dx, dy) in zip(patches, changes.values(), strict=True)
            if x
        ]
        versions.append(repainted(moment.screens, table.background[moment.row], erased, pasted))
    return versions[::-1]


def _traced_back(table: Table, row: int, sprites: Sequence[Sprite]) -> list[Sprite]:
    """What some sprites of the next row were in this one. A slot cannot say, as a sprite that
    changes its look changes its slot. So it is the nearest of its colour, but never one that
    stays where it is."""

    def place(sprite: Sprite) -> tuple[int, ...]:
        return (*sprite.colour, sprite.x, sprite.y, *sprite.mask.shape)

    earlier = {place(each): each for each in table.sprites(row).values()}
    later, found = set(map(place, table.sprites(row + 1).values())), []
    for sprite in sprites:
        here = place(sprite)
        rivals = [there for there in earlier if there[:3] == here[:3] and there not in later]
        gaps = np.abs(np.reshape(rivals, (-1, len(here))) - here).sum(axis=1)
        if here in earlier:
            found.append(earlier[here])
        elif rivals and gaps.min() <= _REACH:
            found.append(earlier[rivals[gaps.argmin()]])
    return found


def control_for(table: Table, row: int, edit: Sighting, random: np.random.Generator) -> Sighting:
    """The same changes, to other sprites. One that would leave the screen goes the other way."""
    slots, values = table.sighting(row)
    others = random.permutation(np.flatnonzero(~np.isin(slots, edit.slots)))[: len(edit.slots)]
    edited = (slots == edit.slots[: len(others), None]).argmax(axis=1) if len(others) else others
    target = edit.values[: len(others)]
    change = target - values[edited]
    size = np.array(table.shape[::-1])
    there = values[others, :2] + change[:, :2]
    change *= np.tile(np.where((there < 1) | (there > size), -1, 1), 2)
    moved = values[others] + change
    moved[:, :2] = moved[:, :2].clip(1, size)
    return Sighting(slots[others], moved * (target[:, :1] != 0))


def effect(original: Floats, edited: Floats, pixels: float) -> Effect:
    """Both are (states, actions)."""
    action = original.argmax(axis=1)
    finite = np.isfinite(original) & np.isfinite(edited)
    return Effect(
        float(np.mean(edited.argmax(axis=1) != action)),
        lead(original, action) - lead(edited, action),
        float(np.mean(np.abs(edited[finite] - original[finite]))),
        float(pixels),
    )


def lead(scores: Floats, actions: Array) -> float:
    """A score of minus infinity, which masks an action, counts as the lowest finite one."""
    scores = np.maximum(scores, scores[np.isfinite(scores)].min())
    chosen = np.arange(scores.shape[1]) == actions[:, None]
    return float(np.mean(scores[chosen] - np.where(chosen, -np.inf, scores).max(axis=1)))
