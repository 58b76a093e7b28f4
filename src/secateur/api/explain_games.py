"""`secateur explain` on an Atari game."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from secateur.api.agents import open_agent
from secateur.api.factories import Arguments
from secateur.api.games import ROLLOUTS, plan_rollouts, renamed
from secateur.api.options import Labels, flag, read_step, refuse_options
from secateur.environments.atari import Game
from secateur.errors import InputError
from secateur.files import PathLike, make_folder, require_writable
from secateur.policies.pixels.protocol import CheckedAgent
from secateur.policies.policy import Policy
from secateur.report import small_trees
from secateur.surrogate.paper.recipe import follow_paper
from secateur.surrogate.paper.results import ExplainResult
from secateur.surrogate.paper.table import Table, record
from secateur.surrogate.small.audition import audition
from secateur.surrogate.small.games import GameSubject, explain_objects
from secateur.surrogate.small.objects import ObjectTable
from secateur.surrogate.small.recipe import Wishes
from secateur.surrogate.small.results import TreeResult
from secateur.surrogate.storage import load_table, save_table, save_tree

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
    refuse_options(stated, ROLLOUTS, "a game")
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
    if stored is None:
        game, count = plan_rollouts(env, stated)
    else:
        _require_as_recorded({"id": env, **stated}, stored)
        game, count = stored.game, len(stored.outcomes)
    shown = read_step(at, count, game.max_steps)
    agent = None if policy is None else open_agent(policy, game, policy_arg, preprocessing, white)
    folder = None if out is None else make_folder(out)
    require_writable(folder and folder / "table.parquet")
    if folder and agent is None and (folder / "result.json").exists():
        raise InputError(
            f"{out} holds a result, whose edit test would be lost. Add --policy, or use "
            "another --out."
        )
    if stored is None:
        assert agent
        stored = record(game, agent, count) if paper else _record_objects(game, agent, count, name)
    elif isinstance(stored, ObjectTable):
        stored = replace(stored, cast=renamed(stored.cast, name))
    return _explain_table(stored, agent, Wishes(**wishes, shown=shown), folder)


def _require_as_recorded(stated: Mapping[str, Any], table: Table | ObjectTable) -> None:
    recorded = {**vars(table.game), "episodes": len(table.outcomes)}
    for key, value in stated.items():
        if value != recorded[key]:
            option = "" if key == "id" else f"{flag(key)} "
            raise InputError(f"the table was recorded with {option}{recorded[key]}, not {value}")


def _record_objects(game: Game, agent: CheckedAgent, episodes: int, name: Labels) -> ObjectTable:
    cast = renamed(audition(game, agent), name)
    return GameSubject(game, cast, agent, agent.restarts).record(range(episodes))


def _explain_table(
    table: Table | ObjectTable, agent: CheckedAgent | None, wishes: Wishes, folder: Path | None
) -> ExplainResult | TreeResult:
    if folder:  # A later failure then costs neither these rollouts nor an earlier result.
        save_table(table, folder / _UNFINISHED)
    result: ExplainResult | TreeResult
    if isinstance(table, Table):
        result = follow_paper(table, agent, wishes.shown)
    else:
        result = explain_objects(table, agent, wishes)
    if folder:
        (folder / _UNFINISHED).replace(folder / "table.parquet")
        _write(result, folder)
    return result


def _write(result: ExplainResult | TreeResult, folder: Path) -> None:
    assert not isinstance(result.surrogate, Policy)
    save_tree(result.surrogate, folder / "tree.json")
    if isinstance(result, TreeResult):
        small_trees.write(result, folder)
    else:
        from secateur.report import pictures

        pictures.write(result, folder)
