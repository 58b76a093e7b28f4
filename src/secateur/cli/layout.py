"""Rows as a table for a terminal, and the figures in them."""

from collections.abc import Iterable, Sequence

from tabulate import tabulate


def table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return tabulate([[str(cell) for cell in row] for row in rows], headers, disable_numparse=True)


def share_text(share: float | None) -> str:
    return "" if share is None else f"{share:.1%}"


def mean_text(figure: tuple[float, float | None], scale: int = 1, digits: int = 1) -> str:
    spread = "" if figure[1] is None else f" ± {scale * figure[1]:.{digits}f}"
    return f"{scale * figure[0]:.{digits}f}{spread}"
