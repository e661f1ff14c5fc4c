"""A robot's file in plain MuJoCo, under a controller that closes the PD loop as firmware does.

It is for trying a policy outside its training, so the file keeps its own options and shapes. There
is one world for each `Conditions`, and every array has a row for each.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from unisim.plan import EntityPlan

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Conditions:
    """`friction` replaces every sliding friction. The payload sits at the root's centre of mass."""

    delay_s: float = 0.0
    friction: float | None = None
    payload_share: float = 0.0
    strength: float = 1.0


@dataclass(frozen=True)
class RigPlan:
    """Each of the entity's `actuators` names one joint and has plain numbers.

    Where the file has a servo of that kind, it gets these gains. Any other joint gets a torque,
    worked out before every physics step. `imus` are sites or bodies, and "" is the root.
    """

    entity: EntityPlan
    joint_pos: Mapping[str, float]
    period_s: float
    worlds: tuple[Conditions, ...]
    imus: tuple[tuple[Literal["site", "body"], str], ...] = ()


class Rig(ABC):
    """The robot starts at rest, just above its file's floor or an added one.

    Attributes:
        timestep_s: the file's, shortened if need be to divide the control period.
        too_light: the joints at which the PD loop is unstable at that step.
        effort_limits: of each actuator, by the plan and the file.
        peak_effort, peak_speed: of each actuator, in any physics step so far.
        diverged: the worlds whose physics has failed.
    """

    timestep_s: float
    mass_kg: float
    too_light: tuple[str, ...]
    notes: tuple[str, ...]
    effort_limits: Floats
    peak_effort: Floats
    peak_speed: Floats
    diverged: NDArray[np.bool_]

    @abstractmethod
    def step(self, controls: Floats, running: NDArray[np.bool_]) -> None:
        """Send a control for each actuator, and take the `running` worlds through one period."""

    @abstractmethod
    def push(self, velocity_w: Floats) -> None:
        """Add to the root's linear velocity."""

    @abstractmethod
    def root(self) -> tuple[Floats, Floats, Floats, Floats]:
        """Its height over the floor, its axes as columns, and both velocities in its own frame."""

    @abstractmethod
    def joints(self, names: Sequence[str]) -> tuple[Floats, Floats]:
        """Their positions and speeds."""

    @abstractmethod
    def heights(self, bodies: Sequence[str]) -> Floats:
        """Over the floor, of the bodies that match."""

    @abstractmethod
    def imu(self, index: int) -> tuple[Floats, Floats, Floats]:
        """The gyro, the accelerometer and the direction of gravity, in its own frame."""
