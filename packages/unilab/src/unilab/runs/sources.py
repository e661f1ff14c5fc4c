"""Copies what a run was built from into its folder, so that it can be moved and outlives edits."""

import os
import re
import shutil
from collections import defaultdict
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from unilab.base.files import RECORD, replacing
from unilab.base.globs import find_files
from unilab.base.user_code import own_modules
from unilab.config.catalog import entries_of
from unilab.config.tree import CATALOG, TEACHER, Key, Tree, map_paths, merged, nested, walk
from unilab.motion.library import clip_files
from unilab.runs.checkpoints import load_checkpoint, save_checkpoint
from unisim import bundle_sources

SOURCES = "sources"
CODE = Path(SOURCES, "code")


def with_copied_sources(tree: Tree, run: Path) -> Tree:
    """`tree` with each source copied under `run`, unless it is there, and named relative to it."""
    for key, pattern in list(walk(tree)):
        if key[-2:] == (CATALOG, "glob") and pattern:  # the evaluation's own catalog
            entries = entries_of(find_files(pattern))
            tree = merged(tree, nested(key[:-1], {"glob": None, "variants": entries}))
    if catalog := tree["env"][CATALOG]:  # whose entity's own source is never read
        tree = merged(tree, nested(("env", "scene", "entities", catalog["entity"], "source"), None))

    groups: dict[Key, list[Path]] = defaultdict(list)

    def note(key: Key, text: str) -> str:
        if not Path(text).is_relative_to(run / SOURCES) or ".." in Path(text).parts:
            groups[key].append(Path(text))
        return text

    map_paths(tree, note)
    copies: dict[Path, Path] = {}
    for key, paths in groups.items():
        kind, name, copy = "models", key[-2] if key[-1] == "source" else "variants", bundle_sources
        if key[-1] == "motion_file":
            kind, name, copy = "motions", key[-3], _copy_clips
        if key == TEACHER:
            kind, name, copy = "policies", "teacher", _copy_policy
        name = re.sub(r"[^\w-]", "_", name)[:100] or kind
        names = (name if number == 1 else f"{name}-{number}" for number in count(1))
        folder = next(f for n in names if not (f := run / SOURCES / kind / n).exists())
        copies.update(zip(paths, copy(paths, folder), strict=True))
    _copy_code(run / CODE)

    def relative(_: Key, text: str) -> str:
        return copies.get(Path(text), Path(text)).relative_to(run).as_posix()

    result: Tree = map_paths(tree, relative)
    return result


def _copy_clips(sources: Sequence[Path], folder: Path) -> list[Path]:
    """A file stays one. A folder or a glob becomes a folder, in which clips keep their names."""
    folder.mkdir(parents=True)
    if all(source.is_file() for source in sources):
        return [shutil.copyfile(source, folder / source.name) for source in sources]
    files = clip_files(sources[0])
    top = os.path.commonpath([file.parent for file in files])
    for file in files:
        copy = folder / file.relative_to(top).with_suffix(".npz")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
    return [folder]


def _copy_policy(sources: Sequence[Path], folder: Path) -> list[Path]:
    """Of a checkpoint, the policy alone, and beside it its run's record."""
    saved = load_checkpoint(source := sources[0])
    policy = {"env_steps": saved["env_steps"], "learner": {"actor": saved["learner"]["actor"]}}
    copy = save_checkpoint(folder / "checkpoints", policy, keep=1)
    shutil.copyfile(source.parent.parent / RECORD, folder / RECORD)
    return [copy]


def _copy_code(folder: Path) -> None:
    """The modules that were imported from beside a task file or from the working folder."""
    for relative, file in own_modules().items():
        if file.is_file() and file != folder / relative:
            with replacing(folder / relative) as scratch:
                shutil.copyfile(file, scratch)
