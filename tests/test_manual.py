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
WALKTHROUGHS = sorted(ROOT.glob("docs/walkthrough-*.md"))
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
TEXT = "\n".join(page.read_text() for page in PAGES if page not in WALKTHROUGHS)
COMMANDS = re.findall(
    r"^secateur (?:check|prune|inspect|shrink|distill|diff) (?!.*--cluster).*",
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


@pytest.mark.parametrize("page", WALKTHROUGHS, ids=lambda page: page.stem)
def test_a_walkthrough_runs_from_top_to_bottom(page):
    blocks = re.findall(r"(?:`([\w.]+)`:\n\n)?```(\w+)\n(.*?)```", page.read_text(), re.DOTALL)
    assert len(blocks) >= 3
    for file, language, code in blocks:
        if language == "prism":
            Path(file).write_text(code)
        elif language == "python":
            exec(code, {})
        else:
            for command in code.replace("\\\n", "").splitlines():
                assert main(shlex.split(command)[1:]) == 0, command


def test_the_readmes_explanation_runs_if_it_is_cut_short():
    (command,) = re.findall(r"^secateur explain .*", PAGES[0].read_text(), re.MULTILINE)
    assert main([*shlex.split(command)[1:], "--episodes", "2", "--max-steps", "40"]) == 0


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CONTRIBUTING.md"], ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else []
        assert not anchor or anchor in [
            re.sub(r"[^\w -]", "", x).lower().replace(" ", "-") for x in titles
        ]
