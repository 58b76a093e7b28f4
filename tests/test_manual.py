"""The manual's examples run as they are printed."""

import re
import shlex
from pathlib import Path

import pytest
from samples import GRID, grid_policy
from stable_baselines3 import A2C, DQN
from stable_baselines3.common.env_util import make_atari_env
from stable_baselines3.common.vec_env import VecFrameStack

import secateur
from secateur.cli import main

ROOT = Path(__file__).parents[1]
TEXT = "\n".join(page.read_text() for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))])
COMMANDS = re.findall(
    r"^secateur (?:check|prune|inspect|shrink|distill|diff) .*",
    TEXT.replace("\\\n", ""),
    re.MULTILINE,
)


@pytest.fixture(autouse=True)
def in_a_users_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("robot.prism").write_text(GRID)
    secateur.save_policy(secateur.Policy(grid_policy().network), "robot.onnx")


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_succeeds(command):
    if "lake.zip" in command:
        A2C("MlpPolicy", "FrozenLake-v1").save("lake.zip")
    if "cart.zip" in command:
        A2C("MlpPolicy", "CartPole-v1", seed=0).save("cart.zip")
    if "pruned.onnx" in command:
        secateur.prune("zoo:taxi", "zoo:taxi", amounts=0.5, out="pruned.onnx")
    assert main(shlex.split(command)[1:]) == 0


@pytest.mark.parametrize("code", re.findall(r"```python\n(.*?)```", TEXT, re.DOTALL), ids=len)
def test_python_prints_its_result(code, capsys):
    if "pong.zip" in code:
        stacked = VecFrameStack(make_atari_env("ALE/Pong-v5"), 4)
        DQN("CnnPolicy", stacked, buffer_size=1, seed=0).save("pong.zip")
    exec(code, {})
    assert capsys.readouterr().out
