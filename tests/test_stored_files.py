"""What users stored with any release still opens whole. tests/stored/ has a folder for each.

Never edit those files to make a test pass: write a migration.
"""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch

import unilab
from unilab.cli.main import main

pytestmark = pytest.mark.contract

RELEASES = sorted(Path(__file__).with_name("stored").iterdir())
ALGOS = ("ppo", "appo", "sac")
ON_THE_MOTION = ["env.num_envs=1", "env.commands.motion.params.motion_file=motion.npz"]


@pytest.fixture(autouse=True, params=RELEASES, ids=lambda folder: folder.name)
def in_a_copy(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(request.param, tmp_path / "moved"))
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    sys.modules.pop("my_terms", None)


def read(path):
    return json.loads(Path(path).read_text())


def policy(path):
    """Its actions for fixed observations, and its contract."""
    session = onnxruntime.InferenceSession(path)
    seen = np.random.default_rng(0).normal(size=(5, session.get_inputs()[0].shape[1]))
    (actions,) = session.run(None, {"observation": seen.astype(np.float32)})
    return actions, json.loads(session.get_modelmeta().custom_metadata_map["unilab"])


def leaves(value, key=""):
    if not isinstance(value, dict | list):
        return {key: value}
    parts = value.items() if isinstance(value, dict) else enumerate(value)
    return {k: v for name, part in parts for k, v in leaves(part, f"{key}.{name}").items()}


def assert_holds(new, old):
    """Later releases may add fields."""
    new, old = leaves(new), leaves(old)
    near = {k: pytest.approx(v, 1e-3, 1e-4) for k, v in old.items() if isinstance(v, float)}
    assert {key: new.get(key) for key in old} == old | near


@pytest.mark.parametrize("run", ALGOS)
def test_a_run_scores_exports_plots_and_trains_on_as_it_did(run, capsys):
    shutil.rmtree("task")  # a run needs nothing outside its folder
    Path("motion.npz").unlink()
    summary, metrics = read(f"{run}/summary.json"), Path(run, "metrics.jsonl").read_text()

    assert main(["eval", run, "--json"]) == 0
    scores = json.loads(capsys.readouterr().out)
    assert_holds(scores, summary["eval"])

    assert main(["export", run, "--out", "again.onnx"]) == 0
    (actions, contract), (then, promised) = policy("again.onnx"), policy(f"{run}/policy.onnx")
    assert np.ptp(then) > 1e-3 and actions == pytest.approx(then, abs=1e-5)
    assert_holds(contract, promised)

    steps = summary["env_steps"] + 32
    assert main(["resume", run, f"training.max_env_steps={steps}"]) == 0
    assert "afresh" not in capsys.readouterr().err
    assert read(f"{run}/summary.json")["env_steps"] == steps
    assert Path(run, "metrics.jsonl").read_text().startswith(metrics)
    assert main(["plot", run]) == 0


def test_a_task_file_gives_the_env_that_it_gave():
    record = read("ppo/run_config.json")
    then = record["config"]["env"]
    with unilab.make("task/hills.yaml", ["env.num_envs=2"]) as env:
        assert env.step(torch.zeros(2, env.action_dim)).valid.all()
        assert env.observer.term_sizes == record["layout"]["observations"]
        then["scene"]["entities"]["robot"]["source"] = str(Path("pup.urdf").resolve())
        assert_holds(env.cfg.model_dump(mode="json"), then)


def test_a_motion_file_gives_its_frames_and_its_csv_gives_that_file():
    stored = dict(np.load("motion.npz"))
    with unilab.make("g1_track", ON_THE_MOTION) as env:
        played = env.commands["motion"].clip_joints.numpy()
    assert played == pytest.approx(np.hstack([stored["joint_pos"], stored["joint_vel"]]), abs=1e-4)

    options = ["--fps", "30", "--quat-order", "wxyz", "--joints", "model", "--force"]
    assert main(["motion", "convert", "motion.csv", *options]) == 0
    again = np.load("motion.npz")
    assert_holds({k: again[k].tolist() for k in again}, {k: v.tolist() for k, v in stored.items()})


def raise_in_text(path):
    text = path.read_text()
    path.write_text(text.replace('"format": 1', '"format": 99').replace("format: 1", "format: 99"))


def raise_in_checkpoint(path):
    torch.save(torch.load(path) | {"format": 99}, path)


def raise_in_motion(path):
    np.savez(path, **dict(np.load(path)) | {"unilab_format": 99})


@pytest.mark.parametrize(
    ("pattern", "make_newer", "command"),
    [
        ("ppo/run_config.json", raise_in_text, ["eval", "ppo"]),
        ("ppo/checkpoints/*.pt", raise_in_checkpoint, ["resume", "ppo"]),
        ("ppo/summary.json", raise_in_text, ["plot", "ppo"]),
        ("ppo/metrics.jsonl", raise_in_text, ["plot", "ppo"]),
        ("task/hills.yaml", raise_in_text, ["train", "task=task/hills.yaml"]),
        ("motion.npz", raise_in_motion, ["train", "task=g1_track", *ON_THE_MOTION]),
    ],
)
def test_a_newer_format_is_refused_by_name(pattern, make_newer, command, capsys):
    (path,) = Path().glob(pattern)
    make_newer(path)
    assert main(command) == 2
    message = capsys.readouterr().err
    assert path.name in message and "format 99" in message and "upgrade unilab" in message
