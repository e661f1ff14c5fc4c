"""Ctrl-C and SIGTERM ask the training loop to save and stop. A second signal does not wait."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType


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

    def request(number: int, frame: FrameType | None) -> None:
        if requests:
            raise KeyboardInterrupt
        requests.append(number)

    catchable = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if catchable else ()
    before = {number: signal.signal(number, request) for number in numbers}
    try:
        yield requests
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
