"""Write a project around a robot: a task that walks, drives on wheels, or reaches from a base.

examples:
  unilab init go2.urdf
  unilab init arm.urdf --base fixed --out my_arm
  unilab init menagerie:unitree_go1
"""

import logging
import os
import re
import shlex
import textwrap
from argparse import ArgumentParser, Namespace
from pathlib import Path

from unilab.cli.arguments import add_model, model_path

_log = logging.getLogger("unilab")


def add_arguments(parser: ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument(
        "--out", type=Path, help="the folder (default: NAME_walk, NAME_drive or NAME_reach)"
    )


def run(args: Namespace) -> None:
    from unilab.authoring.projects import kind_of, task_text, write_project
    from unilab.config.builtin import MENAGERIE_PREFIX, ROBOT_PREFIX
    from unisim import guess_robot

    path = model_path(args.model)
    guess = guess_robot(path, args.base)
    name, kind = re.sub(r"[^\w-]+", "_", path.name.partition(".")[0]) or "robot", kind_of(guess)
    task = (args.out or Path(f"{name}_{kind}")) / f"{kind}.yaml"
    by_name = args.model.startswith((ROBOT_PREFIX, MENAGERIE_PREFIX))
    text, reasons = task_text(guess, name, args.model if by_name else _seen_from(task, path))
    write_project(task, text)
    print(f"Wrote {task}, with these guesses:")
    for topic, reason in reasons.items():
        print(
            textwrap.fill(reason, 100, initial_indent=f"  {topic:16}", subsequent_indent=" " * 18)
        )
    _log.info(f"Look at it: unilab play {shlex.quote(f'task={task}')}")
    _log.info(f"Train it:   unilab train {shlex.quote(f'task={task}')}")


def _seen_from(task: Path, model: Path) -> str:
    """A relative path if the two are near, and so likely to be moved together."""
    relative = Path(os.path.relpath(model, task.parent.resolve()))
    return (relative if relative.parts.count("..") <= 2 else model).as_posix()
