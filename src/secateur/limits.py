"""The stated limits. Each lies well above real use; docs/limits.md lists them."""

import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from secateur import machine
from secateur.errors import InputError, LimitError, Span, require_one_of

_FRAMES_PER_LEVEL = 12
_LEAST_BYTES_PER_STATE = 200
_ABSURD = 10**30  # A header can state more than a double holds.
_NUMBER = re.compile(r"(\d{1,30}(?:\.\d+)?(?:e\d\d?)?) ?(?:([kmgt])(?:i?b)?|b)?", re.IGNORECASE)

_ALL: dict[str, "Limit"] = {}
_stated: ContextVar[Mapping[str, int]] = ContextVar("limits")


@dataclass(frozen=True)
class Limit:
    """`--limit name=N` sets it, up to the `most` that the code can take."""

    name: str
    default: int | Callable[[], int]
    most: int = 2**62
    in_bytes: bool = False

    def __post_init__(self) -> None:
        _ALL[self.name] = self

    @property
    def value(self) -> int:
        if self.name in stated():
            return stated()[self.name]
        return min(self.default() if callable(self.default) else self.default, self.most)

    def show(self, amount: int) -> str:
        if not self.in_bytes:
            return f"{amount:,}"
        if amount >= _ABSURD:
            return f"over {_ABSURD:.0e} bytes"
        power = min(max(amount.bit_length() - 1, 0) // 10, 4)
        return f"{amount / 1024**power:,.4g} {('bytes', 'KiB', 'MiB', 'GiB', 'TiB')[power]}"

    def require(self, amount: int, cause: str, span: Span | None = None, advice: str = "") -> None:
        """The amount takes the place of the last `{}` in the cause."""
        if amount > self.value:
            raise self.error(self.show(amount).join(cause.rsplit("{}", 1)), span, advice)

    def error(self, cause: str, span: Span | None = None, advice: str = "") -> LimitError:
        flag = "--max-states N" if self is STATES else f"--limit {self.name}=N"
        way_out = f"{flag} raises it" if self.value < self.most else "it cannot be raised"
        sentences = f"The limit is {self.show(self.value)}, and {way_out}. {advice}".strip()
        return LimitError(span.explain(cause, sentences) if span else f"{cause}. {sentences}")

    def read(self, given: object) -> int:
        found = _NUMBER.fullmatch(str(given).strip())
        power = " kmgt".index(((found and found[2]) or " ").lower())
        amount = found and round(float(found[1]) * (1024 if self.in_bytes else 1000) ** power)
        if not (amount and amount <= self.most):
            raise InputError(
                f"the limit on {self.name} is a number from 1 to {self.most:,}, such as "
                f"{'16G' if self.in_bytes else 1000}, not {given}"
            )
        return int(amount)


MEMORY = Limit("memory", machine.usable_memory, in_bytes=True)
# States are numbered in 32 bits.
STATES = Limit("states", lambda: MEMORY.value // _LEAST_BYTES_PER_STATE, most=2**31 - 1)
FILE_SIZE = Limit("file-size", 64 * 2**20, in_bytes=True)
JSON_SIZE = Limit("json-size", 256 * 2**20, in_bytes=True)
UNPACKED_SIZE = Limit("unpacked-size", 2**30, in_bytes=True)
TABLE_SIZE = Limit("table-size", 4 * 2**30, in_bytes=True)
EXPRESSION_SIZE = Limit("expression-size", 1_000_000)
MODEL_SIZE = Limit("model-size", 10_000_000)
RENAMING_SIZE = Limit("renaming-size", 1_000_000)
# A level can become two operations, and a stack of 8 MiB holds some 14,000 calls through C.
NESTING = Limit("nesting", 5_000, most=6_000)
INITIAL_VALUES = Limit("initial-values", 200_000_000)
LTL_SIZE = Limit("ltl-size", 22)
# Storm overflows a stack of 8 MiB by 1,500 nested operators, and by a step bound of 3,000.
LTL_LENGTH = Limit("ltl-length", 250, most=500)
LTL_STEPS = Limit("ltl-steps", 1_000, most=1_500)
EXACT_STEPS = Limit("exact-steps", 100_000)
PATH_STEPS = Limit("path-steps", 100_000)
SWEEP_POINTS = Limit("points", 1_000_000)
TRAINED_WEIGHTS = Limit("weights", 1_000_000_000)
ROLLOUT_STEPS = Limit("rollout-steps", 100_000_000)


def stated() -> Mapping[str, int]:
    """The limits that differ from their defaults here."""
    return _stated.get({})


@contextmanager
def limited(amounts: Mapping[str, object]) -> Iterator[None]:
    """Set some limits, by name, for the code inside."""
    for name in amounts:
        require_one_of("limit", name, _ALL)
    token = _stated.set({**stated(), **{k: _ALL[k].read(given) for k, given in amounts.items()}})
    try:
        yield
    finally:
        _stated.reset(token)


@contextmanager
def deep_nesting() -> Iterator[None]:
    """Let the code inside recurse over expressions as deep as generated models have them."""
    before = sys.getrecursionlimit()
    sys.setrecursionlimit(max(before, NESTING.value * _FRAMES_PER_LEVEL + 1000))
    try:
        yield
    except RecursionError:
        raise NESTING.error("an expression is nested too deeply") from None
    finally:
        sys.setrecursionlimit(before)
