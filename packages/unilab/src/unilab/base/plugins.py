"""What installed packages add through entry points. Finding it imports none of them."""

import logging
from collections.abc import Callable
from importlib.metadata import EntryPoint, entry_points
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from unilab.base.errors import ConfigError
from unilab.base.user_code import approve

LEARNERS = "unilab.learners"


def packaged_tasks() -> dict[str, list[Path]]:
    """For each name, the YAML files of that name in the folders that `unilab.tasks` names."""
    tasks: dict[str, list[Path]] = {}
    for point in entry_points(group="unilab.tasks"):
        top, *inner = point.value.partition(":")[0].strip().split(".")
        spec = find_spec(top)
        folders = [Path(root, *inner) for root in (spec and spec.submodule_search_locations) or ()]
        if not (files := sorted(path for folder in folders for path in folder.glob("*.yaml"))):
            logging.getLogger("unilab").warning(
                f"{_origin(point)} names no folder of YAML files; mend or uninstall its package"
            )
        for path in files:
            tasks.setdefault(path.stem, []).append(path)
    return tasks


def packaged_term_names(kind: str) -> list[str]:
    return sorted(entry_points(group=f"unilab.terms.{kind}").names)


def learner_names() -> list[str]:
    """Ours are written out, since `unilab list` must not wait for torch."""
    packaged = sorted(entry_points(group=LEARNERS).names)
    return list(dict.fromkeys(["ppo", "appo", "sac", "distill", *packaged]))


def load_packaged(group: str, name: str, what: str) -> Callable[..., Any]:
    points = {point.value: point for point in entry_points(group=group, name=name)}
    if len(points) > 1:
        fix = "set func to" if group.startswith("unilab.terms") else "uninstall"
        raise ConfigError(f"several packages have the {what} {name!r}; {fix} {' or '.join(points)}")
    (point,) = points.values()
    approve(name, _origin(point))
    try:
        term: Callable[..., Any] = point.load()
        if not callable(term):
            raise TypeError("it must name a function or a class, as module:name")
        return term
    except Exception as error:
        raise ConfigError(
            f"{_origin(point)} cannot be loaded ({type(error).__name__}: {error}); mend or "
            "reinstall the package"
        ) from error


def _origin(point: EntryPoint) -> str:
    owner = f" of {point.dist.name}" if point.dist else ""
    return f"the entry point `{point.name} = {point.value}`{owner}"
