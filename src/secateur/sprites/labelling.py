"""The kernel that finds connected areas of one colour, by joining runs of pixels.

A colour is 0xRRGGBB. Pixels are connected through their four sides.
"""

from typing import Any

import numpy as np

from secateur.arrays import Array, Ints
from secateur.kernels import inner, kernel

# The columns of a run. PARENT is an earlier run of the same sprite, and at last the sprite.
ROW, START, END, COLOUR, PARENT, BOTTOM, NUMBER = range(7)
# The columns of a sprite. X and Y are its lowest, leftmost pixel. KIND is a hash of its pixels.
X, Y, SHADE, KIND = range(4)

U = np.uint64
_GOLDEN, _SCRAMBLE = U(0x9E3779B97F4A7C15), U(0xBF58476D1CE4E5B9)


@kernel
def label(image: Array, runs: Ints, tally: Ints, sprites: Ints) -> tuple[int, Any, Any]:
    """Give the number of runs outside the background, the number of sprites, and the background.

    `image` is (height, width * 3). `runs` and `sprites` have a row for each pixel, `tally` four.
    Sprites are numbered by Y, then X.
    """
    count = _find_runs(image, runs)
    background = _commonest(runs[:count], tally)
    kept = 0
    for run in range(count):
        if runs[run, COLOUR] != background:
            for column in range(PARENT):
                runs[kept, column] = runs[run, column]
            runs[kept, PARENT] = kept
            kept += 1
    _join(runs[:kept])
    return kept, _describe(runs[:kept], sprites), background


@inner
def colour_at(line: Array, x: int) -> Any:
    red, green, blue = line[U(3 * x)], line[U(3 * x + 1)], line[U(3 * x + 2)]
    return np.int64(red) << 16 | np.int64(green) << 8 | np.int64(blue)


@inner
def _find_runs(image: Array, runs: Ints) -> Any:
    count = U(0)
    for row in range(len(image)):
        line, previous = image[row], np.int64(-1)
        for x in range(len(line) // 3):
            colour = colour_at(line, x)
            if colour != previous:
                if x:
                    runs[count - U(1), END] = x
                runs[count, ROW], runs[count, START], runs[count, COLOUR] = row, x, colour
                count, previous = count + U(1), colour
        runs[count - U(1), END] = len(line) // 3
    return np.int64(count)


@inner
def _commonest(runs: Ints, tally: Ints) -> Any:
    """`tally` is a hash table of (colour, pixels). The lower colour wins a tie."""
    size = 2
    while size < 2 * len(runs):
        size *= 2
    for empty in range(size):
        tally[empty, 1] = 0
    best = most = 0
    for run in range(len(runs)):
        colour = runs[run, COLOUR]
        cell = np.int64(U(colour) * _GOLDEN >> U(32)) & (size - 1)
        while tally[cell, 1] and tally[cell, 0] != colour:
            cell = (cell + 1) & (size - 1)
        tally[cell, 0] = colour
        tally[cell, 1] += runs[run, END] - runs[run, START]
        if tally[cell, 1] > most or (tally[cell, 1] == most and colour < best):
            best, most = colour, tally[cell, 1]
    return best


@inner
def root_of(runs: Ints, run: Any) -> Any:
    while runs[run, PARENT] != run:
        runs[run, PARENT] = runs[runs[run, PARENT], PARENT]
        run = runs[run, PARENT]
    return run


@inner
def _join(runs: Ints) -> None:
    above = 0
    for run in range(len(runs)):
        row, start, end = runs[run, ROW] - 1, runs[run, START], runs[run, END]
        while runs[above, ROW] < row or (runs[above, ROW] == row and runs[above, END] <= start):
            above += 1
        other = above
        while runs[other, ROW] == row and runs[other, START] < end:
            if runs[other, COLOUR] == runs[run, COLOUR]:
                a, b = root_of(runs, other), root_of(runs, run)
                runs[max(a, b), PARENT] = min(a, b)
            other += 1


@inner
def _describe(runs: Ints, sprites: Ints) -> Any:
    for run in range(len(runs)):
        root = runs[run, PARENT] = runs[runs[run, PARENT], PARENT]
        runs[root, BOTTOM], runs[root, NUMBER] = runs[run, ROW], -1
    count = 0
    for run in range(len(runs)):
        root = runs[run, PARENT]
        if runs[root, NUMBER] < 0 and runs[run, ROW] == runs[root, BOTTOM]:
            sprites[count, X], sprites[count, Y] = runs[run, START], runs[run, ROW]
            sprites[count, SHADE] = sprites[count, KIND] = runs[run, COLOUR]
            runs[root, NUMBER] = count
            count += 1
    for run in range(len(runs)):
        sprite = runs[run, PARENT] = runs[runs[run, PARENT], NUMBER]
        x, y, mixed = sprites[sprite, X], sprites[sprite, Y], U(sprites[sprite, KIND])
        for offset in (runs[run, ROW] - y, runs[run, START] - x, runs[run, END] - x):
            mixed = (mixed * _GOLDEN + U(offset)) * _SCRAMBLE
            mixed ^= mixed >> U(29)
        sprites[sprite, KIND] = np.int64(mixed)
    return count
