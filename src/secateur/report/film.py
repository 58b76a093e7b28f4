"""An episode's steps as data for the page's player."""

from io import BytesIO
from typing import Any

import numpy as np
from PIL import Image

from secateur.arrays import Array
from secateur.report.blocks import Player
from secateur.report.page import data_address
from secateur.report.small_trees import counterfactual_text
from secateur.surrogate.small.counterfactuals import Still
from secateur.surrogate.small.results import TreeResult

_BYTES = 4_000_000  # Of screens. The plotting library takes some 5 MB more.
_REASONS = 5
_NOTHING = np.zeros((1, 1, 3), np.uint8)


def player(result: TreeResult) -> Player:
    stills: list[dict[str, Any]] = []
    sprites: dict[str, Array] = {}
    paths: dict[tuple[tuple[str, str], ...], int] = {}
    for still in result.film():
        path = tuple(zip(still.why.path, still.why.about, strict=True))
        for name, box, _ in still.objects:
            assert still.screen is not None
            rivals = _cropped(still.screen, box), sprites.get(name, _NOTHING)
            sprites[name] = max(rivals, key=_fullness)
        stills.append(_entry(still) | {"path": paths.setdefault(path, len(paths))})
    shown = result.shown.step - stills[0]["step"]
    # Of a game with busy screens, fewer steps around the one shown.
    reach = int(len(stills) * _BYTES / max(sum(len(each["screen"] or "") for each in stills), 1))
    first = max(min(shown - reach // 2, len(stills) - reach), 0)
    places = {name: k for k, name in enumerate(sprites)}
    data = {
        "episode": result.shown.episode,
        "first": shown - first,
        "stills": stills[first : first + reach + 1],
        "sprites": list(map(_address, sprites.values())),
        "paths": [[(phrase, places.get(about, -1)) for phrase, about in path] for path in paths],
    }
    return Player(data)


def _entry(still: Still) -> dict[str, Any]:
    why, found = still.why, still.counterfactual
    return {
        "step": why.step,
        "agent": why.agent_action,
        "tree": why.tree_action,
        "screen": None if still.screen is None else _address(still.screen),
        "boxes": [[*box, round(credit, 3)] for _, box, credit in still.objects],
        "reasons": ", ".join(f"{each.name} {each.shapley:+.2f}" for each in why.reasons[:_REASONS]),
        "counterfactual": counterfactual_text(still),
        "moved": found and found.box,
    }


def _cropped(screen: Array, box: tuple[int, ...]) -> Array:
    left, top, right, bottom = np.maximum(np.add(box, (-1, -1, 1, 1)), 0)
    return screen[top:bottom, left:right]


def _fullness(part: Array) -> int:
    """How well a part of a screen shows an object, which may be hidden, or gone for a moment."""
    if not part.size:
        return -1
    differs = (part != part[0, 0]).any(axis=2)
    inside = int(differs[1:-1, 1:-1].sum())
    return inside - 10 * (int(differs.sum()) - inside)


def _address(screen: Array) -> str:
    Image.fromarray(screen).quantize().save(file := BytesIO(), "png")
    return data_address(file.getvalue())
