"""Splits the policy's action among the action terms, which turn it into the backend's control."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from unilab.base.env_config import TermCfg
from unilab.base.errors import ConfigError
from unilab.base.tensors import as_index, assign
from unilab.managers.env import Env
from unilab.managers.term import Manager, Term, TermSpec
from unisim import Actuator, Constant


class ActionTerm(Term, ABC):
    """Attributes:
    dim: how many numbers of the action it takes.
    actuators: the actuators that it drives.
    """

    dim: int
    actuators: Sequence[Actuator]

    @abstractmethod
    def __call__(self, env: Env, action: Tensor) -> Tensor:
        """From (num_envs, dim) to a control for each of `actuators`, held for the whole step."""


class ActionManager(Manager[TermCfg]):
    terms: dict[str, ActionTerm]

    def __init__(self, env: Env, specs: Mapping[str, TermSpec[TermCfg]]) -> None:
        super().__init__(env, specs)
        self._sizes = [term.dim for term in self.terms.values()]
        self.dim = sum(self._sizes)
        if not self.dim:
            raise ConfigError("the task has no actions; add a term under env.actions")
        driver: dict[Actuator, str] = {}
        for name, term in self.terms.items():
            for actuator in term.actuators:
                if driver.setdefault(actuator, name) != name:
                    raise ConfigError(
                        f"the actions {driver[actuator]} and {name} both drive "
                        f"{actuator.joint or actuator.name}; narrow one of them"
                    )
        self._columns = [
            as_index([actuator.column for actuator in term.actuators], env.device)
            for term in self.terms.values()
        ]
        self._control = _holding_control(env)
        self.current = env.buffer("action", self.dim)
        self.previous = env.buffer("previous_action", self.dim)

    def apply(self, action: Tensor) -> Tensor:
        """The control for all actuators."""
        self.previous.copy_(self.current)
        self.current.copy_(action)
        parts = self.current.split(self._sizes, dim=1)
        for term, columns, part in zip(self.terms.values(), self._columns, parts, strict=True):
            self._control[:, columns] = term(self.env, part)
        return self._control

    def reset(self, mask: Tensor) -> None:
        assign(self.current, mask, 0.0)
        assign(self.previous, mask, 0.0)
        super().reset(mask)


def _holding_control(env: Env) -> Tensor:
    """What an actuator gets if no term drives it: a servo holds the default pose, the rest idle."""
    control = torch.zeros_like(env.bridge.table(Constant.ACTUATOR_GEAR)).contiguous()
    for entity in env.scene.entities.values():
        for actuator in entity.layout.actuators:
            if actuator.kind == "position" and actuator.joint in entity.joint_names:
                place = entity.joint_names.index(actuator.joint)
                control[:, actuator.column] = entity.default_joint_pos[:, place]
    return control
