"""The command line. An option has the name of a keyword of its command's function, which also
holds its default."""

from argparse import SUPPRESS, Action, ArgumentParser, Namespace
from collections.abc import Callable
from typing import Any, NoReturn

from secateur.errors import suggest


class _Joined(Action):
    """A list with commas, which may also be given in several parts."""

    def __call__(self, _: ArgumentParser, found: Namespace, part: Any, flag: Any = None) -> None:
        setattr(
            found, self.dest, f"{vars(found)[self.dest]},{part}" if self.dest in found else part
        )


class _Version(Action):
    def __call__(self, parser: ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version

        print("secateur", version("secateur"))
        parser.exit()


class _Command(ArgumentParser):
    """Reports a slip with its likely cause, and without the long usage."""

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        found, stray = super().parse_known_args(args, namespace)
        if stray:
            flags = [flag for action in self._actions for flag in action.option_strings]
            advice = "A policy follows --policy, and a property needs quotes: 'P=? [ F \"goal\" ]'."
            if stray[0].startswith("-"):
                advice = suggest(stray[0].partition("=")[0], flags)
            self.error(f"unrecognized arguments: {' '.join(stray)}\n  {advice}")
        return found, stray

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message}\n  {self.prog} --help lists the options.\n")


def parser() -> ArgumentParser:
    top = ArgumentParser(
        prog="secateur",
        description="Verify, prune and explain trained reinforcement-learning policies.",
        epilog="Exit status: 0 done, 1 a property fails, 2 bad input, 3 a limit reached.",
    )
    top.add_argument(
        "--version", action=_Version, nargs=0, default=SUPPRESS, help="print the version"
    )
    commands = top.add_subparsers(
        dest="command", required=True, title="commands", parser_class=_Command
    )
    for name, add_arguments, summary in (
        ("check", _check, "check properties of a policy in a model, or of the model alone"),
        ("prune", _prune, "cut weights, units or features, and check after each cut"),
        ("shrink", _shrink, "find the sparsest network that keeps every property"),
        ("diff", _diff, "show where one policy gains or loses against another"),
        ("distill", _distill, "find the smallest decision tree that keeps every property"),
        ("explain", _explain, "explain an agent with a small decision tree"),
        ("train", _train, "train a policy on a model, or an agent on an Atari game"),
        ("inspect", _inspect, "describe a model, a policy or the zoo"),
        ("reproduce", _reproduce, "run a published study"),
        ("demo", _demo, "check and prune the bundled Taxi policy, and explain the Pong agent"),
    ):
        command = commands.add_parser(
            name,
            help=summary,
            description=f"{summary[0].upper()}{summary[1:]}.",
            argument_default=SUPPRESS,
            allow_abbrev=False,
        )
        add_arguments(command)
        _running(command, name)
        command.add_argument("--report", metavar="FILE.html", help="write a page to pass on")
        command.add_argument("--json", action="store_true", help="print one JSON object")
    return top


def _running(command: ArgumentParser, name: str) -> None:
    add = command.add_argument_group("running").add_argument
    if name not in ("train", "inspect"):
        add("--jobs", type=int, metavar="N", help="use this many cores, and as many processes")
    if name not in ("train", "inspect", "diff", "demo"):
        add("--cluster", metavar="ADDRESS", help="spread the work over a Dask cluster")
    if name in ("check", "prune", "explain"):
        kept = "points and episodes" if name == "prune" else "simulated episodes"
        add("--resume", metavar="DIR", help=f"keep {kept} here, and continue from them")
    add("--limit", action="append", metavar="NAME=N", help="such as memory=16G; repeats")


def _check(command: ArgumentParser) -> None:
    _model(command, ", or an ENV such as CartPole-v1")
    _simulation(command)("--seed", type=int, metavar="N", help="(default 0)")
    _policy(command, required=False)
    add = command.add_argument
    add("--best", action="store_true", help="add the best and worst that any policy could do")
    add("--export", metavar="FILE.drn", help="write the chain, with its variable values")


def _simulation(command: ArgumentParser) -> Callable[..., Action]:
    add = command.add_argument_group(
        "simulation", "An ENV gives estimates, by --measure."
    ).add_argument
    forms = "return (default), 'return>=200', 'terminates<=100' or 'ever x>0.5'; repeats"
    add("--measure", action="append", metavar="M", help=forms)
    add("--episodes", type=int, metavar="N", help="(default 100; in a game 30)")
    _playing(add)
    return add


def _playing(add: Callable[..., Action]) -> None:
    add(
        "--max-steps",
        type=int,
        metavar="N",
        help="in an episode (default: its own; in a game 3000)",
    )
    _sticky(add)
    add("--preprocessing", metavar="sb3|gymnasium", help="in a game, for a .zip or an .onnx")
    add("--white", type=int, metavar="1|255", help="what an .onnx takes for a white pixel")


def _names(add: Callable[..., Action]) -> None:
    add("--name", action="append", metavar="OLD=NEW", help="rename an object of a game; repeats")


def _prune(command: ArgumentParser) -> None:
    _model(command, ", or an ENV such as CartPole-v1")
    _names(_simulation(command))
    _policy(command, required=True)
    add = command.add_argument_group("pruning").add_argument
    add("--method", action="append", help="l1 (default), random, neuron or feature; repeats")
    add("--layer", metavar="K|each|global", help="layers count from 1, the default")
    add("--amounts", help="fractions, as start:stop:step or a list (default 0:1:0.01)")
    add("--samples", type=int, metavar="N", help="for random and --shapley (default 10)")
    add("--seed", type=int, metavar="N", help="for all that is random (default 0)")
    add("--cut", action=_Joined, metavar="X,Y", help="for feature: those to try (default all)")
    add("--fill", metavar="zero|mean", help="for feature: what a cut one reads (default zero)")
    add("--shapley", action="store_true", help="for feature: Shapley values, and a minimal set")
    _tolerance(add)
    add("--csv", metavar="FILE.csv", help="write every point")
    add("--plot", metavar="FILE", help="draw the curves, as .png, .svg or .pdf")
    add("--out", metavar="FILE", help="save a single point's policy: .safetensors, .onnx, .zip")


def _shrink(command: ArgumentParser) -> None:
    _model(command)
    _policy(command, required=True)
    _search(command)("--repair", action="store_true", help="also refit the weights that remain")


def _diff(command: ArgumentParser) -> None:
    _model(command)
    command.add_argument("--against", metavar="Q", required=True, help="the changed policy")
    _policy(command, required=True, samples=False)


def _distill(command: ArgumentParser) -> None:
    _model(command)
    _policy(command, required=True, samples=False)
    add = _search(command)
    add("--variables", action=_Joined, metavar="X,Y", help="what the tree may test (default all)")
    add("--export", action="append", metavar="FILE", help=".txt, .py, .prism or a picture; repeats")


def _search(command: ArgumentParser) -> Callable[..., Action]:
    add = command.add_argument_group("search").add_argument
    add("--out", metavar="FILE", required=True, help="the policy, as .safetensors or .onnx")
    _tolerance(add)
    add("--budget", type=float, metavar="SECONDS", help="then take the best so far (default 300)")
    add("--seed", type=int, metavar="N", help="(default 0)")
    return add


def _tolerance(add: Callable[..., Action]) -> None:
    add(
        "--tolerance",
        type=float,
        metavar="T",
        help="how far a probability may move, or a reward as a share of itself (default 0)",
    )


def _explain(command: ArgumentParser) -> None:
    add = command.add_argument
    add("env", metavar="ENV", help="a game such as ALE/Pong-v5, or an id such as CartPole-v1")
    add("--policy", metavar="P", help="a checkpoint, package.module:factory, or a stored tree")
    _factory(add)
    add("--recipe", metavar="small|paper", help="a small tree (default), or the published method")
    add("--table", metavar="FILE.parquet", help="fit a stored table, in place of new rollouts")
    add("--at", metavar="EPISODE:STEP", help="the step to explain (default: of a test episode)")
    add("--out", metavar="DIR", help="write the pictures, the tree and the table")
    add = command.add_argument_group("the small tree").add_argument
    add("--leaves", type=int, metavar="N", help="at most this many (default 64)")
    add("--goal", metavar="imitate|play", help="agree with the agent (default), or score well")
    add("--last-action", action="store_true", help="let the tree read the last action")
    add("--scored", type=int, metavar="N", help="score on this many fresh episodes")
    _names(add)
    add = command.add_argument_group("rollouts").add_argument
    add("--episodes", type=int, metavar="N", help="the last sixth are the test (default 30)")
    add("--seed", type=int, metavar="N", help="(default 0)")
    _playing(add)
    add = command.add_argument_group("vector observations").add_argument
    add("--const", action=_Joined, metavar="KEY=VALUE", help="keywords of the environment")
    add("--features", action=_Joined, metavar="X,Y", help="names for the observation's values")
    add("--actions", action=_Joined, metavar="A,B", help="names for the actions")
    add("--disabled", metavar="mask", help="obey the environment's action masks")
    _checkpoint(command)


def _train(command: ArgumentParser) -> None:
    _model(command, ", or for rainbow a game such as ALE/Pong-v5")
    _binding(command, "By default: all variables and all actions in string order, and mask.")
    add = command.add_argument_group("training").add_argument
    add("--algo", help="dqn (default), ppo or rainbow")
    add("--out", metavar="FILE", required=True, help="the policy, as .safetensors or .onnx")
    add("--steps", type=int, metavar="N", help="(default 600000; rainbow 1000000)")
    add("--hidden", metavar="N,N", help="widths of the hidden layers (default 128,128)")
    add("--seed", type=int, metavar="N", help="(default 0)")
    add(
        "--learning-rate",
        type=float,
        metavar="RATE",
        help="(default 0.001, less if wide; rainbow by preset)",
    )
    add(
        "--max-steps",
        type=int,
        metavar="N",
        help="steps in an episode (default 100; rainbow 27000)",
    )
    add("--reward", metavar="NAME|none", help="the reward structure to maximise")
    add("--cost", metavar="NAME", help="the reward structure to minimise")
    add = command.add_argument_group("rainbow").add_argument
    add("--preset", metavar="paper|quick", help="published settings (default), or those for a CPU")
    _sticky(add)
    _hardware(add)
    add("--resume", metavar="DIR", help="keep checkpoints here, and continue from them")


def _inspect(command: ArgumentParser) -> None:
    kinds = "a file, gym:ID, package.module:factory, zoo:NAME, or zoo"
    command.add_argument("target", metavar="MODEL|POLICY|zoo", help=kinds)
    _constants(command)
    _factory(command.add_argument)
    _checkpoint(command)


def _reproduce(command: ArgumentParser) -> None:
    add = command.add_argument
    add("study", metavar="pruning|surrogate", help="the study")
    add("--out", metavar="DIR", help="for all its files (default secateur-STUDY)")
    add("--seed", type=int, metavar="N", help="(default 0)")
    add = command.add_argument_group("surrogate").add_argument
    add("--games", action="extend", nargs="+", metavar="GAME", help="(default: the published 13)")
    add("--agents", metavar="DIR|zoo", help="use GAME.safetensors from here, or train it into here")
    add("--steps", type=int, metavar="N", help="of training, for each agent (default 1000000)")
    add("--preset", metavar="paper|quick", help="of training (default paper)")
    _hardware(add)
    add("--resume", metavar="DIR", help="for training's checkpoints (default: under --out)")
    add("--episodes", type=int, metavar="N", help="for each explanation (default 30)")
    add("--max-steps", type=int, metavar="N", help="in each of those episodes (default 3000)")


def _demo(command: ArgumentParser) -> None:
    command.add_argument("--out", metavar="DIR", help="for the pictures (default secateur-demo)")


def _sticky(add: Callable[..., Action]) -> None:
    add("--sticky", type=float, metavar="P", help="chance of a sticky action (default 0.25)")


def _hardware(add: Callable[..., Action]) -> None:
    add("--device", metavar="auto|cpu|cuda", help="auto (default) takes a GPU where there is one")
    add("--precision", metavar="auto|float32|bfloat16", help="auto (default): bfloat16 on a GPU")


def _model(command: ArgumentParser, others: str = "") -> None:
    add = command.add_argument
    add("model", metavar="MODEL", help=f"a PRISM file, zoo:NAME or gym:ID{others}")
    _constants(command)
    add("--label", action="append", metavar="NAME=EXPR", help="a further label; repeats")
    add("--horizon", metavar="N|none", help="for gym:ID, in place of its own time limit")
    add("--property", action="append", metavar="PROP", help="a property or its name; repeats")
    add("--properties", metavar="FILE", help="a PRISM properties file")
    add("--max-states", type=int, metavar="N", help="stop beyond this many (default: by memory)")


def _constants(command: ArgumentParser) -> None:
    command.add_argument(
        "--const",
        action=_Joined,
        metavar="N=5,p=0.1",
        help="undefined constants, or keywords of gym:ID",
    )


def _policy(command: ArgumentParser, required: bool, samples: bool = True) -> None:
    add = command.add_argument
    kinds = "a .safetensors, .onnx, .zip or .pt file, zoo:NAME, or package.module:factory"
    add("--policy", metavar="P", required=required, help=kinds)
    _factory(add)
    if samples:
        add("--stochastic", action="store_true", help="the policy samples from its softmax")
        add("--epsilon", type=float, metavar="P", help="the policy acts at random this often")
    add("--engine", metavar="auto|storm", help="storm sends every query to Storm")
    _binding(command, "These override what the policy file says.")
    _checkpoint(command)


def _factory(add: Callable[..., Action]) -> None:
    add("--policy-arg", action="append", metavar="NAME=VALUE", help="for a factory; repeats")


def _checkpoint(command: ArgumentParser) -> None:
    add = command.add_argument_group("checkpoints").add_argument
    add("--normalize", metavar="FILE|none", help="the VecNormalize statistics of a .zip")
    add("--activation", metavar="NAME", help="between the layers of a state dict, such as relu")
    add("--weights", action=_Joined, metavar="A,B", help="the policy's modules in a state dict")


def _binding(command: ArgumentParser, description: str) -> None:
    add = command.add_argument_group("binding", description).add_argument
    add(
        "--features",
        action=_Joined,
        metavar="X,Y",
        help="variables, expressions or one_hot(x), in order",
    )
    add("--actions", action=_Joined, metavar="A,B", help="action labels, in output order")
    add("--disabled", metavar="mask|first|stay", help="what replaces a disabled action")
    add("--binding", metavar="FILE", help="all three as JSON, with scaling and one-hot features")
