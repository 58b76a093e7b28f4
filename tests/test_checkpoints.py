"""Checkpoints and live objects, against the libraries that made them."""

import os
import pickle
import shutil
import zipfile

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces
from samples import GRID, shared
from sb3_contrib import QRDQN, MaskablePPO, RecurrentPPO
from stable_baselines3 import A2C, DQN, PPO, SAC
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack, VecNormalize
from torch import nn
from torch.nn.utils import prune

import secateur
from secateur import InputError, UnsupportedError
from secateur.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

# Every valuation is an initial state, and the action taken there is then stored in `took`.
MODEL = """mdp module m x : [0..4]; y : [0..6]; took : [0..3];
[a] took=0 -> (took'=1); [b] took=0 -> (took'=2); [c] took=0 -> (took'=3); endmodule
init took=0 endinit"""
POINTS = np.array([(x, y) for x in range(5) for y in range(7)])
BOX = spaces.Box(0, 9, (2,))
SPACES = {
    "Box": (BOX, "x,y", np.float32(POINTS)),
    "Discrete": (spaces.Discrete(35), "7*x+y", POINTS @ [7, 1]),
    "MultiDiscrete": (spaces.MultiDiscrete([5, 7]), "x,y", POINTS),
    "Dict": (
        spaces.Dict(z=spaces.Box(np.zeros(2, "f"), np.float32([4, 6])), k=spaces.Discrete(7)),
        "x,y,y",
        {"z": np.float32(POINTS), "k": POINTS[:, 1]},
    ),
}


class Idle(gymnasium.Env):
    def __init__(self, observations, actions=None):
        self.observation_space, self.action_space = observations, actions or spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        return self.observation_space.sample(), {}

    def step(self, action):
        return self.observation_space.sample(), 0, False, False, {}


def shaken(module, seed=0):
    """Weights under which the action depends on the input."""
    torch.manual_seed(seed)
    for name, parameter in module.named_parameters():
        nn.init.normal_(parameter, std=0.1 if "bias" in name else 2 / parameter.shape[-1] ** 0.5)
    return module


def agent(algorithm, environment, **options):
    kind = "MultiInput" if isinstance(environment.observation_space, spaces.Dict) else "Mlp"
    options |= {"buffer_size": 1} if algorithm in (DQN, QRDQN, SAC) else {}
    model = algorithm(f"{kind}Policy", environment, seed=0, **options)
    shaken(model.policy)
    return model


@pytest.fixture
def chances(write):
    """The chance of each action at each of the POINTS, as a check finds it."""
    model = write(MODEL)
    queries = [
        f"filter(state, P=? [X took={k}], x={x}&y={y}&took=0)" for x, y in POINTS for k in (1, 2, 3)
    ]

    def check(policy, features="x,y", **options):
        result = secateur.check(
            model, policy, queries, features=features, actions="a,b,c", **options
        )
        return np.reshape([answer.value for answer in result.results], (-1, 3))

    return check


@pytest.mark.parametrize("space", SPACES)
@pytest.mark.parametrize("algorithm", [DQN, QRDQN, PPO, A2C, MaskablePPO])
def test_our_action_is_the_librarys_in_every_state(tmp_path, chances, algorithm, space):
    observations, features, inputs = SPACES[space]
    model = agent(algorithm, Idle(observations))
    model.save(tmp_path / "agent.zip")
    theirs = model.predict(inputs, deterministic=True)[0]
    assert np.array_equal(chances(tmp_path / "agent.zip", features).argmax(1), theirs)
    assert np.array_equal(chances(model, features).argmax(1), theirs)


def test_a_policy_that_samples_has_the_librarys_probabilities(chances):
    settings = {"activation_fn": nn.LeakyReLU, "net_arch": {"pi": [9], "vf": [4, 4]}}
    model = agent(PPO, Idle(BOX), policy_kwargs=settings)
    theirs = model.policy.get_distribution(torch.tensor(POINTS)).distribution.probs.detach()
    assert chances(model, stochastic=True) == pytest.approx(theirs.numpy(), rel=1e-4)
    model = agent(DQN, Idle(BOX))
    assert chances(model, epsilon=0.3) == pytest.approx(0.1 + 0.7 * chances(model))
    with pytest.raises(InputError, match="--epsilon"):
        chances(model, stochastic=True)


@pytest.mark.parametrize(
    "folder",
    [
        "ppo-cartpole",
        "a2c-cartpole",
        "dqn-cartpole",
        "dqn-acrobot",
        "dqn-mountaincar",
        "ppo-lunarlander",
        "dqn-lunarlander",
    ],
)
def test_published_zips_act_as_the_library_does(folder, tmp_path):
    (file,) = shared(f"agents/sb3-{folder}").glob("*.zip")
    network = (policy := secateur.load_policy(file)).network
    space, actions = spaces.Box(-9, 9, (network.inputs,)), spaces.Discrete(network.outputs)
    unread = dict.fromkeys(["_last_obs", "_last_dones", "_last_episode_starts", "ep_info_buffer"])
    unread |= dict.fromkeys(
        ["learning_rate", "lr_schedule", "clip_range", "exploration_schedule"], 0.1
    )
    unread |= {"observation_space": space, "action_space": actions, "buffer_size": 1}
    inputs = np.float32(np.random.default_rng(0).normal(size=(10_000, network.inputs)) / 2)
    secateur.save_policy(policy, tmp_path / "again.zip")
    for each in (file, tmp_path / "again.zip"):
        model = {"ppo": PPO, "a2c": A2C, "dqn": DQN}[folder[:3]].load(each, custom_objects=unread)
        theirs = model.predict(inputs, deterministic=True)[0]
        assert np.array_equal(network.scores(inputs, True).values.argmax(1), theirs)


@pytest.mark.parametrize("space", ["Box", "Dict"])
def test_vec_normalize_is_asked_for_and_then_applied(tmp_path, chances, space):
    observations, features, inputs = SPACES[space]
    keys = ["z"] if space == "Dict" else None
    scaled = VecNormalize(DummyVecEnv([lambda: Idle(observations)]), clip_obs=1, norm_obs_keys=keys)
    model = agent(A2C, scaled).learn(100)
    model.save(file := tmp_path / "agent.zip")
    with pytest.raises(InputError, match="was trained with VecNormalize"):
        chances(file, features)
    scaled.save(statistics := tmp_path / "statistics.pkl")
    theirs = model.predict(scaled.normalize_obs(inputs), deterministic=True)[0]
    assert np.array_equal(chances(file, features, normalize=statistics).argmax(1), theirs)
    assert np.array_equal(chances(model, features).argmax(1), theirs)
    assert not np.array_equal(chances(file, features, normalize="none").argmax(1), theirs)
    agent(DQN, Idle(BOX)).save(file)
    with pytest.raises(InputError, match="lies beside"):
        chances(file)


@pytest.mark.parametrize("suffix", [".zip", ".onnx", ".safetensors"])
@pytest.mark.parametrize("algorithm", [QRDQN, PPO])
def test_a_pruned_agent_is_written_back(write, tmp_path, chances, algorithm, suffix):
    observations, features, inputs = SPACES["MultiDiscrete"]
    model, out = agent(algorithm, Idle(observations)), tmp_path / f"pruned{suffix}"
    options = {"features": features, "actions": "a,b,c", "amounts": 0.5, "layer": 2, "out": out}
    secateur.prune(write(MODEL), model, "P=? [X took=1]", **options)
    before = model.predict(inputs, deterministic=True)[0]
    second = [each for each in model.policy.modules() if isinstance(each, nn.Linear)][1]
    prune.l1_unstructured(second, "weight", 0.5)
    theirs = model.predict(inputs, deterministic=True)[0]
    assert not np.array_equal(before, theirs)
    assert np.array_equal(chances(out, features if suffix == ".zip" else None).argmax(1), theirs)
    if suffix == ".zip":
        assert np.array_equal(algorithm.load(out).predict(inputs, deterministic=True)[0], theirs)


def perceptron(outputs, activation=nn.ReLU):
    layers = [nn.Linear(2, 16), activation(), nn.Linear(16, 8), activation(), nn.Linear(8, outputs)]
    return shaken(nn.Sequential(*layers), 3)


def best(module):
    return module(torch.tensor(POINTS).float()).argmax(1).numpy()


def test_state_dicts_as_cleanrl_saves_them(tmp_path, chances):
    file, q, actor = tmp_path / "a.cleanrl_model", perceptron(3), perceptron(3, nn.Tanh)
    torch.save(nn.ModuleDict({"network": q}).state_dict(), file)
    assert np.array_equal(chances(file, activation="relu").argmax(1), best(q))
    with pytest.raises(InputError, match="--activation"):
        chances(file)
    torch.save(nn.ModuleDict({"critic": perceptron(1), "actor": actor}).state_dict(), file)
    assert np.array_equal(chances(file, activation="tanh").argmax(1), best(actor))
    c51, atoms = nn.ModuleDict({"network": perceptron(33)}), torch.linspace(-5, 20, 11)
    c51.register_buffer("atoms", atoms)
    torch.save({"model_weights": c51.state_dict(), "args": {"seed": 1}}, file)
    theirs = best(lambda x: c51["network"](x).view(-1, 3, 11).softmax(2) @ atoms)
    assert np.array_equal(chances(file, activation="relu").argmax(1), theirs)
    secateur.save_policy(secateur.load_policy(file, activation="relu"), tmp_path / "c51.onnx")
    assert np.array_equal(chances(tmp_path / "c51.onnx").argmax(1), theirs)


def test_masks_are_honoured_and_the_policy_is_found_in_a_checkpoint(tmp_path, chances):
    network = perceptron(3, lambda: nn.LeakyReLU(0.3))
    before = best(network)
    prune.l1_unstructured(network[2], "weight", 0.8)
    assert not np.array_equal(before, best(network))
    assert np.array_equal(chances(network).argmax(1), best(network))
    parts = {"old": perceptron(3).state_dict(), "new": network.state_dict(), "step": 4}
    torch.save(parts, file := tmp_path / "run.pt")
    with pytest.raises(InputError, match="--weights"):
        chances(file, activation="relu")
    found = chances(file, activation="leaky_relu:0.3", weights="new")
    assert np.array_equal(found.argmax(1), best(network))


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.value = nn.Linear(8, 1)  # The first to be stored, and no part of the policy.
        self.first, self.norm, self.drop = nn.Linear(2, 8), nn.LayerNorm(8), nn.Dropout(0.5)
        self.last, self.skip = nn.Linear(8, 3), nn.Linear(2, 3)

    def forward(self, x):
        hidden = self.drop(self.norm(self.first(x - 2).sin()))
        return self.value(hidden), (self.last(hidden) + self.skip(x) / 4).softmax(-1)


@pytest.mark.parametrize("form", ["module", "function", "onnx", "onnx of one row"])
def test_any_other_network_is_run_as_it_is(write, tmp_path, chances, form):
    module, inputs = shaken(Residual()).eval(), torch.tensor(POINTS).float()
    policy, theirs = module, module(inputs)[1].detach().numpy()
    if form == "function":
        policy = lambda observations: module(torch.tensor(observations))[1]  # noqa: E731
    elif form != "module":
        policy, axes = tmp_path / "net.onnx", {"x": {0: "n"}} if form == "onnx" else None
        torch.onnx.export(
            module, inputs[:1], policy, input_names=["x"], dynamic_axes=axes, dynamo=False
        )
    module.train(form == "module")
    assert np.array_equal(chances(policy).argmax(1), theirs.argmax(1))
    assert chances(policy, stochastic=True) == pytest.approx(theirs, rel=1e-4)
    assert module.training == (form == "module")

    def share(method, **options):
        query = "filter(avg, P=? [X took=1], took=0)"
        result = secateur.prune(
            write(MODEL), policy, query, method, features="x,y", actions="a,b,c", **options
        )
        return result.points[0].results[0].value

    out = {"out": tmp_path / "cut.onnx"} if "onnx" in form else {}
    blind = module.eval()(inputs * torch.tensor([1, 0]))[1].argmax(1).numpy()
    assert share("feature", cut="y", **out) == pytest.approx(np.mean(blind == 0))
    assert not out or np.array_equal(chances(out["out"]).argmax(1), blind)
    if form == "function":
        with pytest.raises(UnsupportedError, match="cannot be found"):
            share("l1")
        return
    found = share("l1", amounts=0.75, **out)
    prune.l1_unstructured(module.first, "weight", 0.75)
    assert found == pytest.approx(np.mean(best(lambda x: module(x)[1]) == 0))


def test_a_huge_mask_makes_no_ties(chances):
    found = chances(lambda rows: np.tile([1.0, 1.001, -1e30], (len(rows), 1)))
    assert found.argmax(1).tolist() == [1] * len(POINTS)


def test_an_embedding_is_not_taken_for_a_linear_layer(tmp_path):
    torch.save(nn.Sequential(nn.Embedding(9, 9), nn.Linear(9, 3)).state_dict(), tmp_path / "a.pt")
    with pytest.raises(UnsupportedError, match=r"0\.weight"):
        secateur.load_policy(tmp_path / "a.pt", activation="relu")


def always_east(bias="0"):
    return lambda observations: np.tile([1 + float(bias), 0, 0], (len(observations), 1))


def test_a_factory_on_the_command_line(write, capsys):
    command = ["check", str(write(GRID)), "--policy", "test_checkpoints:always_east"]
    command += ["--features", "x,y", "--actions", "east,north,west", "--disabled", "mask"]
    command += ["--label", "moved=x>0", "--property", 'P>0.7 [X "moved"]']
    assert (main(command), main([*command, "--policy-arg", "bias=-2"])) == (0, 1)
    assert "Checked as greedy" in capsys.readouterr().out


def test_what_cannot_be_checked_is_refused_by_name(tmp_path, chances):
    stacked = VecFrameStack(DummyVecEnv([lambda: Idle(BOX)]), 4)
    for policy, message in [
        (RecurrentPPO("MlpLstmPolicy", Idle(BOX)), "recurrent"),
        (nn.GRU(2, 3), "recurrent"),
        (nn.Sequential(perceptron(3), nn.Softmax(dim=0)), "one of a batch"),
        (agent(PPO, stacked), "frame-stacked"),
        (agent(PPO, Idle(BOX, BOX)), "Box actions"),
        (agent(SAC, Idle(BOX, BOX)), "sac.policies"),
        (agent(PPO, Idle(spaces.Box(0, 1, (3,)))), "3 inputs, but the features give 2"),
        (agent(PPO, Idle(BOX, spaces.Discrete(4))), "4 outputs"),
        (lambda observations: observations.argmax(1), "not the action itself"),
        (lambda observations: np.full((len(observations), 3), np.nan), "not finite"),
    ]:
        with pytest.raises(InputError, match=message):
            chances(policy)


def test_damaged_checkpoints_are_refused(tmp_path, chances):
    model, network = agent(PPO, Idle(BOX)), perceptron(3)
    for _ in range(2):
        model.save(tmp_path / "a.zip")
        torch.save(network.state_dict(), tmp_path / "a.pt")
        model.policy.action_net.weight.data[0, 0] = network[0].weight.data[0, 0] = np.nan
    for name, options in (("a.zip", {}), ("a.pt", {"activation": "relu"})):
        with pytest.raises(InputError, match="not a finite number"):
            chances(tmp_path / name, **options)
        whole = (tmp_path / name).read_bytes()
        for length in (0, 10, len(whole) // 2, len(whole) - 30):
            (tmp_path / name).write_bytes(whole[:length])
            with pytest.raises(InputError, match=f"{name} is damaged"):
                chances(tmp_path / name, **options)


def test_no_pickle_runs(tmp_path, chances):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    model = agent(PPO, Idle(BOX))
    model.trap = Trap()  # It is saved in `data`, as a pickle.
    model.save(tmp_path / "a.zip")
    assert chances(tmp_path / "a.zip").sum() == len(POINTS)
    torch.save({"weight": Trap()}, tmp_path / "a.pt")
    (tmp_path / "a.pkl").write_bytes(pickle.dumps(Trap()))
    with zipfile.ZipFile(shutil.copy(tmp_path / "a.zip", tmp_path / "b.zip"), "w") as archive:
        archive.write(tmp_path / "a.pt", "policy.pth")
    for name, normalize in (("a.pt", None), ("b.zip", None), ("a.zip", tmp_path / "a.pkl")):
        with pytest.raises(InputError, match="mkdir"):
            chances(tmp_path / name, normalize=normalize)
    assert not (tmp_path / "sprung").exists()


def test_a_hook_before_a_sequential_counts(chances):
    net = shaken(nn.Sequential(nn.Linear(2, 8), nn.Tanh(), nn.Linear(8, 3)))
    net.register_forward_pre_hook(lambda _, inputs: inputs[0] - 3)
    assert np.array_equal(chances(net).argmax(1), net(torch.tensor(POINTS).float()).argmax(1))


def test_a_live_model_that_its_zip_would_misdescribe_is_refused():
    model = agent(DQN, Idle(BOX))
    model.policy.register_forward_hook(lambda *_: None)
    secateur.load_policy(model)
    model.q_net.q_net[1] = nn.Tanh()
    with pytest.raises(UnsupportedError, match="parts that were replaced"):
        secateur.load_policy(model)


def test_actions_that_the_library_does_not_shift_are_refused():
    model = agent(PPO, Idle(BOX, spaces.Discrete(3, start=5)))
    assert model.predict(np.float32(POINTS))[0].max() < 5
    with pytest.raises(UnsupportedError, match="start at 5"):
        secateur.load_policy(model)
