"""Makes the paths of a config absolute, each against the folder that it was written in."""

import glob
import os
import re
from pathlib import Path

from unilab.base.errors import ConfigError
from unilab.training.config.builtin import MENAGERIE_PREFIX, ROBOT_PREFIX, robot_files
from unilab.training.config.tree import Key, Tree, map_paths
from unisim import closest, menagerie_model

_SEPARATOR = "\x1f"


def literal(text: str) -> str:
    """`text`, safe from interpolation."""
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", text)  # backslashes count only before one


def anchored(tree: Tree, folder: Path) -> Tree:
    """Tag each path with its folder. They are joined after interpolation, by `resolved`."""
    tagged: Tree = map_paths(tree, lambda _, text: f"{literal(str(folder))}{_SEPARATOR}{text}")
    return tagged


def resolved(tree: Tree) -> Tree:
    def join(key: Key, text: str) -> str:
        parts = text.split(_SEPARATOR)  # more than two where one path was interpolated from another
        return absolute(key, parts[-1], Path(parts[-2])) if len(parts) > 1 else text

    joined: Tree = map_paths(tree, join)
    return joined


def absolute(key: Key, text: str, folder: Path) -> str:
    if text.startswith(ROBOT_PREFIX):
        name, robots = text.removeprefix(ROBOT_PREFIX), robot_files()
        if name not in robots:
            raise ConfigError(f"there is no built-in robot {name!r}; {closest(name, robots)}")
        return str(robots[name])
    if text.startswith(MENAGERIE_PREFIX):
        return str(menagerie_model(text.removeprefix(MENAGERIE_PREFIX)))
    if not text.strip():
        raise ConfigError(f"{'.'.join(key)} is empty; give a path")
    if set(text) & set("\a\b\t\n\v\f\r\0"):
        raise ConfigError(
            f"{'.'.join(key)} is {text!r}, as a backslash in double quotes starts an escape; "
            "write the path with /"
        )
    base = glob.escape(str(folder)) if key[-1] == "glob" else folder
    if "\\" in text and not (folder / text).exists():  # typed on Windows
        text = text.replace("\\", "/")
    return os.path.normpath(Path(base) / os.path.expanduser(text))  # noqa: PTH111 (never raises)
