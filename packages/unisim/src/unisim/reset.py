"""What a reset may change, and the one message that changes it."""

import enum
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

Array: TypeAlias = Any
"""A NumPy array, or for a backend that lives on a device, any DLPack array on that device."""


class ResetTerm(enum.Enum):
    """The whole set of things that can be written, with the shape of one env's row.

    The first five are state, which a restart wipes. The rest are model values, which last until
    they are written again; constants that follow from them are derived by the backend.
    """

    QPOS = "qpos"  # (nq,)
    QVEL = "qvel"  # (nv,)
    BODY_WRENCH = "body_wrench"  # (bodies, 6): world force and torque at the centre of mass
    MOCAP_POS = "mocap_pos"  # (mocap bodies, 3): in the world
    MOCAP_QUAT = "mocap_quat"  # (mocap bodies, 4)
    BODY_MASS = "body_mass"  # (bodies,)
    BODY_INERTIA = "body_inertia"  # (bodies, 3): principal moments
    BODY_COM = "body_com"  # (bodies, 3): in the body's frame
    GEOM_FRICTION = "geom_friction"  # (geoms,): sliding friction
    GEOM_TORSION = "geom_torsion"  # (geoms,): torsional friction, for a condim of 4 or 6
    GEOM_SIZE = "geom_size"  # (geoms, 3): of primitives; a mesh keeps its size
    JOINT_DAMPING = "joint_damping"  # (nv,)
    JOINT_ARMATURE = "joint_armature"  # (nv,)
    JOINT_FRICTION = "joint_friction"  # (nv,)
    ACTUATOR_STIFFNESS = "actuator_stiffness"  # (nu,)
    ACTUATOR_DAMPING = "actuator_damping"  # (nu,)
    ACTUATOR_STRENGTH = "actuator_strength"  # (nu,): a factor on the force and its limit
    GRAVITY = "gravity"  # (3,)


class Write(NamedTuple):
    """New rows for the envs where `mask` (num_envs,) is true. `rows` has a row for every env."""

    mask: Array
    rows: Array


@dataclass(frozen=True)
class ResetPayload:
    """All changes of one reset. Masks keep every shape fixed, so a device needs no host round trip.

    The envs in `restart` (num_envs,) first lose their state, the solver's included. Then the writes
    apply, to restarted and running envs alike. No other env is touched.
    """

    restart: Array
    writes: Mapping[ResetTerm, Write] = field(default_factory=dict)
