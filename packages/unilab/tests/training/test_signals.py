"""Stopping, dying and running out of memory, with real processes and real signals."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from processes import (
    PATIENCE_S,
    UNILAB,
    children_of,
    is_gone,
    started,
    wait_for_training,
    wait_until,
)

from unilab.runs.checkpoints import load_latest
from unilab.training import loop, stopping

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")

ENDLESS = [
    *UNILAB,
    "train",
    "task=cartpole",
    "env.num_envs=8",
    "algo.horizon=8",
    "training.max_env_steps=1000000000",
    "training.run_dir=run",
    "eval.episodes=2",
    "eval.env.episode_length_s=0.1",
]
PROMPTLY_S = 10


@pytest.fixture(autouse=True)
def no_shared_memory_is_left():
    before = set(Path("/dev/shm").iterdir())
    yield
    assert set(Path("/dev/shm").iterdir()) <= before


@pytest.mark.parametrize(
    ("algo", "number"), [("ppo", signal.SIGTERM), ("appo", signal.SIGINT), ("sac", signal.SIGHUP)]
)
def test_pitfall_24_a_signal_saves_and_the_run_resumes(algo, number, cli):
    with started([*ENDLESS, f"algo={algo}"]) as process:
        wait_for_training(process, "run")
        workers = children_of(process)
        assert len(workers) == (algo != "ppo")
        os.killpg(process.pid, number)  # as a terminal does
        for pid in workers:
            os.kill(pid, number)  # as a cluster's scheduler does
        assert process.wait(PROMPTLY_S) == 128 + number
    assert all(map(is_gone, workers))
    assert "unilab resume" in process.errors() and "Traceback" not in process.errors()
    steps = load_latest(Path("run/checkpoints"))["env_steps"]
    assert steps >= 128
    assert cli("resume", "run", f"training.max_env_steps={steps + 64}")[0] == 0
    assert load_latest(Path("run/checkpoints"))["env_steps"] == steps + 64


def test_a_relayed_signal_is_the_same_request_and_a_later_one_does_not_wait(monkeypatch):
    with stopping.as_command(0), stopping.stop_requests() as requests:
        for _ in range(2):
            signal.raise_signal(signal.SIGTERM)
        assert requests == [signal.SIGTERM]
        monkeypatch.setattr(stopping, "ECHO_S", 0.0)
        with pytest.raises(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)


def test_a_signal_during_the_last_save_is_not_lost(cli, quick, monkeypatch):
    def save(folder, content, keep, plain=loop.save_checkpoint):
        if content["env_steps"]:
            signal.raise_signal(signal.SIGTERM)
        plain(folder, content, keep)

    monkeypatch.setattr(loop, "save_checkpoint", save)
    assert cli("train", "task=cartpole", *quick, "training.run_dir=run")[0] == 143
    assert cli("resume", "run")[0] == 0 and Path("run/summary.json").exists()


def test_pitfall_24_the_collector_dies_with_a_killed_learner():
    with started([*ENDLESS, "algo=appo"]) as process:
        wait_for_training(process, "run")
        (collector,) = children_of(process)
        process.kill()
        wait_until(lambda: is_gone(collector), PROMPTLY_S)
    assert "Traceback" not in process.errors()


def test_pitfall_23_a_killed_collector_ends_the_run():
    with started([*ENDLESS, "algo=sac"]) as process:
        wait_for_training(process, "run")
        os.kill(*children_of(process), signal.SIGKILL)
        assert process.wait(PROMPTLY_S) == 1
    assert "the collector was ended by signal 9" in process.errors()


def test_pitfall_23_a_terms_exception_ends_the_run_with_its_traceback(write):
    write(
        "my_terms.py",
        """
        from pathlib import Path

        def brittle(env):
            if Path("now").exists():
                raise KeyError("out of the blue")
            return env.actions.current[:, 0]
        """,
    )
    term = "env.rewards.brittle={func:my_terms.brittle,weight:1}"
    with started([*ENDLESS, "algo=appo", term]) as process:
        wait_for_training(process, "run")
        Path("now").touch()
        assert process.wait(PROMPTLY_S) == 1
    assert 'my_terms.py", line 6, in brittle' in process.errors()
    assert "KeyError: 'out of the blue'" in process.errors()


def test_pitfall_25_a_replay_buffer_that_cannot_fit_is_refused_with_its_size():
    command = [*ENDLESS, "algo=sac", "algo.replay_steps=2000000000"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S)
    assert result.returncode == 2 and not Path("run").exists()
    assert "16,000,000,000 steps" in result.stderr and " GB" in result.stderr
    assert "algo.replay_steps" in result.stderr and "Traceback" not in result.stderr


def test_pitfall_25_so_is_a_batch(cli):
    huge = ["algo.horizon=100000", "env.num_envs=4096", "algo.minibatches=1"]
    code, _, err = cli("train", "task=cartpole", *huge)
    assert code == 2 and "409,600,000 samples" in err and " GB" in err
    assert not Path("runs").exists()


@pytest.mark.parametrize("library", ["libc10", "libmujoco"])
def test_ctrl_c_while_a_library_loads_gives_no_traceback(library):
    with started(ENDLESS) as process:
        maps = Path(f"/proc/{process.pid}/maps")
        wait_until(lambda: library in maps.read_text())
        process.send_signal(signal.SIGINT)
        assert process.wait(PROMPTLY_S) == 130
    assert "Traceback" not in process.errors()
