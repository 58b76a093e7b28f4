"""What a game's screen shows where nothing is in front of it, and the runs of pixels that are.

A colour is 0xRRGGBB. A run is (ROW, START, END, COLOUR), as in `labelling`.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from secateur.arrays import Array, Ints
from secateur.kernels import inner, kernel
from secateur.sprites.labelling import COLOUR, END, ROW, START, colour_at

_SHIFTS = np.array([16, 8, 0], np.int32)


@dataclass(frozen=True, eq=False)
class Scenery:
    """`colours` is (height, width). Its commonest colour is never in front, so that a brick that
    has gone leaves no object behind."""

    colours: Ints

    @classmethod
    def of(cls, screens: Array) -> Self:
        """Each pixel takes its commonest colour. A colour that covers much of the screen counts for
        more, or a player that often stands at home would become scenery."""
        colours = packed(screens)
        palette, areas = np.unique(colours[:: max(len(colours) // 20, 1)], return_counts=True)
        best, most = colours[0].copy(), np.zeros(colours.shape[1:])
        for colour, area in zip(palette, areas, strict=True):
            votes = np.count_nonzero(colours == colour, axis=0) * area**0.25
            best[votes > most], most = colour, np.maximum(votes, most)
        return cls(best)

    @cached_property
    def image(self) -> Array:
        return (self.colours[..., None] >> _SHIFTS).astype(np.uint8)

    @cached_property
    def ground(self) -> int:
        palette, areas = np.unique(self.colours, return_counts=True)
        return int(palette[areas.argmax()])

    @cached_property
    def _room(self) -> Ints:
        return np.empty((self.colours.size, COLOUR + 1), np.int32)

    def runs(self, screen: Array) -> Ints:
        lines, behind = screen.reshape(len(screen), -1), self.image.reshape(len(screen), -1)
        return self._room[: _in_front(lines, behind, self.ground, self._room)].copy()


def packed(image: Array) -> Ints:
    red, green, blue = (image[..., k].astype(np.int32) for k in range(3))
    return np.asarray(red << 16 | green << 8 | blue)


@inner
def _differs(line: Array, behind: Array) -> bool:
    bits = np.uint8(0)
    for k in range(len(line)):
        bits |= line[k] ^ behind[k]
    return bool(bits)


@kernel
def _in_front(lines: Array, behind: Array, ground: int, runs: Ints) -> int:
    count = 0
    for row in range(len(lines)):
        line, previous = lines[row], -1
        if not _differs(line, behind[row]):
            continue
        for x in range(len(line) // 3):
            colour = colour_at(line, x)
            if colour == ground or colour == colour_at(behind[row], x):
                colour = -1
            elif colour != previous:
                runs[count, ROW], runs[count, START], runs[count, COLOUR] = row, x, colour
                count += 1
            if colour >= 0:
                runs[count - 1, END] = x + 1
            previous = colour
    return count
