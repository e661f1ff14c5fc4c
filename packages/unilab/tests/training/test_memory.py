"""Policies with a memory or with eyes: they learn, resume, export and are played."""

import json

import numpy as np
import pytest
import torch
from stand_in import StandInGpu

import unilab
from unilab.base.errors import ConfigError
from unilab.base.process_device import CUDA_LEARNER_CPU_CARRIER_OPT_IN
from unilab.export.graph import open_session
from unilab.rl.stages import Eyes, Memory, Staged
from unilab.runs.checkpoints import load_latest
from unilab.viewing.stages import EnvCount, stage_run

KINDS = ["gru", "lstm"]
CAMERA = [
    "env.scene.ray_sensors.eye={pattern:pinhole,resolution:[5,6],pos:[0,-1,0.3],rpy_deg:[0,0,90]}",
    "env.observations.depth.terms.eye={func:sensor,params:{name:eye},history:2}",
    "algo.actor={groups:[depth,actor],images:{depth:[5,6]}}",
]


@pytest.mark.parametrize("kind", [*KINDS, None])
def test_only_a_policy_with_a_memory_recalls_a_cue(kind, cue):
    run = unilab.train(cue, {"algo.memory": kind})
    recalled = run.summary["eval"]["recalled"]
    assert recalled > 0.95 if kind else recalled < 0.65


@pytest.mark.parametrize(
    "overrides",
    [
        ["algo.memory=gru"],
        ["algo.memory=lstm", *CAMERA],
        ["algo.memory=gru", "algo.actor.func=my_networks.Head"],
    ],
    ids=["gru", "lstm with a camera", "gru before a user's network"],
)
def test_over_1000_steps_with_resets_the_onnx_file_gives_torchs_actions(overrides, quick, write):
    write(
        "my_networks.py",
        """
        import torch

        class Head(torch.nn.Linear):
            def __init__(self, inputs, outputs):
                super().__init__(inputs["memory"], outputs)

            def forward(self, observations):
                return super().forward(observations["memory"])
        """,
    )
    run = unilab.train("cartpole", [*quick, *overrides])
    session, policy = open_session((run.path / "policy.onnx").read_bytes()), run.policy()
    stated = json.loads(session.get_modelmeta().custom_metadata_map["unilab"])["memory"]
    memory, ends, blank_error = np.zeros((4, stated["size"]), np.float32), 0, 0.0
    with run.make() as env:
        env.stagger_episodes()
        for _ in range(1000):
            seen = {
                "observation": torch.cat([env.observations[g] for g in policy.groups], 1).numpy()
            }
            blank, _ = session.run(None, seen | {stated["input"]: 0 * memory})
            action, memory = session.run(["action", stated["output"]], seen | {"memory": memory})
            np.testing.assert_allclose(action, wanted := policy(env.observations), atol=2e-6)
            blank_error = max(blank_error, np.abs(blank - action).max())
            step = env.step(wanted)
            policy.reset(ended := step.terminated | step.truncated)
            memory[ended], ends = 0, ends + int(ended.sum())
    assert ends > 100 and blank_error > 1e-4


@pytest.mark.parametrize("kind", KINDS)
def test_unrolling_is_stepping_with_the_state_cleared_at_each_end(kind):
    torch.manual_seed(0)
    body = Staged(Eyes({"a": 3}, {}, (), 1), Memory(kind, 3, 5), torch.nn.Linear(8, 2))
    inputs, ended = torch.randn(9, 4, 3), torch.rand(9, 4) < 0.3
    first = state = torch.randn(4, body.memory.size)
    for row, ends, unrolled in zip(inputs, ended, body.unroll(inputs, first, ended), strict=True):
        output, state = body.step(row, state)
        torch.testing.assert_close(unrolled, output)
        state = torch.where(ends[:, None], 0, state)


@pytest.mark.parametrize("kind", KINDS)
def test_the_update_replays_the_actions_that_were_taken(kind, cue):
    still = ["algo.learning_rate=1e-12", "algo.target_kl=null", "algo.initial_std=0.01"]
    run = unilab.train(cue, [f"algo.memory={kind}", "training.max_env_steps=4096", *still])
    rows = map(json.loads, (run.path / "metrics.jsonl").read_text().splitlines()[-3:])
    assert [abs(row["learner/kl"]) < 1e-6 for row in rows] == [True] * 3


@pytest.mark.parametrize("kind", KINDS)
def test_a_resume_in_mid_episode_goes_on_bit_for_bit(kind, quick):
    same = [*quick, f"algo.memory={kind}", "algo.cooldown=0"]
    whole = unilab.train("cartpole", same)
    parts = unilab.train("cartpole", [*same, "training.max_env_steps=128"])
    assert load_latest(parts.path / "checkpoints")["ranks"][0]["carried"]["memory"].any()
    parts.resume(["training.max_env_steps=256"])
    ends = [load_latest(run.path / "checkpoints")["learner"] for run in (whole, parts)]
    torch.testing.assert_close(*ends, rtol=0, atol=0)
    parts.resume(["training.max_env_steps=320", "env.num_envs=4"])  # whose episodes start afresh
    with pytest.raises(ConfigError, match=r"algo\.memory_units is fixed"):
        parts.resume(["algo.memory_units=3"])


def test_playing_clears_the_memory_of_the_envs_that_end(quick):
    run = unilab.train("cartpole", [*quick, "algo.memory=gru"])
    with stage_run(run._folder, [], EnvCount(2, 1)) as stage:
        stage.env.episode_step[0] = stage.env.max_episode_steps - 1
        stage.step()
        assert stage.policy._memory.any(1).tolist() == [False, True]
        with pytest.raises(ValueError, match="remembers 2 envs"):
            stage.policy({"actor": stage.env.observations["actor"][:1]})
        stage.reset()
        assert stage.policy._memory is None
        with pytest.raises(TypeError, match="recall"):
            stage.policy.network(stage.env.observations["actor"])


@pytest.mark.parametrize("carrier", ["cuda", "cpu"])
def test_a_memory_a_teacher_a_warm_start_and_rays_on_a_stand_in_gpu(carrier, quick, monkeypatch):
    monkeypatch.setenv(CUDA_LEARNER_CPU_CARRIER_OPT_IN, "1")
    devices = ["training.device=cuda", f"training.collector_tensor_device={carrier}"]
    late = "env.scene.ray_sensors.eye={delay_s:[0,0.1],noise_std:0.1,dropout:0.1,level:true}"
    same = [*quick, *devices, *CAMERA, late, "algo.memory=lstm", "training.max_env_steps=128"]
    with StandInGpu().installed():
        unilab.train("cartpole", [*same, "training.run_dir=first"])
        student = ["algo=distill", "algo.teacher=first", "training.init_from=first"]
        run = unilab.train("cartpole", [*same, *student])
        assert run.resume([*devices, "training.max_env_steps=192"]).summary["policy"]


@pytest.mark.parametrize("algo", ["ppo", "appo", "sac"])
def test_every_learner_trains_and_exports_an_encoder(algo, quick):
    run = unilab.train("cartpole", [*quick, f"algo={algo}", *CAMERA])
    assert run.summary["policy"] == "policy.onnx"  # which is only written if it equals torch's


@pytest.mark.parametrize(
    ("override", "words"),
    [
        ("algo.actor.images.depth=[6,5]", r"has the resolution \[5, 6\]"),
        ("algo.actor.images.actor=[2,2]", "5 numbers, which are no images of 2 by 2"),
        ("algo.actor.images.dpeth=[5,6]", "does not read 'dpeth'"),
        ("algo.symmetry=true", "a memory or an image cannot be tied"),
    ],
)
def test_a_wrong_image_is_refused_by_name(override, words, quick):
    with pytest.raises(ConfigError, match=words):
        unilab.train("cartpole", [*quick, *CAMERA, override])
