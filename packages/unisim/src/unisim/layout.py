"""The layout: where each named thing sits in a backend's arrays.

It is the same in every env. With variants, a body, geom or site has its name here only if every
variant has it. The others are nameless: they are reached through their entity or their body, read
as zero in an env that lacks them, and ignore writes there.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from unisim.errors import PlanError, closest


@dataclass(frozen=True)
class Part:
    """A body, geom or site. `body` is the column of its carrier (a body's parent)."""

    name: str
    column: int
    body: int


@dataclass(frozen=True)
class Joint:
    """A joint: its column among joints, its first in `qpos` and in `qvel`, and its body's.

    `follows` is the joint that an equality gears it to, and the polynomial of that one's value
    that gives its own, constant term first.
    """

    name: str
    kind: Literal["hinge", "slide", "ball", "free"]
    column: int
    qpos: int
    dof: int
    body: int
    follows: tuple[str, tuple[float, ...]] | None = None


@dataclass(frozen=True)
class Linkage:
    """A servo behind a gear or a tendon. It rests at the control `offset` + Σ weight * joint."""

    joints: tuple[str, ...]
    weights: tuple[float, ...]
    offset: float


@dataclass(frozen=True)
class Actuator:
    """What a column of the control means: a joint's target `position`, its `torque`, and so on.

    Attributes:
        speed_limit: the plan's stall effort and no-load speed. A backend may need columns that are
            no actuator's for it, and ignores their control.
        linkage: how an actuator of the kind `other` holds a pose, if it is a servo.
        filter_s: the time constant with which it follows its control.
        delay_s: how late its control arrives.
        capped: its joint has an effort limit, which `Reading.ACTUATOR_FORCE` does not show.
        tunable: it has a stiffness, a damping and a strength. If not, writes to them are ignored.
    """

    name: str
    kind: Literal["position", "velocity", "torque", "other"]
    column: int
    joint: str | None
    speed_limit: tuple[float, float] | None = None
    linkage: Linkage | None = None
    filter_s: float = 0.0
    delay_s: float = 0.0
    capped: bool = False
    tunable: bool = True


@dataclass(frozen=True)
class EntityLayout:
    """An entity's parts, in the order of its file.

    A floating root has 7 numbers in `qpos` from `root_qpos` (position, quaternion) and 6 in `qvel`
    from `root_dof` (linear velocity in the world frame, angular velocity in its own). `joints` are
    the hinges and slides, and `other_joints` the ball joints and those of other loose bodies.
    """

    root_body: int
    root_qpos: int | None
    root_dof: int | None
    joints: tuple[Joint, ...]
    actuators: tuple[Actuator, ...]
    bodies: tuple[Part, ...]
    geoms: tuple[Part, ...]
    sites: tuple[Part, ...]
    lacking: Mapping[str, str]
    """For a part's name that only some variants have, one variant that lacks it."""
    other_joints: tuple[Joint, ...] = ()
    mocap: Mapping[str, int] = field(default_factory=dict)
    """For each body that a reset can place, its row in `ResetTerm.MOCAP_POS`."""


@dataclass(frozen=True)
class Layout:
    """`sensors` holds the plan's by their names, and a file's own as "entity/name"."""

    nq: int
    nv: int
    nu: int
    timestep_s: float
    entities: Mapping[str, EntityLayout]
    sensors: Mapping[str, slice]


def match_names(patterns: Sequence[str], names: Sequence[str], what: str, owner: str) -> list[int]:
    """Indices into `names`: pattern by pattern, each name once, so that a list keeps its order.

    A pattern is a literal name if there is one, and else a regular expression for a whole name.
    One that matches nothing is an error. Nameless entries match only ".*".
    """
    found: dict[int, None] = {}
    for pattern in patterns:
        matches = [index for index, name in enumerate(names) if name == pattern]
        if not matches:
            try:
                expression = re.compile(pattern)
            except re.error as error:
                raise PlanError(
                    f"{pattern!r} is neither a {what} of {owner} nor a regular expression "
                    f"({error}); '.*' stands for any text; {closest(pattern, names)}"
                ) from None
            matches = [index for index, name in enumerate(names) if expression.fullmatch(name)]
        if not matches:
            raise PlanError(f"no {what} matches {pattern!r} in {owner}; {closest(pattern, names)}")
        found.update(dict.fromkeys(matches))
    return list(found)
