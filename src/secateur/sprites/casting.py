"""Finds a game's kinds of object in some play, and the player by how it answers to actions."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from secateur.arrays import Floats, Ints
from secateur.sprites.blobs import AREA, FAMILY, OTHER, Families, X, Y
from secateur.sprites.cast import Cast, Kind
from secateur.sprites.labelling import COLOUR, END, START
from secateur.sprites.scene import hue_of, rgb_of
from secateur.sprites.scenery import Scenery
from secateur.sprites.tracking import ID, MISSED, MOBILE, MOVES, SIZE, VX, VY, follow, new_tracks

STEP, TRACK = MOVES + 1, MOVES + 2
_MOST_KINDS = 12
_RARE = 0.02  # A kind is on the screen for a larger share of the steps.
_UNLIKE = 2.2  # Objects whose sizes differ by this factor, with none between, are of two kinds.
_ANSWERING = 0.08  # The share of the player's moves that the actions must explain.
_DELAYS = (0, 4)  # Steps from an action to its move.
_SMALLEST_PLAYER, _TRAVEL = 10, 12  # In pixels.


class Glimpse(NamedTuple):
    """The runs of a step's two screens, and the action before it if that was drawn at random."""

    first: Ints
    last: Ints
    action: int = -1


def find_cast(scenery: Scenery, episodes: Sequence[Sequence[Glimpse]]) -> Cast:
    screens = [glimpse.last for episode in episodes for glimpse in episode]
    sample = screens[:: max(len(screens) // 800, 1)]
    families = Families.of(sample)
    seen = _movers(families, episodes)
    relatives = [seen[seen[:, FAMILY] == family] for family in np.unique(seen[:, FAMILY])]
    groups = [part for rows in relatives for part in _by_size(rows, len(screens))]
    groups = sorted(groups, key=lambda rows: -len(np.unique(rows[:, STEP])))
    actions = np.array([glimpse.action for episode in episodes for glimpse in episode])
    answers = [_answering(rows, actions) for rows in groups]
    if found := bool(groups) and max(answers) > _ANSWERING:
        groups.insert(0, groups.pop(int(np.argmax(answers))))
    hues, numbers, kinds = _hues(families, sample), Counter[str](), []
    for k, rows in enumerate(groups[:_MOST_KINDS]):
        numbers[hue := hues[int(rows[0, FAMILY])]] += not (player := found and k == 0)
        low, high = np.quantile(rows[:, [X, Y]], [0.002, 0.998], axis=0)
        counts = np.unique(rows[:, STEP], return_counts=True)[1]
        kinds.append(
            Kind(
                name="player" if player else f"{hue}{numbers[hue]}",
                family=int(rows[0, FAMILY]),
                size=float(np.median(rows[:, SIZE])),
                zone=tuple(np.round([*(low - 2), *(high + 2)]).tolist()),
                several=not player and bool(np.mean(counts > 1) > 0.2),
            )
        )
    kinds.append(Kind("other", OTHER, 1, (0, 0, 0, 0), True))
    return Cast(scenery, families, tuple(kinds), 0 if found else None)


def _movers(families: Families, episodes: Sequence[Sequence[Glimpse]]) -> Floats:
    """Each sighting of a track that travels, with its STEP and a number for the TRACK. Its SIZE is
    that of the whole track."""
    parts, step = [], 0
    for number, episode in enumerate(episodes):
        (tracks,) = new_tracks(1)
        for first, last, _ in episode:
            follow(tracks, families.blobs(last, first))
            rows = tracks[:-1][(tracks[:-1, ID] > 0) & (tracks[:-1, MISSED] == 0)]
            parts.append(part := np.zeros((len(rows), TRACK + 1)))
            part[:, :STEP], part[:, STEP], step = rows, step, step + 1
            part[:, TRACK] = rows[:, ID] * len(episodes) + number
    seen = np.concatenate(parts)
    seen = seen[np.argsort(seen[:, TRACK], kind="stable")]
    movers = [seen[:0]]
    for rows in np.split(seen, np.flatnonzero(np.diff(seen[:, TRACK])) + 1) if len(seen) else ():
        if rows[-1, MOVES] >= MOBILE and np.ptp(rows[:, [X, Y]], axis=0).max() >= _TRAVEL:
            rows[:, SIZE] = np.quantile(rows[:, AREA], 0.75)
            movers.append(rows)
    return np.concatenate(movers)


def _by_size(rows: Floats, steps: int) -> list[Floats]:
    """Sizes that are seldom seen part no kinds."""
    sizes, counts = np.unique(np.rint(4 * np.log2(rows[:, SIZE])), return_counts=True)
    common = sizes[counts >= max(_RARE * steps, 0.03 * counts.sum())]
    gaps = np.flatnonzero(np.diff(common) > 4 * np.log2(_UNLIKE))
    which = np.searchsorted((common[gaps] + common[gaps + 1]) / 2, 4 * np.log2(rows[:, SIZE]))
    return [rows[which == k] for k in range(len(gaps) + 1) if len(rows) >= _RARE * steps]


def _answering(rows: Floats, actions: Ints) -> float:
    """How much of the variance in its direction the random actions explain, beyond chance. A shot
    answers too, but is small or seldom there; a background that scrolls has many parts."""
    rows = rows[actions[rows[:, STEP].astype(int)] >= 0]
    steps = len(np.unique(rows[:, STEP]))
    alone = steps > max(len(rows) / 1.6, 0.25 * np.count_nonzero(actions >= 0))
    if not alone or np.median(rows[:, AREA]) < _SMALLEST_PLAYER:
        return 0.0
    moves, shares = rows[:, [VX, VY]].round().clip(-1, 1), [0.0]
    moving = moves.any(axis=1)
    for delay in _DELAYS if moving.sum() > 100 else ():
        before = actions[rows[moving, STEP].astype(int) - delay].clip(0)
        counts, spread = np.bincount(before), moves[moving] - moves[moving].mean(axis=0)
        explained = sum((np.bincount(before, x) ** 2 / counts.clip(1)).sum() for x in spread.T)
        chance = 4 * np.count_nonzero(counts) / moving.sum()
        shares.append(explained / max((spread**2).sum(), 1) - chance)
    return max(shares)


def _hues(families: Families, screens: Sequence[Ints]) -> dict[int, str]:
    """Of each family's commonest colour."""
    runs = np.concatenate(screens)
    places = np.searchsorted(families.colours, runs[:, COLOUR])
    order = np.bincount(places, runs[:, END] - runs[:, START]).argsort()
    hues = (hue_of(rgb_of(colour)) for colour in families.colours[order])
    return {OTHER: "other"} | dict(zip(families.numbers[order].tolist(), hues, strict=True))
