"""A run's folder. docs/runs.md describes its files.

An existing run is never overwritten, and only one process at a time trains in it. Every path that
it stores is relative to it.
"""

import fcntl
import logging
import os
import platform
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import Any, Self, get_args

from unilab.base.errors import RunError
from unilab.base.files import (
    RECORD,
    RUN_FORMAT,
    SCRATCH,
    SUMMARY,
    read_json,
    write_json,
    writing,
)
from unilab.base.user_code import StoredCode, enter_run
from unilab.base.variants import assign_variants
from unilab.config.loading import as_tree
from unilab.config.overrides import Arguments
from unilab.config.schema import DEVICE_KEYS, Config
from unilab.config.stored import evaluation_config
from unilab.config.tree import Tree, map_paths, merged
from unilab.envs.layout import BuiltEnv
from unilab.envs.plan import differences_from_files
from unilab.process_context import usable_cores
from unilab.runs.checkpoints import checkpoint_at, checkpoints_in, load_checkpoint, load_latest
from unilab.runs.metrics import METRICS
from unilab.runs.sources import CODE, SOURCES, with_copied_sources
from unilab.runs.trust import ForeignCode, Gate, trust
from unisim import find_backend

_CHOSEN = "chosen_by_backend"
_STARTING = ".run.partial"
_SWEEP = "multirun.yaml"

_log = logging.getLogger("unilab")


def require_free(path: Path | None) -> None:
    """What a run or a sweep leaves if it fails before it has trained does not count."""
    if path is None or not path.exists() or _is_unborn(path):
        return
    files = (inner for inner in path.rglob("*") if inner.is_symlink() or not inner.is_dir())
    if not path.is_dir() or any(file != path / _SWEEP for file in files):
        what = "each of its jobs" if (path / _SWEEP).exists() else "it"
        raise RunError(
            f"{path} already exists, and a run is never overwritten; choose another "
            f"training.run_dir, or continue {what} with `unilab resume`"
        )


@contextmanager
def claimed(wanted: Path | None, stem: str) -> Iterator[Path]:
    """Make and hold the folder `wanted`, or else a new one under runs/."""
    path = wanted or Path("runs").absolute()
    with writing(path):
        path.mkdir(parents=True, exist_ok=True)
        if wanted is None:
            path = _new_folder(path, f"{stem}-{time.strftime('%Y%m%d-%H%M%S')}")
    with _locked(path):
        require_free(path)
        _tidy(path)
        yield path


def _new_folder(parent: Path, stem: str) -> Path:
    for number in count(1):
        with suppress(FileExistsError):
            (path := parent / (stem if number == 1 else f"{stem}-{number}")).mkdir()
            break
    return path


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """The lock goes with the process, however that ends."""
    handle = os.open(path, os.O_RDONLY)
    try:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise RunError(f"another process is training in {path}; stop it first") from None
        except OSError as error:  # as on some clusters' file systems
            _log.warning(f"{path} cannot be locked ({error.strerror}); start no second run in it")
        yield
    finally:
        os.close(handle)


def _is_unborn(path: Path) -> bool:
    """Whether `train` began to fill the folder, and did not get as far as its record."""
    return (path / _STARTING).exists() and not (path / RECORD).exists()


def _tidy(run: Path) -> None:
    """Remove what a command that failed or was killed has left unfinished."""
    if _is_unborn(run):
        shutil.rmtree(run / SOURCES, ignore_errors=True)
        checkpoint_at(run / "checkpoints", 0).unlink(missing_ok=True)
    for pattern in (SCRATCH, f"checkpoints/{SCRATCH}", "videos/.step_*"):
        for scratch in run.glob(pattern):
            with suppress(OSError):
                scratch.unlink()


def _require_no_way_out(run: Path) -> None:
    """Links to elsewhere are fine for what is only read: a source, or W&B's past log."""
    for link in (path for path in run.rglob("*") if path.is_symlink()):
        is_only_read = link.is_file() and link.is_relative_to(run / SOURCES)
        is_only_read |= link.match("wandb/*run-*/logs/debug-core.log")
        if not is_only_read and not Path(os.path.realpath(link)).is_relative_to(run):
            raise RunError(
                f"{link} is a link to {link.readlink()}, and nothing is written outside a run's "
                "folder; replace the link with a copy, or remove it"
            )


class RunFolder:
    """`chosen` is a checkpoint that the user named in place of the folder."""

    def __init__(self, path: Path, chosen: Path | None = None) -> None:
        self.path = path
        self.checkpoints = path / "checkpoints"
        self.chosen = chosen
        self._code: StoredCode | None = None

    @classmethod
    @contextmanager
    def create(cls, cfg: Config) -> Iterator["RunFolder"]:
        """Hold a new run for training. It exists from the moment that its record does."""
        with claimed(cfg.training.run_dir, f"{cfg.task}-{cfg.algo.name}") as path:
            with writing(path):
                (path / _STARTING).touch()
            try:
                yield cls(path)
            finally:
                _tidy(path)

    @classmethod
    def open(cls, given: Path, foreign_code: ForeignCode = "ask") -> "RunFolder":
        """`given` is a run's folder, or one of its checkpoints."""
        path = given.expanduser().resolve()
        run = cls(path.parent.parent, path) if path.is_file() else cls(path)
        if _is_unborn(path):
            raise RunError(
                f"{given} is still being set up, or was killed then, before any training; in that "
                "case, give the same `unilab train` command again"
            )
        if not (run.path / RECORD).is_file():
            inside = sorted(path.glob(f"*/{RECORD}"), key=lambda record: record.stat().st_mtime)
            hint = f"; its newest is {given / inside[-1].parent.name}" if inside else ""
            problem = (
                f"is not a run folder (it has no {RECORD})" if path.exists() else "does not exist"
            )
            raise RunError(f"{given} {problem}{hint or '; name a folder that `unilab train` made'}")
        if foreign_code not in get_args(ForeignCode):
            raise ValueError(f"foreign_code is {foreign_code!r}; choose ask, run or refuse")
        run._code = StoredCode(run.path, run.path / CODE, Gate(run.path, foreign_code))
        return run.entered()

    def entered(self) -> Self:
        """Make its code the one in which terms are found, until another run or a task is read."""
        if self._code is not None:
            enter_run(self._code)
        return self

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the run for training."""
        with _locked(self.path):
            _require_no_way_out(self.path)
            with writing(self.path):
                (self.path / _STARTING).touch()  # a read-only run is refused before any work
            _tidy(self.path)
            yield

    @property
    def has_begun(self) -> bool:
        """False for a run that was killed before its first checkpoint."""
        return bool(checkpoints_in(self.checkpoints)) or (self.path / METRICS).exists()

    def record(self) -> Tree:
        record = read_json(path := self.path / RECORD) or {}
        try:
            record["config"] = map_paths(record["config"], lambda _, text: str(self.path / text))
        except (ValueError, KeyError, TypeError) as error:
            raise RunError(f"{path} is damaged ({error}); restore it from a copy") from error
        return record

    def evaluation_config(self, arguments: Arguments) -> Config:
        """What the backend chose for the training, it chooses afresh: the model may be another.

        The exact executor runs any model, so a run that had it keeps it, and with it its scores.
        """
        record = self.record()
        options = record["config"]["sim"]["options"]
        for name in record.get(_CHOSEN, ()):
            if options.get(name) != "exact":
                options.pop(name, None)
        return evaluation_config(record["config"], record["generated"], arguments)

    def write_record(
        self, cfg: Config, built: BuiltEnv, audit: Tree, generated: Tree | None, commands: list[Any]
    ) -> None:
        """`cfg` has its catalog listed, from `generated` if that is given."""
        info, catalog = built.info, cfg.env.fixed_model_variants
        envs_of_all_ranks = cfg.env.num_envs * audit["device_resolution"]["ranks"]
        settled = {
            "training": {"run_dir": None, "init_from": None},
            "sim": {"options": dict(info.pinned_options)},
        }
        tree = merged(as_tree(cfg), settled)
        # Every command settles these afresh.
        tree["sim"]["options"].pop(
            threads_option := find_backend(cfg.sim.name).threads_option, None
        )
        tree["training"] = {k: v for k, v in tree["training"].items() if k not in DEVICE_KEYS}
        with writing(self.path / SOURCES):
            tree = with_copied_sources(tree, self.path)
        for each in (differences := differences_from_files(cfg.env)):
            if each.verdict == "unexplained":
                _log.warning(f"the scene is not what its file describes: {each}")
        record = {
            "format": RUN_FORMAT,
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
            "asked_threads": {
                "training.threads": cfg.training.threads,
                f"sim.options.{threads_option}": cfg.sim.options.get(threads_option or ""),
            },
            "notes": info.notes,
            "differences": [asdict(each) for each in differences],
            "layout": built.layout,
            "config": tree,
            "generated": generated,
            "variant_assignment": catalog and assign_variants(catalog, envs_of_all_ranks).tolist(),
        }
        write_json(self.path / RECORD, record)
        trust(self.path)

    def asked_threads(self, backend: str) -> list[str]:
        """As overrides, the numbers of threads that the run was given, if this machine has them."""
        asked = self.record().get("asked_threads", {})
        keys = ("training.threads", f"sim.options.{find_backend(backend).threads_option}")
        return [f"{key}={min(asked[key], usable_cores())}" for key in keys if asked.get(key)]

    def _chosen_by_backend(self, asked: Tree, pinned: Mapping[str, Any]) -> list[str]:
        """The pinned options that the user did not ask for, now or in an earlier command."""
        earlier = self.record() if (self.path / RECORD).exists() else {}
        kept = {n: earlier["config"]["sim"]["options"].get(n) for n in earlier.get(_CHOSEN, ())}
        return [n for n, value in pinned.items() if asked.get(n) != value or kept.get(n) == value]

    def load_checkpoint(self) -> dict[str, Any]:
        return load_checkpoint(self.chosen) if self.chosen else load_latest(self.checkpoints)

    def write_summary(self, summary: Tree) -> None:
        write_json(self.path / SUMMARY, {"format": RUN_FORMAT, **summary})
