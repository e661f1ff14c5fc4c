"""Real commands in real processes."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

PATIENCE_S = 120
UNILAB = [sys.executable, "-m", "unilab"]


def wait_until(condition, seconds=PATIENCE_S):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"still waiting after {seconds} s"
        time.sleep(0.05)


def heed_signals():
    """Tests that run in the background or under nohup would pass on that these are ignored."""
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


@contextmanager
def started(command, cwd=None, **variables):
    """The process leads a group, as under a shell. Its `errors()` is its standard error so far."""
    path = Path(cwd or "", f"stderr-{time.monotonic_ns()}.txt").absolute()
    with path.open("w") as file:
        process = subprocess.Popen(
            list(map(str, command)),
            cwd=cwd,
            env=os.environ | {name: str(value) for name, value in variables.items()},
            stdout=subprocess.DEVNULL,
            stderr=file,
            process_group=0,
            preexec_fn=heed_signals,
        )
    process.errors = path.read_text
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def wait_for_training(process, run):
    def has_logged():
        assert process.poll() is None, process.errors()
        metrics = Path(run, "metrics.jsonl")
        return metrics.exists() and metrics.read_text().count("\n") >= 3

    wait_until(has_logged)


def children_of(process):
    tasks = Path(f"/proc/{process.pid}/task").iterdir()
    return [int(pid) for task in tasks for pid in (task / "children").read_text().split()]


def is_gone(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except OSError:
        return True


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
