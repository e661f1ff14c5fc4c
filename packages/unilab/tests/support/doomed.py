"""A command in a process of its own, with a SIGKILL at a moment that no load on the machine moves.

The processes are forked from one that has done the imports, which are most of a tiny run's time.
"""

import json
import multiprocessing
import os
import signal
import sys
from collections import Counter
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

from processes import children_of

from unilab.cli.main import main

PHASES = {
    "open_trainer",
    "write_record",
    "start_metrics",
    "iterate",
    "save_state",
    "save_checkpoint",
    "export_or_warn",
    "evaluate_run",
    "write_summary",
}


class Moment(NamedTuple):
    """That profiler event of that call of the function `phase`, or its return if that is sooner."""

    victim: str  # main or collector
    phase: str
    call: int
    event: int


def run_until(moment, arguments):
    """The exit code, standard error, the children at the kill, and each phase's count of events."""
    context = multiprocessing.get_context("forkserver")
    heavy = ["unilab.training.runner", "mjbatch", "onnxruntime", "tensorboard.summary"]
    context.set_forkserver_preload(heavy)
    process = context.Process(target=_live, args=(moment, list(map(str, arguments))))
    process.start()
    process.join(600)
    code = process.exitcode
    process.kill()
    return code, Path("stderr.txt").read_text(), *json.loads(Path("seen.json").read_text())


def _live(moment, arguments):
    os.dup2(os.open("stderr.txt", os.O_WRONLY | os.O_CREAT | os.O_TRUNC), 2)
    calls, began, events, now = Counter(), {}, {}, 0

    def watch(frame, event, _):
        nonlocal now
        now, name = now + 1, frame.f_code.co_name
        if name in PHASES and event == "call":
            calls[name] += 1
            began[name] = now
        elif name in PHASES and event == "return":
            events[name] = max(events.get(name, 0), now - began[name])
        if moment is None or calls[moment.phase] < moment.call:
            return
        if now - began[moment.phase] >= moment.event or (name, event) == (moment.phase, "return"):
            children = children_of(SimpleNamespace(pid=os.getpid()))
            if moment.victim == "main" or children:
                sys.setprofile(None)
                Path("seen.json").write_text(json.dumps([children, {}]))
                os.kill(os.getpid() if moment.victim == "main" else children[0], signal.SIGKILL)

    Path("seen.json").write_text("[[], {}]")
    sys.setprofile(watch)
    code = main(arguments)
    sys.setprofile(None)
    if moment is None:
        Path("seen.json").write_text(json.dumps([[], events]))
    sys.exit(code)
