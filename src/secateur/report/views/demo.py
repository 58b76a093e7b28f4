"""The demo."""

from collections.abc import Iterator

from secateur.report.blocks import Block, View
from secateur.report.overviews import DemoResult
from secateur.report.views import sweeps
from secateur.report.views.checks import describe, rows_of, summary
from secateur.shown import view_of


def _blocks(result: DemoResult) -> Iterator[Block]:
    yield "The bundled policy for zoo:taxi, checked:"
    yield from describe(result.check)
    yield "The probability of finishing two jobs, as its first layer is pruned:"
    yield from sweeps.sweep_tables(result.prune)
    yield f"The plot is {result.picture}"
    if result.explain:
        yield "A short run of explain on zoo:pong. In full, it plays 30 whole episodes."
        yield from view_of(result.explain).blocks(result.explain)
        yield f"The pictures are in {result.picture.with_name('pong')}"
    else:
        yield "With the atari extra, the demo also explains a Pong agent."


VIEW = View(
    headline=lambda result: f"For the bundled Taxi policy, {summary(result.check)}.",
    blocks=_blocks,
    rows=lambda result: rows_of(result.check),
    charts=lambda result: sweeps.charts(result.prune),
    extras=lambda result: view_of(result.explain).extras(result.explain) if result.explain else (),
)
