"""The contract between a task and a physics engine. `unisim.conformance` holds a backend to it.

Guarantees:

- After `step`, `commit`, `restore` or `watch`, the frame shows the present state: no pose or
  velocity is a substep old. Forces are those of the last substep.
- A restarted env's servos hold the pose that it is given, and its other controls are 0.
- Envs are independent, and the same calls give the same results.
- An env that diverges raises nothing. It is flagged in `Reading.DIVERGED`, and its other readings
  mean nothing until a commit restarts it. Running out of room raises `OutOfRoomError`.
"""

import enum
from abc import abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unisim.capabilities import DomainRandomizationCapabilities
from unisim.closing import Closing
from unisim.layout import Layout
from unisim.reset import Array, ResetPayload, ResetTerm


class Reading(enum.Enum):
    """What can be read after a step, with the shape of one env's row. Frames are the world's."""

    DIVERGED = "diverged"  # (): 1 or 0
    QPOS = "qpos"  # (nq,)
    QVEL = "qvel"  # (nv,)
    BODY_POS = "body_pos"  # (bodies, 3)
    BODY_QUAT = "body_quat"  # (bodies, 4)
    BODY_VEL = "body_vel"  # (bodies, 6): linear velocity of the body's origin, then angular
    JOINT_ANCHOR = "joint_anchor"  # (joints, 3)
    JOINT_AXIS = "joint_axis"  # (joints, 3)
    ACTUATOR_FORCE = "actuator_force"  # (nu,): before its joint's cap and any speed limit
    SENSORS = "sensors"  # all sensors' values, at `Layout.sensors`


class Constant(enum.Enum):
    """Model values that no reset changes, with the shape of one row. No limit is ±inf."""

    JOINT_RANGE = "joint_range"  # (joints, 2)
    CONTROL_RANGE = "control_range"  # (nu, 2)
    EFFORT_RANGE = "effort_range"  # (nu, 2): the joint torque that force limits allow
    ACTUATOR_GEAR = "actuator_gear"  # (nu,): joint torque per unit of actuator force
    SITE_POS = "site_pos"  # (sites, 3): in its body's frame
    SITE_QUAT = "site_quat"  # (sites, 4): in its body's frame
    SITE_SIZE = "site_size"  # (sites, 3)


@dataclass(frozen=True)
class Frame:
    """The watched readings, packed in one flat float32 array that the backend rewrites in place.

    They lie one after another in the order of `shapes`, each with the env as its first axis.
    """

    data: Array
    shapes: Mapping[Reading, tuple[int, ...]]

    def unpack(self, data: Array) -> dict[Reading, Array]:
        """Views of each reading in `data`, which is `self.data` or a copy in any array library."""
        views, start = {}, 0
        for reading, shape in self.shapes.items():
            views[reading] = data[start : start + prod(shape)].reshape(shape)
            start += prod(shape)
        return views


@dataclass(frozen=True, eq=False)
class Rays:
    """A sensor's rays in its own frame: (n, 6) starts and unit directions, and their length."""

    rows: NDArray[np.float32]
    reach: float


@dataclass(frozen=True)
class BackendInfo:
    """What the backend chose, for the record. `notes` are things that the user should hear of."""

    name: str
    executor: str
    executor_reason: str
    pinned_options: Mapping[str, Any] = field(default_factory=dict)
    """The options with which a later backend makes the same choice."""
    threads: int = 1
    versions: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


class SimBackend(Closing):
    """The worlds of one `ScenePlan`. They start at rest in the pose of their model files."""

    layout: Layout
    capabilities: DomainRandomizationCapabilities
    info: BackendInfo

    @abstractmethod
    def watch(self, readings: Collection[Reading]) -> Frame:
        """Choose what each call reads back. The frame returned replaces any earlier one."""

    @abstractmethod
    def step(self, control: Array) -> None:
        """Hold `control` (num_envs, nu) for all of the plan's substeps."""

    @abstractmethod
    def commit(self, payload: ResetPayload) -> None:
        """Apply one reset."""

    def cast_rays(self, rays: Rays, poses: Array, mask: Array) -> Array:
        """How far each ray goes, at most its reach, as (num_envs, n). For `casts_rays` backends.

        `poses` (num_envs, 7) has the sensor's position and quaternion in the world. Only the rows
        of `mask` mean anything, until the next call. Rays meet the geoms that collide, unless they
        are transparent, where the frame has their bodies: watch BODY_POS and BODY_QUAT first.
        """
        raise NotImplementedError(f"the {self.info.name} backend casts no rays")

    @abstractmethod
    def get_reset_term_default(self, term: ResetTerm) -> NDArray[np.float64]:
        """A term's nominal values, read-only and never changed by a commit.

        The first axis has length 1 without variants, and `num_envs` with them.
        """

    @abstractmethod
    def get_constant(self, constant: Constant) -> NDArray[np.float64]:
        """A constant's values, read-only, with the same first axis as a term's default."""

    @abstractmethod
    def snapshot(self) -> dict[str, NDArray[Any]]:
        """A copy of every env's state, the solver's included, in the backend's own terms."""

    @abstractmethod
    def restore(self, snapshot: Mapping[str, NDArray[Any]]) -> None:
        """Continue from a snapshot that this kind of backend took of the same plan."""

    @abstractmethod
    def close(self) -> None:
        """Release threads and memory. It may be called twice; nothing else may follow it."""
