"""Makes the paths of a config absolute, each against the folder that it was written in."""

import glob
import os
import re
from collections.abc import Mapping
from pathlib import Path

from unilab.base.errors import ConfigError
from unilab.config.builtin import MENAGERIE_PREFIX, ROBOT_PREFIX, robot_files
from unilab.config.tree import Key, Tree, map_paths
from unisim import closest, menagerie_model


def literal(text: str) -> str:
    """`text`, safe from interpolation."""
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", text)  # backslashes count only before one


def anchored(layer: Tree, folder: Path, homes: dict[Key, Path]) -> Tree:
    """A file's content with its plain paths absolute. `homes` learns the others' folder."""

    def anchor(key: Key, text: str) -> str:
        if "${" in text or text.startswith((ROBOT_PREFIX, MENAGERIE_PREFIX)) or not text.strip():
            homes[key] = folder
            return text
        return literal(absolute(key, text, folder))

    return dict(map_paths(layer, anchor))


def resolved(tree: Tree, homes: Mapping[Key, Path]) -> Tree:
    """After interpolation, those others."""
    return dict(
        map_paths(tree, lambda k, text: absolute(k, text, homes[k]) if k in homes else text)
    )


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
