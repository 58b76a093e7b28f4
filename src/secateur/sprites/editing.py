"""Objects moved or erased in the raw screens."""

import numpy as np

from secateur.arrays import Array, Floats, Ints
from secateur.sprites.cast import Cast
from secateur.sprites.scene import within
from secateur.sprites.tracking import VX, VY


def shift(screen: Array, rows: Ints, columns: Ints, behind: Array, move: Ints | None) -> None:
    """Lift some pixels, show the colours `behind` them, and put them down (across, down) away."""
    colours = screen[rows, columns]
    screen[rows, columns] = behind
    if move is not None:
        rows, columns = rows + move[1], columns + move[0]
        inside = within(screen.shape, rows, columns)
        screen[rows[inside], columns[inside]] = colours[inside]


def shift_object(cast: Cast, screens: Array, thing: Floats, move: Ints | None) -> None:
    """In a step's two screens. On the first it was a quarter of a step back."""
    speed = np.abs(thing[[VX, VY]]).max()
    for screen, margin in zip(screens, (int(speed / 4) + 2, 0), strict=True):
        rows, columns = cast.pixels(screen, thing, margin)
        shift(screen, rows, columns, cast.scenery.image[rows, columns], move)
