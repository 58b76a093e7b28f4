"""A typed PRISM program: renamed modules written out, every expression resolved."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from secateur.errors import Span
from secateur.prism.expressions import Expression, Type
from secateur.prism.scope import Scope


@dataclass(frozen=True)
class Variable:
    """A Boolean ranges from 0 to 1."""

    name: str
    type: Type
    low: int
    high: int
    initial: int

    def show(self, value: float) -> str:
        return str(bool(value)).lower() if self.type is Type.BOOL else str(int(value))


@dataclass(frozen=True, slots=True)
class Assignment:
    variable: int
    value: Expression
    span: Span


@dataclass(frozen=True, slots=True)
class Update:
    probability: Expression
    assignments: tuple[Assignment, ...]
    span: Span


@dataclass(frozen=True, eq=False, slots=True)
class Command:
    guard: Expression
    updates: tuple[Update, ...]

    @property
    def written(self) -> set[int]:
        return {each.variable for update in self.updates for each in update.assignments}


@dataclass(frozen=True)
class Action:
    """A choice with this label takes one enabled command from each of the `parts`.

    A label has one part for each module that uses it. All unlabelled commands form one part of
    the action whose name is empty.
    """

    name: str
    parts: tuple[tuple[Command, ...], ...]


@dataclass(frozen=True, eq=False)
class RewardStructure:
    """What a step earns: `state` for where it starts, `transition` by the index of its action."""

    name: str
    state: Expression
    transition: dict[int, Expression]


@dataclass(frozen=True)
class Episodes:
    """What a Gymnasium environment adds: a limit on steps, and the chance of each initial state.

    If it has an action mask, `allowed` has the condition for each action.
    """

    horizon: int | None
    start_chance: Expression
    allowed: dict[str, Expression]


@dataclass(frozen=True, eq=False)
class Program:
    """`initial` is the condition of an init block; without one, the variables say."""

    name: str
    type: str
    variables: tuple[Variable, ...]
    actions: tuple[Action, ...]
    rewards: tuple[RewardStructure, ...]
    labels: dict[str, Expression]
    initial: Expression | None
    scope: Scope
    episodes: Episodes | None = None

    def expressions(self) -> Iterator[Expression]:
        commands = (each for action in self.actions for part in action.parts for each in part)
        for command in commands:
            yield command.guard
            for update in command.updates:
                yield update.probability
                yield from (each.value for each in update.assignments)
        for structure in self.rewards:
            yield from (structure.state, *structure.transition.values())
        yield from self.labels.values()

    @cached_property
    def action_names(self) -> list[str]:
        """The labels of commands, in string order."""
        return sorted(action.name for action in self.actions if action.name)
