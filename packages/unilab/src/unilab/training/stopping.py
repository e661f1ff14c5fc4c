"""Ctrl-C, SIGTERM and SIGHUP ask the training loop to save and stop. A later one does not wait.

That holds in the command alone. A program that calls unilab keeps its own handlers.
"""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from types import FrameType

ECHO_S = 1.0
"""Signals this close are one request: a scheduler signals every process, and torchrun relays it."""


command_start: ContextVar[float | None] = ContextVar("command_start", default=None)
"""`time.monotonic()` at the start of the command that is running, if any is."""


@contextmanager
def as_command(started: float) -> Iterator[None]:
    token = command_start.set(started)
    try:
        yield
    finally:
        command_start.reset(token)


class Stopped(BaseException):
    """A signal has stopped training, which has saved. Like Ctrl-C, it also ends a sweep."""

    def __init__(self, signal_number: int, run: Path | None, env_steps: int) -> None:
        super().__init__(f"stopped and saved at {env_steps:,} env steps")
        self.signal_number = signal_number
        self.run = run


@contextmanager
def stop_requests() -> Iterator[list[int]]:
    """Yields a list that gains a signal's number when one comes."""
    requests: list[int] = []
    first_at = 0.0

    def request(number: int, frame: FrameType | None) -> None:
        nonlocal first_at
        if not requests:
            first_at = time.monotonic()
            requests.append(number)
        elif time.monotonic() - first_at > ECHO_S:
            raise KeyboardInterrupt

    is_main = threading.current_thread() is threading.main_thread()
    catchable = is_main and command_start.get() is not None
    numbers: tuple[int, ...] = (signal.SIGINT, signal.SIGTERM) if catchable else ()
    if catchable and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
        numbers += (signal.SIGHUP,)
    before = {number: signal.signal(number, request) for number in numbers}
    try:
        yield requests
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
