"""The tutorial's own commands, in order, in a folder that holds only the examples."""

import json
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from unilab.cli.main import main

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
BLOCKS = BLOCK.findall((ROOT / "docs/tutorial.md").read_text())
SHORT_TRAINING = [
    *("env.num_envs=16", "training.max_env_steps=1000", "training.threads=1"),
    *("eval.episodes=4", "eval.env.episode_length_s=0.5"),
]


@pytest.fixture
def follow(tmp_path, monkeypatch, capsys):
    """follow(what to add to each verb, or None to leave it out) -> all that was printed"""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def run(**added):
        for language, text in BLOCKS:
            if language == "yaml":
                Path(text.split()[1]).write_text(text)
            for line in text.splitlines() if language == "sh" else ():
                program, *words = shlex.split(line)
                if (more := added.get(words[0], [])) is not None:
                    assert program == "unilab" and main([*words, *more]) == 0, line
        return capsys.readouterr().out

    yield run
    sys.modules.pop("my_terms", None)


def test_the_commands_run_and_print_what_the_page_shows(follow):
    printed = re.sub(r"\(\w+ build\)", "(avx512 build)", follow(train=SHORT_TRAINING, play=None))
    shown = [text for language, text in BLOCKS if not language]
    assert shown and all(text in printed for text in shown)
    assert "(exact executor)" in printed and Path("runs/pup/policy.onnx").is_file()
    assert "too_fast" in Path("runs/calmer/metrics.jsonl").read_text()


def test_the_videos_are_made(follow, opengl):
    pytest.importorskip("imageio_ffmpeg")
    follow(train=SHORT_TRAINING, play=["--seconds", "0.1"], eval=None)
    assert all(Path(name).stat().st_size > 2000 for name in ("stand.mp4", "walk.mp4"))


@pytest.mark.slow
def test_the_robot_walks(follow, capsys):
    follow(play=None, eval=None)
    assert main(["eval", "runs/pup", "--json", "sim.options.executor=exact"]) == 0
    scores = json.loads(capsys.readouterr().out)
    assert scores["velocity_error"] <= 0.15 and scores["yaw_rate_error"] <= 0.15
    assert scores["fall_rate"] <= 0.02 and scores["foot_lift"] >= 0.035
