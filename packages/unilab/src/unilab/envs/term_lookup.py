"""Finds the function behind each term and checks its parameters, before anything is built."""

import inspect
import re
import typing
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from types import ModuleType
from typing import Any

from pydantic import BaseModel, ConfigDict, create_model

from unilab.base.config_materialization import materialize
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
from unilab.base.plugins import load_packaged_term, packaged_term_names
from unilab.base.user_code import import_named
from unilab.managers.action import ActionTerm
from unilab.managers.command import CommandTerm
from unilab.managers.score import ScoreTerm
from unilab.managers.term import C, Term, TermSpec, blaming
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
from unisim import closest


@dataclass(frozen=True)
class TermKind:
    """A class must derive from `base`; a function's first `arguments` are not parameters."""

    modules: tuple[ModuleType, ...]
    base: type[Term] = Term
    arguments: tuple[str, ...] = ("env",)

    @property
    def stock(self) -> dict[str, Callable[..., Any]]:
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
    "command": TermKind((commands, motion_commands), CommandTerm),
    "observation": TermKind((observations, motion_observations)),
    "reward": TermKind((rewards, motion_rewards)),
    "termination": TermKind((terminations, motion_terminations)),
    "event": TermKind((events, randomization), arguments=("env", "mask")),
    "curriculum": TermKind((curricula,), arguments=("env", "ended")),
    "score": TermKind((scores, motion_scores), ScoreTerm),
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


def find_env_terms(cfg: EnvCfg) -> EnvTerms:
    return EnvTerms(
        actions=find_terms("action", cfg.actions, "env.actions"),
        commands=find_terms("command", cfg.commands, "env.commands"),
        observations=_find_groups(cfg),
        rewards=find_terms("reward", cfg.rewards, "env.rewards"),
        terminations=find_terms("termination", cfg.terminations, "env.terminations"),
        events=find_terms("event", cfg.events, "env.events"),
        curriculum=find_terms("curriculum", cfg.curriculum, "env.curriculum"),
    )


def find_terms(kind: str, table: dict[str, C | None], where: str) -> dict[str, TermSpec[C]]:
    specs = {}
    for name, cfg in enabled(table).items():
        key = f"{where}.{name}"
        with blaming(key):
            func = _find_function(kind, cfg.func or name)
            schema = parameter_schema(func, kind)
        specs[name] = TermSpec(
            key, cfg, func, dict(materialize(schema, cfg.params, f"{key}.params"))
        )
    return specs


def _find_groups(cfg: EnvCfg) -> dict[str, dict[str, TermSpec[ObservationCfg]]]:
    groups: dict[str, dict[str, TermSpec[ObservationCfg]]] = {}
    flawless = {"noise": 0.0, "noise_std": 0.0, "delay_s": None}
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
    if "actor" not in groups:
        raise ConfigError("env.observations has no group `actor`; it is what the policy sees")
    return groups


def _find_function(kind: str, path: str) -> Callable[..., Any]:
    func: Callable[..., Any]
    if "." in path or ":" in path:
        func = import_named(path)
    elif path in (stock := KINDS[kind].stock):
        func = stock[path]
    elif path in (packaged := packaged_term_names(kind)):
        func = load_packaged_term(kind, path)
    else:
        raise ConfigError(
            f"there is no stock {kind} term {path!r}; {closest(path, [*stock, *packaged])}. "
            "For your own, set func to its import path, such as my_terms.my_function"
        )
    base = KINDS[kind].base
    if not issubclass(func, base) if isinstance(func, type) else base is not Term:
        raise ConfigError(f"{path} must be a subclass of unilab.{base.__name__}")
    return func


@cache
def parameter_schema(func: Callable[..., Any], kind: str) -> type[BaseModel]:
    """A model of the term's own parameters, typed by their annotations where they have any."""
    given = ("env",) if isinstance(func, type) else KINDS[kind].arguments
    parameters = list(inspect.signature(func).parameters.values())
    if len(parameters) < len(given):
        raise ConfigError(f"{func.__name__} must start with the arguments ({', '.join(given)})")
    module = inspect.getmodule(func)
    fields: dict[str, Any] = {}
    for parameter in parameters[len(given) :]:
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            default = ... if parameter.default is parameter.empty else parameter.default
            fields[parameter.name] = (_annotation(parameter, module), default)
    open_ended = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)
    settings = ConfigDict(
        coerce_numbers_to_str=True,
        extra="allow" if open_ended else "forbid",
        allow_inf_nan=False,
        arbitrary_types_allowed=True,
    )
    return create_model("Parameters", __config__=settings, **fields)


def _annotation(parameter: inspect.Parameter, module: ModuleType | None) -> Any:
    if parameter.annotation is parameter.empty:
        return Any
    holder = type("Holder", (), {"__annotations__": {"value": parameter.annotation}})
    try:
        return typing.get_type_hints(holder, {}, vars(module), include_extras=True)["value"]
    except NameError:  # imported only for the type checker
        return Any
