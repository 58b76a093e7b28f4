"""The kinds of object in a game, and the objects in each step.

An object is a row that begins as a track does, up to its ID, and ends with its KIND.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from secateur.arrays import Array, Floats, Ints
from secateur.errors import InputError, require_one_of
from secateur.kernels import kernel
from secateur.sprites.blobs import BOTTOM, FAMILY, LEFT, RIGHT, TOP, Families, X, Y
from secateur.sprites.scenery import Scenery, packed
from secateur.sprites.tracking import ID, MISSED, MOBILE, MOVES, SIZE, follow

KIND = ID + 1
_COASTING = 2  # For so many steps, an object that is not drawn is still there.


class Kind(NamedTuple):
    """Its objects have about this `size` in pixels. Their centres keep within the `zone` of (left,
    top, right, bottom), where one counts before it has moved. There are often `several`."""

    name: str
    family: int
    size: float
    zone: tuple[float, ...]
    several: bool


@dataclass(frozen=True, eq=False)
class Cast:
    """`player` is the index of the player's kind, which then has a single object. The last kind
    is for whatever else moves."""

    scenery: Scenery
    families: Families
    kinds: tuple[Kind, ...]
    player: int | None = None

    @property
    def names(self) -> list[str]:
        return [kind.name for kind in self.kinds]

    def see(self, screens: Array, tracks: Floats) -> Floats:
        """The objects in a step's two screens. An episode's `tracks` are brought up to date."""
        first, last = map(self.scenery.runs, screens)
        follow(tracks, self.families.blobs(last, first))
        return self.objects(tracks)

    def objects(self, tracks: Floats) -> Floats:
        found, player = np.empty((len(tracks), KIND + 1), np.float32), self.player
        return found[: _select(tracks, self._table, -1 if player is None else player, found)]

    def pixels(self, screen: Array, thing: Floats, margin: int = 0) -> tuple[Ints, Ints]:
        """The rows and columns that show an object."""
        left, top = np.maximum(thing[[LEFT, TOP]].round().astype(int) - margin, 0)
        right, bottom = np.maximum(thing[[RIGHT, BOTTOM]].round().astype(int) + margin, 0)
        colours = packed(screen[top:bottom, left:right])
        behind = self.scenery.colours[top:bottom, left:right]
        front = (colours != behind) & (colours != self.scenery.ground)
        rows, columns = np.nonzero(front & (self.families.number(colours) == thing[FAMILY]))
        return rows + top, columns + left

    def renamed(self, names: Mapping[str, str]) -> Self:
        for old in names:
            require_one_of("object", old, self.names)
        kinds = tuple(kind._replace(name=names.get(kind.name, kind.name)) for kind in self.kinds)
        if len({kind.name for kind in kinds}) < len(kinds):
            raise InputError(f"two objects would have one name: {', '.join(k.name for k in kinds)}")
        return replace(self, kinds=kinds)

    def to_dict(self) -> dict[str, Any]:
        """The scenery is in runs, row after row."""
        flat = self.scenery.colours.ravel()
        starts = np.flatnonzero(np.diff(flat, prepend=-1))
        scenery = {
            "shape": self.scenery.colours.shape,
            "colours": flat[starts].tolist(),
            "lengths": np.diff(starts, append=len(flat)).tolist(),
        }
        return {
            "scenery": scenery,
            "families": {key: part.tolist() for key, part in self.families._asdict().items()},
            "kinds": [kind._asdict() for kind in self.kinds],
            "player": self.player,
        }

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        runs, player = data["scenery"], data["player"]
        height, width = runs["shape"]
        colours, numbers = (np.array(data["families"][key], np.int32) for key in Families._fields)
        kinds = tuple(Kind(**each | {"zone": tuple(each["zone"])}) for each in data["kinds"])
        whole = sum(runs["lengths"]) == height * width < 2**20 and colours.shape == numbers.shape
        boxed = {len(kind.zone) for kind in kinds} == {4}
        if not (whole and boxed and player in (None, *range(len(kinds)))):
            raise ValueError("its objects do not fit together")
        flat = np.repeat(np.array(runs["colours"], np.int32), runs["lengths"])
        return cls(Scenery(flat.reshape(height, width)), Families(colours, numbers), kinds, player)

    @cached_property
    def _table(self) -> Floats:
        rows = [[kind.family, kind.size, *kind.zone] for kind in self.kinds]
        return np.array(rows, np.float32).reshape(-1, 6)


@kernel
def _select(tracks: Floats, kinds: Floats, player: int, found: Floats) -> int:
    """`kinds` has a family, a size and a zone. The last row of `tracks` remembers the player: its
    ID in the place of the SIZE, and where it was."""
    count, chosen, least, memory = 0, -1, np.inf, tracks[-1]
    for track in tracks[:-1]:
        if not track[ID] or track[MISSED] > _COASTING:
            continue
        best, closest = len(kinds) - 1, np.inf
        for k in range(len(kinds)):
            if kinds[k, 0] == track[FAMILY] and abs(np.log(kinds[k, 1] / track[SIZE])) < closest:
                best, closest = k, abs(np.log(kinds[k, 1] / track[SIZE]))
        zone = kinds[best, 2:]
        inside = zone[0] <= track[X] <= zone[2] and zone[1] <= track[Y] <= zone[3]
        if not (inside or track[MOVES] >= MOBILE):
            continue
        row = count
        if best == player:  # Of several, that which is in sight, and most like the last.
            gap = abs(track[X] - memory[X]) + abs(track[Y] - memory[Y]) if memory[SIZE] else 0.0
            gap += 20 * (closest + track[MISSED] + (track[MOVES] < MOBILE) + 5 * (not inside))
            if gap >= least:
                continue
            row = chosen = count if chosen < 0 else chosen
            least = gap
        for column in range(KIND):
            found[row, column] = track[column]
        found[row, KIND], count = best, max(count, row + 1)
    if chosen >= 0:
        memory[SIZE], memory[X], memory[Y] = found[chosen, ID], found[chosen, X], found[chosen, Y]
    return count
