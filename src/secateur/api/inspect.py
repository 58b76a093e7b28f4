"""`secateur inspect`."""

import os
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from secateur import zoo
from secateur.api.factories import is_factory
from secateur.api.inputs import Constants, Model, open_model, open_policy
from secateur.api.options import is_game, wants_estimates
from secateur.api.running import command
from secateur.errors import InputError
from secateur.policies.black_box import BlackBox
from secateur.policies.policy import Policy
from secateur.policies.storage import READABLE
from secateur.policies.tree import TreeNetwork
from secateur.prism.syntax import Formula
from secateur.report.overviews import Inspection

_NOT_DESCRIBED = {
    ".json": "A stored tree goes to explain --policy, and a binding to --binding.",
    ".parquet": "A stored table goes to explain --table.",
}


@command
def inspect(target: object, *, const: Constants = None, **options: Any) -> Inspection:
    """Describe a model, a policy, an entry of the zoo, or `"zoo"` itself.

    The options are those of `load_policy`.
    """
    if isinstance(target, str) and target == "zoo":
        return Inspection(zoo=[asdict(e) | {"name": zoo.PREFIX + e.name} for e in zoo.CATALOGUE])
    if is_game(target):
        raise InputError(f"{target} has no model. explain lists the objects of a game.")
    if wants_estimates(target, None):
        target = f"gym:{target}"
    if hasattr(target, "unwrapped") or (isinstance(target, str) and target.startswith("gym:")):
        return Inspection(_describe_model(open_model(target, const)))
    if not isinstance(target, str | os.PathLike) or is_factory(target):
        return Inspection(policy=_describe_policy(open_policy(target, **options)))
    entry = zoo.find(target)
    file = entry.file(".safetensors") if entry else Path(target)
    if advice := _NOT_DESCRIBED.get(file.suffix.lower()):
        raise InputError(f"inspect describes models and networks, and not {target}. {advice}")
    if file.suffix.lower() not in READABLE:
        return Inspection(_describe_model(open_model(target, const)))
    from secateur.policies.pixels import duelling

    if duelling.is_pixel_policy(file):
        return Inspection(agent={"name": str(target)} | duelling.read(file, str(target)).describe())
    if file.suffix.lower() == ".onnx" and (agent := _describe_game_graph(file)):
        return Inspection(agent={"name": str(target)} | agent)
    model = _describe_model(open_model(target, const)) if entry else None
    return Inspection(model, _describe_policy(open_policy(target, **options)))


def _describe_game_graph(file: Path) -> dict[str, Any] | None:
    """A Rainbow agent as ONNX. A damaged file is left to the reader of policies to refuse."""
    from secateur.policies.pixels import duelling

    with suppress(OSError, ValueError, TypeError, RecursionError):
        game, provenance = duelling.origin_of(file)
        return {"game": game, **provenance} if game else None
    return None


def _describe_model(model: Model) -> dict[str, Any]:
    program = model.program
    variables = [{**vars(each), "type": each.type.value} for each in program.variables]
    for variable in variables if program.initial else ():
        variable["initial"] = None
    labels, internal = program.scope.labels.items(), ["start_chance"] if program.episodes else []
    actions = [each.name for each in program.actions] if program.episodes else program.action_names
    return {
        "name": program.name,
        "type": program.type,
        "constants": dict(program.scope.given),
        "variables": variables,
        "formulas": [
            name
            for name, each in program.scope.names.items()
            if isinstance(each, Formula) and name[0] != "_" and name not in internal
        ],
        "actions": actions,
        "labels": {name: " ".join(label.body.span.text.split()) for name, label in labels},
        "rewards": [each.name or str(number) for number, each in enumerate(program.rewards, 1)],
        "properties": {each.title: each.text for each in model.properties(None, None, False)},
    }


def _describe_policy(policy: Policy) -> dict[str, Any]:
    layers = [
        {
            "inputs": layer.weights.shape[1],
            "outputs": layer.weights.shape[0],
            "activation": layer.activation,
            "weights": layer.weights.size,
            "nonzero": int(np.count_nonzero(layer.weights)),
        }
        for layer in policy.network.layers
    ]
    tree = policy.network.tree if isinstance(policy.network, TreeNetwork) else None
    binding, provenance = policy.binding.to_dict(), dict(policy.provenance)
    return {
        "name": policy.name,
        "perceptron": not isinstance(policy.network, BlackBox),
        "layers": layers,
        "tree": tree and {"leaves": tree.leaves, "depth": tree.depth},
        "observes": [feature.expression for feature in policy.encoding],
        "binding": binding,
        "provenance": provenance,
    }
