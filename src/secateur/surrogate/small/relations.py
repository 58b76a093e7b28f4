"""Features that relate objects to the player.

Each kind has a slot for its object that is nearest to the player, and one that comes in numbers has
a second. Positions are centres in whole pixels, from the top left.
"""

from functools import cached_property, partial

import numpy as np

from secateur.arrays import Floats, Ints
from secateur.kernels import kernel
from secateur.sprites.blobs import X, Y
from secateur.sprites.cast import KIND, Cast
from secateur.sprites.tracking import VX, VY
from secateur.surrogate.small.columns import ABSENT, Column

_AHEAD = (2, 5)  # Steps for which an object's move is carried on.
_BOTH_AHEAD = (1, 2)  # The same, with the player's move too.
_SIDES, _WAYS = (("left of", "right of"), ("above", "below")), (("left", "right"), ("up", "down"))


class Relations:
    def __init__(self, cast: Cast) -> None:
        self.cast = cast
        sizes = [1 + kind.several for kind in cast.kinds]
        self.slots = [(k, rank) for k, size in enumerate(sizes) for rank in range(size)]
        self._first_slot = np.cumsum([0, *sizes])
        self._counted = [k for k, kind in enumerate(cast.kinds) if kind.several]
        zones = np.array([cast.kinds[k].zone for k, _ in self.slots], np.float32)
        self._low, self._span = zones[:, :2], np.maximum(zones[:, 2:] - zones[:, :2], 1)

    @cached_property
    def slot_names(self) -> list[str]:
        kinds = self.cast.kinds
        ranks = ("nearest ", "second ")
        return [ranks[rank] * kinds[k].several + kinds[k].name for k, rank in self.slots]

    @cached_property
    def columns(self) -> list[Column]:
        found = [each for slot in range(len(self.slots)) for each in self._columns_of(slot)]
        names = [self.cast.kinds[k].name for k in self._counted]
        counts = [Column(f"{it} count", (it,), f"the number of {it} is {{}}") for it in names]
        return found + counts

    @cached_property
    def column_slots(self) -> Ints:
        """The slot that each column is mainly about. A count is about the nearest."""
        own = [slot for slot in range(len(self.slots)) for _ in self._columns_of(slot)]
        return np.array([*own, *self._first_slot[self._counted]], int)

    def placed(self, first: Ints, objects: Floats) -> tuple[Ints, Ints]:
        """Row r has the objects from `first[r]`. For each row: the object in each slot, or -1; and
        the number of each kind."""
        chosen = np.full((len(first) - 1, len(self.slots)), -1, np.int64)
        counts = np.zeros((len(chosen), len(self.cast.kinds)), np.int64)
        height, width = self.cast.scenery.colours.shape
        player = -1 if self.cast.player is None else self.cast.player
        _place(first, objects, self._first_slot, player, width / 2, float(height), chosen, counts)
        return chosen, counts

    def features(self, first: Ints, objects: Floats) -> Floats:
        """(rows, columns)."""
        chosen, counts = self.placed(first, objects)
        known = np.vstack([objects[:, [X, Y, VX, VY]], np.full((1, 4), np.nan, np.float32)])
        parts = [own := known[chosen]]
        if self.cast.player is not None:
            player = own[:, [self._first_slot[self.cast.player]]]
            gap, speed = own[..., :2] - player[..., :2], own[..., 2:]
            parts += [gap, np.hypot(gap[..., :1], gap[..., 1:])]
            parts += [gap + steps * speed for steps in _AHEAD]
            parts += [gap + steps * (speed - player[..., 2:]) for steps in _BOTH_AHEAD]
            parts.append(self._arrival(own, gap) - player[..., :2])
        table = np.concatenate(parts, axis=2).reshape(len(chosen), -1)[:, self._in_use].round()
        table[np.isnan(table)] = ABSENT
        return np.column_stack([table, counts[:, self._counted].astype(np.float32)])

    def _arrival(self, own: Floats, gap: Floats) -> Floats:
        """Its x on reaching the player's row, and its y on reaching the player's column. An object
        is taken to bounce at the edges of its zone."""
        with np.errstate(all="ignore"):
            steps = (-gap / own[..., 2:])[..., ::-1]
            steps[~((steps >= 0) & (steps < 1000))] = np.nan
            inside = own[..., :2] + steps * own[..., 2:] - self._low
            folded = self._span - np.abs(inside % (2 * self._span) - self._span)
        return np.asarray(self._low + np.where(self._span > 16, folded, inside))

    @cached_property
    def _in_use(self) -> Ints:
        widths = [len(self._columns_of(slot)) for slot in range(len(self.slots))]
        return np.flatnonzero(np.arange(max(widths)) < np.array(widths)[:, None])

    def _columns_of(self, slot: int) -> list[Column]:
        cast, it = self.cast, self.slot_names[slot]
        kind, gone = cast.kinds[self.slots[slot][0]].name, f"{it} is absent"
        own = partial(Column, about=(kind,), lacking=gone)
        found = [own(f"{it}.{axis}", phrase=f"{it}'s {axis} is {{}}") for axis in "xy"]
        for axis, ways in zip("xy", _WAYS, strict=True):
            found.append(own(f"{it}.v{axis}", phrase=f"{it} is moving {{}}", directions=ways))
        if cast.player in (None, self.slots[slot][0]):
            return found
        about = (kind, player := cast.kinds[cast.player].name)
        gone = f"{it} or {player} is absent"

        def offsets(name: str, lead: str, verb: str = "will be") -> list[Column]:
            phrase, axes = f"{lead}{it} {verb} {{}} {player}", zip("xy", _SIDES, strict=True)
            return [Column(f"{it}.d{axis}{name}", about, phrase, way, gone) for axis, way in axes]

        found += offsets("", "", "is")
        found.append(Column(f"{it}.distance", about, f"{it} is {{}} px from {player}", None, gone))
        for steps in _AHEAD:
            found += offsets(f"+{steps}", f"in {steps} steps ")
        for steps in _BOTH_AHEAD:
            found += offsets(f"++{steps}", f"as both move, in {steps} step{'s' * (steps > 1)} ")
        for k, line in enumerate(("row", "column")):
            arriving = offsets(" on arrival", f"on reaching its {line} ")[k]
            found.append(arriving._replace(lacking=f"{it} is not heading for a {player}'s {line}"))
        return found


@kernel
def _place(
    first: Ints,
    objects: Floats,
    first_slot: Ints,
    player: int,
    home_x: float,
    home_y: float,
    chosen: Ints,
    counts: Ints,
) -> None:
    """With no player in sight, distances are from home."""
    for row in range(len(chosen)):
        x, y = home_x, home_y
        for k in range(first[row], first[row + 1]):
            if objects[k, KIND] == player:
                x, y = objects[k, X], objects[k, Y]
        for k in range(first[row], first[row + 1]):
            kind, placing = int(objects[k, KIND]), k
            counts[row, kind] += 1
            for slot in range(first_slot[kind], first_slot[kind + 1]):
                held = chosen[row, slot]
                if held < 0:
                    chosen[row, slot] = placing
                    break
                new = (objects[placing, X] - x) ** 2 + (objects[placing, Y] - y) ** 2
                if new < (objects[held, X] - x) ** 2 + (objects[held, Y] - y) ** 2:
                    chosen[row, slot], placing = placing, held
