"""The sprites that a game has shown, their names, and the feature columns that they give.

A *look* is a set of pixels, named by its colour and a number: `white2`. Sprites with one look fill
its *slots* from the top down and then from the left: `white2#1`, `white2#2`. A slot has four
columns, such as `white2#1.dy`. Positions count from 1, so that an absent sprite is all zeros. A
velocity is 0 unless the slot was filled one step before too. Any last-action columns come first.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from scipy.sparse import csr_array

from secateur.arrays import Floats, Ints, with_room
from secateur.errors import LimitError
from secateur.kernels import kernel
from secateur.sprites.scene import Scene, Sprite
from secateur.surrogate.recording import LAST_ACTION

QUANTITIES = ("x", "y", "dx", "dy")

_FIRST_ROOM = 256

Features: TypeAlias = "csr_array[np.float32]"


class Sighting(NamedTuple):
    """The sprites of one step: the slot of each, and a row of its QUANTITIES."""

    slots: Ints
    values: Ints


class Vocabulary:
    """`last_actions` names the actions that have a column, which is all of them or none."""

    def __init__(self, last_actions: Sequence[str]) -> None:
        self.last_actions = tuple(last_actions)
        self.looks: dict[str, Sprite] = {}
        self.slots: list[tuple[str, int]] = []
        self._by_pixels: dict[object, int] = {}
        self._hues: Counter[str] = Counter()
        # Scenes know a look by a hash, which is no part of any file. These are sorted by it.
        self._kinds, self._first_slots = np.zeros(0, np.int64), np.zeros(0, np.int32)
        self._next_slot = np.zeros(_FIRST_ROOM, np.int32)  # Of the same look, or 0.

    @property
    def width(self) -> int:
        return len(self.last_actions) + len(QUANTITIES) * len(self.slots)

    def slot_name(self, slot: int) -> str:
        return "{}#{}".format(*self.slots[slot]) if slot >= 0 else LAST_ACTION

    def slot_of(self, column: int) -> int:
        """-1 for a last-action column."""
        return max(-1, (column - len(self.last_actions)) // len(QUANTITIES))

    def columns_of(self, slots: Ints) -> Ints:
        """(slots, quantities)."""
        return np.arange(len(self.last_actions), self.width).reshape(-1, len(QUANTITIES))[slots]

    def column_name(self, column: int) -> str:
        if column < len(self.last_actions):
            return f"{LAST_ACTION}={self.last_actions[column]}"
        slot, quantity = divmod(column - len(self.last_actions), len(QUANTITIES))
        return f"{self.slot_name(slot)}.{QUANTITIES[quantity]}"

    def look(self, slot: int) -> Sprite:
        return self.looks[self.slots[slot][0]]

    def sight(self, scene: Scene, before: Sighting | None) -> Sighting:
        """A scene's features. Sprites that are new get slots."""
        slots, values = np.empty(len(scene), np.int32), np.empty((len(scene), 4), np.int16)
        while True:
            scratch = np.zeros(len(self.slots), np.int32)
            index = (self._kinds, self._first_slots, self._next_slot)
            stuck = _assign(scene.kinds, *index, scratch, slots)
            if stuck < 0:
                break
            if slots[stuck] < 0:
                self._learn(scene[stuck], scene.kinds[stuck])
            else:
                self._add_slot(self.slots[slots[stuck]][0], slots[stuck])
        old_slots, old_values = before or (slots[:0], values[:0])
        _measure(scene.x, scene.y, slots, old_slots, old_values, scratch, values)
        return Sighting(slots, values)

    def features(self, first_sprite: Ints, sightings: Sighting, last_action: Ints) -> Features:
        """A sparse matrix. Row r has the sightings from `first_sprite[r]`."""
        rows, remembered = len(last_action), len(self.last_actions)
        entries = np.count_nonzero(sightings.values) + rows * bool(remembered)
        if entries >= 2**31:
            raise LimitError("the feature table has over 2^31 entries. Play fewer --episodes.")
        start, columns = np.zeros(rows + 1, np.int32), np.empty(entries, np.int32)
        values, last = np.empty(entries, np.float32), last_action.astype(np.int8)
        _spread_out(first_sprite, *sightings, last, remembered, start, columns, values)
        return csr_array((values, columns, start), (rows, self.width))

    def absorb(self, other: "Vocabulary") -> Ints:
        """Add the slots of another, and give the number here of each."""
        numbers, latest = np.empty(len(other.slots), np.int32), dict[str, int]()
        for slot, (name, _) in enumerate(other.slots):
            if name not in latest:
                latest[name] = self._first_slot(other.looks[name])
            else:
                if not self._next_slot[latest[name]]:
                    self._add_slot(self.slots[latest[name]][0], latest[name])
                latest[name] = self._next_slot[latest[name]]
            numbers[slot] = latest[name]
        return numbers

    def to_dict(self) -> dict[str, Any]:
        return {
            "last_actions": list(self.last_actions),
            "looks": {name: look.to_dict() for name, look in self.looks.items()},
            "slots": [name for name, _ in self.slots],
        }

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        vocabulary = cls(data["last_actions"])
        latest: dict[str, int] = {}
        for slot, name in enumerate(data["slots"]):
            if name in latest:
                vocabulary._add_slot(name, latest[name])
            else:
                vocabulary._add_look(Sprite.from_dict(data["looks"][name]), name)
            latest[name] = slot
        return vocabulary

    def _first_slot(self, sprite: Sprite) -> int:
        if _pixels(sprite) not in self._by_pixels:
            self._add_look(sprite, f"{sprite.hue}{self._hues[sprite.hue] + 1}")
        return self._by_pixels[_pixels(sprite)]

    def _learn(self, sprite: Sprite, kind: int) -> None:
        place = np.searchsorted(self._kinds, kind)
        self._kinds = np.insert(self._kinds, place, kind)
        self._first_slots = np.insert(self._first_slots, place, self._first_slot(sprite))

    def _add_look(self, sprite: Sprite, name: str) -> None:
        self._hues[name.rstrip("0123456789")] += 1
        self.looks[name], self._by_pixels[_pixels(sprite)] = sprite, len(self.slots)
        self._add_slot(name, None)

    def _add_slot(self, name: str, after: int | None) -> None:
        self._next_slot = with_room(self._next_slot, len(self.slots) + 1)
        if after is not None:
            self._next_slot[after] = len(self.slots)
        self.slots.append((name, 1 if after is None else self.slots[after][1] + 1))


def _pixels(sprite: Sprite) -> object:
    return sprite.colour, sprite.mask.shape, np.packbits(sprite.mask).tobytes()


@kernel
def _assign(
    kinds: Ints, known: Ints, first_slots: Ints, next_slot: Ints, latest: Ints, slots: Ints
) -> int:
    """Give -1, or the first sprite that has no slot. Its entry in `slots` is then the last slot
    of its look, or -1 if the look is unknown. `latest` is zeros, one for each slot."""
    for sprite in range(len(kinds)):
        place, size = 0, len(known)
        while size > 1:
            place += size // 2 * (known[place + size // 2] <= kinds[sprite])
            size -= size // 2
        if size == 0 or known[place] != kinds[sprite]:
            slots[sprite] = -1
            return sprite
        first = slots[sprite] = first_slots[place]
        if latest[first]:
            slots[sprite] = latest[first] - 1
            if next_slot[slots[sprite]] == 0:
                return sprite
            slots[sprite] = next_slot[slots[sprite]]
        latest[first] = slots[sprite] + 1
    return -1


@kernel
def _measure(
    x: Ints, y: Ints, slots: Ints, old_slots: Ints, old_values: Ints, old_row: Ints, values: Ints
) -> None:
    """`old_row` is scratch, with an entry for each slot."""
    for slot in slots:
        old_row[slot] = -1
    for row in range(len(old_slots)):
        old_row[old_slots[row]] = row
    for sprite in range(len(slots)):
        row = old_row[slots[sprite]]
        values[sprite, 0], values[sprite, 1] = x[sprite] + 1, y[sprite] + 1
        for axis in range(2):
            moved = values[sprite, axis] - old_values[row, axis] if row >= 0 else 0
            values[sprite, 2 + axis] = moved


@kernel
def _spread_out(
    first_sprite: Ints,
    slots: Ints,
    quantities: Ints,
    last_action: Ints,
    remembered: int,
    start: Ints,
    columns: Ints,
    values: Floats,
) -> None:
    """Write the entries that are not 0. There are `remembered` last-action columns."""
    count = 0
    for row in range(len(last_action)):
        if remembered:
            columns[count], values[count] = last_action[row], 1
            count += 1
        for sprite in range(first_sprite[row], first_sprite[row + 1]):
            for k in range(4):
                if quantities[sprite, k]:
                    columns[count] = remembered + 4 * slots[sprite] + k
                    values[count] = quantities[sprite, k]
                    count += 1
        start[row + 1] = count
