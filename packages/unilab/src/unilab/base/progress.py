"""Progress bars, on standard error. In a log file they write a line now and then."""

import io
import sys
import threading
from typing import NoReturn

from tqdm import tqdm

tqdm.set_lock(threading.RLock())  # its own is a semaphore in /dev/shm, which a kill can leave there


def say(line: str) -> None:
    """Above any bar."""
    tqdm.write(line, file=sys.stderr)


class _Lines(io.StringIO):
    """Each redrawing of a bar as a line of its own."""

    def write(self, text: str) -> int:
        if text.strip():
            print(text.strip(), file=sys.stderr, flush=True)
        return len(text)


def progress_bar(
    description: str,
    total: int,
    done: int = 0,
    unit: str = "steps",
    keep: bool = False,
    shown: bool = True,
) -> "tqdm[NoReturn]":
    at_a_terminal = sys.stderr.isatty()
    live = at_a_terminal or "ipykernel" in sys.modules  # a notebook redraws a line too
    return tqdm(
        desc=description,
        total=total,
        initial=done,
        unit=f" {unit}",
        unit_scale=True,
        bar_format="{desc} {percentage:3.0f}%|{bar}| {rate_noinv_fmt}, {remaining} left{postfix}",
        mininterval=0.2 if live else 10,
        maxinterval=30,
        dynamic_ncols=at_a_terminal,
        ncols=None if at_a_terminal or not live else 80,
        leave=keep,
        disable=not (shown and (live or keep)),
        file=sys.stderr if live else _Lines(),
    )
