"""Finds the function behind each term and checks its parameters, before anything is built."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from types import ModuleType
from typing import Any

from unilab.base.env_config import (
    ActionCfg,
    CommandCfg,
    EnvCfg,
    EventCfg,
    ObservationCfg,
    RewardCfg,
    TermCfg,
    TerminationCfg,
    enabled,
)
from unilab.base.errors import ConfigError
from unilab.base.parameters import blaming, checked_parameters
from unilab.base.plugins import load_packaged, packaged_term_names
from unilab.base.user_code import import_named
from unilab.managers.action import ActionTerm
from unilab.managers.command import CommandTerm
from unilab.managers.score import ScoreTerm
from unilab.managers.term import C, Term, TermSpec
from unilab.terms import (
    actions,
    commands,
    curricula,
    events,
    observations,
    randomization,
    rewards,
    scores,
    terminations,
)
from unilab.terms.motion import actions as motion_actions
from unilab.terms.motion import commands as motion_commands
from unilab.terms.motion import observations as motion_observations
from unilab.terms.motion import rewards as motion_rewards
from unilab.terms.motion import scores as motion_scores
from unilab.terms.motion import terminations as motion_terminations
from unilab.terms.objects import commands as object_commands
from unilab.terms.objects import curricula as object_curricula
from unilab.terms.objects import events as object_events
from unilab.terms.objects import observations as object_observations
from unilab.terms.objects import rewards as object_rewards
from unilab.terms.objects import scores as object_scores
from unisim import closest


@dataclass(frozen=True)
class TermKind:
    """A class must derive from `base`; a function's first `arguments` are not parameters."""

    modules: tuple[ModuleType, ...]
    base: type[Term] = Term
    arguments: tuple[str, ...] = ("env",)
    class_arguments: tuple[str, ...] = ("env",)

    def given(self, func: Callable[..., Any]) -> tuple[str, ...]:
        return self.class_arguments if isinstance(func, type) else self.arguments

    @cached_property
    def stock(self) -> Mapping[str, Callable[..., Any]]:
        """Each public function and `Term` of the modules. `JointPosition` is "joint_position"."""
        return {
            re.sub(r"(?<!^)(?=[A-Z])", "_", name).lower(): member
            for module in self.modules
            for name, member in vars(module).items()
            if not name.startswith("_")
            and getattr(member, "__module__", None) == module.__name__
            and (issubclass(member, Term) if isinstance(member, type) else callable(member))
        }


KINDS = {
    "action": TermKind((actions, motion_actions), ActionTerm),
    "command": TermKind((commands, motion_commands, object_commands), CommandTerm),
    "observation": TermKind((observations, motion_observations, object_observations)),
    "reward": TermKind((rewards, motion_rewards, object_rewards)),
    "termination": TermKind((terminations, motion_terminations)),
    "event": TermKind((events, object_events, randomization), arguments=("env", "mask")),
    "curriculum": TermKind((curricula, object_curricula), arguments=("env", "ended")),
    "score": TermKind((scores, motion_scores, object_scores), ScoreTerm),
    "motor": TermKind((), Term, ("env", "control", "pos", "vel"), ("env", "joints")),
}


@dataclass(frozen=True)
class EnvTerms:
    actions: dict[str, TermSpec[ActionCfg]]
    commands: dict[str, TermSpec[CommandCfg]]
    observations: dict[str, dict[str, TermSpec[ObservationCfg]]]
    rewards: dict[str, TermSpec[RewardCfg]]
    terminations: dict[str, TermSpec[TerminationCfg]]
    events: dict[str, TermSpec[EventCfg]]
    curriculum: dict[str, TermSpec[TermCfg]]
    motors: dict[str, TermSpec[TermCfg]]


def find_env_terms(cfg: EnvCfg) -> EnvTerms:
    return EnvTerms(
        actions=find_terms("action", cfg.actions, "env.actions"),
        commands=find_terms("command", cfg.commands, "env.commands"),
        observations=_find_groups(cfg),
        rewards=find_terms("reward", cfg.rewards, "env.rewards"),
        terminations=find_terms("termination", cfg.terminations, "env.terminations"),
        events=find_terms("event", cfg.events, "env.events"),
        curriculum=find_terms("curriculum", cfg.curriculum, "env.curriculum"),
        motors={
            f"{entity}/{name}": spec
            for entity, settings in enabled(cfg.scene.entities).items()
            for name, group in enabled(settings.actuators).items()
            for spec in find_terms(
                "motor", {"model": group.model}, f"env.scene.entities.{entity}.actuators.{name}"
            ).values()
        },
    )


def find_terms(kind: str, table: dict[str, C | None], where: str) -> dict[str, TermSpec[C]]:
    specs = {}
    for name, cfg in enabled(table).items():
        key = f"{where}.{name}"
        with blaming(key):
            func = _find_function(kind, cfg.func or name)
        specs[name] = TermSpec(
            key, cfg, func, checked_parameters(func, KINDS[kind].given(func), cfg.params, key)
        )
    return specs


def _find_groups(cfg: EnvCfg) -> dict[str, dict[str, TermSpec[ObservationCfg]]]:
    groups: dict[str, dict[str, TermSpec[ObservationCfg]]] = {}
    flawless = {"noise": 0.0, "noise_std": 0.0, "bias": 0.0, "delay_s": None}
    for name, group in enabled(cfg.observations).items():
        where = f"env.observations.{name}"
        if group.extends is not None and group.extends not in groups:
            raise ConfigError(
                f"{where}.extends must name an earlier group, not {group.extends!r}; "
                + closest(group.extends, groups)
            )
        inherited = {
            term: replace(spec, cfg=spec.cfg.model_copy(update=flawless))
            for term, spec in groups.get(group.extends or "", {}).items()
            if term not in group.terms
        }
        groups[name] = inherited | find_terms("observation", group.terms, f"{where}.terms")
        if not groups[name]:
            raise ConfigError(f"{where} has no terms; add one, or remove the group")
    return groups


def _find_function(kind: str, path: str) -> Callable[..., Any]:
    func: Callable[..., Any]
    if "." in path or ":" in path:
        func = import_named(path)
    elif path in (stock := KINDS[kind].stock):
        func = stock[path]
    elif path in (packaged := packaged_term_names(kind)):
        func = load_packaged(f"unilab.terms.{kind}", path, f"{kind} term")
    else:
        raise ConfigError(
            f"there is no stock {kind} term {path!r}; {closest(path, [*stock, *packaged])}. "
            "For your own, set func to its import path, such as my_terms.my_function"
        )
    base = KINDS[kind].base
    if not issubclass(func, base) if isinstance(func, type) else base is not Term:
        raise ConfigError(f"{path} must be a subclass of unilab.{base.__name__}")
    return func
