"""The tutorial's own commands, in order, in a folder that holds only the vendor's files."""

import json
import re
import shlex
import sys
from pathlib import Path

import pytest

from unilab.cli.main import main

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
PAGE = ROOT / "docs/tutorial.md"
BLOCKS = BLOCK.findall(PAGE.read_text())
SHORT_TRAINING = [
    *("env.num_envs=16", "training.max_env_steps=1000", "training.threads=1"),
    *("eval.episodes=4", "eval.env.episode_length_s=0.5"),
]


@pytest.fixture
def follow(tmp_path, monkeypatch, capsys, robots):
    """follow(what to add to each verb, or None to leave it out) -> all that was printed"""
    (tmp_path / "go2").symlink_to(robots / "go2")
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


def test_the_commands_run_and_print_what_the_page_shows(follow, opengl):
    pytest.importorskip("imageio_ffmpeg")
    briefly = ["--episodes", "1", "--seconds", "4"]
    printed = follow(train=SHORT_TRAINING, play=["--seconds", "0.04"], check=briefly)
    shown = [text for language, text in BLOCKS if not language]
    assert shown and all(text in re.sub(r"\(\w+ build", "(avx512 build", printed) for text in shown)
    assert "too_fast" in Path("runs/go2/metrics.jsonl").read_text()
    for name in ("stand.mp4", "walk.mp4", "check.png", "deploy/go2/exported/policy.onnx"):
        assert Path(name).stat().st_size > 2000


@pytest.mark.slow
def test_the_robot_walks(follow):
    printed = follow(play=None, check=["--json"])
    result = json.JSONDecoder().raw_decode(printed[printed.index('{\n  "model"') :])[0]
    assert result["fall_rate"] == 0 and result["steady"][0]["joint_speed"] < 0.1
    for row in result["steady"]:
        assert row["velocity"] == pytest.approx(row["command"], abs=0.12)
