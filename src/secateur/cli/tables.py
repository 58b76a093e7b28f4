"""Results as text for a terminal."""

import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

from secateur.api.demo import DemoResult
from secateur.api.inspect import Inspection
from secateur.checking.measures import EstimateResult
from secateur.checking.results import Answer, CheckResult
from secateur.cli.checks import describe, number, span, value_of
from secateur.cli.estimates import describe_estimates, describe_sweep
from secateur.cli.layout import table
from secateur.pruning.results import Credit, Importance, PruneResult, Spread, Step
from secateur.training.selection import TrainResult

Result = CheckResult | EstimateResult | PruneResult[Any] | TrainResult | Inspection | DemoResult


def render(result: Result) -> str:
    return "\n\n".join(_paragraphs(result))


def _paragraphs(result: Result) -> Iterator[str]:
    if isinstance(result, CheckResult):
        yield from describe(result)
    elif isinstance(result, EstimateResult):
        yield from describe_estimates(result)
    elif isinstance(result, PruneResult) and isinstance(result.original, EstimateResult):
        yield from describe_estimates(result.original)
        yield from describe_sweep(result)
    elif isinstance(result, PruneResult):
        yield from describe(result.original)
        yield from _sweep(result)
        yield from _importance(result.shapley) if result.shapley else ()
    elif isinstance(result, TrainResult):
        yield f"Trained for {result.steps:,} steps to {result.objective}."
        if result.check:
            by = "; ".join(result.chosen_by)
            yield f"Kept step {result.kept_step:,}, the best of {len(result.history)} by: {by}."
            if result.ignored:
                yield (
                    f"These name no direction, so they did not count: {'; '.join(result.ignored)}."
                    "\nTo choose by one, write it with min or max, as in Pmax=? [ ... ]."
                )
            yield from describe(result.check)
    elif isinstance(result, DemoResult):
        yield "The bundled policy for zoo:taxi, checked:"
        yield from describe(result.check)
        yield "The probability of finishing two jobs, as its first layer is pruned:"
        yield from _sweep(result.prune)
        yield f"The plot is {result.plot}"
        if result.explain:
            from secateur.cli import small_trees

            yield "A short run of explain on zoo:pong. In full, it plays 30 whole episodes."
            yield small_trees.render(result.explain)
            yield f"The pictures are in {result.plot.with_name('pong')}"
        else:
            yield "With the atari extra (make install), the demo also explains a Pong agent."
    else:
        if result.zoo:
            rows = [(e["name"], _pairs(e["constants"]), e["summary"]) for e in result.zoo]
            yield table(["name", "constants", "what it is"], rows)
        yield from _model(result.model) if result.model else ()
        yield from _policy(result.policy) if result.policy else ()
        yield from [_facts(result.agent)] if result.agent else ()


def _sweep(result: PruneResult[Any]) -> Iterator[str]:
    answers = result.original.results
    titles = [answer.title() for answer in answers]
    for series, steps in result.curves().items():
        rows = [["unpruned", *map(value_of, answers), f"{result.original.fallback_states:,}"]]
        # A run of amounts with the same values is one row.
        for (_, *cells), run in groupby(steps, lambda s: (s.points[0].feature, *_cells(s))):
            points = [point for step in run for point in step.points]
            first, last, counts = points[0], points[-1], [p.check.fallback_states for p in points]
            amounts = "cut" if first.amount is None else span(first.amount, last.amount or 0)
            rows.append([first.feature or amounts, *cells, span(min(counts), max(counts))])
        sampled = ": mean (lowest to highest)" if len(steps[0].points) > 1 else ""
        header = "feature" if steps[0].points[0].feature else "amount"
        yield f"{series}{sampled}\n" + table([header, *titles, "fallback states"], rows)
    summary = [
        [title, value_of(answers[k]), end, value_of(point.check.results[k]), point.describe()]
        for k, (title, points) in enumerate(zip(titles, result.extremes(), strict=True))
        for end, point in zip(("lowest", "highest"), points, strict=True)
    ]
    yield table(["property", "before", "point", "after", "first at"], summary)


def _importance(found: Importance) -> Iterator[str]:
    answers = found.without_any.results
    rows = [[name, *map(_credit, credits)] for name, credits in found.credits.items()]
    how = (
        f"from {found.samples} pairs of orders, with approximate 95% intervals"
        if found.samples
        else "exact"
    )
    yield f"Shapley values, {how}\n" + table(
        ["feature", *(answer.title() for answer in answers)],
        [*rows, ["(with all cut)", *map(value_of, answers)]],
    )
    if found.minimal is None:
        yield "The policy breaks a threshold, so no set of features keeps the properties."
    elif found.minimal:
        kind = "minimal" if found.samples else "smallest"
        yield f"A {kind} set of features that keeps every property: {', '.join(found.minimal)}."
    else:
        yield "Every property is kept with all these features cut."


def _credit(credit: Credit) -> str:
    if credit.value is None:
        return "none: a value is infinite"
    text = f"{credit.value:+.4g}"
    if credit.low is not None:
        text += f" ({credit.low:.2g} to {credit.high:.2g})"
    return text if credit.of_max is None else f"min {text}, max {credit.of_max:+.4g}"


def _cells(step: Step) -> list[str]:
    if len(step.points) == 1:
        return [value_of(answer) for answer in step.points[0].check.results]
    by_property = zip(*(point.results for point in step.points), strict=True)
    return list(map(_samples, by_property, step.spreads))


def _samples(answers: Sequence[Answer], ends: Sequence[Spread]) -> str:
    least, most = map(_spread, ends)
    numbers = least if least == most else f"min {least}, max {most}"
    if not isinstance(answers[0].value, bool):
        return numbers
    count = f"true in {sum(answer.value is True for answer in answers)} of {len(answers)}"
    return count if answers[0].quantity is None else f"{count}: {numbers}"


def _spread(spread: Spread) -> str:
    band = "" if spread.low == spread.high else f" ({span(spread.low, spread.high)})"
    return number(spread.mean) + band


def _pairs(values: Mapping[str, object]) -> str:
    return ",".join(f"{name}={value}" for name, value in values.items())


def _model(model: Mapping[str, Any]) -> Iterator[str]:
    yield f"{model['name']}: {model['type']} {_pairs(model['constants'])}".strip()
    rows = []
    for each in model["variables"]:
        domain, initial = f"[{each['low']}..{each['high']}]", each["initial"]
        if each["type"] == "bool":
            domain, initial = "bool", "true" if initial else "false"
        rows.append([each["name"], domain, "init block" if each["initial"] is None else initial])
    yield table(["variable", "range", "initial"], rows)
    yield "\n".join(
        f"{key}: {', '.join(model[key]) or 'none'}" for key in ("formulas", "actions", "rewards")
    )
    for key, header in (("labels", "label"), ("properties", "property")):
        if model[key]:
            yield table([header, "definition"], model[key].items())


def _policy(policy: Mapping[str, Any]) -> Iterator[str]:
    layers, binding = policy["layers"], policy["binding"]
    kind = "a multilayer perceptron" if policy["perceptron"] else "a network with these matrices"
    if tree := policy["tree"]:
        kind = f"a decision tree of {tree['leaves']:,} leaves, {tree['depth']} levels deep"
    yield f"{policy['name']}: {kind}"
    if layers:
        yield table(["layer", *layers[0]], [[k, *row.values()] for k, row in enumerate(layers, 1)])
    features = [
        each if isinstance(each, str) else f"({_pairs(each)})" for each in binding["features"]
    ]
    facts = {"features": features, "actions": binding["actions"], "disabled": binding["disabled"]}
    facts = {key: part or "not stated" for key, part in facts.items()} | policy["provenance"]
    if isinstance(verified := facts.get("verified"), dict):
        facts["verified"] = json.dumps(verified, ensure_ascii=False)
    yield _facts(facts | ({"observes": policy["observes"]} if policy["observes"] else {}))


def _facts(facts: Mapping[str, Any]) -> str:
    return "\n".join(
        f"{key}: {', '.join(map(str, part)) if isinstance(part, list) else part}"
        for key, part in facts.items()
    )
