"""`secateur explain` on an Atari game."""

import json
from collections.abc import Mapping
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from secateur.api.agents import open_agent
from secateur.api.factories import Arguments
from secateur.api.games import open_game, renamed
from secateur.api.inputs import Labels
from secateur.api.options import read_step, refuse_options
from secateur.api.simulators import require_episodes
from secateur.environments.atari import Game
from secateur.errors import InputError
from secateur.files import PathLike, make_folder, require_writable, write_text
from secateur.policies.pixels.protocol import CheckedAgent
from secateur.report import small_trees
from secateur.surrogate.paper.recipe import follow_paper
from secateur.surrogate.paper.results import ExplainResult
from secateur.surrogate.paper.table import Table, record
from secateur.surrogate.small import moves
from secateur.surrogate.small.audition import audition
from secateur.surrogate.small.games import GameSubject
from secateur.surrogate.small.objects import ObjectTable
from secateur.surrogate.small.player import ObjectTree
from secateur.surrogate.small.recipe import Wishes, explain_small
from secateur.surrogate.small.results import TreeResult
from secateur.surrogate.storage import load_table, save_table, save_tree

_DEFAULTS: dict[str, Any] = {"sticky": 0.25, "seed": 0, "max_steps": 3000, "episodes": 30}
_UNFINISHED = "unfinished.parquet"


def explain_game(
    env: str,
    policy: object,
    wishes: Mapping[str, Any],
    *,
    policy_arg: Arguments = None,
    recipe: str | None = None,
    preprocessing: str | None = None,
    white: int | None = None,
    table: PathLike | Table | ObjectTable | None = None,
    name: Labels = None,
    at: str | tuple[int, int] | None = None,
    out: PathLike | None = None,
    **stated: Any,
) -> ExplainResult | TreeResult:
    refuse_options(stated, _DEFAULTS, "a game")
    if policy is None and table is None:
        raise InputError("add --policy, or --table to fit a stored feature table again")
    stored = table if table is None or isinstance(table, Table | ObjectTable) else load_table(table)
    own = None if stored is None else "paper" if isinstance(stored, Table) else "small"
    if recipe and own and recipe != own:
        raise InputError(f"the table was recorded for --recipe {own}, not {recipe}")
    if paper := (recipe or own) == "paper":
        refuse_options({**wishes, "name": name}, (), "--recipe paper")
    elif policy is None and (wishes.get("goal") == "play" or wishes.get("scored")):
        raise InputError("--goal play and --scored need the agent itself. Add --policy.")
    game, count = plan_rollouts(env, stated, stored)
    shown = read_step(at, count, game.max_steps)
    agent = None if policy is None else open_agent(policy, game, policy_arg, preprocessing, white)
    folder = None if out is None else make_folder(out)
    require_writable(folder and folder / "table.parquet")
    if folder and agent is None and (folder / "result.json").exists():
        raise InputError(
            f"{out} holds a result, whose edit test would be lost. Add --policy, or use "
            "another --out."
        )
    if paper:
        assert not isinstance(stored, ObjectTable)
        return _as_published(stored or record(game, _given(agent), count), agent, shown, folder)
    if isinstance(stored, ObjectTable):
        stored = replace(stored, cast=renamed(stored.cast, name))
    else:
        cast = renamed(audition(game, agent), name)
        stored = GameSubject(game, cast, agent, _given(agent).restarts).record(range(count))
    return _small(stored, agent, Wishes(**wishes, shown=shown), folder)


def plan_rollouts(
    env: str, stated: dict[str, Any], stored: Table | ObjectTable | None = None
) -> tuple[Game, int]:
    """The game, and the number of episodes."""
    if stored is not None:
        recorded = {**vars(stored.game), "episodes": len(stored.outcomes)}
        for key, value in {"id": env, **stated}.items():
            if value != recorded[key]:
                flag = "" if key == "id" else f"--{key.replace('_', '-')} "
                raise InputError(f"the table was recorded with {flag}{recorded[key]}, not {value}")
        return stored.game, len(stored.outcomes)
    sticky, seed, max_steps, episodes = (_DEFAULTS | stated).values()
    game = open_game(env, sticky, seed, max_steps)
    require_episodes(episodes, max_steps)
    return game, int(episodes)


def _given(agent: CheckedAgent | None) -> CheckedAgent:
    assert agent is not None
    return agent


def _as_published(
    table: Table, agent: CheckedAgent | None, shown: tuple[int, int] | None, folder: Path | None
) -> ExplainResult:
    if folder:  # A later failure then costs neither these rollouts nor an earlier result.
        save_table(table, folder / _UNFINISHED)
    result = follow_paper(table, agent, shown)
    if folder:
        from secateur.report.pictures import write_pictures

        (folder / _UNFINISHED).replace(folder / "table.parquet")
        save_tree(result.surrogate, folder / "tree.json")
        write_text(folder / "result.json", json.dumps(result.to_dict(), indent=2))
        write_pictures(result, folder)
    return result


def _small(
    table: ObjectTable, agent: CheckedAgent | None, wishes: Wishes, folder: Path | None
) -> TreeResult:
    if folder:
        save_table(table, folder / _UNFINISHED)
    if agent:
        moves.require_same_agent(table, agent)
    result = explain_small(
        table,
        GameSubject(table.game, table.cast, agent, table.restarts),
        wishes,
        asdict(table.game),
        lambda tree, episode, step: moves.counterfactual(table, tree, episode, step, agent),
    )
    film = partial(moves.film, table, result.reasoner, result.shown, agent)
    tested = moves.move_test(table, result.reasoner, agent) if agent else None
    result = replace(result, edit_test=tested, cast=table.cast, film=film)
    if folder:
        from secateur.report.scenes import write_step

        assert isinstance(result.surrogate, ObjectTree)
        (folder / _UNFINISHED).replace(folder / "table.parquet")
        save_tree(result.surrogate, folder / "tree.json")
        small_trees.write(result, folder)
        row = table.row(*(at := (result.shown.episode, result.shown.step)))
        credits = moves.object_credits(table, result.shown.values, row)
        write_step(
            result, moves.screen_at(table, *at), table.objects_in(row), credits, folder / "step.png"
        )
    return result
