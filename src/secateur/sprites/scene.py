"""A sprite is a connected area of one colour other than the image's commonest, the background.

Pixels count from 0 at the top left. A sprite's position is its lowest pixel, and of those the
leftmost.
"""

from collections.abc import Iterable, Iterator, Mapping
from colorsys import rgb_to_hsv
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np

from secateur.arrays import Array, Bools, Ints
from secateur.errors import InputError
from secateur.sprites import labelling
from secateur.sprites.labelling import COLOUR, KIND, NUMBER, PARENT, SHADE, X, Y

Colour: TypeAlias = tuple[int, int, int]

# Where each name ends on the colour wheel, in degrees.
_HUES = [("red", 14), ("orange", 42), ("yellow", 70), ("green", 160), ("cyan", 195), ("blue", 255)]
_HUES += [("purple", 300), ("pink", 345), ("red", 360)]


@dataclass(frozen=True, eq=False)
class Sprite:
    """`mask` is its bounding box, True on its pixels."""

    colour: Colour
    mask: Bools
    x: int
    y: int

    def at(self, x: int, y: int) -> Self:
        return type(self)(self.colour, self.mask, x, y)

    @property
    def hue(self) -> str:
        """A plain name for its colour."""
        return hue_of(self.colour)

    def image(self) -> Array:
        """Its bounding box as RGBA bytes, transparent around it."""
        return self.mask[..., None] * np.array([*self.colour, 255], np.uint8)

    def to_dict(self) -> dict[str, Any]:
        """Its look, without its position."""
        bits = np.packbits(self.mask).tobytes().hex()
        return {"colour": list(self.colour), "shape": list(self.mask.shape), "bits": bits}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        (red, green, blue), (height, width) = data["colour"], data["shape"]
        bits = np.unpackbits(np.frombuffer(bytes.fromhex(data["bits"]), np.uint8))
        return cls((red, green, blue), bits[: height * width].reshape(height, width) != 0, 0, 0)

    def pixels(self) -> tuple[Ints, Ints]:
        """Its rows and columns in the image."""
        rows, columns = np.nonzero(self.mask)
        return rows + self.y - rows[-1], columns + self.x - self.mask[-1].argmax()


@dataclass(frozen=True, eq=False)
class Scene:
    """An image's sprites, ordered by y and then x. Sprites with equal pixels have equal `kinds`."""

    shape: tuple[int, int]
    background: Colour
    x: Ints
    y: Ints
    kinds: Ints
    _colours: Ints
    _runs: Ints

    def __len__(self) -> int:
        return len(self.kinds)

    def __iter__(self) -> Iterator[Sprite]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, index: int) -> Sprite:
        order, starts = self._runs_by_sprite
        index = range(len(self))[index]
        runs = self._runs[order[starts[index] : starts[index + 1]], :COLOUR]
        top, left, _ = runs.min(axis=0)
        mask = np.zeros((runs[-1, 0] - top + 1, runs[:, 2].max() - left), bool)
        for row, start, end in (runs - (top, left, left)).tolist():
            mask[row, start:end] = True
        return Sprite(rgb_of(self._colours[index]), mask, int(self.x[index]), int(self.y[index]))

    def draw(self) -> Array:
        """The image again, exactly."""
        return draw(self.shape, self.background, self)

    @cached_property
    def _runs_by_sprite(self) -> tuple[Ints, Ints]:
        owners = self._runs[:, PARENT]
        return owners.argsort(kind="stable"), np.append(0, np.bincount(owners).cumsum())


def hue_of(colour: Colour) -> str:
    angle, saturation, brightness = rgb_to_hsv(*(part / 255 for part in colour))
    if saturation < 0.2 or brightness < 0.1:
        return "white" if brightness > 0.75 else "grey" if brightness > 0.2 else "black"
    return next(name for name, end in _HUES if 360 * angle <= end)


def find_sprites(image: Array) -> Scene:
    """Take apart an array of bytes of shape (height, width, 3)."""
    image = np.asarray(image)
    if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3 or not image.size:
        raise InputError(
            f"an RGB image is uint8 of shape (height, width, 3), not {image.dtype} of shape "
            f"{image.shape}"
        )
    height, width, _ = image.shape
    # Room for the worst case, of which only the pages in use cost anything.
    runs = np.empty((height * width, NUMBER + 1), np.int32)
    tally = np.empty((4 * height * width, 2), np.int32)
    found = np.empty((height * width, KIND + 1), np.int64)
    lines = np.ascontiguousarray(image).reshape(height, -1)
    used, count, background = labelling.label(lines, runs, tally, found)
    columns = found[:count].T.copy()
    parts = (columns[X], columns[Y], columns[KIND], columns[SHADE], runs[:used].copy())
    return Scene((height, width), rgb_of(background), *parts)


def draw(shape: tuple[int, int], background: Colour, sprites: Iterable[Sprite]) -> Array:
    """Paint sprites on a background, in order. What lies outside the image is left out."""
    image = np.full((*shape, 3), background, np.uint8)
    for sprite in sprites:
        rows, columns = sprite.pixels()
        inside = within(shape, rows, columns)
        image[rows[inside], columns[inside]] = sprite.colour
    return image


def within(shape: tuple[int, ...], rows: Ints, columns: Ints) -> Bools:
    return (rows >= 0) & (rows < shape[0]) & (columns >= 0) & (columns < shape[1])


def rgb_of(colour: int) -> Colour:
    red, green, blue = int(colour).to_bytes(3)
    return red, green, blue
