from pathlib import Path

import numpy as np
import pytest

from unilab.base.errors import ConfigError
from unilab.config.builtin import built_in_tasks, demo_files
from unilab.runs.run_folder import RunFolder
from unilab.training.evaluation import evaluate
from unilab.viewing import demos
from unilab.viewing.stages import EnvCount, stage_demo, stage_run

JOBS = {
    "cartpole": lambda s: s["upright_share"] > 0.7,
    "go2_walk": lambda s: s["velocity_error"] < 0.2 and s["fall_rate"] == 0,
    "go2_rough": lambda s: s["velocity_error"] < 0.25 and s["fall_rate"] < 0.2,
    "go2_course": lambda s: s["success_rate"] > 0.8,
    "go2_depth": lambda s: s["success_rate"] > 0.75,
    "g1_walk": lambda s: s["velocity_error"] < 0.25 and s["alternating_steps"] > 0.9,
    "g1_track": lambda s: s["completion_rate"] > 0.8 and s["body_position_error"] < 0.08,
    "tool_lift": lambda s: s["success_rate"] > 0.8,
    "tool_place": lambda s: s["success_rate"] > 0.6,
    "hand_reorient": lambda s: s["goals_in_a_row"] > 3,
    "hand_turn": lambda s: s["success_rate"] > 0.8 and s["turns"] > 2,
}


@pytest.mark.parametrize("task", built_in_tasks())
def test_each_shipped_policy_does_its_job(task):
    envs = {"go2_rough": 48, "go2_course": 16, "go2_depth": 16}.get(task, 6)  # for rare falls
    with stage_demo(task, ["training.threads=1"], EnvCount(envs, envs)) as show:
        scores = evaluate(show.cfg, show.env, show.policy)
    assert JOBS[task](scores) and not scores["diverged"], scores


@pytest.mark.parametrize("path", demo_files().values(), ids=demo_files())
def test_a_demo_is_small_plain_data_without_paths(path):
    assert path.stat().st_size < 150_000
    with np.load(path, allow_pickle=False) as archive:
        assert {archive[name].dtype.kind for name in archive} <= set("fiU")
        assert "/" not in archive["about"].item()


def test_a_demo_generates_only_the_tools_that_it_shows(tmp_path, monkeypatch):
    monkeypatch.setenv("UNILAB_CACHE_DIR", str(tmp_path))
    with stage_demo("tool_lift", [], EnvCount(None, 3)) as show:
        assert len(set(show.env.variant_of_env)) == 3
    assert len(list(tmp_path.rglob("*.xml"))) == 3


@pytest.mark.parametrize(("widths", "within"), [("[5]", 0), ("[224,224]", 1e-3)])
def test_a_packed_run_acts_as_the_run_does(cli, quick, tmp_path, monkeypatch, widths, within):
    cli("train", "task=cartpole", *quick, f"algo.actor_hidden={widths}", "training.run_dir=run")
    run = RunFolder.open(Path("run"))
    packed = demos.pack_demo(run, tmp_path)
    monkeypatch.setattr(demos, "demo_files", lambda: {"cartpole": packed})
    with stage_run(run, [], EnvCount(2, 2)) as a, stage_demo("cartpole", [], EnvCount(2, 2)) as b:
        actions = a.policy(a.env.observations)
        assert actions.any() and packed.stat().st_size < 150_000
        assert (actions - b.policy(a.env.observations)).abs().max() <= within * actions.abs().max()

    stronger = "env.actions.joint_torque.params.scale=20"
    cli("train", "task=cartpole", *quick, stronger, "training.run_dir=other")
    with pytest.raises(ConfigError, match="scale"):
        demos.pack_demo(RunFolder.open(Path("other")), tmp_path)
