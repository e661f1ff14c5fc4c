"""Imports the functions and classes that a config names by path, from wherever they may come.

Guarantees:

- Nothing of the standard library or of a dependency is ever handed out, and of our own packages
  only the terms.
- A stored run's folder is never on `sys.path`. A module of it is imported only if a term names it,
  or one that is so imported imports it.
- No code that is not ours runs for a stored run before its `approve` has returned.
- Any number of tasks and runs may each have a `my_terms`. The one that was entered last counts.
"""

import importlib
import sys
import sysconfig
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from importlib.machinery import FileFinder, ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

from unilab.base.errors import ConfigError
from unisim import closest

_OURS = ("unilab", "unisim", "mjbatch")
_TERM_MODULES = (
    "unilab.terms.",
    *(f"unilab.tasks.{name}." for name in ("lift", "place", "reach", "turn")),
)


@dataclass(frozen=True)
class StoredCode:
    """A run's copy of its user's modules. `approve` is given a module's name and its file."""

    run: Path
    folder: Path
    approve: Callable[[str, str], None]


class _State:
    """Attributes:
    folders: all in which users' own modules have been sought.
    stored: the run whose terms are being found, if any.
    wanted: the top-level module that a term is importing just now.
    ages: when the file of each module of `folders` was written, as last seen.
    """

    def __init__(self) -> None:
        self.folders: list[Path] = []
        self.stored: StoredCode | None = None
        self.wanted: str | None = None
        self.ages: dict[str, int] = {}


state = _State()


def enter_task(folders: Sequence[Path]) -> None:
    """Let terms come from these folders, the last first, and from the working folder."""
    state.stored = None
    _enter([Path.cwd(), *folders])
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    for folder in map(str, folders):
        sys.path[:] = [folder, *(entry for entry in sys.path if entry != folder)]


def enter_run(stored: StoredCode) -> None:
    state.stored = stored
    _enter([stored.folder])
    if _RunFinder not in sys.meta_path:
        sys.meta_path.insert(0, _RunFinder)


def own_modules() -> dict[str, Path]:
    """The loaded modules of `state.folders`: each one's file, by its path within its folder."""
    return {file.relative_to(home).as_posix(): file for _, home, file in _loaded()}


def import_named(path: str) -> Callable[..., Any]:
    """`path` is `module.name` or `module:name`."""
    module_name, _, name = path.replace(":", ".").rpartition(".")
    top = module_name.partition(".")[0]
    state.wanted = top
    try:
        if not f"{module_name}.".startswith(_TERM_MODULES):
            _admit(module_name, path)
        members = vars(importlib.import_module(module_name))
    except ModuleNotFoundError as error:
        if not f"{module_name}.".startswith(f"{error.name}."):
            raise
        raise ConfigError(
            f"cannot import {module_name!r}; put it beside the task file (for a stored run, "
            "in the working folder), or install it. "
            "Write my_terms.NAME for a term in my_terms.py, and a stock term's name alone"
        ) from error
    finally:
        state.wanted = None
    if top not in _OURS:
        _note_ages()
    if not callable(members.get(name)):
        if top == "__main__":
            raise ConfigError(
                f"{path} is not defined in this process. A stored run, APPO and SAC need what a "
                "script or a notebook defines in a module of its own"
            )
        public = [key for key, member in members.items() if callable(member)]
        raise ConfigError(f"{module_name} has no function {name!r}; {closest(name, public)}")
    found: Callable[..., Any] = members[name]
    home = getattr(found, "__module__", None) or module_name
    is_wrapper = hasattr(found, "__wrapped__") or not hasattr(found, "__qualname__")
    if not f"{home}.".startswith(_TERM_MODULES) and (top in _OURS or not is_wrapper):
        _refuse_library(home.partition(".")[0], path)
    return found


def approve(name: str, origin: str) -> None:
    """Call it before running any other code that is not ours."""
    if state.stored is not None:
        state.stored.approve(name, origin)


def _admit(module_name: str, path: str) -> None:
    top = module_name.partition(".")[0]
    if not all(module_name.split(".")):
        raise ConfigError(f"{path!r} is no import path; write it like my_terms.my_function")
    _refuse_library(top, path)
    if (stored := state.stored) is None:
        return
    installed = _spec_of(top)
    origin = _origin(module_name, installed or PathFinder.find_spec(top, [str(Path.cwd())]))
    file = Path(origin).resolve()
    if file.is_relative_to(stored.run) and not file.is_relative_to(stored.folder):
        raise ConfigError(f"{path} would run {file}, and a run's code must be in {stored.folder}")
    approve(module_name, origin)
    if installed is None:
        sys.path.append(str(Path.cwd()))
        state.folders.append(Path.cwd())


def _spec_of(top: str) -> ModuleSpec | None:
    try:
        return find_spec(top)
    except ValueError:  # a script's or a notebook's own module
        return ModuleSpec(top, None, origin=top)


def _origin(module_name: str, spec: ModuleSpec | None) -> str:
    """A module's file, found from its top-level `spec` without running the packages above it."""
    for part in module_name.split(".")[1:]:
        places = list((spec and (spec.submodule_search_locations or ())) or ())
        spec = PathFinder.find_spec(part, places) or (spec if spec and spec.origin else None)
    if spec is None:
        raise ModuleNotFoundError(name=module_name)
    return spec.origin or next(iter(spec.submodule_search_locations or ()), module_name)


def _refuse_library(top: str, path: str) -> None:
    spec = _spec_of(top)
    origin = Path((spec and spec.origin) or "")
    is_the_users = origin.parent in state.folders or origin.parent.parent in state.folders
    is_standard = top in sys.stdlib_module_names and (
        not origin.is_absolute() or origin.is_relative_to(sysconfig.get_path("stdlib"))
    )
    if top in _OURS or is_standard or (spec and not is_the_users and top in _dependencies()):
        raise ConfigError(
            f"{path} belongs to {top}, and a library's function is never a term; name a stock "
            "term, or write a function of your own that calls it"
        )


@cache
def _dependencies() -> set[str]:
    """The top-level modules of all that unilab or its extras require, however indirectly."""
    from packaging.requirements import Requirement
    from packaging.utils import canonicalize_name

    needed = ["unilab"]
    for name in needed:
        with suppress(metadata.PackageNotFoundError):
            for wanted in map(Requirement, metadata.requires(name) or ()):
                is_optional = "extra" in str(wanted.marker) and name not in _OURS
                if not is_optional and canonicalize_name(wanted.name) not in needed:
                    needed.append(canonicalize_name(wanted.name))
    owners = metadata.packages_distributions()
    return {top for top, names in owners.items() if set(map(canonicalize_name, names)) & {*needed}}


def _enter(folders: Sequence[Path]) -> None:
    """Forget the modules that would hide these folders' own, and those edited since import."""
    state.folders += [folder for folder in folders if folder not in state.folders]
    importlib.invalidate_caches()
    stale, loaded = set(), _loaded()
    for name, home, file in loaded:
        top = name.partition(".")[0]
        rivals = [
            f for f in folders if (f / f"{top}.py").exists() or (f / top / "__init__.py").exists()
        ]
        age = file.stat().st_mtime_ns if file.exists() else None
        is_another_runs = home not in folders and str(home) not in sys.path
        if (rivals and rivals[-1] != home) or is_another_runs or state.ages.get(name, age) != age:
            stale.add(home)
    tops = {name.partition(".")[0] for name, home, _ in loaded if home in stale}
    for name in [name for name in sys.modules if name.partition(".")[0] in tops]:
        del sys.modules[name]
        state.ages.pop(name, None)


def _note_ages() -> None:
    for name, _, file in _loaded():
        with suppress(OSError):
            state.ages.setdefault(name, file.stat().st_mtime_ns)


def _loaded() -> list[tuple[str, Path, Path]]:
    """Each loaded module of `state.folders`: its name, its folder and its file."""
    found, folders = [], tuple(map(str, state.folders))
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        if not (isinstance(file, str) and file.startswith(folders)):
            continue
        stem = name.replace(".", "/")
        home = file.removesuffix(f"/{stem}.py").removesuffix(f"/{stem}/__init__.py")
        if home in folders and name != "__main__" and not name.startswith(_OURS):
            found.append((name, Path(home), Path(file)))
    return found


class _SourceOnly(SourceFileLoader):
    """Bytecode in a run's folder could be of other code than the source that is shown."""

    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self.get_data(self.path), self.path)


class _RunFinder:
    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        if (stored := state.stored) is None:
            return None
        if path is None and (name == state.wanted or _is_asked_from(stored.folder)):
            path = [str(stored.folder)]
        for folder in path or ():
            if Path(folder).is_relative_to(stored.folder):
                return FileFinder(folder, (_SourceOnly, [".py"])).find_spec(name)
        return None


def _is_asked_from(folder: Path) -> bool:
    frame: FrameType | None = sys._getframe(2)
    while frame and frame.f_globals.get("__name__", "").startswith(("importlib", "_frozen_import")):
        frame = frame.f_back
    return bool(frame and frame.f_code.co_filename.startswith(f"{folder}/"))
