"""The states of a model that have been found so far, and the choices generated for them.

A policy controls some of the model's actions, and makes a *pick* in each state: the position of
one of those actions, or `no_pick`, or `stay`. A pick leaves the choices that carry its action and
every choice that the policy does not control. Those are generated once, on demand, so a space
serves many policies with the same actions. The initial states have the lowest numbers.
"""

from collections.abc import Sequence
from typing import NoReturn

import numpy as np

from secateur import limits, threads
from secateur.arrays import Bools, Floats, Ints, with_room
from secateur.environments import expansion, faults
from secateur.environments.drafts import Draft
from secateur.environments.expansion import ROWS, STATES, UNCONTROLLED, Graph
from secateur.environments.initial import initial_values
from secateur.environments.interpreter import Routines
from secateur.environments.packing import new_index, pack
from secateur.environments.tables import CompiledModel
from secateur.errors import InputError
from secateur.prism.arithmetic import Op
from secateur.prism.expressions import Expression, Read, Type, constant, joined, negation
from secateur.prism.program import Action, RewardStructure
from secateur.progress import progress

_FIRST_ROOM = 4096
_MANY_ENTRIES, _ENTRY_BYTES = 1 << 20, 12
_WORTH_A_THREAD = 1024  # States.
_STATES_PER_CALL = 1 << 16  # Between calls, progress is shown and Ctrl-C is heard.
_STATES_PER_ROUND = 1 << 19  # The same, for all threads together.


class StateSpace:
    def __init__(self, model: CompiledModel, actions: Sequence[str] = ()) -> None:
        self.model, self.program = model, model.program
        self.actions = tuple(actions)
        self.no_pick, self.stay = len(actions), len(actions) + 1
        self.max_states = limits.STATES.value
        picks = {name: pick for pick, name in enumerate(actions)}
        by_name = {action.name: action for action in self.program.actions}
        self.controller = np.array([picks.get(name, UNCONTROLLED) for name in by_name], np.int32)
        self.enabling = tuple(_enabling(by_name[name]) for name in actions)
        self._scratch = expansion.new_scratch(model.tables, model.words)
        self._drafts: list[Draft] = []
        self._drafted = _WORTH_A_THREAD  # The states that go into each.
        self._routines: dict[tuple[Expression, ...], Routines] = {}

        keys = pack(model.tables.fields, model.words, initial_values(model))
        self.initial_count = len(keys)
        self._shift = self._indexed = 0
        self.graph = Graph(
            counts=np.array([len(keys), 0]),
            keys=keys,
            index_cells=np.zeros(0, np.uint32),
            slots=np.zeros((0, len(actions) + 2, 2), np.uint32),
            row_start=np.zeros(1, np.int64),
            row_action=np.zeros(0, np.int32),
            targets=np.zeros(0, np.uint32),
            probabilities=np.zeros(0),
        )
        self._make_room(_FIRST_ROOM)

    def __len__(self) -> int:
        return int(self.graph.counts[STATES])

    def expand(self, states: Ints, picks: Ints) -> None:
        """Generate what each pick leaves in its state, if not done yet. No pair may repeat."""
        states, picks = np.asarray(states, np.uint32), np.asarray(picks, np.int32)
        done = 0
        if _worth_threads(len(states)):
            missing = self.graph.slots[states, picks, 1] == 0
            states, picks = states[missing], picks[missing]
            while more := self._expand_together(states[done:], picks[done:]):
                done += more
        for first in range(done, len(states), _STATES_PER_CALL):
            self._expand(states, picks, first, min(first + _STATES_PER_CALL, len(states)))

    def expand_all(self) -> None:
        """Generate every reachable state of a space that no policy controls."""
        nothing, done = (np.zeros(0, np.uint32), np.zeros(0, np.int32)), 0
        with progress("exploring", "states") as bar:
            while done < len(self):
                reached = min(len(self), done + _STATES_PER_ROUND)
                if len(self) > _STATES_PER_CALL and _worth_threads(reached - done):
                    self.expand(np.arange(done, reached), np.zeros(reached - done, np.int32))
                else:  # The kernel goes on into the states that it finds, however narrow the front.
                    reached = self._expand(*nothing, done, done + _STATES_PER_CALL)
                bar.update(reached - done)
                done = reached

    def evaluate(self, expressions: tuple[Expression, ...], states: Ints) -> Floats:
        """The value of each local expression in each state: (states, expressions)."""
        if expressions not in self._routines:
            self._routines[expressions] = Routines(expressions, len(self.program.variables))
        routines, fields = self._routines[expressions], self.model.tables.fields
        values, failed, address = routines.evaluate(fields, self.graph.keys, states)
        if failed >= 0:
            origin, cause = routines.assembler.why_undefined(address)
            raise InputError(origin.span.explain(cause, self.locate(states[failed])))
        return values

    def enabled(self, states: Ints) -> Bools:
        """Which of the policy's actions each state offers: (states, actions)."""
        enabled: Bools = self.evaluate(self.enabling, states) != 0
        return enabled

    def values(self, states: Ints) -> Ints:
        """The variables of each state: (states, variables)."""
        reads = tuple(each for each in self.program.scope.names.values() if isinstance(each, Read))
        return self.evaluate(reads, states).astype(np.int64)

    def finite(self, expressions: tuple[Expression, ...], states: Ints, role: str) -> Floats:
        """As `evaluate`, for values that must be finite."""
        values = self.evaluate(expressions, states)
        if not np.isfinite(values).all():
            row, column = np.argwhere(~np.isfinite(values))[0]
            cause = f"this {role} is {values[row, column]}, and must be a finite number"
            raise InputError(expressions[column].span.explain(cause, self.locate(states[row])))
        return values

    def rewards(self, structure: RewardStructure, states: Ints, actions: Ints) -> Floats:
        """What a step earns, from each state by the `row_action` beside it."""
        earned = self.finite((structure.state,), states, "reward")[:, 0]
        for action, reward in structure.transition.items():
            if len(rows := np.flatnonzero(actions == action)):
                earned[rows] += self.finite((reward,), states[rows], "reward")[:, 0]
        return earned

    def locate(self, state: int | np.integer) -> str:
        """Words for an error: the state's variables, and a way to reach it."""
        values = self.values(np.array([state]))[0]
        return faults.locate(self.program, self.graph, self.initial_count, int(state), values)

    def _expand(self, states: Ints, picks: Ints, begin: int, end: int) -> int:
        while True:
            machine = (self.model.tables, self._scratch, self.graph, self._shift, self.controller)
            reason, begin, detail = expansion.expand(*machine, states, picks, begin, end)
            if max(len(self), detail if reason == expansion.FULL else 0) > self.max_states:
                self._refuse_size()
            if reason == expansion.DONE:
                return begin
            if reason != expansion.FULL:
                where = self.locate(states[begin] if len(states) else begin)
                raise InputError(faults.describe(self.model, reason, detail, where))
            self._make_room(detail)

    def _expand_together(self, states: Ints, picks: Ints) -> int:
        """Take on the first of these states, and say how many: 0 if that is not worth it."""
        count = min(len(states), self._drafted * threads.count())
        if len(parts := threads.shares(count, min(_WORTH_A_THREAD, self._drafted))) == 1:
            return 0
        while len(self._drafts) < len(parts):
            self._drafts.append(Draft(self.model, self.controller, self.stay + 1))
        drafts = self._drafts[: len(parts)]

        def fill(k: int) -> bool:
            return drafts[k].fill(self.graph, self._shift, states[parts[k]], picks[parts[k]])

        if all(threads.each(fill, range(len(parts)))):
            self._make_room(sum(draft.entries for draft in drafts))
            for draft in drafts:
                draft.admit(self.graph, self._shift)
            threads.each(lambda draft: draft.copy(self.graph), drafts)
            if len(self) > self.max_states:
                self._refuse_size()
        else:  # Alone, the kernel has room for anything, and finds the first fault.
            self._expand(states, picks, 0, count)
        self._drafted = min(draft.suited() for draft in drafts)
        return count

    def _make_room(self, more: int) -> None:
        graph = self.graph
        rows = int(graph.counts[ROWS])
        entries = int(graph.row_start[rows]) + more
        if entries > max(len(graph.targets), _MANY_ENTRIES):
            # Room costs nothing until it is used, whereas a move holds the entries twice.
            entries = max(entries, min(64 * entries, limits.MEMORY.value // 2 // _ENTRY_BYTES))
        keys = with_room(graph.keys, len(self) + more)
        row_action = with_room(graph.row_action, rows + more)
        index = graph.index_cells
        if len(keys) > self._indexed:
            index, self._shift, self._indexed = new_index(keys, len(self), self.model.bits)
        self.graph = graph._replace(
            keys=keys,
            index_cells=index,
            slots=with_room(graph.slots, len(keys)),
            row_start=with_room(graph.row_start, len(row_action) + 1),
            row_action=row_action,
            targets=with_room(graph.targets, entries),
            probabilities=with_room(graph.probabilities, entries),
        )

    def _refuse_size(self) -> NoReturn:
        raise limits.STATES.error(
            f"{self.program.name} has more than {self.max_states:,} reachable states"
        )


def _worth_threads(states: int) -> bool:
    return len(threads.shares(states, _WORTH_A_THREAD)) > 1


def _enabling(action: Action) -> Expression:
    """The condition under which every part of the action has an enabled command."""
    parts = []
    for part in action.parts:
        guards = dict.fromkeys(command.guard for command in part)
        if not any(negation(guard) in guards for guard in guards):  # Else one of them holds.
            parts.append(joined(Op.OR, list(guards)))
    always = constant(True, Type.BOOL, action.parts[0][0].guard.span)
    return joined(Op.AND, list(dict.fromkeys(parts)) or [always])
