"""Robot reinforcement learning that needs no GPU simulator.

`train` and `load` give a `Run`, and `make` builds a task's env. `identify` fits a robot to its log.
The other names are what a term of your own may need. Each is loaded on first use.
docs/compatibility.md says what else is public.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from unilab.api import Run, identify, load, make, train
    from unilab.base.errors import ConfigError, DivergenceError, RunError, UnilabError
    from unilab.base.step import Step
    from unilab.base.tensors import assign
    from unilab.managers.action import ActionTerm
    from unilab.managers.command import CommandTerm
    from unilab.managers.env import Env
    from unilab.managers.score import ScoreTerm
    from unilab.managers.term import Term
    from unilab.runs.policy import Policy

__all__ = [
    "ActionTerm",
    "CommandTerm",
    "ConfigError",
    "DivergenceError",
    "Env",
    "Policy",
    "Run",
    "RunError",
    "ScoreTerm",
    "Step",
    "Term",
    "UnilabError",
    "assign",
    "identify",
    "load",
    "make",
    "train",
]

_HOMES = {
    "ActionTerm": "managers.action",
    "CommandTerm": "managers.command",
    "ConfigError": "base.errors",
    "DivergenceError": "base.errors",
    "Env": "managers.env",
    "RunError": "base.errors",
    "ScoreTerm": "managers.score",
    "Step": "base.step",
    "Term": "managers.term",
    "UnilabError": "base.errors",
    "assign": "base.tensors",
    "Policy": "runs.policy",
    **dict.fromkeys(("Run", "identify", "load", "make", "train"), "api"),
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'unilab' has no attribute {name!r}")
    import_module("unilab.process_context").shorten_thread_spinning()
    return getattr(import_module(f"unilab.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
