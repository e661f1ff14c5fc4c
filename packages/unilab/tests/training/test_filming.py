import os
from pathlib import Path

import pytest
import torch

from unilab.runs.checkpoints import load_latest
from unilab.training import filming


@pytest.fixture
def train(cli, quick):
    def run(folder, *overrides):
        code, _, errors = cli(
            "train", "task=cartpole", *quick, f"training.run_dir={folder}", *overrides
        )
        assert code == 0 and Path(folder, "summary.json").exists(), errors
        return errors, load_latest(Path(folder, "checkpoints"))["learner"]["actor"]

    return run


@pytest.mark.slow
def test_training_films_itself_with_a_gl_back_end_that_it_finds(train, opengl, monkeypatch):
    imageio_ffmpeg = pytest.importorskip("imageio_ffmpeg")
    monkeypatch.delenv("MUJOCO_GL", raising=False)
    errors, _ = train("run", "training.video_interval_steps=100", "training.keep_checkpoints=1")
    assert "some are left out" in errors  # the one at 256 steps
    (video,) = Path("run/videos").iterdir()
    assert video.name == "step_000000000128.mp4"
    assert imageio_ffmpeg.count_frames_and_secs(video)[0] == 150
    assert "MUJOCO_GL" not in os.environ


def test_a_failed_render_neither_ends_nor_changes_training(train, monkeypatch):
    _, plain = train("plain")
    assert not Path("plain/videos").exists()
    monkeypatch.setenv("MUJOCO_GL", "disable")
    errors, filmed = train("run", "training.video_interval_steps=100")
    assert "training goes on: no OpenGL back end works" in errors and "libosmesa6" in errors
    assert list(Path("run/videos").iterdir()) == []
    torch.testing.assert_close(filmed, plain, rtol=0, atol=0)


def test_a_render_that_hangs_is_given_up(train, monkeypatch):
    monkeypatch.setattr(filming, "PATIENCE_S", 0.0)
    errors, _ = train("run", "training.video_interval_steps=128")
    assert "it took over" in errors and list(Path("run/videos").iterdir()) == []


def test_the_gl_back_end_is_chosen_though_mujoco_is_imported_already(make, opengl, monkeypatch):
    from unisim import Playback, Reading, playback

    env = make("cartpole", envs=1)
    monkeypatch.delenv("MUJOCO_GL", raising=False)
    usual = playback._GL_BY_PLATFORM
    first_fails = {platform: ("no_such_back_end", *names) for platform, names in usual.items()}
    monkeypatch.setattr(playback, "_GL_BY_PLATFORM", first_fails)
    with Playback(env.plan, [0], 32, 24) as drawing:
        assert drawing.render(env.bridge.read(Reading.QPOS).numpy()).std() > 0
    assert "MUJOCO_GL" not in os.environ
