"""What a kill, a rival or a container does to a run. See also test_kills.py and test_disks.py."""

import json
import os
import resource
import shutil
from pathlib import Path

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from unilab import ConfigError, process_context
from unilab.rl.memory import require_memory
from unilab.runs import run_folder
from unilab.runs.checkpoints import checkpoints_in, load_latest
from unilab.runs.metrics import read_metrics
from unilab.training import loop, runner

RUN, STEPS = Path("run"), [64, 128, 192, 256]


@pytest.fixture
def train(quick):
    often = "training.checkpoint_interval_s=1e-9"
    return ["train", "task=cartpole", *quick, often, f"training.run_dir={RUN}"]


def killed_before(module, name, cli, command, monkeypatch):
    """Leave the run as it is at the first call of that function."""

    def freeze(*_):
        shutil.copytree(RUN, "frozen")
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(module, name, freeze)
        assert cli(*command)[0] == 130
    shutil.rmtree(RUN)
    Path("frozen").rename(RUN)


def assert_whole():
    assert [row["env_steps"] for row in read_metrics(RUN)] == STEPS
    assert [at.step for at in EventAccumulator(str(RUN)).Reload().Scalars("reward")] == STEPS
    assert (RUN / "summary.json").exists() and not list(RUN.rglob(".*"))


def test_a_run_killed_before_its_record_or_its_first_checkpoint_goes_on(cli, train, monkeypatch):
    killed_before(run_folder, "write_json", cli, train, monkeypatch)
    code, _, errors = cli("resume", RUN)
    assert code == 2 and "same `unilab train` command" in errors
    killed_before(loop, "save_checkpoint", cli, train, monkeypatch)
    assert "resume the run first" in cli("eval", RUN)[2]
    assert cli("resume", RUN)[0] == 0
    assert_whole()
    assert [path.name for path in (RUN / "sources/models").iterdir()] == ["robot"]


def test_a_folder_of_the_users_is_not_taken_for_a_killed_run(cli, train, write):
    theirs = write("run/sources/notes.txt", "mine")
    assert cli(*train)[0] == 2 and theirs.exists()


def test_damaged_files_give_way_or_are_named(cli, train):
    assert cli(*train)[0] == 0
    *_, flipped, empty = checkpoints_in(RUN / "checkpoints")
    weights = torch.load(flipped)["learner"]["actor"]["layers.0.weight"].numpy().tobytes()
    flipped.write_bytes(flipped.read_bytes().replace(weights, bytes(len(weights))))
    empty.write_bytes(b"")
    (RUN / "checkpoints/.step_1.2.partial.pt").touch()
    metrics = RUN / "metrics.jsonl"
    whole = metrics.read_bytes()

    metrics.write_bytes(b"\0\xff\n" + whole)
    code, _, errors = cli("resume", RUN)
    assert code == 2 and "line 1 of" in errors and metrics.read_bytes().endswith(whole)
    metrics.write_bytes(whole[:-20])
    code, _, errors = cli("resume", RUN)
    assert code == 0 and errors.count("is damaged") == 2
    assert_whole()

    shutil.rmtree(RUN / "checkpoints")  # which is no reason to start again, and drop the curves
    assert cli("resume", RUN)[0] == 2
    assert_whole()


def test_overrides_of_a_resume_that_could_not_save_still_count_the_next_time(cli, train):
    assert cli(*train, "algo.target_kl=null", "algo.cooldown=0")[0] == 0
    resume = ["resume", RUN, "training.max_env_steps=320", "algo.learning_rate=0.005"]
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, before[1]))
    try:
        code, _, errors = cli(*resume)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert code == 2 and "step_000000000256.pt: File too large; make room" in errors
    assert load_latest(RUN / "checkpoints")["env_steps"] == 256
    assert cli(*resume)[0] == 0
    assert read_metrics(RUN)[-1]["learner/learning_rate"] == pytest.approx(0.005)


@pytest.mark.parametrize("moment", ["write_json", "export_or_warn"])
def test_a_rival_is_refused_from_the_first_write_to_the_last(moment, cli, train, monkeypatch):
    module, rivals = run_folder if moment == "write_json" else runner, []
    plain = getattr(module, moment)

    def with_rivals(*arguments):
        monkeypatch.setattr(module, moment, plain)
        rivals.extend([cli(*train), cli(*train, "-m", "training.seed=0,1"), cli("resume", RUN)])
        return plain(*arguments)

    monkeypatch.setattr(module, moment, with_rivals)
    assert cli(*train)[0] == 0
    assert [code for code, _, _ in rivals] == [2, 2, 2]
    assert "another process is training" in rivals[1][2]
    assert_whole()


@pytest.fixture
def cgroups(write, monkeypatch):
    """cgroups(the process's own, {file: text}), on a machine of 64 cores"""

    def describe(own, files):
        monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
        monkeypatch.setattr(process_context, "_OWN_CGROUPS", write("own", own))
        monkeypatch.setattr(process_context, "_CGROUPS", Path("fs"))
        for name, text in files.items():
            write(f"fs/{name}", f"{text}\n")

    return describe


V1 = {"cpu/cpu.cfs_period_us": 100000}


@pytest.mark.parametrize(
    ("own", "files", "cores"),
    [
        ("0::/", {"cpu.max": "max 100000"}, 64),
        ("0::/", {"cpu.max": "9000000 100000"}, 64),
        ("0::/", {"cpu.max": "10000 100000"}, 1),
        ("0::/job/step", {"job/cpu.max": "250000 100000", "job/step/cpu.max": "max 100000"}, 3),
        ("2:cpuset:/\n1:cpu,cpuacct:/docker/a:b", V1 | {"cpu/cpu.cfs_quota_us": 400000}, 4),
        ("1:cpu:/", V1 | {"cpu/cpu.cfs_quota_us": -1}, 64),
    ],
)
def test_a_quota_limits_the_usable_cores(own, files, cores, cgroups):
    cgroups(own, files)
    assert process_context.usable_cores() == cores


def test_a_containers_limits_reach_the_physics_the_learner_and_the_buffers(
    cgroups, cli, train, make
):
    cgroups("0::/job/step", {"job/cpu.max": "100000 100000", "job/memory.max": 2**29})
    assert cli(*train, "training.threads=null")[0] == 0
    record = json.loads((RUN / "run_config.json").read_text())
    assert record["threads"] == record["device_resolution"]["learner_threads"] == 1
    assert make("cartpole", envs=64).backend.info.threads == 1
    with pytest.raises(ConfigError, match=r"has 0\.5 GB free"):
        require_memory("it", 2**28, torch.device("cpu"), "keys")
