"""The motors that a model file has of its own."""

from pathlib import Path

from unisim import Constant, EntityPlan, ScenePlan, create_backend


def motors_in(model: Path) -> dict[str, float]:
    """Each one's joint and its effort limit, which may be infinite, in the file's order."""
    plan = ScenePlan(1, (EntityPlan("robot", model),))
    with create_backend("mujoco", plan, {"executor": "exact", "threads": 1}) as backend:
        limits = backend.get_constant(Constant.EFFORT_RANGE)[0, :, 1]
        actuators = backend.layout.entities["robot"].actuators
    return {each.joint or each.name: float(limits[each.column]) for each in actuators}
