"""A result as one HTML file that needs nothing else, and as a fragment for a notebook."""

from base64 import b64encode
from collections.abc import Mapping
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markdown_it import MarkdownIt
from markupsafe import Markup

from secateur.files import PathLike, write_text
from secateur.report import interactive
from secateur.shown import Shown, view_of


def write_report(result: Shown, origin: Mapping[str, Any], path: PathLike) -> None:
    """`origin` has what it takes to repeat the run."""
    from plotly.offline import get_plotlyjs

    view = view_of(result)
    headline, charts = view.headline(result), list(view.charts(result))
    template = _templates().get_template("page.html")
    page = template.render(
        headline=headline,
        charts=[(x.title, interactive.specification(x), interactive.as_table(x)) for x in charts],
        blocks=[*view.extras(result), *(x for x in view.blocks(result) if x != headline)],
        origin=origin,
        plotly=Markup(get_plotlyjs() if charts else ""),
    )
    write_text(path, page)


def fragment(result: Shown) -> str:
    view = view_of(result)
    headline = view.headline(result)
    blocks = [block for block in view.blocks(result) if block != headline]
    return _templates().get_template("fragment.html").render(headline=headline, blocks=blocks)


def data_address(png: bytes) -> str:
    return f"data:image/png;base64,{b64encode(png).decode()}"


@cache
def _templates() -> Environment:
    """Whatever is not `Markup` is escaped."""
    found = Environment(
        loader=PackageLoader("secateur.report"), autoescape=True, undefined=StrictUndefined
    )
    markdown = MarkdownIt("zero").enable(["heading", "table", "backticks", "escape"])
    found.filters["kind"] = lambda block: type(block).__name__
    found.filters["markdown"] = lambda text: Markup(markdown.render(text))
    found.filters["data_address"] = data_address
    found.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return found
