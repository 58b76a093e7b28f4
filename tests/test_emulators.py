"""A used emulator against one that ale-py has just loaded with the seed."""

import subprocess
import sys
from zlib import crc32

import numpy as np
import pytest
from ale_py import ALEInterface, roms

from secateur.environments import emulators
from secateur.environments.atari import Episode, Game
from secateur.environments.emulators import Emulator

PONG = Game("ALE/Pong-v5", 0.25, 0, 100)
# Paddles, lives, memory in the cartridge, and a reset that draws on the seed.
QUICK = ["pong", "breakout", "beam_rider", "elevator_action", "berzerk", "double_dunk"]
TWO_PLAYERS = ["combat", "joust", "maze_craze", "warlords"]
OTHERS = sorted(set(roms.get_all_rom_ids()) - {*QUICK, *TWO_PLAYERS})


def trace(player, ale, frames, seed):
    """All that can be read from an emulator, at each frame of random play."""
    actions, seen, reward = ale.getMinimalActionSet(), [], 0
    for action in np.random.default_rng(seed).integers(len(actions), size=frames // 3).repeat(3):
        seen += [reward, ale.lives(), ale.game_over(), crc32(ale.getScreen()), crc32(ale.getRAM())]
        reward = player.act(actions[action])
    return seen


def new_trace(rom, seed, sticky, frames):
    ale = ALEInterface()
    ale.setInt("random_seed", seed)
    ale.setFloat("repeat_action_probability", sticky)
    ale.loadROM(rom)
    ale.reset_game()
    return trace(ale, ale, frames, seed)


def used_trace(rom, seed, sticky, frames):
    emulator = Emulator(rom, seed, sticky)
    return trace(emulator, emulator.ale, frames, seed)


@pytest.mark.parametrize(
    ("name", "frames"),
    [(name, 1100) for name in QUICK]
    + [pytest.param(name, 6000, marks=pytest.mark.large) for name in QUICK + OTHERS],
)
def test_a_used_emulator_plays_as_a_new_one_does(name, frames):
    rom = str(roms.get_rom_path(name))
    used_trace(rom, 1, 0.25, frames)
    assert used_trace(rom, 1234, 0.25, frames) == new_trace(rom, 1234, 0.25, frames)


@pytest.mark.parametrize(("seed", "sticky"), [(0, 0.1), (2**31 - 1, 0.9), (5, 0), (6, 1)])
def test_the_same_actions_stick_at_any_seed_and_chance(seed, sticky):
    assert used_trace(PONG.rom, seed, sticky, 300) == new_trace(PONG.rom, seed, sticky, 300)


def test_episodes_in_turn_load_nothing_and_episodes_side_by_side_share_nothing(monkeypatch):
    first, second = (Episode(PONG, 0, False) for _ in range(2))
    for episode in (first, second):
        for _ in range(30):
            episode.step(2)
    assert np.array_equal(first.screens, second.screens)
    del first, second, episode
    monkeypatch.delattr(emulators, "load")
    assert [Episode(PONG, number, False).score for number in range(40)] == [0] * 40


def test_a_program_ends_without_a_word_about_its_emulators():
    code = "from secateur.environments.atari import *\n"
    code += f"kept, _ = (Episode({PONG}, 0, False) for _ in 'ab'); del _"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).stderr == b""
