"""A whole check: explore, cut out the chain, answer every property."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace

from secateur.arrays import Ints
from secateur.checking.answers import Checker
from secateur.checking.chain import Chain
from secateur.checking.control import Control, Scorer
from secateur.checking.exploration import Reached, explore_model, explore_policy
from secateur.checking.results import CheckResult
from secateur.checking.sampling import explore_sampling
from secateur.checking.witnesses import counterexample
from secateur.environments.space import StateSpace
from secateur.policies.network import Network
from secateur.prism.formulas import Property


def check_chain(chain: Chain, properties: Sequence[Property], engine: str) -> CheckResult:
    checker, matrix = Checker(chain, engine), chain.matrix
    answers = tuple(checker.answer(each) for each in properties)
    result = CheckResult(matrix.states, matrix.rows, len(matrix.targets), answers)
    if episodes := chain.space.program.episodes:
        return replace(result, horizon=episodes.horizon, starts=len(chain.initial))
    return result


def explore(
    control: Control, network: Network, scorer: Scorer | None = None, likely: Ints | None = None
) -> Reached:
    if control.acting.samples:
        return explore_sampling(control, network)
    return explore_policy(control, network, scorer, likely)


def with_policy(result: CheckResult, control: Control, reached: Reached) -> CheckResult:
    """Add what the policy did, and what it left to others."""
    labels = [action.name for action in control.space.program.actions]
    return replace(
        result,
        fallback_states=reached.fallback_states,
        close_calls=reached.close_calls,
        acting=control.acting.name,
        epsilon=control.acting.epsilon,
        disabled=control.binding.disabled,
        uncontrolled=tuple(name or "[]" for name in labels if name not in control.binding.actions),
    )


def with_paths(result: CheckResult, chain: Chain, properties: Sequence[Property]) -> CheckResult:
    """Add a path for each threshold that is false."""
    answers = tuple(
        replace(answer, path=counterexample(chain, each)) if answer.value is False else answer
        for answer, each in zip(result.results, properties, strict=True)
    )
    return replace(result, results=answers)


def with_best(
    result: CheckResult, space: StateSpace, properties: Sequence[Property], engine: str
) -> CheckResult:
    """Add the best and the worst that any policy could do, from a space that none controls."""
    checker = Checker(Chain(space, explore_model(space)), engine)
    pairs = zip(result.results, properties, strict=True)
    return replace(result, results=tuple(replace(a, best=checker.best(p)) for a, p in pairs))


class Verifier:
    """Checks one network after another under one binding, and shares the work between them.

    Transitions are generated once. Each network is asked in advance about the states that the
    last one reached. A chain that has been seen before is not solved again.
    """

    def __init__(self, control: Control, properties: Sequence[Property], engine: str) -> None:
        self.control, self.properties, self._engine = control, properties, engine
        self._last: Reached | None = None
        self._solved: dict[bytes, CheckResult] = {}

    def check(self, network: Network, scorer: Scorer | None = None) -> CheckResult:
        likely = self._last.states if self._last else None
        self._last = reached = explore(self.control, network, scorer, likely)
        # The picks in search order determine the chain.
        parts = (reached.picks, *(reached.shares or ()))
        key = hashlib.sha256(b"".join(part.tobytes() for part in parts)).digest()
        if key not in self._solved:
            chain = Chain(self.control.space, reached)
            self._solved[key] = check_chain(chain, self.properties, self._engine)
        return with_policy(self._solved[key], self.control, reached)
