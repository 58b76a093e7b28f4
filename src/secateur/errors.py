"""The errors that Secateur raises on purpose.

A message gives the place, the cause in the user's own names, and the way out.
"""

import sys
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from typing import NamedTuple

_EXCERPT_WIDTH = 100
_NAMES_LISTED = 12


class SecateurError(Exception):
    """Anything that is reported as a message, without a traceback."""

    exit_status = 2


class InputError(SecateurError, ValueError):
    """A model, property, policy or option is wrong."""


class UnsupportedError(InputError):
    """The input is valid, but uses a feature that Secateur lacks."""


class LimitError(SecateurError):
    """A stated limit was reached."""

    exit_status = 3


class NotKeptError(SecateurError):
    """No smaller policy keeps the properties, or the original does not."""

    exit_status = 1


class Source(NamedTuple):
    """Text that the user wrote, and what to call it."""

    name: str
    text: str


class Span(NamedTuple):
    """A range of characters in a source."""

    source: Source
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    def through(self, last: "Span") -> "Span":
        return Span(self.source, self.start, last.end)

    def explain(self, cause: str, *advice: str) -> str:
        """Write a message that quotes this place."""
        text = self.source.text
        number = text.count("\n", 0, self.start) + 1
        line_start = text.rfind("\n", 0, self.start) + 1
        column = self.start - line_start
        skipped = max(0, column - _EXCERPT_WIDTH + 30)
        line = text[line_start:].partition("\n")[0].rstrip().replace("\t", " ")
        excerpt = line[skipped : skipped + _EXCERPT_WIDTH]
        width = max(1, min(self.end - self.start, len(excerpt) - column + skipped))
        return "\n".join(
            [
                f"{self.source.name}:{number}:{column + 1}: {cause}",
                f"{number:5} | {excerpt}",
                f"      | {' ' * (column - skipped)}{'^' * width}",
                *(f"  {sentence}" for sentence in advice if sentence),
            ]
        )


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else lists them."""
    names = {candidate.lower(): candidate for candidate in known}
    if nearest := get_close_matches(name[:_EXCERPT_WIDTH].lower(), names, n=1):
        return f"Did you mean {names[nearest[0]]}?"
    if not names:
        return "There are none."
    listed = ", ".join(list(names.values())[:_NAMES_LISTED])
    return f"Choose from: {listed}{', ...' if len(names) > _NAMES_LISTED else '.'}"


def require_one_of(kind: str, name: object, known: Iterable[str]) -> None:
    """Refuse a name that is not among the known ones."""
    names = list(known)
    if name not in names:
        raise InputError(f"unknown {kind} {name}. {suggest(str(name), names)}")


@contextmanager
def users_code(what: str, advice: str = "") -> Iterator[None]:
    """Report what goes wrong in the user's own code as bad input, with its place."""
    try:
        yield
    except (SecateurError, MemoryError):
        raise
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)[2:]
        theirs = [
            f for f in frames if not f.filename.startswith(("<", sys.base_prefix, sys.prefix))
        ]
        place = f"at {theirs[-1].filename}:{theirs[-1].lineno}" if theirs else advice
        raise InputError(
            f"{what} failed: {type(error).__name__}: {error}\n  {place}".strip()
        ) from error
