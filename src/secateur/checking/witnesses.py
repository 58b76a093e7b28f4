"""The path that shows why a value is too high or too low. A path is a list of a chain's states."""

from collections.abc import Sequence
from itertools import chain as one_after_another
from itertools import islice, pairwise, repeat

import numpy as np

from secateur import limits
from secateur.arrays import Bools, Floats, Ints
from secateur.checking.chain import Chain
from secateur.checking.graphs import Predecessors
from secateur.checking.payoffs import Payoff, Stage, payoff_of, query_of, rewound
from secateur.checking.results import PathStep
from secateur.kernels import kernel
from secateur.prism.expressions import Constant, Operation
from secateur.prism.formulas import Property, Reward, never

_STEP_COST = 1e-9  # Of two paths that are as likely, the shorter one wins.


def counterexample(chain: Chain, property: Property) -> tuple[PathStep, ...] | None:
    """For a threshold that was found false."""
    query, formula = query_of(property), property.formula
    if query is None or chain.matrix.has_choices or not isinstance(formula, Operation):
        return None
    if (payoff := payoff_of(chain, query)).steps > limits.PATH_STEPS.value:
        return None
    too_high, starts = formula.arguments[0] is query, chain.start_chances()
    (bound,) = (float(each.value) for each in formula.arguments if isinstance(each, Constant))
    if len(chain.initial) > 1 and not chain.space.program.episodes:  # The worst one counts.
        values = next(payoff.values(chain, payoff.final_values(chain)))
        worst = np.argmax(values[chain.initial] * (1 if too_high else -1))
        starts = (np.arange(len(starts)) == worst) * 1.0
    if not isinstance(query, Reward):
        return steps_of(chain, to_outcome(chain, payoff, starts, too_high))
    final = payoff.final_values(chain)
    if query.goal and np.isinf(final[starts > 0]).any():
        return steps_of(chain, to_outcome(chain, payoff_of(chain, never(query.goal)), starts, True))
    return steps_of(chain, _beyond(chain, payoff, final, starts, bound, too_high))


def to_outcome(
    chain: Chain, payoff: Payoff, starts: Floats, outcome: bool, through: Bools | None = None
) -> list[int]:
    """The likeliest path on which a probability's event has this outcome, with a step from one of
    the states in `through`. Where the outcome is that nothing happens, it ends in a cycle."""
    moving, ends = payoff.main
    wanted = ends == outcome
    settled = wanted & ~Predecessors(chain.matrix).reaching(~moving & ~wanted, moving)
    path = _likeliest(chain, payoff, starts, outcome, settled, through)
    return _continued(chain, payoff, path)


def through_state(chain: Chain, payoff: Payoff, starts: Floats, state: int) -> list[int]:
    """The likeliest path that takes a step from the state, and then the likeliest steps."""
    everywhere = np.ones(len(starts), bool)
    anywhere = Payoff(
        Stage(payoff.main.moving, everywhere * 1.0), payoff.earned, payoff.steps, payoff.tail
    )
    through = np.arange(len(starts)) == state
    return _continued(chain, payoff, _likeliest(chain, anywhere, starts, True, everywhere, through))


def steps_of(chain: Chain, path: Sequence[int]) -> tuple[PathStep, ...] | None:
    if not path:
        return None
    chances = [chain.start_chances()[path[0]] if chain.space.program.episodes else 1.0]
    for state, following in pairwise(path):
        targets, probabilities = _row(chain, state)
        chances.append(chances[-1] * probabilities[targets == following].sum())
    labels = [*map(chain.label, path[:-1]), None]
    states = chain.valuations(np.array(path))
    return tuple(map(PathStep, states, labels, map(float, chances)))


def _likeliest(
    chain: Chain,
    payoff: Payoff,
    starts: Floats,
    outcome: bool,
    settled: Bools,
    through: Bools | None,
) -> list[int]:
    """A cost is a negative log-probability. With `through`, each state is two nodes: the first
    for paths that have passed, and the second for those that have not, and cannot end."""
    count, (_, row_start, targets, chances) = len(starts), chain.matrix
    costs, copies = _STEP_COST - np.log(np.minimum(chances, 1)), 1 if through is None else 2
    if through is not None:
        waiting = targets + np.repeat(~through, np.diff(row_start)).astype(np.uint32) * count
        targets, costs = np.append(targets, waiting), np.tile(costs, 2)
        row_start = np.append(row_start, row_start[1:] + row_start[-1])

    def ending(where: Bools) -> Floats:
        return np.append(np.where(where, 0, np.inf), np.full((copies - 1) * count, np.inf))

    def earlier(left: int, later: Floats) -> Floats:
        moving, ends = stage = payoff.stage(payoff.steps - 1 - left)
        least = ending(settled if stage is payoff.main else ~moving & (ends == outcome))
        _lower(row_start, targets, costs, np.tile(moving, copies), later, least)
        return least

    if payoff.tail:
        moving = np.tile(payoff.main.moving, copies)
        final = _distances(row_start, targets, costs, moving, ending(settled))
    else:
        final = ending(payoff.main.ends == outcome)
    terms = rewound(final, earlier, payoff.steps + 1, payoff.steps - payoff.lead)
    to_go = one_after_another(terms, repeat(final))
    with np.errstate(divide="ignore"):
        totals = (remaining := next(to_go))[-count:] - np.log(starts)
    if np.isinf(totals.min()):
        return []
    path = [int(totals.argmin()) + (copies - 1) * count]
    while remaining[path[-1]] > 0:
        entries, remaining = slice(*row_start[path[-1] : path[-1] + 2]), next(to_go)
        following = targets[entries]
        path.append(int(following[np.argmin(costs[entries] + remaining[following])]))
    return [node % count for node in path]


def _distances(
    row_start: Ints, targets: Ints, costs: Floats, moving: Bools, ends: Floats
) -> Floats:
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import dijkstra

    if not len(sources := np.flatnonzero(ends == 0)):
        return ends
    barred = np.where(np.repeat(moving, np.diff(row_start)), costs, np.inf)
    graph = csr_array((barred, targets, row_start), (len(ends), len(ends)))
    return dijkstra(graph.T, indices=sources, min_only=True)


def _continued(chain: Chain, payoff: Payoff, path: list[int]) -> list[int]:
    seen = {*path[:-1], *np.flatnonzero(chain.built_in_label("deadlock")).tolist()}
    while path and _goes_on(payoff, path, seen):
        targets, probabilities = _row(chain, path[-1])
        path.append(int(targets[probabilities.argmax()]))
    return path


def _beyond(
    chain: Chain, payoff: Payoff, final: Floats, starts: Floats, bound: float, too_high: bool
) -> list[int]:
    """Take the likeliest of the steps after which the expected total is still past the bound."""
    values = payoff.values(chain, final)
    path: list[int] = []
    seen: set[int] = set()
    options: tuple[Ints, Floats] = chain.initial, starts[chain.initial]
    gathered, weight = 0.0, 1.0
    for worth in islice(one_after_another(values, repeat(final)), len(starts) + 1):
        targets, probabilities = options
        excess = (gathered + weight * worth[targets] - bound) * (1 if too_high else -1)
        past = excess >= min(0, excess[probabilities > 0].max())
        path.append(int(targets[np.argmax(probabilities * past)]))
        if not _goes_on(payoff, path, seen):
            break
        gathered, weight = gathered + weight * payoff.earned[path[-1]], weight * payoff.discount
        options = _row(chain, path[-1])
    return path


def _goes_on(payoff: Payoff, path: list[int], seen: set[int]) -> bool:
    """Whether the run is neither over nor in a state that it has `seen`, as it now has."""
    taken, state = len(path) - 1, path[-1]
    new = state not in seen
    seen.add(state)
    in_time = payoff.tail is not None or taken < payoff.steps
    return new and in_time and bool(payoff.stage(taken).moving[state])


def _row(chain: Chain, state: int) -> tuple[Ints, Floats]:
    entries = slice(*chain.matrix.row_start[state : state + 2])
    return chain.matrix.targets[entries], chain.matrix.probabilities[entries]


@kernel
def _lower(
    row_start: Ints, targets: Ints, costs: Floats, moving: Bools, later: Floats, least: Floats
) -> None:
    """Lower each moving node's `least` to that of its best step."""
    for node in range(len(least)):
        if moving[node]:
            best = least[node]
            for entry in range(np.uint64(row_start[node]), np.uint64(row_start[node + 1])):
                best = min(best, costs[entry] + later[targets[entry]])
            least[node] = best
