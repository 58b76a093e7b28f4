"""A tree over a model's variables in words: for people, for Python, and as a PRISM module."""

from pathlib import Path

from secateur.files import PathLike, write_text
from secateur.limits import deep_nesting
from secateur.policies.tree import Turn
from secateur.prism.expressions import Type
from secateur.prism.writer import write
from secateur.report import trees
from secateur.report.trees import Worded
from secateur.surrogate.distillation import DistillResult

SUFFIXES = (".txt", ".py", ".prism", ".png", ".svg", ".pdf")

_RULES = {
    "first": "Where that action is disabled, take the first enabled one of: {}.",
    "stay": "Where that action is disabled, the state does not change.",
    None: "It names no disabled action in the states that it reaches.",
}


def export(result: DistillResult, path: PathLike) -> None:
    writers = {".txt": as_text, ".py": as_python, ".prism": as_prism}
    if writer := writers.get(Path(path).suffix.lower()):
        write_text(path, writer(result).rstrip() + "\n")
        return
    from secateur.report.drawing import plain_text, save_figure

    with plain_text():
        save_figure(trees.as_figure(worded(result), _rule(result)), path)


def worded(result: DistillResult) -> Worded:
    names = [feature.expression for feature in result.policy.binding.features]
    return _worded(result, [name if name.isidentifier() else f"({name})" for name in names], "!")


def as_text(result: DistillResult) -> str:
    return f"{trees.as_text(worded(result))}\n\n{_rule(result)}"


def as_python(result: DistillResult) -> str:
    names = [f"state[{feature.expression!r}]" for feature in result.policy.binding.features]
    keys = ", ".join(names[k] for k in sorted({*result.nodes.column[~result.nodes.is_leaf]}))
    docstring = f"The action in a state. It reads {keys or 'nothing'}.\n\n    {_rule(result)}\n    "
    return trees.as_python(_worded(result, names, "not "), docstring)


@deep_nesting()
def as_prism(result: DistillResult) -> str:
    """A module that blocks, in each state, all the policy's actions but the one that it takes."""
    program, binding, name = result.program, result.policy.binding, "tree"
    while name in result.model_text:
        name += "_"
    words = _worded(result, [write(each, program) for each in result.columns], "!")
    ways: dict[str, list[str]] = {action: [] for action in binding.actions}
    for node, way in words.tree.walk():
        if words.tree.is_leaf[node]:
            ways[words.action(node)].append(" & ".join(map(words.condition, way)) or "true")
    lines = [f"// Append this to {program.name!r}, with the constants that it was verified for."]
    for action, each in ways.items():
        picked = "\n  | ".join(each) or "false"
        lines.append(f"formula {name}_picks_{action} =\n    {picked};")
    guards = {action: f"{name}_picks_{action}" for action in ways}
    if result.tree.fallback_states:
        can = {action: f"{name}_can_{action}" for action in ways}
        for action, enabling in zip(ways, result.enabling, strict=True):
            lines.append(f"formula {can[action]} = {write(enabling, program)};")
        wrong = " | ".join(f"{guards[action]} & !{can[action]}" for action in ways)
        lines.append(f"formula {name}_disabled = {wrong};")
        if binding.disabled == "stay":
            guards[f"{name}_stays"] = f"{name}_disabled & ({' | '.join(can.values())})"
        else:
            for k, action in enumerate(ways):
                earlier = "".join(f" & !{can[other]}" for other in binding.actions[:k])
                guards[action] += f" | {name}_disabled{earlier}"
    commands = [f"  [{action}] {guard} -> true;" for action, guard in guards.items()]
    return "\n".join([*lines, "", f"module {name}", *commands, "endmodule"])


def _worded(result: DistillResult, names: list[str], negation: str) -> Worded:
    nodes = result.nodes

    def condition(turn: Turn) -> str:
        name = names[column := int(nodes.column[turn.node])]
        if result.columns[column].type is Type.BOOL:
            return name if turn.above else negation + name
        return f"{name} {'>' if turn.above else '<='} {int(nodes.threshold[turn.node])}"

    return Worded(nodes, condition, result.policy.binding.actions)


def _rule(result: DistillResult) -> str:
    """A leaf prefers none of the other actions, so `mask` comes to `first`."""
    binding = result.policy.binding
    rule = binding.disabled if result.tree.fallback_states else None
    return _RULES["first" if rule == "mask" else rule].format(", ".join(binding.actions))
