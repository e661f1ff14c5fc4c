"""A run's folder. docs/runs.md describes its files.

An existing run is never overwritten, and only one process at a time trains in it. Every path that
it stores is relative to it.
"""

import fcntl
import json
import os
import platform
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import Any

from unilab.base.errors import RunError
from unilab.base.variants import assign_variants
from unilab.training.building import BuiltEnv
from unilab.training.checkpoints import load_checkpoint, load_latest
from unilab.training.config.loading import allow_imports_from, as_tree
from unilab.training.config.schema import DEVICE_KEYS, Config
from unilab.training.config.stored import evaluation_config
from unilab.training.config.tree import Tree, map_paths, merged
from unilab.training.files import require_format, write_json
from unilab.training.sources import CODE, with_copied_sources
from unisim import find_backend

FORMAT = 1
RECORD = "run_config.json"
_CHOSEN = "chosen_by_backend"


def require_free(path: Path | None) -> None:
    if path is not None and path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise RunError(
            f"{path} already exists, and a run is never overwritten; choose another "
            "training.run_dir, or continue it with `unilab resume`"
        )


class RunFolder:
    """`chosen` is a checkpoint that the user named in place of the folder."""

    def __init__(self, path: Path, chosen: Path | None = None) -> None:
        self.path = path
        self.checkpoints = path / "checkpoints"
        self.chosen = chosen

    @classmethod
    def create(cls, cfg: Config) -> "RunFolder":
        """Claim `training.run_dir`, or else a new folder under runs/."""
        wanted = cfg.training.run_dir
        stem = f"{cfg.task}-{cfg.algo.name}-{time.strftime('%Y%m%d-%H%M%S')}"
        for number in count(1):
            path = wanted or Path("runs", stem if number == 1 else f"{stem}-{number}").absolute()
            require_free(wanted)
            try:
                path.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise RunError(
                    f"cannot make {path}: {error.strerror}; choose another training.run_dir"
                ) from error
            try:
                (path / "checkpoints").mkdir()  # of two runs that race here, one wins
                break
            except FileExistsError:
                continue
        return cls(path)

    @classmethod
    def open(cls, given: Path) -> "RunFolder":
        """`given` is a run's folder, or one of its checkpoints."""
        path = given.expanduser().resolve()
        run = cls(path.parent.parent, path) if path.is_file() else cls(path)
        if not (run.path / RECORD).is_file():
            inside = sorted(path.glob(f"*/{RECORD}"), key=lambda record: record.stat().st_mtime)
            hint = f"; its newest is {given / inside[-1].parent.name}" if inside else ""
            problem = (
                f"is not a run folder (it has no {RECORD})" if path.exists() else "does not exist"
            )
            raise RunError(f"{given} {problem}{hint or '; name a folder that `unilab train` made'}")
        allow_imports_from(run.path / CODE)
        return run

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the run for training. The lock goes with the process, however that ends."""
        handle = os.open(self.path, os.O_RDONLY)
        try:
            try:
                fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise RunError(
                    f"another process is training in {self.path}; stop it first"
                ) from None
            yield
        finally:
            os.close(handle)

    def record(self) -> Tree:
        path = self.path / RECORD
        try:
            record: Tree = json.loads(path.read_text(encoding="utf-8-sig"))
            require_format(path, record["format"], FORMAT)
            record["config"] = map_paths(record["config"], lambda _, text: str(self.path / text))
        except (ValueError, KeyError, TypeError) as error:
            raise RunError(f"{path} is damaged ({error}); restore it from a copy") from error
        return record

    def evaluation_config(self, arguments: Sequence[str]) -> Config:
        """What the backend chose for the training, it chooses afresh: the model may be another."""
        record = self.record()
        for name in record.get(_CHOSEN, ()):
            record["config"]["sim"]["options"].pop(name, None)
        return evaluation_config(record["config"], record["generated"], arguments)

    def write_record(
        self, cfg: Config, built: BuiltEnv, audit: Tree, generated: Tree | None, commands: list[Any]
    ) -> None:
        """`cfg` has its catalog listed, from `generated` if that is given."""
        info, catalog = built.info, cfg.env.fixed_model_variants
        envs_of_all_ranks = cfg.env.num_envs * audit["device_resolution"]["ranks"]
        settled = {"training": {"run_dir": None}, "sim": {"options": dict(info.pinned_options)}}
        tree = merged(as_tree(cfg), settled)
        # Every command settles these afresh.
        tree["sim"]["options"].pop(find_backend(cfg.sim.name).threads_option, None)
        tree["training"] = {k: v for k, v in tree["training"].items() if k not in DEVICE_KEYS}
        record = {
            "format": FORMAT,
            "commands": commands,
            "versions": {
                "python": platform.python_version(),
                **{name: version(name) for name in ("unilab", "torch", "numpy")},
                **info.versions,
            },
            "backend": info.name,
            "executor": info.executor,
            "executor_reason": info.executor_reason,
            _CHOSEN: self._chosen_by_backend(cfg.sim.options, info.pinned_options),
            "threads": info.threads,
            **audit,
            "backend_transfer": built.transfer,
            "notes": info.notes,
            "layout": built.layout,
            "config": with_copied_sources(tree, self.path),
            "generated": generated,
            "variant_assignment": catalog and assign_variants(catalog, envs_of_all_ranks).tolist(),
        }
        write_json(self.path / RECORD, record)

    def _chosen_by_backend(self, asked: Tree, pinned: Mapping[str, Any]) -> list[str]:
        """The pinned options that the user did not ask for, now or in an earlier command."""
        earlier = self.record() if (self.path / RECORD).exists() else {}
        kept = {n: earlier["config"]["sim"]["options"].get(n) for n in earlier.get(_CHOSEN, ())}
        return [n for n, value in pinned.items() if asked.get(n) != value or kept.get(n) == value]

    def load_checkpoint(self) -> dict[str, Any]:
        return load_checkpoint(self.chosen) if self.chosen else load_latest(self.checkpoints)

    def write_summary(self, summary: Tree) -> None:
        write_json(self.path / "summary.json", {"format": FORMAT, **summary})
