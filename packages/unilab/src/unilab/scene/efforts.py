"""What an entity's actuators exert, once the limits that the engine applies later are counted."""

import torch
from torch import Tensor

from unilab.base.bridge import Bridge
from unilab.base.reset_state import ResetTransaction
from unilab.base.tensors import as_index
from unisim import Constant, EntityLayout, Reading, ResetTerm


class Efforts:
    def __init__(self, layout: EntityLayout, bridge: Bridge, transaction: ResetTransaction) -> None:
        self._bridge, self._transaction = bridge, transaction
        actuators, device = layout.actuators, bridge.device
        self._columns = columns = as_index([actuator.column for actuator in actuators], device)
        self._caps = None
        """The range of each actuator's force at a strength of 1, where its joint limits that."""
        if any(capped := [actuator.capped for actuator in actuators]):
            gear = bridge.table(Constant.ACTUATOR_GEAR)[:, columns, None]
            ranges = (bridge.table(Constant.EFFORT_RANGE)[:, columns] / gear).sort().values
            unlimited = ranges.new_tensor([-torch.inf, torch.inf])
            self._caps = ranges.where(torch.tensor(capped, device=device)[:, None], unlimited)
        self._speed_limits = None
        """Each actuator's column in `qvel`, its stall effort, and the effort lost to unit speed."""
        if any(actuator.speed_limit for actuator in actuators):
            dofs = {joint.name: joint.dof for joint in layout.joints}
            driven = as_index([dofs.get(actuator.joint or "", 0) for actuator in actuators], device)
            lines = [actuator.speed_limit or (torch.inf, 1.0) for actuator in actuators]
            stall, speed = torch.tensor(lines, device=device).T
            self._speed_limits = driven, stall, (stall / speed).nan_to_num(posinf=0.0)

    def read(self) -> Tensor:
        force = self._bridge.read(Reading.ACTUATOR_FORCE)[:, self._columns]
        if self._caps is not None:
            strength = self._transaction.model_values(ResetTerm.ACTUATOR_STRENGTH)
            limits = self._caps * strength[:, self._columns, None]
            force = force.clamp(*limits.nan_to_num_(0.0, torch.inf, -torch.inf).unbind(-1))
        if self._speed_limits is None:
            return force
        dofs, stall, slope = self._speed_limits
        lost = slope * self._bridge.read(Reading.QVEL)[:, dofs]
        return force.clamp(-stall - lost, stall - lost)
