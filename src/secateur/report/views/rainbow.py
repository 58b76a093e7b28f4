"""The result of training Rainbow."""

from secateur.report.blocks import View
from secateur.report.curves import learning_curve
from secateur.training.rainbow.run import RECENT, RainbowResult, recent_score


def _headline(result: RainbowResult) -> str:
    text = f"Trained on {result.policy.game} for {result.steps:,} steps."
    if not result.curve:
        return f"{text} No episode has ended yet."
    count, score = min(RECENT, len(result.curve)), recent_score(result.curve)
    return f"{text} The last {count} of {len(result.curve):,} episodes average {score:.1f}."


VIEW = View(
    headline=_headline,
    blocks=lambda result: [_headline(result)],
    rows=lambda result: [finish._asdict() for finish in result.curve],
    charts=lambda result: [learning_curve(result.curve, result.policy.game)],
)
