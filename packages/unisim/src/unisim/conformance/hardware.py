"""Checks of what stands for a real robot's parts: velocity servos, speed limits and IMUs."""

from dataclasses import replace

import numpy as np

from unisim import ActuatorPlan, Reading, ResetTerm, ScenePlan, SensorPlan
from unisim.conformance.harness import GRAVITY, Harness, World, assert_near

_DRAG = 0.05  # the elbow's own damping
_EFFORT, _STALL, _NO_LOAD = 0.5, 1.0, 8.0
_LIMITED = ActuatorPlan(
    ("elbow",), "torque", effort_limit=_EFFORT, no_load_speed=_NO_LOAD, stall_effort=_STALL
)


def _wheel(harness: Harness, elbow: ActuatorPlan) -> ScenePlan:
    """The forearm spins without gravity, on a shoulder too heavy to move."""
    plan = harness.plan(gravity=0.0, armature=1e3)
    arm, ball = plan.entities
    return replace(plan, entities=(replace(arm, actuators=(*arm.actuators, elbow)), ball))


def _spin(world: World, steps: int, controls: tuple[float, float, float]) -> list[float]:
    arm = world.layout.entities["arm"]
    control = np.zeros((3, world.layout.nu))
    control[:, arm.actuators[0].column] = controls
    world.step(steps, control)
    return [float(speed) for speed in world[Reading.QVEL][:, arm.joints[1].dof]]


def check_a_velocity_servo_holds_its_speed(harness: Harness) -> None:
    with harness.world(_wheel(harness, ActuatorPlan(("elbow",), "velocity", damping=0.2))) as world:
        assert world.layout.entities["arm"].actuators[0].kind == "velocity"
        share = 0.2 / (0.2 + _DRAG)
        assert_near(_spin(world, 20, (5, 0, -2)), (5 * share, 0, -2 * share), 1e-3, "speed")


def check_a_motor_follows_its_torque_speed_line(harness: Harness) -> None:
    plain = replace(_LIMITED, no_load_speed=None, stall_effort=None)
    asked = (9.0, 0.1, -9.0)
    with harness.world(_wheel(harness, _LIMITED)) as world:
        actuators = world.layout.entities["arm"].actuators
        assert [actuator.speed_limit for actuator in actuators] == [(_STALL, _NO_LOAD), None]
        with harness.world(_wheel(harness, plain)) as unlimited:
            assert_near(_spin(world, 2, asked), _spin(unlimited, 2, asked), 1e-4, "while slow")
        top = _STALL / (_STALL / _NO_LOAD + _DRAG)
        assert_near(_spin(world, 70, asked), (top, 0.1 / _DRAG, -top), 1e-3, "top speed")


def check_a_speed_limit_is_no_part_of_a_joints_damping(harness: Harness) -> None:
    harness.require(ResetTerm.JOINT_DAMPING)
    with harness.world(_wheel(harness, _LIMITED)) as world:
        damping = world.default(ResetTerm.JOINT_DAMPING)
        elbow = world.layout.entities["arm"].joints[1].dof
        assert_near(damping[:, elbow], _DRAG, 1e-9, "nominal damping")
        world.commit([0], {ResetTerm.JOINT_DAMPING: 2 * damping})
        speeds = (0.1 / (2 * _DRAG), 0.1 / _DRAG, 0)
        assert_near(_spin(world, 70, (0.1, 0.1, 0)), speeds, 1e-3, "speed")


def check_an_imu_reads_in_its_own_frame(harness: Harness) -> None:
    plan = _wheel(harness, ActuatorPlan(("elbow",), "velocity", damping=0.2))
    with harness.world(
        replace(plan, sensors=(SensorPlan("imu", "imu", "arm", sites=("tip",)),))
    ) as world:
        speed = _spin(world, 20, (5, 0, 0))[0]
        angle = world[Reading.QPOS][0, :2].sum()
        quat = (np.cos(angle / 2), 0, np.sin(angle / 2), 0)
        inward = -0.2 * speed**2
        assert_near(world.sensor("imu")[0], (0, speed, 0, inward, 0, 0, *quat), 2e-3, "spinning")
    with harness.world(
        replace(harness.plan(com=0.0), sensors=(SensorPlan("imu", "imu", "ball"),))
    ) as world:
        world.step(2)
        assert_near(world.sensor("imu")[:, 3:6], 0, 1e-3, "falling")
        world.step(98)
        assert_near(world.sensor("imu")[:, 3:6], (0, 0, GRAVITY), 0.03, "at rest")
