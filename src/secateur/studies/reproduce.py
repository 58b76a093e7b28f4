"""`secateur reproduce`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from secateur.api.options import options_of
from secateur.api.running import command
from secateur.errors import require_one_of
from secateur.extras import require_extra
from secateur.studies.pruning import PruningStudy, reproduce_pruning

if TYPE_CHECKING:
    from secateur.studies.surrogate_tables import SurrogateStudy


@command
def reproduce(study: str, **options: Any) -> "PruningStudy | SurrogateStudy":
    """Run the published study `pruning` or `surrogate`. The keywords are the command's options."""
    require_one_of("study", study, ["pruning", "surrogate"])
    run: Callable[..., PruningStudy | SurrogateStudy] = reproduce_pruning
    if study == "surrogate":
        require_extra("atari", "the surrogate study")
        from secateur.studies.surrogate import reproduce_surrogate

        run = reproduce_surrogate
    return run(**options_of(run, f"the {study} study", options))
