"""Objects: on drawn screens whose truth is known, and against the console's memory."""

import json
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy import ndimage

from secateur import InputError
from secateur.environments.atari import Episode, Game
from secateur.sprites.blobs import AREA, Families, X, Y
from secateur.sprites.cast import KIND, Cast, Kind
from secateur.sprites.casting import Glimpse, find_cast
from secateur.sprites.scenery import Scenery
from secateur.sprites.tracking import ID, MISSED, VX, follow, new_tracks
from secateur.surrogate.small.audition import audition
from secateur.surrogate.small.columns import ABSENT
from secateur.surrogate.small.relations import Relations

RED, BLUE, GREEN = (200, 0, 0), (0, 0, 200), (0, 200, 0)
EMPTY = Scenery(np.zeros((100, 160), np.int32))


def drawn(*boxes):
    screen = np.zeros((100, 160, 3), np.uint8)
    for colour, x, y, width, height in boxes:
        screen[y : y + height, x : x + width] = colour
    return screen


def cast_of(steps, actions=None):
    actions = [-1] * len(steps) if actions is None else actions
    glimpses = [Glimpse(*map(EMPTY.runs, each), a) for each, a in zip(steps, actions, strict=True)]
    return find_cast(EMPTY, [glimpses])


def followed(cast, steps):
    (tracks,) = new_tracks(1)
    return [cast.see(np.array(each), tracks) for each in steps]


@pytest.mark.parametrize("seed", range(5))
def test_blobs_are_scipys_areas_with_gaps_of_one_pixel_bridged(seed):
    mask = np.random.default_rng(seed).random((100, 160)) < 0.06
    families = Families(np.int32([200 << 16]), np.array([1]))
    blobs = families.blobs(EMPTY.runs(mask[..., None] * np.uint8(RED)))
    grown = ndimage.binary_dilation(np.pad(mask, 1), np.ones((2, 2)))
    labels, count = ndimage.label(grown, np.ones((3, 3)))
    areas = np.bincount(labels[1:-1, 1:-1][mask])[1:]
    assert sorted(blobs[:, AREA]) == sorted(areas)
    centres = ndimage.center_of_mass(mask, labels[1:-1, 1:-1], range(1, count + 1))
    assert sorted(blobs[:, X]) == pytest.approx(sorted(x + 0.5 for _, x in centres))


def test_an_object_keeps_its_identity_through_colours_animation_and_flicker():
    def step(k):
        x, wings = 5 + 2 * k, 8 + 2 * (k % 3 == 0)
        creature = [(RED, x, 40, wings, 3), (BLUE, x, 43, 8, 3)]
        digit = (GREEN, 70, 2, 4 + 2 * (k // 9 % 2), 9)
        return [drawn(digit, *creature * (k % 4 != 3)), drawn(digit, *creature * (k % 2 == 0))]

    steps = [step(k) for k in range(70)]
    scenes = followed(cast_of(steps), steps)
    assert {len(scene) for scene in scenes[3:]} == {1}
    assert len({scene[0, ID] for scene in scenes[3:]}) == 1
    assert [scene[0, X] for scene in scenes[3:]] == pytest.approx(9 + 2 * np.arange(3, 70), abs=1.5)


def test_a_ball_that_touches_a_paddle_of_its_colour_stays_apart_and_the_paddle_is_the_player():
    actions = np.random.default_rng(0).integers(0, 2, 400)
    paddle = 60 + (2 * actions - 1).cumsum().clip(-4, 4)
    ball = 86 - 4 * np.abs(np.arange(400) % 30 - 15)
    steps = [
        [drawn((RED, x, 90, 16, 4), (RED, 67, y, 2, 4))] * 2
        for x, y in zip(paddle, ball, strict=True)
    ]
    paddle = 60 + (4 * actions - 2).cumsum()
    roaming = [
        [drawn((RED, x, 90, 16, 4), (RED, 67, y - 20, 2, 4))] * 2
        for x, y in zip(paddle % 140, ball, strict=True)
    ]
    cast = cast_of(roaming, actions)
    assert (cast.names, cast.player) == (["player", "red1", "other"], 0)
    balls = np.concatenate([scene[scene[:, KIND] == 1] for scene in followed(cast, steps)])
    assert len(set(balls[:, ID])) == 1
    assert balls[:, Y] == pytest.approx(ball + 2, abs=1)


@pytest.mark.parametrize("order", [slice(None), slice(None, None, -1)])
def test_two_that_merge_are_each_moved_once_whichever_came_first(order):
    def blobs(*boxes):
        rows = [[1, x + w / 2, y + h / 2, x, y, x + w, y + h, w * h] for x, y, w, h in boxes]
        return np.float32(rows)[order].copy()

    (tracks,) = new_tracks(1)
    for k in range(5):
        follow(tracks, blobs((40 + 4 * k, 90, 16, 4), (66, 66 + 4 * k, 2, 4)))
    follow(tracks, np.float32([[1, 67.9, 91.6, 60, 86, 76, 94, 72]]))
    assert tracks[:2][order][:, [X, Y, MISSED]].tolist() == [[68, 92, 0], [67, 88, 0]]


def test_relations_and_their_phrases():
    kinds = (
        Kind("player", 1, 9, (0, 90, 160, 90), False),
        Kind("ball", 2, 4, (0, 0, 100, 100), True),
    )
    relations = Relations(Cast(EMPTY, Families(np.int32([]), np.int32([])), kinds, 0))
    objects = np.zeros((4, KIND + 1), np.float32)
    objects[:, [X, Y, VX, VX + 1, KIND]] = [
        [50, 90, 1, 0, 0],
        [0, 0, 0, 0, 1],
        [80, 50, 10, 10, 1],
        [9, 9, 0, 0, 0],
    ]
    both, alone = relations.features(np.array([0, 3, 4]), objects)
    found = dict(zip((column.name for column in relations.columns), both.tolist(), strict=True))
    expected = {"dx": 30, "dy": -40, "distance": 50, "dx+2": 50, "dx++2": 48, "dx on arrival": 30}
    assert {key: found[f"nearest ball.{key}"] for key in expected} == expected
    assert (found["ball count"], found["second ball.x"], found["nearest ball.dy on arrival"]) == (
        2,
        0,
        ABSENT,
    )
    assert set(alone[4:-1]) == {ABSENT}
    (dy,) = (column for column in relations.columns if column.name == "nearest ball.dy")
    assert dy.says(4, True, True) == "nearest ball is more than 4 px below player"
    assert dy.says(-4, False, False) == "nearest ball is at least 4 px above player"
    assert (
        dy.says(0, False, True)
        == "nearest ball is not below player, or nearest ball or player is absent"
    )


@cache
def found_in(name):
    return audition(game := Game(f"ALE/{name}-v5", 0.25, 0, 3000), None), game


def decoded(byte):
    """Demon Attack keeps a position as a coarse step and a signed fine one."""
    fine = byte >> 4
    return 15 * (byte & 15) - (fine - 16 * (fine > 7))


# For each game: the kind, the axis, and that position in the console's memory, up to a constant.
MEMORY = {
    "Pong": [
        ("player", Y, lambda m: m[51]),
        ("white1", X, lambda m: m[49]),
        ("white1", Y, lambda m: m[54]),
    ],
    "Breakout": [
        ("player", X, lambda m: m[72]),
        ("red1", X, lambda m: m[99]),
        ("red1", Y, lambda m: m[101]),
    ],
    "Boxing": [
        *[("player", X, lambda m: m[32]), ("player", Y, lambda m: m[34])],
        *[("black1", X, lambda m: m[33]), ("black1", Y, lambda m: m[35])],
    ],
    "DemonAttack": [("player", X, lambda m: decoded(m[16]))],
    "SpaceInvaders": [("player", X, lambda m: m[28])],
}


@pytest.mark.parametrize("name", MEMORY)
def test_positions_follow_the_consoles_memory(name):
    (cast, game), random, rows = found_in(name), np.random.default_rng(1), []
    for number in range(3):
        episode, (tracks,) = (
            Episode(replace(game, seed=1, max_steps=400), number, False),
            new_tracks(1),
        )
        while not episode.over:
            episode.step(
                int(random.integers(len(game.actions)))
                if episode.steps % 5 == 0
                else episode.chosen[-1]
            )
            rows.append(
                (cast.see(episode.screens, tracks), episode._emulator.ale.getRAM().astype(int))
            )
    for kind, axis, remembered in MEMORY[name]:
        sightings = [
            (own[own[:, AREA].argmax(), axis], remembered(m))
            for seen, m in rows
            if len(own := seen[seen[:, KIND] == cast.names.index(kind)])
        ]
        seen, truth = np.array(sightings).T
        errors = np.abs(seen - truth - np.median(seen - truth))
        assert len(seen) > (0.8 if kind == "player" else 0.3) * len(rows)
        assert np.quantile(errors, 0.8) <= min(6, truth.std() / 2)


def test_a_cast_is_stored_whole_and_renamed_without_clashes():
    cast, game = found_in("Pong")
    assert cast.names == ["player", "orange1", "white1", "other"]
    again = Cast.from_dict(json.loads(json.dumps(cast.renamed({"white1": "ball"}).to_dict())))
    assert again.names[2] == "ball"
    episode, steps = Episode(game, 0, False), []
    while episode.steps < 60:
        episode.step(2)
        steps.append(episode.screens.copy())
    assert all(map(np.array_equal, followed(cast, steps), followed(again, steps)))
    for names, message in (({"white1": "player"}, "one name"), ({"white2": "ball"}, "white1")):
        with pytest.raises(InputError, match=message):
            cast.renamed(names)
