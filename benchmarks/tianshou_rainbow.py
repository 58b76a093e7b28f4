"""Tianshou's Rainbow, with the published settings. It runs in an environment of its own.

Arguments: game, threads, seconds. For each line of input it trains that long, and prints the steps
a second.
"""

import sys
import time

import ale_py
import gymnasium
import torch
from tianshou.algorithm import RainbowDQN
from tianshou.algorithm.modelfree.c51 import C51Policy
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.data import Collector, PrioritizedVectorReplayBuffer
from tianshou.env import DummyVectorEnv
from tianshou.env.atari.atari_network import RainbowNet
from tianshou.env.atari.atari_wrapper import frame_stack_buffer_options, wrap_deepmind
from tianshou.utils.torch_utils import policy_within_training_step, torch_train_mode

game, threads, least = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
torch.set_num_threads(threads)
gymnasium.register_envs(ale_py)


class FusedAdam(AdamOptimizerFactory):
    """Faster than its default."""

    def _create_optimizer_for_params(self, params):
        return torch.optim.Adam(params, self.lr, eps=self.eps, fused=True)


games = DummyVectorEnv([lambda: wrap_deepmind(gymnasium.make(game, frameskip=1))] * 8)
actions = games.action_space[0]
rainbow = RainbowDQN(
    policy=C51Policy(RainbowNet(c=4, h=84, w=84, action_shape=[int(actions.n)]), actions),
    optim=FusedAdam(6.25e-5, eps=1.5e-4),
    n_step_return_horizon=3,
    target_update_freq=2000,
)
stacking = frame_stack_buffer_options(4)
replay = PrioritizedVectorReplayBuffer(100_000, 8, alpha=0.5, beta=0.4, **stacking)
collector = Collector(rainbow, games, replay)
collector.reset()
collector.collect(n_step=400, random=True)


def train(steps):
    with policy_within_training_step(rainbow.policy), torch_train_mode(rainbow):
        for _ in range(steps // 8):
            collector.collect(n_step=8)
            rainbow.update(replay, 32)
            rainbow.update(replay, 32)


train(40)
print("ready", flush=True)
for _ in sys.stdin:
    steps, start = 0, time.perf_counter()
    while (seconds := time.perf_counter() - start) < least:
        train(8)
        steps += 8
    print(steps / seconds, flush=True)
