"""The `unilab` command's entry point. It imports nothing of ours until Ctrl-C is seen to."""

import os
import signal
from types import FrameType


def _interrupt(number: int, frame: FrameType | None) -> None:
    """A library that is interrupted while it loads may crash, or report some other error."""
    while frame is not None:
        if frame.f_code.co_filename.startswith("<frozen importlib"):
            os._exit(128 + number)
        frame = frame.f_back
    raise KeyboardInterrupt


def run() -> int:
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _interrupt)
    try:
        from unilab.cli.main import main

        return main()
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    raise SystemExit(run())
