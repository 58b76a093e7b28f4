"""Follows blobs from step to step, so that an object keeps its identity.

A track is a row that begins as a blob does. It is matched to the nearest blob of its family and of
a like size. Without one, it may lie inside a blob that has grown by as much, as when a ball touches
a paddle of its own colour. Failing that it coasts, and at last it is forgotten.
"""

import numpy as np

from secateur.arrays import Floats, Ints
from secateur.kernels import inner, kernel, subroutine
from secateur.sprites.blobs import AREA, BOTTOM, FAMILY, LEFT, RIGHT, TOP, X, Y

# ID is 0 in a free row. SIZE is the greatest recent AREA. MISSED counts the steps unseen.
# MOVES is a fading count of its moves, which stays at MOBILE once it gets there.
VX, VY, ID, SIZE, MISSED, MOVES = range(AREA + 1, AREA + 7)
MOBILE = 2.2

_TRACKS = 128
_REACH = 40  # In pixels, with the cost of a change in size.
_FORGOTTEN = 6
_FADING = 0.95


def new_tracks(episodes: int) -> Floats:
    """The last row of each is no track: its ID is the last one given out."""
    return np.zeros((episodes, _TRACKS + 1, MOVES + 1), np.float32)


def follow(tracks: Floats, blobs: Floats) -> None:
    """Bring one episode's tracks up to date, in place."""
    blobs = blobs[: 2 * _TRACKS]
    costs, owners = np.empty((_TRACKS, len(blobs)), np.float32), np.empty(len(blobs), np.int64)
    _follow(tracks, blobs, costs, owners, np.empty(_TRACKS, np.int64))


@kernel
def _follow(rows: Floats, blobs: Floats, costs: Floats, owners: Ints, matches: Ints) -> None:
    """`owners` gets each blob's track, and `matches` each track's blob: -1 for none, and
    -2 where it is shared."""
    used = _TRACKS
    while used and not rows[used - 1, ID]:
        used -= 1
    tracks = rows[:used]
    _match(tracks, blobs, costs, owners, matches)
    for t in range(used):
        if tracks[t, ID] and matches[t] == -1:
            b = _host(tracks, t, blobs, owners)
            if b >= 0:
                _share(tracks[owners[b]], tracks[t], blobs[b])
                matches[owners[b]], owners[b] = -2, -2
            else:
                _coast(tracks[t])
    for t in range(used):
        if matches[t] >= 0:
            _take(tracks[t], blobs[matches[t]])
    free = 0
    for b in range(len(blobs)):
        while free < _TRACKS and rows[free, ID]:
            free += 1
        if owners[b] == -1 and free < _TRACKS:
            rows[free], rows[-1, ID] = 0, rows[-1, ID] + 1
            for column in range(AREA + 1):
                rows[free, column] = blobs[b, column]
            rows[free, ID], rows[free, SIZE] = rows[-1, ID], blobs[b, AREA]


@subroutine
def _match(tracks: Floats, blobs: Floats, costs: Floats, owners: Ints, matches: Ints) -> None:
    """Pair those that are each other's best, again and again."""
    owners[:], matches[:] = -1, -1
    for t, track in enumerate(tracks):
        for b, blob in enumerate(blobs):
            costs[t, b] = np.inf
            if track[ID] and track[FAMILY] == blob[FAMILY]:
                dx, dy = blob[X] - track[X], blob[Y] - track[Y]
                gap = min(abs(dx - track[VX]) + abs(dy - track[VY]), abs(dx) + abs(dy) + 1)
                if gap < _REACH:
                    change = abs(np.log(blob[AREA] / track[SIZE]))
                    change = min(change, abs(np.log(blob[AREA] / track[AREA])))
                    costs[t, b] = gap + 16 * change * change + track[MISSED]
    paired = True
    while paired:
        paired = False
        for t in range(len(tracks)):
            best, least = -1, np.float32(_REACH)
            for b in range(len(blobs) if matches[t] < 0 else 0):
                if owners[b] < 0 and costs[t, b] < least:
                    best, least = b, costs[t, b]
            mutual = best >= 0
            for rival in range(len(tracks) if mutual else 0):
                mutual &= matches[rival] >= 0 or costs[rival, best] >= least
            if mutual:
                matches[t], owners[best], paired = best, t, True


@subroutine
def _host(tracks: Floats, t: int, blobs: Floats, owners: Ints) -> int:
    """Another's blob that lies on this track's way, and has grown by about its area."""
    track = tracks[t]
    for b in range(len(blobs) if track[MOVES] >= MOBILE and not track[MISSED] else 0):
        blob = blobs[b]
        if owners[b] >= 0 and blob[FAMILY] == track[FAMILY]:
            near = blob[AREA] - tracks[owners[b], AREA] >= track[AREA] / 4
            for axis in range(2):
                step = track[VX + axis]
                near &= track[LEFT + axis] + min(step, 0) <= blob[RIGHT + axis]
                near &= track[RIGHT + axis] + max(step, 0) >= blob[LEFT + axis]
            if near:
                return b
    return -1


@subroutine
def _share(one: Floats, other: Floats, blob: Floats) -> None:
    """Both keep their sizes. The larger goes as it was going, and the smaller is the rest."""
    large, small = (one, other) if one[AREA] >= other[AREA] else (other, one)
    rest = max(blob[AREA] - large[AREA], 1)
    for axis in range(2):
        _fit(large, blob, axis, large[VX + axis])
        there = (blob[X + axis] * blob[AREA] - large[X + axis] * large[AREA]) / rest
        _fit(small, blob, axis, there - small[X + axis])
    large[MISSED] = small[MISSED] = 0


@inner
def _fit(track: Floats, blob: Floats, axis: int, step: float) -> None:
    """Take as much of the step as leaves the track inside the blob."""
    least, most = blob[LEFT + axis] - track[LEFT + axis], blob[RIGHT + axis] - track[RIGHT + axis]
    track[VX + axis] = np.rint(min(max(step, least), most))
    _advance(track, axis)


@inner
def _advance(track: Floats, axis: int) -> None:
    for column in (X, LEFT, RIGHT):
        track[column + axis] += track[VX + axis]


@inner
def _coast(track: Floats) -> None:
    for axis in range(2):
        _advance(track, axis)
    track[MISSED] += 1
    track[ID] *= track[MISSED] < _FORGOTTEN


@subroutine
def _take(track: Floats, blob: Floats) -> None:
    """A move shifts both edges one way and keeps the size, which a digit's change does not."""
    across = (blob[LEFT] - track[LEFT]) * (blob[RIGHT] - track[RIGHT]) > 0
    down = (blob[TOP] - track[TOP]) * (blob[BOTTOM] - track[BOTTOM]) > 0
    moved = (across or down) and abs(blob[AREA] - track[AREA]) <= track[AREA] / 4
    if track[MOVES] < MOBILE:
        track[MOVES] = _FADING * track[MOVES] + (moved and not track[MISSED])
    for axis in range(2):
        coasted = track[MISSED] * track[VX + axis]
        track[VX + axis] = (blob[X + axis] - track[X + axis] + coasted) / (track[MISSED] + 1)
    for column in range(AREA + 1):
        track[column] = blob[column]
    track[SIZE], track[MISSED] = max(_FADING * track[SIZE], blob[AREA]), 0
