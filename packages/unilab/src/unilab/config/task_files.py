"""Reads a task file and its bases, and merges them with the choice of a learner and a backend."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from unilab.base.config_materialization import materialize
from unilab.base.errors import ConfigError, unknown_format
from unilab.base.plugins import packaged_tasks
from unilab.config.builtin import DEFAULT_TASK, built_in_tasks
from unilab.config.paths import anchored, literal
from unilab.config.schema import TuningCfg
from unilab.config.tree import Key, Tree, map_texts, merged, walk, with_one_catalog_form
from unilab.config.yaml_files import MAX_BYTES, read_yaml
from unilab.rl.registry import find_learner
from unisim import closest, find_backend

FORMAT = 1
MAX_FILES = 100
MAX_INDIRECT_LOOK_UPS = 1000

_INNERMOST = re.compile(r"(?<!\\)(?<!unilab\.spend:)\$\{[^${}]*\}")
_ENDLESS = "its ${...} lead to too many others; write some values out"


@dataclass(frozen=True)
class TaskFile:
    """`defaults` is the file's own list, with the tasks in it read."""

    path: Path
    content: Tree
    defaults: list["TaskFile | str"]
    algo: str | None

    def lineage(self) -> Iterator["TaskFile"]:
        """It and the files that it builds on, in the order in which they are merged."""
        for entry in self.defaults:
            yield from entry.lineage() if isinstance(entry, TaskFile) else [self]


def read_task(name: str | None, folder: Path) -> TaskFile:
    """`name` is a built-in or a package's task, or a YAML file's path relative to `folder`."""
    return _read(DEFAULT_TASK if name is None else name, folder, (), count(1))


def _read(name: str, folder: Path, within: tuple[Path, ...], reads: Iterator[int]) -> TaskFile:
    if next(reads) > MAX_FILES:
        raise ConfigError(f"{within[0]} builds on over {MAX_FILES} files, with repeats; join some")
    path = _locate(name, folder, within)
    content = read_yaml(path)
    if not isinstance(content, dict):
        raise ConfigError(
            f"{path} holds no task; it needs keys such as `env:`, or `defaults:`. "
            "For a robot's file, `unilab init` writes a task"
        )
    if (version := content.pop("format", FORMAT)) != FORMAT:
        raise ConfigError(unknown_format(path, version, FORMAT))
    entries = content.pop("defaults", None) or []
    defaults: list[TaskFile | str] = []
    algo: str | None = None
    for entry in entries if isinstance(entries, list) else [entries]:
        match entry:
            case "_self_":
                defaults.append(entry)
            case str():
                defaults.append(_read(entry, path.parent, (*within, path), reads))
            case {"override /algo": str(learner)}:
                algo = learner
            case _:
                raise ConfigError(
                    f"{path}: `defaults` lists tasks to build on, and may choose a learner with "
                    f"`override /algo: NAME`; it cannot hold {entry!r}"
                )
    if "_self_" not in defaults:
        defaults.append("_self_")
    return TaskFile(path, content, defaults, algo)


def compose(task: TaskFile, choices: Mapping[str, str], homes: dict[Key, Path]) -> Tree:
    """The files as one tree, not yet interpolated. `homes` is as for `anchored`."""
    preferred = [file.algo for file in (*task.lineage(), task) if file.algo]
    algo = choices.get("algo", preferred[-1] if preferred else "ppo")
    find_learner(algo)
    tree: Tree = {"algo": {"name": algo}, "sim": {"name": "mujoco", "options": {}}}
    for file in task.lineage():
        layer, before = anchored(_layer(file, algo), file.path.parent, homes), dict(walk(tree))
        for key, value in walk(layer):
            if {type(value), type(before.get(key))} == {dict, list}:
                raise ConfigError(
                    f"{file.path}: at {'.'.join(key)}, it has a list where a task that it builds "
                    "on has keys, or the reverse; write a table of terms as `name: ...`, "
                    "without dashes"
                )
        tree = merged(tree, layer)
    if "sim" in choices:
        tree = merged(tree, {"sim": {"name": find_backend(choices["sim"]).name}})
    return {**tree, "task": literal(task.path.stem)}


def interpolate(tree: Tree) -> Tree:
    try:
        resolved: Any = OmegaConf.to_container(OmegaConf.create(_counted(tree)), resolve=True)
    except OmegaConfBaseException as error:
        where = f"{error.full_key}: " if error.full_key else ""
        problem = str(error).strip().splitlines()[0].rpartition("resolving interpolation: ")[2]
        hint = "" if problem == _ENDLESS else r"; write \${ for a literal ${"
        raise ConfigError(f"{where}{problem}{hint}") from error
    return dict(resolved)


def _counted(tree: Tree) -> Tree:
    """`tree` with a budget for its look-ups, since values that name others can grow without end."""
    look_ups, characters = MAX_INDIRECT_LOOK_UPS, MAX_BYTES

    def spend(value: Any) -> Any:
        nonlocal look_ups, characters
        look_ups, characters = look_ups - 1, characters - len(str(value))
        if min(look_ups, characters) < 0:
            raise ValueError(_ENDLESS)
        return value

    def marked(_: Key, text: str) -> str:
        nonlocal look_ups
        look_ups += text.count("${")
        return _INNERMOST.sub(r"${unilab.spend:\g<0>}", text)

    OmegaConf.register_new_resolver("unilab.spend", spend, replace=True)
    return dict(map_texts(tree, marked))


def _locate(name: str, folder: Path, within: tuple[Path, ...]) -> Path:
    if not name.strip():
        raise ConfigError("the task's name is empty; give a built-in task or a YAML file")
    builtin, given = built_in_tasks(), folder / os.path.expanduser(name)  # noqa: PTH111
    # A file's `defaults` look beside it first. The command line takes a bare name for a built-in.
    beside = [given, *(Path(f"{given}{suffix}") for suffix in (".yaml", ".yml"))]
    packaged = {} if name in builtin or given.suffix else packaged_tasks()
    own = [builtin[name]] if name in builtin else packaged.get(name, [])
    if own[1:]:
        raise ConfigError(
            f"several packages have a task {name!r}; give its file: {' or '.join(map(str, own))}"
        )
    found = [
        path.resolve() for path in (beside + own if within else own + beside) if path.is_file()
    ]
    for path in found:
        if path not in within:
            return path
    if found:
        raise ConfigError(f"{within[-1]} builds on {name}, which builds on it; break the circle")
    if inside := sorted(given.glob("*.yaml")):
        raise ConfigError(f"{given} is a folder; name a task in it, such as {inside[0]}")
    if given.suffix or given.parent != folder:
        raise ConfigError(f"the task file {given} does not exist; check the path")
    hint = closest(name, [*builtin, *packaged])
    raise ConfigError(f"there is no task {name!r}; {hint}; or give a YAML file")


def _layer(file: TaskFile, algo: str) -> Tree:
    """A file's content with its tuning for `algo` folded in. The other tunings are only checked."""
    content = dict(file.content)
    for group in ("task", "algo", "sim"):
        if group in content and (group == "task" or not isinstance(content[group], dict)):
            raise ConfigError(
                f"{file.path}: a task file cannot set `{group}:` to a name; give {group}=NAME on "
                "the command line, or build on a task with `defaults: [NAME]`"
            )
    if "hydra" in content:
        raise ConfigError(
            f"{file.path}: unknown key hydra; set training.run_dir for the run's folder, and give "
            "Hydra's launcher settings to `unilab train --multirun`"
        )
    for key in content:
        if "." in key:
            raise ConfigError(
                f"{file.path}: {key} is how the command line names a key; in a task file, nest it "
                f"under `{key.partition('.')[0]}:`"
            )
    tunings = content.pop("tuning", None) or {}
    if not isinstance(tunings, dict):
        raise ConfigError(f"{file.path}: `tuning` maps a learner's name to its settings")
    for name, settings in tunings.items():
        learner = find_learner(name)
        tuning = materialize(TuningCfg, settings, f"tuning.{name}")
        if name != algo:
            materialize(learner, {"name": name} | tuning.algo, f"tuning.{name}.algo")
            continue
        content = merged(content, {"algo": tuning.algo})
        if tuning.num_envs:
            content = merged(content, {"env": {"num_envs": tuning.num_envs}})
        if tuning.max_env_steps:
            content = merged(content, {"training": {"max_env_steps": tuning.max_env_steps}})
    return with_one_catalog_form(content)
