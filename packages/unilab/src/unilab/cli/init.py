"""Write a project around a robot: a task that walks, drives on wheels, reaches, or picks things up.

examples:
  unilab init go2.urdf
  unilab init arm.urdf --base fixed --out my_arm
  unilab init arm.xml --task pick --objects my_meshes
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
    add = parser.add_argument
    add("--task", choices=["pick"], help="put a cube in a bin (default: what the robot suits)")
    add("--objects", type=Path, metavar="DIR", help="pick this folder's meshes, and not a cube")
    add("--out", type=Path, help="the folder (default: NAME_walk, _drive, _reach or _pick)")


def run(args: Namespace) -> None:
    from unilab.authoring.picking import find_objects, pick_text
    from unilab.authoring.projects import kind_of, task_text, write_project
    from unilab.base.errors import ConfigError
    from unilab.config.builtin import MENAGERIE_PREFIX, ROBOT_PREFIX
    from unisim import PickGuess, guess_picking, guess_robot

    path = model_path(args.model)
    if args.objects and not args.task:
        raise ConfigError("--objects are for picking; add --task pick")
    if args.task and args.base == "floating":
        raise ConfigError("an arm that picks is fixed to the ground; leave out --base")
    guess = guess_picking(path) if args.task else guess_robot(path, args.base)
    kind = "pick" if isinstance(guess, PickGuess) else kind_of(guess)
    name = re.sub(r"[^\w-]+", "_", path.name.partition(".")[0]) or "robot"
    task = (args.out or Path(f"{name}_{kind}")) / f"{kind}.yaml"
    by_name = args.model.startswith((ROBOT_PREFIX, MENAGERIE_PREFIX))
    source = args.model if by_name else _seen_from(task, path)
    if isinstance(guess, PickGuess):
        folder = args.objects and args.objects.expanduser().resolve()
        objects = folder and find_objects(folder, _seen_from(task, folder))
        text, reasons = pick_text(guess, name, source, objects)
    else:
        text, reasons = task_text(guess, name, source)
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
