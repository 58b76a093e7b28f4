"""Model text to a typed program, with PRISM's rules on who may write which variable."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from secateur.errors import InputError, Source, Span, suggest
from secateur.limits import deep_nesting
from secateur.prism import syntax as ast
from secateur.prism.arithmetic import LARGEST_INTEGER, Op
from secateur.prism.expressions import Expression, Read, Type, constant, joined, operation
from secateur.prism.growth import require_total
from secateur.prism.parser import parse_expression, parse_model
from secateur.prism.program import (
    Action,
    Assignment,
    Command,
    Program,
    RewardStructure,
    Update,
    Variable,
)
from secateur.prism.scope import Given, Scope

_UNBOUNDED = (-(2**31), 2**31 - 1)


class _Module(NamedTuple):
    """A module's text, and the scope that renames it."""

    name: ast.Name
    text: ast.Module
    scope: Scope


@deep_nesting()
def read_program(
    source: Source,
    given: Given,
    labels: Sequence[str] = (),
    provided: Mapping[str, Expression] | None = None,
) -> Program:
    """`labels` are further ones, each as `name=expression`, and `provided` further formulas."""
    declarations = [*parse_model(source), *map(_label, labels)]
    scope = Scope(given)
    for key, meaning in (provided or {}).items():
        scope.provide(key, meaning)
    scope.declare(declarations)
    modules = _modules(declarations, scope)
    if not modules:
        raise InputError(f"{source.name} has no module: it needs 'module NAME ... endmodule'")
    types = [each.name for each in declarations if isinstance(each, ast.ModelType)]
    blocks = [each.condition for each in declarations if isinstance(each, ast.Initial)]
    for what, found in (("model type", types), ("init block", blocks)):
        if len(found) > 1:
            raise InputError(found[1].span.explain(f"this is a second {what}"))

    owned = [(each, scope, "") for each in declarations if isinstance(each, ast.Variable)]
    owned += [(each, m.scope, m.name.text) for m in modules for each in m.text.variables]
    for index, (declared, inside, _) in enumerate(owned):
        name = ast.Name(inside.rename(declared.name.text), declared.name.span)
        type = Type.BOOL if declared.domain == "bool" else Type.INT
        scope.define(name, Read(type, name.span, 1, True, index))
    variables = [_variable(declared, inside, bool(blocks)) for declared, inside, _ in owned]
    actions = _actions(modules, variables, owners=[owner for _, _, owner in owned])

    structures = [each for each in declarations if isinstance(each, ast.Rewards)]
    _require_distinct([each.name for each in structures if each.name], "reward structure")
    positions = {action.name: position for position, action in enumerate(actions)}
    program = Program(
        name=source.name,
        type=types[0].text if types else "mdp",
        variables=tuple(variables),
        actions=actions,
        rewards=tuple(_rewards(each, scope, positions, Span(source, 0, 0)) for each in structures),
        labels={name: scope.label(name, each.name.span) for name, each in scope.labels.items()},
        initial=scope.typed(blocks[0], Type.BOOL, "an init block") if blocks else None,
        scope=scope,
    )
    require_total(program.expressions(), "the model")
    return program


def _label(text: str) -> ast.Label:
    if not (found := re.fullmatch(r'\s*"?([A-Za-z_]\w*)"?\s*=\s*(.+)', text, re.DOTALL)):
        raise InputError(f"--label takes name=expression, as in corner=x+y=0, not {text}")
    name = ast.Name(found[1], Span(Source("--label", text), *found.span(1)))
    return ast.Label(name, parse_expression(Source(f"--label {found[1]}", found[2])))


def _require_distinct(names: Sequence[ast.Name], kind: str) -> None:
    counts = Counter(name.text for name in names)
    for name in reversed(names):
        if counts[name.text] > 1:
            raise InputError(name.span.explain(f"the {kind} {name.text} appears twice"))


def _modules(declarations: list[ast.Declaration], scope: Scope) -> list[_Module]:
    declared = [each for each in declarations if isinstance(each, ast.Module | ast.RenamedModule)]
    _require_distinct([each.name for each in declared], "module")
    written = {each.name.text: each for each in declared if isinstance(each, ast.Module)}
    modules = []
    for each in declared:
        if isinstance(each, ast.Module):
            modules.append(_Module(each.name, each, scope))
            continue
        name = each.original
        if name.text not in written:
            cause = f"{name.text} is not a module that is written out"
            raise InputError(name.span.explain(cause, suggest(name.text, written)))
        _require_distinct([old for old, _ in each.renamings], "name")
        renaming = {old.text: new.text for old, new in each.renamings}
        for variable in written[name.text].variables:
            if variable.name.text not in renaming:
                cause = f"{each.name.text} must rename the variable {variable.name.text}"
                raise InputError(each.name.span.explain(cause))
        inside = scope.renamed(renaming, each.name.span)
        modules.append(_Module(each.name, written[name.text], inside))
    return modules


def _variable(declared: ast.Variable, scope: Scope, has_init_block: bool) -> Variable:
    name, span = scope.rename(declared.name.text), declared.name.span
    if declared.domain == "double":
        raise InputError(span.explain(f"{name} cannot be a double", "Use a range, as in [0..10]."))
    type = Type.BOOL if declared.domain == "bool" else Type.INT
    if isinstance(declared.domain, str):
        (low, high), initial = (0, 1) if type is Type.BOOL else _UNBOUNDED, 0
    else:
        ends = [scope.value(end, Type.INT, f"a bound of {name}") for end in declared.domain]
        if not all(-LARGEST_INTEGER < 2 * end < LARGEST_INTEGER for end in ends):
            raise InputError(span.explain(f"the range of {name} reaches beyond 2^52"))
        low, high = map(int, ends)
        initial = low
        if low > high:
            raise InputError(span.explain(f"the range of {name}, [{low}..{high}], is empty"))
    if declared.initial is not None:
        span = declared.initial.span
        if has_init_block:
            cause = f"{name} has an initial value, and the model has an init block"
            raise InputError(span.explain(cause, "Keep one of the two."))
        value = scope.value(declared.initial, type, f"the initial value of {name}")
        if not low <= value <= high:
            cause = f"{name} starts at {value}, outside its range [{low}..{high}]"
            raise InputError(span.explain(cause))
        initial = int(value)
    return Variable(name, type, low, high, initial)


def _actions(
    modules: list[_Module], variables: list[Variable], owners: list[str]
) -> tuple[Action, ...]:
    parts: dict[str, dict[str, list[Command]]] = {}
    for module in modules:
        for text in module.text.commands:
            label = module.scope.rename(text.action.text)
            part = parts.setdefault(label, {}).setdefault(module.name.text if label else "", [])
            part.append(_command(text, module, owners))
    for label, by_module in parts.items():
        writer: dict[int, str] = {}
        for name, commands in by_module.items():
            for command in commands:
                for index in command.written:
                    if writer.setdefault(index, name) != name:
                        cause = f"{writer[index]} and {name} both write {variables[index].name}"
                        raise InputError(command.updates[0].span.explain(f"{cause} on [{label}]"))
    return tuple(Action(label, tuple(map(tuple, each.values()))) for label, each in parts.items())


def _command(text: ast.Command, module: _Module, owners: list[str]) -> Command:
    scope = module.scope
    guard = scope.typed(text.guard, Type.BOOL, "a guard")
    updates = []
    for chance, assignments in text.updates:
        if len({each.variable.text for each in assignments}) < len(assignments):
            _require_distinct([each.variable for each in assignments], "variable")
        probability: Expression = constant(1, Type.INT, text.action.span)
        if chance is not None:
            probability = scope.typed(chance, Type.DOUBLE, "a probability")
        typed = [_assignment(each, module, owners) for each in assignments]
        updates.append(Update(probability, tuple(typed), (chance or text.guard).span))
    return Command(guard, tuple(updates))


def _assignment(text: ast.Assignment, module: _Module, owners: list[str]) -> Assignment:
    scope, span = module.scope, text.variable.span
    name = scope.rename(text.variable.text)
    target = scope.names.get(name)
    if not isinstance(target, Read):
        known = [each for each, meaning in scope.names.items() if isinstance(meaning, Read)]
        raise InputError(span.explain(f"{name} is not a variable", suggest(name, known)))
    if (owner := owners[target.variable]) not in ("", module.name.text):
        cause = f"{module.name.text} cannot write {name}, which belongs to {owner}"
        raise InputError(span.explain(cause, "Synchronise on an action, or declare it global."))
    value = scope.typed(text.value, target.type, f"the new value of {name}")
    return Assignment(target.variable, value, text.span)


def _rewards(
    text: ast.Rewards, scope: Scope, index: Mapping[str, int], start: Span
) -> RewardStructure:
    zero = constant(0, Type.INT, start)
    items: dict[str | None, list[Expression]] = {}
    for action, guard, value in text.items:
        if action and action.text and action.text not in index:
            advice = suggest(action.text, filter(None, index))
            raise InputError(action.span.explain(f"unknown action {action.text}", advice))
        condition = scope.typed(guard, Type.BOOL, "a reward's guard")
        earned = scope.typed(value, Type.DOUBLE, "a reward")
        item = operation(Op.IF, [condition, earned, zero], Type.DOUBLE, value.span)
        items.setdefault(action.text if action else None, []).append(item)
    earning = sorted((index[name], name) for name in items if name is not None and name in index)
    return RewardStructure(
        name=text.name.text if text.name else "",
        state=joined(Op.ADD, items.get(None, [zero])),
        transition={position: joined(Op.ADD, items[name]) for position, name in earning},
    )
