"""Splits the policy's action among the action terms, which turn it into the backend's control."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from unilab.base.env_config import ActionCfg
from unilab.base.errors import ConfigError
from unilab.base.schema import Names
from unilab.base.tensors import Chosen, as_index, assign
from unilab.managers.delay import DelayLine
from unilab.managers.env import Env
from unilab.managers.term import Manager, Term, TermSpec
from unilab.scene.entity import Entity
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


def driven(
    robot: Entity, joints: Names, kind: str, through_linkages: bool = False
) -> tuple[list[Actuator], list[int]]:
    """The joints' actuators, which must be of `kind`, and the joints' places in the entity.

    A servo that moves several joints through a tendon has the first of them that `joints` names.
    """
    actuators, places = robot.actuators_of(joints), []
    named = [robot.joint_names[place] for place in robot.find("joint", joints)]
    for actuator in actuators:
        moved = actuator.linkage.joints if actuator.linkage else (actuator.joint,)
        name = next(name for name in named if name in moved)
        if actuator.kind != kind and not (through_linkages and actuator.linkage):
            raise ConfigError(
                f"joint {name!r} has a {actuator.kind} actuator, and this action needs "
                f"kind: {kind}; declare one under env.scene.entities.{robot.name}.actuators"
            )
        places.append(robot.joint_names.index(name))
    return actuators, places


class Servos:
    """The controls at which some of an entity's actuators hold a pose. What is no servo idles."""

    def __init__(self, entity: Entity, actuators: Sequence[Actuator]) -> None:
        names, device = entity.joint_names, entity.default_joint_pos.device
        weights, offsets = torch.zeros(len(names), len(actuators)), torch.zeros(len(actuators))
        for column, actuator in enumerate(actuators):
            if linkage := actuator.linkage:
                offsets[column] = linkage.offset
                for joint, weight in zip(linkage.joints, linkage.weights, strict=True):
                    weights[names.index(joint), column] = weight
            elif actuator.kind == "position" and actuator.joint in names:
                weights[names.index(actuator.joint), column] = 1
        self.entity, self.weights, self._offsets = entity, weights.to(device), offsets.to(device)
        self.columns = as_index([actuator.column for actuator in actuators], device)

    def holding(self, pose: Tensor) -> Tensor:
        return torch.addmm(self._offsets, pose, self.weights)


class ActionManager(Manager[ActionCfg]):
    terms: dict[str, ActionTerm]

    def __init__(self, env: Env, specs: Mapping[str, TermSpec[ActionCfg]]) -> None:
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
        self._delays = [
            spec.cfg.delay_s and DelayLine(env, spec.key, spec.cfg.delay_s, len(term.actuators))
            for spec, term in zip(specs.values(), self.terms.values(), strict=True)
        ]
        self._control = torch.zeros_like(env.bridge.table(Constant.ACTUATOR_GEAR)).contiguous()
        self._servos = [
            Servos(entity, entity.layout.actuators) for entity in env.scene.entities.values()
        ]
        for servos in self._servos:  # those that no term drives stay like this
            self._control[:, servos.columns] = servos.holding(servos.entity.start_joint_pos)
        self.current = env.buffer("action", self.dim)
        self.previous = env.buffer("previous_action", self.dim)

    def apply(self, action: Tensor) -> Tensor:
        """The control for all actuators."""
        self.previous.copy_(self.current)
        self.current.copy_(action)
        parts = self.current.split(self._sizes, dim=1)
        drives = zip(self.terms.values(), self._columns, self._delays, parts, strict=True)
        for term, columns, delay, part in drives:
            control = term(self.env, part)
            if delay:
                delay.push(control)
                control = delay.read()
            self._control[:, columns] = control
        return self._control

    def reset(self, mask: Tensor) -> None:
        assign(self.current, mask, 0.0)
        assign(self.previous, mask, 0.0)
        super().reset(mask)
        if any(self._delays):  # until the first control arrives, servos stay and motors idle
            chosen = Chosen(mask)
            waiting = self._control.new_zeros(chosen.count, self._control.shape[1])
            for servos in self._servos:
                waiting[:, servos.columns] = servos.holding(chosen.take(servos.entity.joint_pos))
            for columns, delay in zip(self._columns, self._delays, strict=True):
                if delay:
                    delay.restart(mask, chosen.spread(waiting[:, columns]))
