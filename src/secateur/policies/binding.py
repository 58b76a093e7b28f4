"""What a network's inputs and outputs mean in a model. Nothing here is ever guessed."""

import json
import math
import re
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, Self

from secateur.errors import InputError, Source, Span, require_one_of
from secateur.prism.arithmetic import LARGEST_INTEGER

FORMAT_VERSION = 1
DISABLED_RULES = ("mask", "first", "stay")


@dataclass(frozen=True)
class Feature:
    """One input, `(expression - offset) * scale`, kept within `clip` of 0; or with
    `one_hot=(low, high)`, one input for each integer from low to high."""

    expression: str
    offset: float = 0.0
    scale: float = 1.0
    one_hot: tuple[int, int] | None = None
    clip: float | None = None

    @property
    def is_plain(self) -> bool:
        return (self.offset, self.scale, self.one_hot, self.clip) == (0, 1, None, None)

    @property
    def width(self) -> int:
        return self.one_hot[1] - self.one_hot[0] + 1 if self.one_hot else 1

    def to_json(self) -> str | dict[str, Any]:
        return self.expression if self.is_plain else asdict(self)


@dataclass(frozen=True)
class Binding:
    """Features in input order, actions in output order, and the rule for a disabled pick."""

    features: tuple[Feature, ...] = ()
    actions: tuple[str, ...] = ()
    disabled: str | None = None

    @property
    def inputs(self) -> int:
        return sum(feature.width for feature in self.features)

    def overridden_by(self, other: "Binding") -> Self:
        """This binding, with every part that the other one states replaced."""
        return replace(self, **{name: part for name, part in vars(other).items() if part})

    def to_dict(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "features": [feature.to_json() for feature in self.features],
            "actions": list(self.actions),
            "disabled": self.disabled,
        }

    @classmethod
    def from_dict(cls, data: object) -> Self:
        """Features and actions are lists, or text with commas as on the command line."""
        if not isinstance(data, Mapping):
            raise InputError(
                'a binding looks like {"features": ["x"], "actions": ["left", "right"]}'
            )
        require_version(data.get("format_version", FORMAT_VERSION), FORMAT_VERSION, "this binding")
        for key in data:
            require_one_of(
                "binding key", key, ["features", "actions", "disabled", "format_version"]
            )
        actions = tuple(str(action) for action in _items(data, "actions"))
        for action, count in Counter(actions).items():
            if count > 1:
                raise InputError(f"the action {action} is listed {count} times")
        if (disabled := data.get("disabled")) is not None:
            require_one_of("rule for disabled actions", disabled, DISABLED_RULES)
        return cls(tuple(map(_feature, _items(data, "features"))), actions, disabled)

    @classmethod
    def from_source(cls, source: Source) -> Self:
        try:
            return cls.from_dict(json.loads(source.text))
        except json.JSONDecodeError as error:
            span = Span(source, error.pos, error.pos + 1)
            raise InputError(span.explain(f"a binding is JSON: {error.msg}")) from None
        except InputError as error:
            raise InputError(f"{source.name}: {error}") from None
        except (RecursionError, ValueError):
            cause = "is not a binding: it is nested too deeply, or has a number that is too long"
            raise InputError(f"{source.name} {cause}") from None


def require_version(found: object, known: int, what: str) -> None:
    if found != known:
        raise InputError(
            f"{what} has format version {found}, and this Secateur reads version {known}. "
            "Upgrade Secateur."
        )


def split_commas(text: str) -> list[str]:
    """Split at the commas outside brackets, so that `min(x,y)` stays whole."""
    items, start, depth = [], 0, 0
    for found in re.finditer(r"[()\[\],]", text):
        depth += (found[0] in "([") - (found[0] in ")]")
        if found[0] == "," and depth == 0:
            items.append(text[start : found.start()])
            start = found.end()
    items.append(text[start:])
    return [item.strip() for item in items if item.strip()]


def _items(data: Mapping[str, Any], key: str) -> Sequence[Any]:
    items = data.get(key) or ()
    if isinstance(items, str):
        return split_commas(items)
    if not isinstance(items, Sequence):
        raise InputError(f"the {key} of a binding must be a list")
    return items


def _is_finite(number: object) -> bool:
    """JSON's integers can be too large for a double."""
    return isinstance(number, int | float) and abs(number) <= sys.float_info.max


def _feature(item: object) -> Feature:
    if isinstance(item, str):
        return Feature(item)
    if isinstance(item, Feature):
        item = asdict(item)
    if not (isinstance(item, Mapping) and isinstance(name := item.get("expression"), str)):
        raise InputError(f'a feature is text, or an object with an "expression", not {item!r}')
    for key in item:
        require_one_of("feature key", key, [field.name for field in fields(Feature)])
    offset, scale, ends = item.get("offset", 0.0), item.get("scale", 1.0), item.get("one_hot")
    if not all(map(_is_finite, (offset, scale))):
        raise InputError(f"the offset and scale of {name} must be finite numbers")
    if (clip := item.get("clip")) is not None and not (
        clip == math.inf or (_is_finite(clip) and clip > 0)
    ):
        raise InputError(f"the clip of {name} must be a number above 0")
    match ends:
        case None:
            return Feature(name, offset, scale, clip=clip)
        case [int(low), int(high)] if low <= high and (offset, scale, clip) == (0, 1, None):
            if max(-low, high) >= LARGEST_INTEGER:
                raise InputError(f"one_hot for {name} reaches beyond 2^53")
            return Feature(name, one_hot=(low, high))
    raise InputError(f"one_hot for {name} must be [low, high], with no offset, scale or clip")
