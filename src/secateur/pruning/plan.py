"""From methods, layers and amounts to the list of cuts that a sweep makes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache, partial
from itertools import islice
from typing import NamedTuple, TypeAlias

from secateur import limits
from secateur.arrays import Floats
from secateur.errors import InputError, UnsupportedError, require_one_of
from secateur.policies.black_box import BlackBox
from secateur.policies.network import Network
from secateur.policies.policy import Policy
from secateur.pruning import cuts
from secateur.pruning.cuts import MaskFunction

METHODS = ("l1", "random", "neuron", "feature")
FILLS = ("zero", "mean")

Method: TypeAlias = str | MaskFunction
Amounts: TypeAlias = str | float | Iterable[float]
Fills: TypeAlias = dict[str, dict[int, float]]
"""For each feature, what its inputs read once it is cut."""


@dataclass(frozen=True)
class Cut:
    """`layer` counts from 1, or is "global". What does not apply to the method is None."""

    method: str
    layer: int | str
    amount: float | None = None
    sample: int | None = None
    feature: str | None = None

    @property
    def series(self) -> str:
        return f"{self.method}, {'global' if self.layer == 'global' else f'layer {self.layer}'}"

    def describe(self) -> str:
        if self.feature is not None:
            return f"feature {self.feature}"
        amount = "" if self.amount is None else f", amount {self.amount:g}"
        return self.series + amount + ("" if self.sample is None else f", sample {self.sample}")


class Job(NamedTuple):
    cut: Cut
    network: Callable[[], Network]


@dataclass(frozen=True)
class Plan:
    """`features` names the features to cut, or is empty for all of them. `fill` has what each
    input then reads."""

    policy: Policy
    methods: Sequence[Method]
    layer: int | str
    amounts: Sequence[float]
    samples: int
    seed: int
    features: Sequence[str]
    fill: Floats

    def jobs(self) -> list[Job]:
        if not self.methods:
            raise InputError(f"add --method, with one of: {', '.join(METHODS)}")
        if self.features and "feature" not in self.methods:
            raise InputError("--cut names features, so it needs --method feature")
        if self.policy.network.layers:
            self._layers(False)  # Also where no method reads --layer, a wrong one is refused.
        every = (job for name, method in self._named().items() for job in self._jobs(name, method))
        jobs = list(islice(every, limits.SWEEP_POINTS.value + 1))
        _require_few(len(jobs))
        return jobs

    def _named(self) -> dict[str, Method]:
        named: dict[str, Method] = {}
        for number, method in enumerate(dict.fromkeys(self.methods), 1):
            if callable(method):
                name = getattr(method, "__name__", "").strip("<>") or "function"
                named[f"{name} {number}" if name in (*named, *METHODS) else name] = method
            else:
                require_one_of("method", method, METHODS)
                named[method] = method
        return named

    def _jobs(self, name: str, method: Method) -> Iterator[Job]:
        if method == "feature":
            yield from self._feature_jobs()
            return
        # A ranking is as large as the weights, so only the one in use is kept.
        cutter = lru_cache(1)(partial(self._cutter, method))

        def pruned(layers: range, sample: int | None, amount: float) -> Network:
            return cutter(layers, sample)(amount)

        fixed = callable(method) and not cuts.takes_amount(method)
        for layer, indices in self._layers(method == "neuron").items():
            for sample in range(self.samples) if method == "random" else [None]:
                for amount in [0.0] if fixed else self.amounts:
                    cut = Cut(name, layer, None if fixed else amount, sample)
                    yield Job(cut, partial(pruned, indices, sample, amount))

    def _cutter(self, method: Method, layers: range, sample: int | None) -> cuts.Cutter:
        network = self.policy.network
        if callable(method):
            return cuts.by_function(network, layers, method)
        if sample is not None:
            return cuts.at_random(network, layers, self.seed, sample)
        return (cuts.smallest_first if method == "l1" else cuts.weakest_units)(network, layers)

    def fills(self) -> Fills:
        values = self.fill.tolist()
        return {name: {k: values[k] for k in columns} for name, columns in self._columns().items()}

    def _feature_jobs(self) -> Iterator[Job]:
        def without(name: str) -> Network:
            return self.policy.network.without_inputs(self.fills()[name])

        for name in self._columns():
            yield Job(Cut("feature", 1, feature=name), partial(without, name))

    def _columns(self) -> dict[str, range]:
        """A feature that the binding lists again gets a number."""
        features, start, found = self.policy.binding.features, 0, {}
        for name in self.features:
            require_one_of("feature", name, [feature.expression for feature in features])
        for number, feature in enumerate(features, 1):
            columns, start = range(start, start + feature.width), start + feature.width
            if not self.features or feature.expression in self.features:
                name = feature.expression
                found[f"{name} #{number}" if name in found else name] = columns
        return found

    def _layers(self, hidden: bool) -> dict[int | str, range]:
        network = self.policy.network
        if isinstance(network, BlackBox) and (hidden or not network.layers):
            what = "hidden units" if network.layers else "weights"
            raise UnsupportedError(
                f"the {what} of {self.policy.name} cannot be found, so this method cannot cut "
                "them. --method feature works on any policy."
            )
        count = len(network.layers) - hidden
        if not count:
            raise InputError(
                f"{self.policy.name} has no hidden units for --method neuron to remove"
            )
        single: dict[int | str, range] = {k + 1: range(k, k + 1) for k in range(count)}
        options = {str(k): {k: indices} for k, indices in single.items()}
        options |= {"each": single, "global": {"global": range(count)}}
        if str(self.layer) not in options:
            kind = "layers of hidden units" if hidden else "layers"
            raise InputError(
                f"--layer takes each, global, or one of the {kind} of {self.policy.name}, which "
                f"count from 1 to {count}; not {self.layer}"
            )
        return options[str(self.layer)]


def read_amounts(amounts: Amounts) -> list[float]:
    """`start:stop:step` includes the stop, and is counted in decimals, so 0.07 is 0.07."""
    try:
        if isinstance(amounts, str):
            found = _range(amounts) if ":" in amounts else [float(x) for x in amounts.split(",")]
        else:
            found = [float(x) for x in (amounts if isinstance(amounts, Iterable) else [amounts])]
    except (ValueError, TypeError, ArithmeticError):
        found = []
    if not (found and all(0 <= amount <= 1 for amount in found)):
        raise InputError(
            f"--amounts takes fractions from 0 to 1, as start:stop:step (0:1:0.01) or as a list "
            f"(0.1,0.5), not {amounts}"
        )
    return list(dict.fromkeys(found))


def _range(text: str) -> list[float]:
    start, stop, step = (Fraction(repr(float(part))) for part in text.split(":"))
    count = (stop - start) // step + 1
    _require_few(count)
    return [float(start + k * step) for k in range(count)]


def _require_few(points: int) -> None:
    limits.SWEEP_POINTS.require(points, "this sweep has {} points or more")
