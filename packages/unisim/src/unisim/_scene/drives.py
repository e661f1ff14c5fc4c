"""What a plan's groups of actuators ask of each single joint."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from unisim.errors import PlanError
from unisim.layout import match_names
from unisim.plan import EntityPlan


@dataclass(frozen=True)
class Drive:
    """An `ActuatorPlan` for one joint."""

    kind: Literal["position", "velocity", "torque"]
    stiffness: float | None
    damping: float | None
    effort_limit: float | None
    armature: float | None
    no_load_speed: float | None
    stall_effort: float | None


def planned_drives(
    entity: EntityPlan, joints: Sequence[str], notes: list[str]
) -> Iterator[tuple[str, Drive]]:
    """A table may name joints outside its group, so that the group can be narrowed."""
    for plan in entity.actuators:
        tables = {
            key: _by_name(value, joints, entity.name, key, notes)
            for key, value in vars(plan).items()
            if key != "joints"
        }
        for index in match_names(plan.joints, joints, "joint", entity.name):
            drive = Drive(**{key: table.get(index) for key, table in tables.items()})  # type: ignore[arg-type]
            if drive.no_load_speed is not None and not (drive.stall_effort or drive.effort_limit):
                raise PlanError(
                    f"joint {joints[index]!r} of {entity.name} has a no_load_speed; add it to the "
                    "table of stall_effort or effort_limit"
                )
            yield joints[index], drive


def _by_name(
    value: Any, joints: Sequence[str], owner: str, key: str, notes: list[str]
) -> dict[int, Any]:
    if not isinstance(value, Mapping):
        return dict.fromkeys(range(len(joints)), value)
    table: dict[int, Any] = {}
    for pattern, number in value.items():
        try:
            table |= dict.fromkeys(match_names([pattern], joints, "joint", owner), number)
        except PlanError as error:  # as when a task is tried on another robot
            notes.append(f"an entry of {key} is not used: {error}")
    return table
