"""The `unilab` command's entry point. It imports nothing of ours until Ctrl-C is seen to."""

import gc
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
    gc.set_threshold(100_000)  # or a quarter of the imports' time goes to looking for garbage
    try:
        from unilab.cli.main import main

        return main()
    except KeyboardInterrupt:
        return 130
    finally:
        gc.freeze()  # and as much again at the exit


if __name__ == "__main__":
    raise SystemExit(run())
