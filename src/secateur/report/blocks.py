"""What a result is shown as, whether in a terminal, a notebook or a page."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from tabulate import tabulate

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")


class Table(NamedTuple):
    headers: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""


class Code(NamedTuple):
    """Text whose spaces count."""

    text: str


class Markdown(NamedTuple):
    text: str


Block: TypeAlias = str | Table | Code | Markdown


class Line(NamedTuple):
    """With `low` and `high` it has a band. One that is not `joined` is only its points."""

    name: str
    x: Sequence[float]
    y: Sequence[float]
    low: Sequence[float] | None = None
    high: Sequence[float] | None = None
    joined: bool = True


class Lines(NamedTuple):
    """`levels` are values to compare with. An axis is "linear", "log" or "percent"."""

    title: str
    across: str
    up: str
    lines: Sequence[Line]
    levels: Mapping[str, float]
    axes: tuple[str, str] = ("linear", "linear")


class Bars(NamedTuple):
    title: str
    across: str
    names: Sequence[str]
    values: Sequence[float]
    levels: Mapping[str, float]
    intervals: Sequence[tuple[float, float]] = ()


class Heat(NamedTuple):
    """`values` has a row for each of the `names`, and a column for each amount."""

    title: str
    amounts: Sequence[float]
    names: Sequence[str]
    values: Sequence[Sequence[float]]


Chart: TypeAlias = Lines | Bars | Heat


class Picture(NamedTuple):
    description: str
    png: bytes


class Player(NamedTuple):
    """What `player.js` reads."""

    data: Mapping[str, Any]


class View(NamedTuple):
    """How one kind of result is shown: its answer in a sentence, its text, and its main table.

    Only a page has the `extras`. A `figure` stands for the charts in matplotlib.
    """

    headline: Callable[[Any], str]
    blocks: Callable[[Any], Iterable[Block]]
    rows: Callable[[Any], Sequence[Mapping[str, Any]]]
    charts: Callable[[Any], Iterable[Chart]] = lambda _: ()
    extras: Callable[[Any], Iterable[Block | Picture | Player]] = lambda _: ()
    figure: "Callable[[Any], Figure] | None" = None


def ends_of(name: str, ranges: Sequence[tuple[float, float]]) -> dict[str, list[float]]:
    """One series of numbers or, if any is a range, the least and the greatest of each."""
    least, most = [low for low, _ in ranges], [high for _, high in ranges]
    return {name: least} if least == most else {f"{name}, min": least, f"{name}, max": most}


def level_of(name: str, ends: tuple[float, float]) -> dict[str, float]:
    return {key: number for key, (number,) in ends_of(name, [ends]).items()}


def table(headers: Sequence[str], rows: Iterable[Sequence[object]], caption: str = "") -> Table:
    return Table(headers, [[str(cell) for cell in row] for row in rows], caption)


def as_text(blocks: Iterable[Block]) -> str:
    return "\n\n".join(map(_text, blocks))


def _text(block: Block) -> str:
    if isinstance(block, Table):
        grid = tabulate(block.rows, block.headers, disable_numparse=True)
        return f"{block.caption}\n{grid}".lstrip("\n")
    return block if isinstance(block, str) else block.text


def share_text(share: float | None) -> str:
    return "" if share is None else f"{share:.1%}"


def mean_text(figure: tuple[float, float | None], scale: int = 1, digits: int = 1) -> str:
    spread = "" if figure[1] is None else f" ± {scale * figure[1]:.{digits}f}"
    return f"{scale * figure[0]:.{digits}f}{spread}"
