"""ADR-0019 through the real command: P3, P5, P7 and P9, for every learner and verb."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from stand_in import StandInGpu

from unilab.cli.main import main
from unilab.process_context import CUDA_LEARNER_CPU_CARRIER_OPT_IN as VARIABLE

pytestmark = pytest.mark.contract

FORBIDDEN = ["training.device=cuda:0", "training.collector_tensor_device=cpu"]
TINY = [
    "task=cartpole",
    "env.num_envs=8",
    "algo.horizon=8",
    "training.max_env_steps=128",
    "eval.episodes=2",
    "eval.env.episode_length_s=0.1",
]
without_gpu = pytest.mark.skipif(torch.cuda.is_available(), reason="this machine has a GPU")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("placement") / "run"
    assert main(["train", *TINY, f"training.run_dir={folder}"]) == 0
    return folder


@pytest.fixture(params=["ppo", "appo", "sac", "resume", "eval", "play", "bench"])
def command(request, run):
    return {
        "resume": ["resume", run, "training.max_env_steps=1000"],
        "eval": ["eval", run],
        "play": ["play", run, "--video", "out.mp4"],
        "bench": ["bench"],
    }.get(request.param, ["train", f"algo={request.param}"])


def record_of(folder):
    return json.loads(Path(folder, "run_config.json").read_text())


def test_p3_p5_the_ban_is_reported_before_anything_starts(command, cli, monkeypatch):
    def start(*arguments, **options):
        raise AssertionError("a process or a backend was started")

    monkeypatch.setattr("subprocess.Popen", start)
    monkeypatch.setattr("unilab.envs.manager_based_rl_env.create_backend", start)
    code, out, err = cli(*command, *FORBIDDEN)
    assert (code, out) == (2, "") and "auto or cuda" in err and VARIABLE in err
    assert "no CUDA device" not in err and not list(Path().iterdir())


@without_gpu
def test_p6_with_the_variable_nothing_falls_back_to_the_cpu(command, cli, monkeypatch):
    monkeypatch.setenv(VARIABLE, "1")
    code, _, err = cli(*command, *FORBIDDEN)
    assert code == 2 and "no CUDA device" in err and not list(Path().iterdir())


@without_gpu
@pytest.mark.parametrize(("value", "text"), [("", VARIABLE), ("on", "no CUDA device")])
def test_the_same_in_a_process_of_its_own(value, text):
    result = subprocess.run(
        [sys.executable, "-m", "unilab", "train", "algo=sac", *FORBIDDEN],
        env={**os.environ, VARIABLE: value},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 2 and text in result.stderr and "Traceback" not in result.stderr


@pytest.mark.parametrize("multirun", [[], ["--multirun", "training.seed=0,1"]])
@pytest.mark.parametrize(
    "attempt",
    [
        "training.allow_cpu_carrier_with_cuda_learner=true",
        f"+{VARIABLE}=1",
        f"+hydra.job.env_set.{VARIABLE}=1",
        f"hydra.job.env_set={{{VARIABLE}:'1'}}",
        "+hydra.job.env_set.ANOTHER_VARIABLE=1",
        "task=mine.yaml",
    ],
)
def test_p7_no_key_lifts_the_ban(attempt, multirun, cli, write):
    write("mine.yaml", {"defaults": ["cartpole"], "hydra": {"job": {"env_set": {VARIABLE: "1"}}}})
    code, _, err = cli("train", *multirun, attempt, *FORBIDDEN)
    assert code == 2 and ("unknown key" in err or "ADR-0019" in err), err
    assert VARIABLE not in os.environ and not Path("runs").exists()


@pytest.mark.parametrize(
    ("job", "message"), [({"env_set": {VARIABLE: "1"}}, "no config key"), ({}, "sweeper.params")]
)
def test_p7_nor_does_a_config_file_of_hydras(job, message, cli, write):
    """Its `params` would put the forbidden value in a job after the sweep's own check."""
    settings = {"job": job, "sweeper": {"params": {"+training.collector_tensor_device": "cpu"}}}
    text = f"# @package _global_\n{json.dumps({'hydra': settings})}"
    folder = write("conf/hydra/extra/mine.yaml", text).parents[2]
    hydra = [f"hydra.searchpath=[file://{folder}]", "+hydra/extra=mine"]
    code, _, err = cli("train", "-m", *TINY, FORBIDDEN[0], "training.seed=0,1", *hydra)
    assert code == 2 and message in err, err


def test_p7_one_forbidden_job_stops_a_sweep_before_it_starts(cli):
    code, _, err = cli("train", "-m", *TINY, "training.device=cpu,cuda", FORBIDDEN[1])
    assert code == 2 and "ADR-0019" in err and not Path("runs").exists()


def test_p9_the_record_of_a_cpu_run(run):
    record = record_of(run)
    assert record["device_resolution"]["collector_tensor"] == "cpu"
    assert record["staging_policy"] == "cpu_no_device_transfer"
    assert record["backend_transfer"] == "host_zero_copy"


@pytest.mark.parametrize(
    ("knob", "carrier", "staging", "transfer"),
    [
        ("auto", "cuda:0", "cuda_no_host_boundary", "packed_pinned_copies"),
        ("cpu", "cpu", "cpu_ring_explicit_learner_actor_h2d_action_d2h", "host_zero_copy"),
    ],
)
def test_p9_the_record_of_a_run_on_a_stand_in_gpu(
    knob, carrier, staging, transfer, cli, monkeypatch
):
    monkeypatch.setenv(VARIABLE, "1")
    devices = ["training.device=cuda", f"training.collector_tensor_device={knob}"]
    with StandInGpu().installed():
        assert cli("train", *TINY, *devices, "training.run_dir=run")[0] == 0
        assert cli("resume", "run", *devices, "training.max_env_steps=256")[0] == 0
    record = record_of("run")
    assert record["device_resolution"]["learner"] == "cuda:0"
    assert record["device_resolution"]["collector_tensor"] == carrier
    assert (record["staging_policy"], record["backend_transfer"]) == (staging, transfer)

    # The run does not remember its devices, so it carries on wherever it is taken.
    assert cli("resume", "run", "training.max_env_steps=384")[0] == 0
    assert record_of("run")["staging_policy"] == "cpu_no_device_transfer"
