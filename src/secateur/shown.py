"""What every result can do besides `to_dict`. It reaches up to `report`, when it is called."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, ClassVar

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame


class Shown:
    _view: ClassVar[str]
    """The place of its `View` in `report.views`, as module:name."""

    def plot(self) -> "Figure":
        """Its main charts, as one matplotlib figure."""
        return _report("drawing:plot")(self)  # type: ignore[no-any-return]

    def to_frame(self) -> "DataFrame":
        """Its main table."""
        from pandas import DataFrame

        return DataFrame(view_of(self).rows(self))

    def _repr_html_(self) -> str:
        return str(_report("page:fragment")(self))


def view_of(result: Shown) -> Any:
    return _report(f"views.{result._view}")


def _report(name: str) -> Any:
    return resolve_name(f"secateur.report.{name}")
