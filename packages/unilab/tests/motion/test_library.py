"""A folder or a glob of clips."""

import json
import shutil
from pathlib import Path

import pytest
import torch

import unilab
from unilab.base.errors import ConfigError
from unilab.config.builtin import ROBOTS
from unilab.export.graph import open_session
from unilab.motion.library import clip_files

SHIPPED = ROBOTS.parent / "motions/g1_exercise.npz"
MOTION = "env.commands.motion.params"
FOLDER = "mes [clips] dansés"
ALL = {f"{MOTION}.motion_file": FOLDER}
LENGTHS = {"a_2": 11, "a_10": 21, "b": 7}


@pytest.fixture(autouse=True)
def clips(cli):
    for index, (name, frames) in enumerate(LENGTHS.items()):
        out = Path(FOLDER, "deeper" * (name == "b"), f"{name}.npz")
        cut = ["--frames", 25 * index, 25 * index + frames // 2]  # of 25 a second
        assert cli("motion", "convert", SHIPPED, "--out", out, *cut)[0] == 0
    Path(FOLDER, "._a_2.npz").write_text("what macOS leaves on other disks")


def test_the_tables_are_the_clips_end_to_end_and_no_episode_leaves_its_clip():
    with unilab.make("g1_track", ALL | {"env.num_envs": 64}) as env:
        motion = env.commands["motion"]
        assert motion.clip_names == list(LENGTHS) and len(motion.clip_bodies) == 39
        alone = {f"{MOTION}.motion_file": f"{FOLDER}/a_10.npz", "env.num_envs": 1}
        with unilab.make("g1_track", alone) as single:
            assert torch.equal(single.commands["motion"].clip_bodies, motion.clip_bodies[11:32])
        assert set(motion.clip.tolist()) == {0, 1, 2}
        for _ in range(25):
            before, was_last = motion.clip, motion.frame == motion.last_frame
            step = env.step(torch.zeros(64, env.action_dim))
            ended = step.terminated | step.truncated
            assert ended[was_last].all() and torch.equal(motion.clip[~ended], before[~ended])


def test_a_clip_that_fails_is_drawn_more_often():
    with unilab.make("g1_track", ALL | {"env.num_envs": 2000}) as env:
        motion = env.commands["motion"]
        assert (motion.clip == 2).float().mean() == pytest.approx(7 / 39, abs=0.03)
        motion.failures[35] = 1
        env.reset()
        assert (motion.clip == 2).float().mean() == pytest.approx(0.5 + 3.5 / 39, abs=0.04)


@pytest.mark.parametrize("given", [FOLDER, f"{FOLDER}/**/*.npz"])
def test_a_run_keeps_its_clips_and_scores_each(given, quick, cli, write):
    task = {
        "defaults": ["g1_track"],
        "env": {"commands": {"motion": {"params": {"motion_file": given}}}},
    }
    run = unilab.train(
        write("many.yaml", task), [*quick, "eval.episodes=2", "training.run_dir=run"]
    )
    shutil.rmtree(FOLDER)
    scores = run.evaluate(["eval.env.terminations.motion_lost=null"])["clips"]
    assert {name: s["completion_rate"] for name, s in scores.items()} == dict.fromkeys(LENGTHS, 1)
    cut_short = run.evaluate(["eval.env.episode_length_s=0.2"])["clips"]
    assert [s["completion_rate"] for s in cut_short.values()] == [1, 0, 1]
    assert "By clip:" in cli("eval", "run")[1]
    metadata = open_session((run.path / "policy.onnx").read_bytes()).get_modelmeta()
    assert (
        json.loads(metadata.custom_metadata_map["unilab"])["commands"]["motion"]["clips"] == LENGTHS
    )


def test_from_the_start_an_env_takes_the_clips_in_turn():
    with unilab.make("g1_track", ALL | {"env.num_envs": 2, f"{MOTION}.from_start": True}) as env:
        assert env.commands["motion"].frame.tolist() == [1, 12]
        env.reset()
        assert env.commands["motion"].frame.tolist() == [33, 1]


def test_one_bad_file_is_named_and_no_run_begins(quick):
    Path(FOLDER, "cut off.npz").write_bytes(SHIPPED.read_bytes()[:999])
    with pytest.raises(ConfigError, match=r"cut off\.npz: it is not a whole NPZ file"):
        unilab.train("g1_track", [*quick, f"{MOTION}.motion_file='{FOLDER}'"])
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("given", "words"), [("empty", "has no NPZ file"), ("empty/*.npz", "matches no file")]
)
def test_no_clips_at_all(given, words):
    Path("empty").mkdir()
    with pytest.raises(ConfigError, match=words):
        unilab.make("g1_track", {f"{MOTION}.motion_file": given})


def test_a_run_inside_the_folder_adds_no_clips_and_resumes_on_a_shorter_motion(quick):
    given = [*quick, f"{MOTION}.from_start=true", f"{MOTION}.motion_file='{FOLDER}'"]
    run = unilab.train("g1_track", [*given, f"training.run_dir='{FOLDER}/run'"])
    assert len(clip_files(Path(FOLDER))) == 3
    shorter = [f"{MOTION}.motion_file='{FOLDER}/a_2.npz'", "training.max_env_steps=320"]
    assert "clips" not in run.resume(shorter).summary["eval"]
