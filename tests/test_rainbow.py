"""Rainbow's parts against slow and obvious versions, and the whole on small tasks."""

import gc
import json
import shlex
import subprocess
import sys
import time
import weakref
from dataclasses import replace
from functools import partial
from math import ceil, floor
from threading import current_thread, main_thread

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import secateur
from secateur import InputError, threads
from secateur.api.agents import open_agent
from secateur.cli import main
from secateur.environments.atari import Game
from secateur.policies.pixels import onnx_network
from secateur.policies.pixels.duelling import PixelPolicy
from secateur.training.rainbow import run
from secateur.training.rainbow.arcade import Arcade
from secateur.training.rainbow.checkpoint import Checkpoint
from secateur.training.rainbow.convolution import Windows
from secateur.training.rainbow.hardware import Hardware
from secateur.training.rainbow.learner import Learner, Step, project
from secateur.training.rainbow.network import Network, Target
from secateur.training.rainbow.parameters import Noise, Parameter, adam_at
from secateur.training.rainbow.patches import distinct_patches
from secateur.training.rainbow.replay import Replay
from secateur.training.rainbow.settings import PRESETS, Settings
from secateur.training.rainbow.sparse import STRIP, drawn_product, sparse_product
from secateur.training.rainbow.tiles import Scaling, Stacker, tiled

PONG = "ALE/Pong-v5"
COMPILED, PLAIN = (Hardware("cpu", torch.float32, compiled) for compiled in (True, False))
TINY = Settings(
    convolutions=((8, 8, 4), (8, 4, 4)),
    hidden=64,
    steps_before_learning=40,
    steps_per_target=48,
    capacity=100,
    environments=2,
)


@given(st.floats(-15, 15), st.sampled_from([0, 0.5, 0.970299, 1]), st.integers(0, 99))
def test_the_projection_equals_the_papers_loop(reward, discount, seed):
    future, support = np.random.default_rng(seed).dirichlet(np.ones(51)), np.linspace(-10, 10, 51)
    slow = np.zeros(51)
    for probability, atom in zip(future, support, strict=True):
        place = (min(max(reward + discount * atom, -10), 10) + 10) / 0.4
        slow[floor(place)] += probability * (1 - place % 1)
        slow[ceil(place)] += probability * (place % 1)
    arguments = ([future.tolist()], [reward], [discount], support)
    found = project(*(torch.tensor(each, dtype=torch.float32) for each in arguments))
    assert found[0].numpy() == pytest.approx(slow, abs=2e-5)


def filled_replay(seed, moments, options):
    """Two environments, whose frames hold their moment. Episodes end, lose lives and are cut."""
    random = np.random.default_rng(seed)
    rewards = random.integers(-1, 2, (moments, 2))
    terminal, first = random.random((2, moments + 1, 2)) < 0.15
    first[0], replay = True, Replay(options, np.zeros((2, 1), np.uint8), 10**6)
    for t in range(moments):
        replay.add([t % 5] * 2, rewards[t], terminal[t], np.full((2, 1), t + 1), first[t + 1])
    return replay, rewards, terminal, first


@settings(max_examples=40)
@given(st.integers(0), st.integers(20, 200), st.integers(1, 5))
def test_stacks_and_returns_across_episode_ends_and_round_the_ring(seed, moments, ahead):
    options = Settings(capacity=60, multi_step=ahead, discount=0.9, batch=200)
    replay, rewards, terminal, first = filled_replay(seed, moments, options)

    def stack(t, k):
        start = max(each for each in range(t + 1) if first[each, k])
        return [max(t - back, start) for back in (3, 2, 1, 0)]

    batch, moment, seen = (
        replay.sample(1, ahead, np.random.default_rng(0)),
        replay.frames.ravel(),
        set(),
    )
    for now, after, action, total, discount, _ in zip(*batch, strict=True):
        t, k = int(moment[now[-1]]), now[-1] % 2
        steps, over = 0, False
        while (
            steps < ahead and not over and (terminal[t + steps, k] or not first[t + steps + 1, k])
        ):
            over, steps = terminal[t + steps, k], steps + 1
        assert steps
        assert (moment[now].tolist(), action) == (stack(t, k), t % 5)
        assert total == pytest.approx(sum(0.9**j * rewards[t + j, k] for j in range(steps)))
        assert discount == pytest.approx(0 if over else 0.9**steps)
        assert over or moment[after].tolist() == stack(t + steps, k)
        seen.add((t, k))
    recent = [(t, k) for t in range(max(0, moments - 29), moments - ahead + 1) for k in (0, 1)]
    assert seen >= {(t, k) for t, k in recent if terminal[t, k] or not first[t + 1, k]}


def test_sampling_follows_the_priorities_and_the_weights_undo_that():
    replay, *_ = filled_replay(0, 12, Settings(batch=50_000))
    random = np.random.default_rng(0)
    numbers = np.unique(replay.sample(1, 3, random).stacks[:, -1])
    losses = random.uniform(0.1, 9, len(numbers))
    replay.prioritise(numbers, losses)
    batch, chances = replay.sample(0.7, 3, random), losses**0.5 / np.sum(losses**0.5)
    drawn = np.searchsorted(numbers, batch.stacks[:, -1])
    assert np.bincount(drawn) / 50_000 == pytest.approx(chances, abs=1e-4)
    weights = (len(numbers) * chances) ** -0.7
    assert batch.weights == pytest.approx(weights[drawn] / weights.max())


def test_the_schedules():
    assert PRESETS["paper"].at(0) == (6.25e-5, 3, 0.4)
    assert PRESETS["paper"].at(1) == (6.25e-5, 3, 1)
    assert PRESETS["quick"].at(0.3)[:2] == (5e-4, 7)
    assert PRESETS["quick"].at(1) == pytest.approx((5e-5, 3, 1))


def test_a_million_steps_fit_in_8_gib():
    replay = Replay(PRESETS["paper"], np.zeros((8, 84, 84), np.uint8), 10**7)
    assert replay.actions.size >= 10**6
    assert sum(getattr(part, "nbytes", 0) for part in vars(replay).values()) < 6.7 * 2**30


@pytest.mark.parametrize("hardware", [COMPILED, PLAIN, Hardware.of("cpu", "bfloat16")])
def test_noisy_weights_learn_as_under_autograd_and_torchs_adam(hardware):
    random, dtype = np.random.default_rng(0), hardware.dtype
    start, x = random.normal(size=(5, 37)), torch.tensor(random.normal(size=(5, 37))).to(dtype)
    noises = [Noise(*torch.tensor(random.normal(size=42)).float().split([5, 37])) for _ in range(9)]
    mean, spread = torch.tensor(start, requires_grad=True), torch.full((5, 37), 0.3).double()
    adam = torch.optim.Adam([mean, spread.requires_grad_()], 0.01, eps=0.1)
    ours = Parameter(start, 0.3, hardware)
    ours.draw(noises[0])
    for step, noise in enumerate(noises[:-1], 1):
        weights = mean + spread * torch.outer(*noise)
        assert torch.allclose(ours.drawn.double(), weights, torch.finfo(dtype).eps, 1e-5)
        adam.zero_grad()
        (weights * (gradient := x * (-2) ** (step % 3))).sum().backward()
        adam.step()
        ours.learn(gradient, adam_at(step, 0.01, 0.1), noises[step])
    assert torch.allclose(ours.state[0].double(), torch.stack([mean, spread]), atol=1e-5)


def network_and_images(options, frames, hardware=COMPILED):
    network = Network(options, (84, 84), 6, np.random.default_rng(0), hardware)
    tiles = tiled(frames.reshape(-1, 84, 84), options.convolutions[0][2])
    stacker, stacks = Stacker(tiles, SCALING, hardware), np.arange(len(tiles)).reshape(-1, 4)
    return network, stacker.images(stacker.gather(stacks), network.convolutions)


SCALING = Scaling(87, 1.5)
FRAMES = np.random.default_rng(0).integers(0, 256, (3, 4, 84, 84), np.uint8)


def test_the_noise_is_factorised_gaussian_and_starts_at_the_published_size():
    network, _ = network_and_images(PRESETS["paper"], FRAMES)
    hidden, noises = network.layers[3], network.shared_out(network.noise(np.random.default_rng(0)))
    weight, bias = noises[6:8]
    normal = np.random.default_rng(0).standard_normal(512 + 3136, np.float32)
    assert torch.cat(weight).numpy() == pytest.approx(np.sign(normal) * np.abs(normal) ** 0.5)
    assert torch.equal(torch.outer(*bias)[0], weight.rows)
    assert torch.allclose(hidden.weight.state[0, 1], torch.tensor(0.1 / 3136**0.5))
    assert not any(torch.outer(*noise).any() for noise in noises[:6])


@pytest.mark.parametrize("hardware", [COMPILED, PLAIN])
def test_the_target_equals_a_network_with_its_noise_drawn_in_full(hardware):
    network, images = network_and_images(PRESETS["quick"], FRAMES, hardware)
    network.draw(noise := network.noise(np.random.default_rng(0)))
    assert torch.allclose(
        Target(network).logits(images, noise), network.logits(network.features(images)), atol=1e-5
    )


@pytest.mark.parametrize("preset", PRESETS)
def test_the_saved_network_scores_as_the_trained_one_does_without_noise(preset):
    network, images = network_and_images(PRESETS[preset], FRAMES)
    for parameter in network.parameters():
        parameter.state[0, 0] *= 3  # So that the input matters.
    network.draw(0 * network.noise(np.random.default_rng(0)))
    policy = PixelPolicy(network.without_noise(SCALING), PONG, "gymnasium", {})
    expected = (
        (network.logits(network.features(images)).softmax(2) @ network.support).detach().numpy()
    )
    assert onnx_network.of_policy(policy).scores(FRAMES) == pytest.approx(expected, abs=1e-3)
    assert len(policy.to_safetensors()) < 15e6


@settings(max_examples=12)
@given(
    st.sampled_from([*PRESETS.values(), TINY]), st.sampled_from([0, 2e-4, 0.01, 1]), st.integers(0)
)
def test_the_kernels_give_the_outputs_and_gradients_of_plain_torch(options, speckled, seed):
    random, results = np.random.default_rng(seed), []
    frames = np.where(random.random(FRAMES.shape) < speckled, FRAMES, np.uint8(40))
    direction = torch.tensor(random.normal(size=(3, 6, 51)))
    for hardware in (COMPILED, PLAIN):
        network, images = network_and_images(options, frames, hardware)
        network.draw(network.noise(np.random.default_rng(seed)))
        logits, weights = (
            network.logits(network.features(images)),
            [each.drawn for each in network.parameters()],
        )
        results.append([logits, *torch.autograd.grad((logits * direction).sum(), weights)])
    errors = [(found - plain).norm() / plain.norm() for found, plain in zip(*results, strict=True)]
    assert errors[0] < 1e-4
    assert max(errors) < 0.03  # Rounding can open a ReLU that is shut in the other.


def whole_numbers(random, *shape):
    """Small enough for float32 to multiply and add without rounding."""
    return torch.tensor(random.integers(-3, 4, shape), dtype=torch.float32, requires_grad=True)


def with_gradients(result, inputs):
    direction = whole_numbers(np.random.default_rng(0), *result.shape)
    return [result, *torch.autograd.grad(result, inputs, direction)]


@given(
    st.integers(1, 70), st.integers(1, 150), st.integers(1, 3), st.integers(-3, 3), st.integers(0)
)
def test_skipping_zeros_changes_no_product(samples, inputs, strips, shift, seed):
    random = np.random.default_rng(seed)
    x, weights = (
        whole_numbers(random, samples, inputs),
        whole_numbers(random, inputs, strips * STRIP),
    )
    found, expected = (
        with_gradients(product((x + shift).relu(), weights), [x, weights])
        for product in (sparse_product, torch.mm)
    )
    assert all(map(torch.equal, found, expected))


@given(st.integers(1, 70), st.integers(1, 150), st.integers(1, 3), st.integers(0))
def test_weights_drawn_by_blocks_equal_those_drawn_in_full(samples, inputs, strips, seed):
    random, units = np.random.default_rng(seed), strips * STRIP
    shapes = (samples, inputs), (inputs, units), (inputs, units), (units,), (inputs,)
    x, mean, spread, *noise = (whole_numbers(random, *shape).detach() for shape in shapes)
    expected = x @ (mean + spread * torch.outer(*noise).T)
    assert torch.equal(drawn_product(x, mean, spread, Noise(*noise)), expected)


@given(
    st.lists(st.tuples(st.integers(1, 3), st.integers(1, 2)), min_size=1, max_size=2),
    st.sampled_from([3, 8]),  # Each width is compiled.
    st.floats(0, 1),
    st.integers(0),
)
def test_convolving_each_patch_once_changes_no_image(convolutions, channels, speckled, seed):
    random = np.random.default_rng(seed)
    pixels = (random.random((3, 9, 11, channels)) < speckled).astype(np.uint8)
    kernels = [whole_numbers(random, channels, k, k, channels) for k, _ in convolutions]
    bias = whole_numbers(random, 1, channels)
    # In float32, torch 2.13 corrupts its heap on 3 channels with a kernel of 1 and a stride of 2.
    images = torch.tensor(pixels).double().permute(0, 3, 1, 2)
    for kernel, (_, stride) in zip(kernels, convolutions, strict=True):
        shaped = kernel.double().permute(0, 3, 1, 2)
        images = torch.conv2d(images, shaped, bias[0].double(), stride).relu()
    patches = distinct_patches(pixels, convolutions, torch.Tensor.float)
    matrices = [kernel.flatten(1).T.contiguous() for kernel in kernels]
    found = patches.convolve([partial(Windows.convolve, weights=w, bias=bias) for w in matrices])
    expected = images.float().permute(0, 2, 3, 1).flatten(1)
    results = (with_gradients(each, [*kernels, bias]) for each in (found, expected))
    assert all(map(torch.equal, *results))
    assert len(patches.rows) == len(np.unique(pixels.reshape(-1, channels), axis=0))


class Catch:
    """A ball falls for four steps, and pays 1 if the paddle is then under it, or else -1."""

    actions = 3

    def __init__(self):
        self.random, self.results = np.random.default_rng(0), []
        self.serve()

    def serve(self):
        self.ball, self.paddle, self.height = self.random.integers(0, 6, 8), np.full(8, 2), 0

    @property
    def frames(self):
        frames = np.zeros((8, 6, 6), np.uint8)
        frames[range(8), self.height, self.ball] = frames[range(8), 5, self.paddle] = 255
        return frames

    def begin(self, actions):
        self.paddle, self.height = np.clip(self.paddle + actions - 1, 0, 5), self.height + 1

    def finish(self):
        over = np.full(8, self.height == 4)
        rewards = np.where(self.paddle == self.ball, 1, -1) * over
        if over.all():
            self.results += rewards.tolist()
            self.serve()
        return Step(rewards, over, over)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_a_step_reads_nothing_back_and_keeps_its_shapes_as_a_cuda_graph_needs(
    precision, monkeypatch
):
    shapes = []

    def on_meta(step, device):
        """That device holds no numbers, so a step fails if it reads one."""

        def run(*given):
            shapes.append(tuple(each.shape for each in given))
            result = step(*(each.to(device) for each in given))
            return torch.ones(result.shape, dtype=result.dtype)

        return run

    monkeypatch.setattr("secateur.training.rainbow.learner.on_device", on_meta)
    options = replace(TINY, convolutions=((32, 6, 3),), environments=8)
    learner = Learner(options, Catch(), 200, 0, precision, "meta")
    while learner.updates < 4:
        learner.advance()
    assert len(set(shapes)) == 2  # Those of acting, and those of learning.


def test_a_run_frees_its_replay_as_it_ends(tmp_path, monkeypatch, request):
    replays = []

    def remembered(*arguments):
        replays.append(weakref.ref(replay := Replay(*arguments)))
        return replay

    monkeypatch.setattr("secateur.training.rainbow.learner.Replay", remembered)
    gc.disable()
    request.addfinalizer(gc.enable)
    options = {"steps": 200, "preset": "quick", "resume": tmp_path / "run"}
    result = secateur.train(PONG, algo="rainbow", out=tmp_path / "a.safetensors", **options)
    assert result.steps >= 200
    assert [replay() for replay in replays] == [None]


needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@needs_gpu
def test_a_gpu_learns_the_weights_that_a_cpu_does(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    options = replace(TINY, convolutions=((32, 6, 3),), learning_rate=0.002, environments=8)
    cpu, gpu = (Learner(options, Catch(), 200, 0, "float32", device) for device in ("cpu", "cuda"))
    first = [each.state[0].clone() for each in cpu.network.parameters()]
    while cpu.updates < 20:
        cpu.advance()
        gpu.advance()
    for start, *ends in zip(first, cpu.network.parameters(), gpu.network.parameters(), strict=True):
        expected, found = (end.state[0].cpu() - start for end in ends)
        assert (found - expected).norm() < 0.01 * expected.norm()


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_the_learner_solves_a_small_task(precision, device):
    options = replace(TINY, convolutions=((32, 6, 3),), hidden=32, learning_rate=0.002)
    options = replace(options, atoms=11, noise=1.0, steps_before_learning=1000)
    options = replace(options, largest_value=2, capacity=5000, steps_per_target=200, environments=8)
    learner = Learner(options, world := Catch(), 6400, 0, precision, device)
    while learner.steps < 6400:
        learner.advance()
    assert np.mean(world.results[:100]) < 0
    assert np.mean(world.results[-200:]) > 0.9


def test_in_a_game_rewards_are_clipped_and_each_life_ends_a_return():
    arcade, steps = Arcade(Game("ALE/SpaceInvaders-v5", 0.25, 0, 27_000), 1), []
    while not arcade.curve:
        arcade.begin(np.array([1]))
        steps.append(arcade.finish())
    rewards, terminal, first = np.squeeze(steps).T
    assert (set(rewards), terminal.sum(), first.sum(), first[-1]) == ({0, 1}, 3, 1, 1)
    assert arcade.curve[0].score >= 5 * rewards.sum()


@pytest.fixture
def tiny(monkeypatch):
    monkeypatch.setitem(PRESETS, "quick", TINY)
    return {"algo": "rainbow", "preset": "quick", "steps": 300, "max_steps": 70}


def test_a_killed_run_continues_as_if_it_had_never_stopped(tiny, tmp_path, monkeypatch):
    whole, advance = secateur.train(PONG, **tiny), Learner.advance
    kills = {30, 130, 132, 280}

    def advance_or_die(learner):
        advance(learner)
        if learner.steps in kills:
            kills.remove(learner.steps)
            raise KeyboardInterrupt

    monkeypatch.setattr(run, "SECONDS_BETWEEN_SAVES", 0)
    monkeypatch.setattr(Learner, "advance", advance_or_die)
    while kills:
        with pytest.raises(KeyboardInterrupt):
            secateur.train(PONG, resume=tmp_path, **tiny)
    resumed = secateur.train(PONG, resume=tmp_path, **tiny)
    assert resumed.policy.to_safetensors() == whole.policy.to_safetensors()
    assert resumed.curve == whole.curve != ()
    assert len(list(tmp_path.glob("frames-*"))) < 60
    with pytest.raises(InputError, match="has seed 0, not 1"):
        secateur.train(PONG, resume=tmp_path, seed=1, **tiny)
    next(tmp_path.glob("frames-*")).write_bytes(b"PK")
    with pytest.raises(InputError, match="damaged"):
        secateur.train(PONG, resume=tmp_path, **tiny)


def test_a_run_continues_on_other_hardware(tmp_path):
    game = Game(PONG, 0.25, 0, 70)
    saved, opened = (
        run.Run(game, TINY, 300, each, "cpu").start() for each in ("bfloat16", "float32")
    )
    while saved[0].updates < 3:
        saved[0].advance()
    Checkpoint(tmp_path, {}, *saved).save()
    Checkpoint(tmp_path, {}, *opened).restore()
    for one, other in zip(
        saved[0].network.parameters(), opened[0].network.parameters(), strict=True
    ):
        assert torch.equal(one.state, other.state)
        assert torch.equal(one.drawn.float(), other.drawn)
    opened[0].advance()
    assert opened[0].steps == saved[0].steps + 2


def test_the_cores_do_not_change_the_agent(tiny, monkeypatch):
    monkeypatch.setitem(PRESETS, "quick", replace(TINY, environments=8))
    agents, before, learn = [], torch.get_num_threads(), Parameter.learn

    def learn_late(*arguments):
        time.sleep(0.002 * (current_thread() is not main_thread()))
        learn(*arguments)

    monkeypatch.setattr(Parameter, "learn", learn_late)
    for cores in (1, 2):
        torch.set_num_threads(cores)
        with threads.using(cores):
            agents.append(secateur.train(PONG, **tiny).policy.to_safetensors())
        assert torch.get_num_threads() == cores
    torch.set_num_threads(before)
    assert agents[0] == agents[1]


@pytest.mark.parametrize("suffix", [".safetensors", ".onnx"])
def test_the_file_carries_its_preprocessing_and_runs_without_torch(tiny, tmp_path, suffix, capsys):
    file, policy = tmp_path / f"pong{suffix}", secateur.train(PONG, **tiny).policy
    assert main([*shlex.split(policy.provenance["command"])[1:], "--out", str(file), "--json"]) == 0
    curve = json.loads(capsys.readouterr().out)["curve"]
    assert len((tmp_path / "pong.curve.csv").read_text().splitlines()) == len(curve) + 1 == 5
    assert (tmp_path / "pong.curve.png").exists()
    game, frames = Game(PONG, 0, 0, 9), np.full((1, 2, 210, 160, 3), 99, np.uint8)
    agents = [open_agent(each, game, None, None, None) for each in (file, policy)]
    assert np.array_equal(*(agent.act(frames, agent.start(1))[0] for agent in agents))
    assert not agents[0].restarts
    with pytest.raises(InputError, match="is for ALE/Pong-v5"):
        secateur.explain("ALE/SpaceInvaders-v5", file)
    code = f"""import sys, secateur
secateur.explain({PONG!r}, {str(file)!r}, episodes=2, max_steps=9)
assert "torch" not in sys.modules"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        (PONG, {"algo": "dqn"}, "--algo rainbow"),
        ("zoo:taxi", {}, "unknown game"),
        ("zoo:taxi", {"algo": "dqn", "preset": "quick"}, "--preset is not an option"),
        (PONG, {"hidden": "64"}, "--hidden is not an option"),
        (PONG, {"preset": "fast"}, "unknown preset"),
        (PONG, {"device": "gpu"}, "--device gpu"),
        (PONG, {"device": "cuda:99"}, "--device cuda:99"),
        (PONG, {"out": "pong.pt"}, "must end in"),
    ],
)
def test_bad_input_is_refused_before_training(target, options, message):
    with pytest.raises(InputError, match=message):
        secateur.train(target, **{"algo": "rainbow"} | options)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_emulators_in_processes_of_their_own_play_the_same_games():
    here, apart = (Arcade(Game("ALE/Breakout-v5", 0.25, 0, 40), 2, each) for each in (False, True))
    for actions in np.random.default_rng(0).integers(0, 4, (100, 2)):
        here.begin(actions)
        apart.begin(actions)
        assert np.array_equal(here.finish(), apart.finish())
        assert np.array_equal(here.frames, apart.frames)
    assert len(here.curve) == 4
    assert here.state() == apart.state()
