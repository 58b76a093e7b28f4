"""A Gymnasium environment with a transition table, as a program for one episode.

The state is the observation `s`, and what the table leaves out: how many `steps` have passed,
whether the last one `terminated`, and its `reward`. An episode that is over has no enabled command,
so it stays where it is and earns nothing.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from secateur.environments.transition_table import Outcome, TransitionTable
from secateur.errors import Source, Span
from secateur.prism.arithmetic import Number, simple_fraction
from secateur.prism.expressions import Expression, Lookup, Type
from secateur.prism.program import Episodes, Program
from secateur.prism.reader import read_program

_GRID = "formula row = floor(s/{0});\nformula col = mod(s, {0});"
_TAXI = """formula row = floor(s/100);
formula col = mod(floor(s/20), 5);
formula passenger = mod(floor(s/4), 5);
formula destination = mod(s, 4);"""


class _Dialect(NamedTuple):
    """What is known of one of Gymnasium's own environments. `facts` has a flag for each state."""

    actions: Sequence[str]
    text: str
    facts: Mapping[str, Sequence[Number]]


def gym_program(
    environment: Any, table: TransitionTable, name: str, horizon: int | None, labels: Sequence[str]
) -> Program:
    dialect = _dialect(environment.unwrapped, len(table.rows[0]))
    rewards = sorted({0.0, *(o.reward for row in table.rows for each in row for o in each)})
    columns = {
        "start_chance": [simple_fraction(table.starts.get(s, 0)) for s in range(len(table.rows))],
        **dialect.facts,
    }
    commands, earnings = [], []
    for action, label in enumerate(dialect.actions):
        rows = [list(row[action].items()) for row in table.rows]
        updates = []
        for k in range(max(map(len, rows))):
            padded = [row[k] if k < len(row) else (Outcome(0, 0, False), 0) for row in rows]
            key = f"_{label}_{k}"
            columns[f"{key}p"] = [simple_fraction(chance) for _, chance in padded]
            columns[f"{key}s"] = [outcome.state for outcome, _ in padded]
            columns[f"{key}r"] = [rewards.index(outcome.reward) for outcome, _ in padded]
            columns[f"{key}t"] = [int(outcome.terminated) for outcome, _ in padded]
            updates.append(
                f"{key}p : (s'={key}s) & (reward_index'={key}r) & (terminated'={key}t=1)"
                f" & (steps'=steps+{int(bool(horizon))})"
            )
        columns[f"_{label}"] = [
            sum(simple_fraction(chance) * simple_fraction(o.reward) for o, chance in row)
            for row in rows
        ]
        commands.append(f"[{label}] !terminated & !truncated -> {' + '.join(updates)};")
        earnings.append(f"[{label}] true : _{label};")
    text = f"""mdp
formula truncated = {f"steps={horizon} & !terminated" if horizon else "false"};
module environment
s : [0..{len(table.rows) - 1}];
steps : [0..{horizon or 0}];
terminated : bool;
reward_index : [0..{len(rewards) - 1}];
{" ".join(commands)}
endmodule
init start_chance>0 & steps=0 & !terminated & reward_index={rewards.index(0)} endinit
rewards "reward" {" ".join(earnings)} endrewards
label "terminated" = terminated;
label "truncated" = truncated;
{dialect.text}"""
    span = Span(source := Source(name, text), 0, 3)
    known = {key: _lookup(column, 0, span) for key, column in columns.items()}
    known["reward"] = _lookup(list(map(simple_fraction, rewards)), 3, span)
    program = read_program(source, {}, labels, known)
    masks = zip(dialect.actions, np.transpose(table.masks or []).astype(int).tolist(), strict=False)
    allowed = {label: _lookup(mask, 0, span) for label, mask in masks}
    return replace(program, episodes=Episodes(horizon, known["start_chance"], allowed))


def action_names(environment: Any, count: int) -> Sequence[str]:
    return _dialect(environment.unwrapped, count).actions


def formulas_of(environment: Any, count: int) -> str:
    """PRISM text that names the parts of `s`, such as `row`."""
    return _dialect(environment.unwrapped, count).text


def _lookup(values: Sequence[Number], variable: int, span: Span) -> Expression:
    type = Type.DOUBLE if any(isinstance(value, Fraction) for value in values) else Type.INT
    return Lookup(type, span, 1, True, variable, tuple(values))


def _dialect(environment: Any, actions: int) -> _Dialect:
    classes = {each.__name__ for each in type(environment).__mro__}
    if "FrozenLakeEnv" in classes:
        cells = np.ravel(environment.desc)
        text = _GRID.format(environment.ncol) + 'label "goal" = _goal=1; label "hole" = _hole=1;'
        facts = {
            key: (cells == cell).astype(int).tolist()
            for key, cell in (("_goal", b"G"), ("_hole", b"H"))
        }
        found = _Dialect(("left", "down", "right", "up"), text, facts)
    elif "CliffWalkingEnv" in classes:
        # A fall leads back to the start, so only its reward shows it.
        text = _GRID.format(environment.shape[1]) + 'label "cliff" = reward=-100;'
        found = _Dialect(("up", "right", "down", "left"), text, {})
    elif "TaxiEnv" in classes:
        found = _Dialect(("south", "north", "east", "west", "pickup", "dropoff"), _TAXI, {})
    else:
        grid = _GRID.format(environment.ncol) if hasattr(environment, "ncol") else ""
        found = _Dialect((), grid, {})
    numbered = [f"a{number}" for number in range(actions)]
    return found if len(found.actions) == actions else found._replace(actions=numbered)
