"""The collector process: builds the env, then steps it whenever the learner has answered.

It ignores signals to stop, because the learner needs the env's state for its last checkpoint.
"""

import faulthandler
import logging
import pickle
import signal
import traceback
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any, Literal

import torch

from unilab.base.errors import ProcessError, UnilabError
from unilab.base.user_code import StoredCode, enter_run
from unilab.rl.env import VecEnv, shape_of
from unilab.rl.runtime.ring import Ring, RingHandle, finish_work
from unisim import SimError

YOUR_TURN = b""
"""The only message that is sent for each step, in both directions."""

Kind = Literal["job", "ring", "state", "reply", "statistics", "log", "error"]


@dataclass(frozen=True)
class Job:
    """Both functions must pickle. They run in the collector."""

    open_env: Callable[[], VecEnv]
    describe: Callable[[Any], Any]
    log_level: int
    stored_code: StoredCode | None


def send(link: Connection, kind: Kind, content: Any = None) -> None:
    link.send_bytes(pickle.dumps((kind, content)))  # `send` would move tensors to shared memory


def main(link_file: int, ring_file: int) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    faulthandler.enable()
    torch.set_num_threads(1)
    link = Connection(link_file)
    try:
        _collect(link, ring_file)
    except _LearnerGone:
        pass
    except BaseException as error:
        if not isinstance(error, UnilabError | SimError):
            error = ProcessError(f"the collector failed:\n{traceback.format_exc().rstrip()}")
        with suppress(OSError):
            send(link, "error", error)
        raise SystemExit(1) from None


def _collect(link: Connection, ring_file: int) -> None:
    job: Job = pickle.loads(_receive(link))[1]
    for name in ("unilab", "unisim"):
        logging.getLogger(name).setLevel(job.log_level)
        logging.getLogger(name).addHandler(_Forwarder(link))
    if job.stored_code is not None:
        enter_run(job.stored_code)
    with closing(job.open_env()) as env:
        send(link, "reply", (shape_of(env), job.describe(env)))
        handle: RingHandle
        handle, horizon = pickle.loads(_receive(link))[1]
        ring, steps = Ring.open(handle, ring_file), 0
        ring.post_observations(0, env.observations)
        while True:
            finish_work(env.device)
            link.send_bytes(YOUR_TURN)
            while _receive(link) != YOUR_TURN:
                send(link, "reply", env.state_dict())
            with torch.inference_mode():
                ring.post_outcome(steps, env.step(ring[steps].actions))
            steps += 1
            if steps % horizon == 0:
                send(link, "statistics", env.pop_log())


class _LearnerGone(Exception):
    pass


def _receive(link: Connection) -> bytes:
    try:
        return link.recv_bytes()
    except (EOFError, OSError):
        raise _LearnerGone from None


class _Forwarder(logging.Handler):
    def __init__(self, link: Connection) -> None:
        super().__init__()
        self._link = link

    def emit(self, record: logging.LogRecord) -> None:
        send(self._link, "log", (record.name, record.levelno, record.getMessage()))
