"""A model, a policy or the zoo."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from secateur.report.blocks import Bars, Block, Chart, View, table
from secateur.report.overviews import Inspection


def _headline(result: Inspection) -> str:
    if model := result.model:
        variables, actions = len(model["variables"]), len(model["actions"])
        return f"{model['name']} has {variables:,} variables and {actions:,} actions."
    if result.policy:
        return f"{next(_policy(result.policy))}."
    if result.agent:
        return f"{result.agent['name']} is an agent that acts on screens."
    return "The zoo."


def _rows(result: Inspection) -> Any:
    if result.model:
        return result.model["variables"]
    if result.policy:
        return result.policy["layers"]
    return result.zoo or [result.agent or {}]


def _charts(result: Inspection) -> Iterator[Chart]:
    if layers := (result.policy or {}).get("layers"):
        names = [f"layer {number}" for number in range(1, len(layers) + 1)]
        yield Bars("Weights", "not zero", names, [layer["nonzero"] for layer in layers], {})


def _blocks(result: Inspection) -> Iterator[Block]:
    if result.zoo:
        rows = [(e["name"], _pairs(e["constants"]), e["summary"]) for e in result.zoo]
        yield table(["name", "constants", "what it is"], rows)
    yield from _model(result.model) if result.model else ()
    yield from _policy(result.policy) if result.policy else ()
    yield from [_facts(result.agent)] if result.agent else ()


def _pairs(values: Mapping[str, object]) -> str:
    return ",".join(f"{name}={value}" for name, value in values.items())


def _model(model: Mapping[str, Any]) -> Iterator[Block]:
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


def _policy(policy: Mapping[str, Any]) -> Iterator[Block]:
    layers, binding = policy["layers"], policy["binding"]
    kind = "a multilayer perceptron" if policy["perceptron"] else "a network with these matrices"
    kind = kind if layers else "a function with no matrices to cut"
    if tree := policy["tree"]:
        kind = f"a decision tree of depth {tree['depth']}, with leaves: {tree['leaves']:,}"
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


VIEW = View(_headline, _blocks, _rows, _charts)
