"""The one way in which we run our own code in another process. It loads no more than Python does.

A child finds the modules that its parent does, is out of reach of the terminal's Ctrl-C, and ends,
with all that it has started, when its parent does, however that happens. Unlike multiprocessing's,
it does not run the user's script a second time.
"""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

_BOOTSTRAP = """
import atexit, gc, importlib, json, os, sys, threading
gc.set_threshold(100_000), atexit.register(gc.freeze)  # as in unilab.__main__
sys.path[:], module, name, arguments = json.loads(sys.argv[1])
threading.Thread(target=lambda: (os.read(0, 1), os.killpg(0, 9)), daemon=True).start()
sys.exit(getattr(importlib.import_module(module), name)(*arguments))
"""


def start_child(function: Callable[..., Any] | str, *arguments: Any, **options: Any) -> "Child":
    """`function`, or its "module:name", returns the exit code. `options` are Popen's."""
    path = function if isinstance(function, str) else f"{function.__module__}:{function.__name__}"
    job = json.dumps([list(map(str, sys.path)), *path.split(":"), arguments])
    command = [sys.executable, "-P", "-c", _BOOTSTRAP, job]
    return Child(command, stdin=subprocess.PIPE, process_group=0, **options)


class Child(subprocess.Popen[bytes]):
    def wait_up_to(self, seconds: float) -> None:
        with suppress(subprocess.TimeoutExpired):
            self.wait(seconds)

    def end(self, grace_s: float = 0.0) -> None:
        """Let it finish for that long, and then kill it with all that it has started."""
        try:
            self.wait_up_to(grace_s)
        finally:
            if self.returncode is None:
                with suppress(OSError):
                    os.killpg(self.pid, signal.SIGKILL)
            self.__exit__(None, None, None)

    @property
    def exit_reason(self) -> str:
        if (code := self.returncode) is None:
            return "stopped answering"
        if code >= 0:
            return f"exited with code {code}"
        cause = ", as happens when memory runs out" * (code == -signal.SIGKILL)
        return f"was ended by signal {-code} ({signal.strsignal(-code)}){cause}"
