"""Real disks that are full or read-only, for every verb that writes.

The first test runs the others in a mount namespace of their own, where they may mount small disks.
"""

import json
import os
import shutil
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest

from unilab.config.builtin import robot_files
from unilab.runs.checkpoints import checkpoints_in, load_checkpoint
from unilab.runs.metrics import read_metrics

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="mounts")]

PRIVATE = ["unshare", "--map-root-user", "--mount", "--propagation=private"]
OUTSIDE = "UNILAB_TEST_OUTER_MOUNTS"
FULL, READ_ONLY = "No space left on device", "Read-only file system"
TRAIN = ["train", "task=cartpole", "algo.actor_hidden=[8]", "algo.critic_hidden=[8]"]


def mounts():
    return str(Path("/proc/self/ns/mnt").readlink())


def is_inside():
    return os.environ.get(OUTSIDE, mounts()) != mounts()


def test_in_a_private_mount_namespace():
    if is_inside() or not shutil.which("unshare") or subprocess.call([*PRIVATE, "true"]):
        pytest.skip("cannot make a mount namespace")
    command = [*PRIVATE, sys.executable, "-m", "pytest", "-m", "slow", "--basetemp=inner", __file__]
    assert subprocess.call(command, env=os.environ | {OUTSIDE: mounts()}) == 0


@pytest.fixture
def disk():
    """disk("size=8k") sets the options of a tmpfs at disk/, or at the folder that it is given"""
    if not is_inside():
        pytest.skip("test_in_a_private_mount_namespace runs it")
    mounted = set()

    def mount(options, folder="disk"):
        Path(folder).mkdir(exist_ok=True)
        options = f"remount,{options}" if folder in mounted else options
        subprocess.run(["mount", "-t", "tmpfs", "-o", options, "tmpfs", folder], check=True)
        mounted.add(folder)

    mount("size=8m")
    yield mount
    subprocess.run(["umount", "--lazy", *mounted], check=True)


def leave_free(kb):
    Path("disk/ballast").write_bytes(bytes(shutil.disk_usage("disk").free - 1024 * kb))


def contents():
    return {
        path: path.read_bytes()
        for path in Path("disk").rglob("*")
        if path.is_file() and path.stat().st_size
    }


def assert_refused(result, cause):
    code, _, errors = result
    last = errors.splitlines()[-1]
    assert code == 2 and "Traceback" not in errors, errors
    assert last.startswith("error: cannot write ") and "disk" in last and f"{cause}; " in last


def test_a_disk_that_fills_at_any_write_of_a_training_costs_no_checkpoint(disk, cli, quick):
    run, refused = Path("disk/run"), set()
    train = [*TRAIN, *quick, "training.checkpoint_interval_s=1e-9", f"training.run_dir={run}"]
    for kb in count(0, 4):
        leave_free(kb)
        result = cli(*train)
        Path("disk/ballast").unlink()
        if result[0] == 0 and "policy.onnx was not written" not in result[2]:
            break
        if result[0]:
            assert_refused(result, FULL)
            refused.add(result[2].rpartition("/run/")[2][:6])
        assert all(map(load_checkpoint, checkpoints_in(run / "checkpoints")))
        assert not list(run.rglob(".*"))
        code, _, errors = cli(*(["resume", run] if (run / "run_config.json").exists() else train))
        assert code == 0 and (run / "policy.onnx").exists(), errors
        assert [row["env_steps"] for row in read_metrics(run)] == [64, 128, 192, 256]
        shutil.rmtree(run)
    assert refused == {"source", "run_co", "checkp", "events", "metric", "summar"}


@pytest.fixture
def run(disk, cli, quick):
    assert cli(*TRAIN, *quick, "training.run_dir=disk/run")[0] == 0


@pytest.mark.parametrize("cause", [FULL, READ_ONLY])
def test_every_verb_says_what_it_cannot_write_and_works_once_it_can(
    cause, disk, run, cli, quick, write, opengl, subtests
):
    wedge = write(
        "wedge.obj", "v 0 0 0\nv .1 0 0\nv 0 .1 0\nv 0 0 .1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4"
    )
    clip = robot_files()["g1"].parent.parent / "motions/g1_exercise.npz"
    film = ["play", "disk/run", "--seconds", 0.1, "--width", 64, "--video"]
    commands = [
        [*TRAIN, *quick, "training.run_dir=disk/new"],
        [*TRAIN, *quick, "-m", "training.seed=0,1", "training.run_dir=disk/sweep"],
        ["export", "disk/run"],
        ["resume", "disk/run", "training.max_env_steps=320"],
        ["plot", "disk/run", "--out", "disk/plot.svg"],
        *([*film, f"disk/video.{kind}"] for kind in ("mp4", "webm", "gif")),
        ["tools", "generate", "--count", 2, "--out", "disk/generated"],
        ["tools", "import", wedge, "--out", "disk/imported"],
        ["init", "builtin:go2", "--out", "disk/project"],
        ["motion", "convert", clip, "--out", "disk/clip.npz"],
    ]
    leave_free(0) if cause == FULL else disk("ro")
    before = contents()
    for command in commands:
        with subtests.test(str(command)):
            assert_refused(cli(*command), cause)
            assert contents() == before
    code, output, _ = cli("eval", "disk/run", "--json")
    assert code == 0 and json.loads(output)["env_steps"] == 256

    disk("rw,size=16m")
    for command in commands:
        with subtests.test(f"again {command}"):
            code, _, errors = cli(*command)
            assert code == 0, errors


@pytest.mark.parametrize("algo", ["ppo", "sac"])
def test_training_needs_no_room_in_dev_shm(algo, disk, cli, quick):
    disk("size=4k", "/dev/shm")
    Path("/dev/shm/ballast").write_bytes(bytes(4096))
    code, _, errors = cli(*TRAIN, *quick, f"algo={algo}", "env.num_envs=64")
    assert code == 0, errors
