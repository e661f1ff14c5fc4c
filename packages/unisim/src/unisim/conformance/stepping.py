"""Checks of the layout, of stepping, of commits to state, and of faults."""

from dataclasses import replace

import numpy as np

from unisim import (
    Constant,
    PlanError,
    Reading,
    ResetTerm,
    SourceError,
    create_backend,
    find_backend,
)
from unisim.conformance.harness import (
    GRAVITY,
    NOMINAL,
    STEP_S,
    SUBSTEPS,
    TIMESTEP_S,
    Harness,
    assert_near,
    throw,
)


def check_layout_names_everything(harness: Harness) -> None:
    with harness.world() as world:
        layout, constant = world.layout, world.backend.get_constant
        arm, ball = layout.entities["arm"], layout.entities["ball"]
        assert (layout.nq, layout.nv, layout.nu, layout.timestep_s) == (9, 8, 2, TIMESTEP_S)
        assert [joint.name for joint in arm.joints] == ["shoulder", "elbow"]
        assert [body.name for body in arm.bodies] == ["upper", "fore"]
        assert [(a.joint, a.kind) for a in arm.actuators] == [
            ("elbow", "torque"),
            ("shoulder", "position"),
        ]
        assert [geom.body for geom in arm.geoms] == [body.column for body in arm.bodies]
        assert arm.root_qpos is None and ball.root_qpos is not None and not ball.joints
        ranges = constant(Constant.JOINT_RANGE)[0, [joint.column for joint in arm.joints]]
        assert ranges.tolist() == [[-2, 2], [-np.inf, np.inf]]
        assert constant(Constant.ACTUATOR_GEAR)[0].tolist() == [2, 1]
        efforts = [(-np.inf, np.inf), (-NOMINAL["effort"], NOMINAL["effort"])]
        assert np.allclose(constant(Constant.EFFORT_RANGE)[0], efforts)
        assert_near(constant(Constant.SITE_POS)[0, arm.sites[0].column], (0.2, 0, 0), 1e-7, "site")
        assert world.backend.info.name == harness.backend
        assert world.backend.capabilities == find_backend(harness.backend).capabilities


def check_a_ball_falls_as_worked_by_hand(harness: Harness) -> None:
    with harness.world() as world:
        ball = world.layout.entities["ball"]
        assert ball.root_qpos is not None and ball.root_dof is not None
        np.from_dlpack(world.frame.data)[:] = np.nan  # so that a backend that does nothing fails
        world.step(10)
        steps = 10 * SUBSTEPS  # semi-implicit Euler
        height = 1 - GRAVITY * TIMESTEP_S**2 * steps * (steps + 1) / 2
        assert_near(
            world[Reading.QVEL][:, ball.root_dof + 2], -GRAVITY * 10 * STEP_S, 1e-4, "speed"
        )
        assert_near(world[Reading.QPOS][:, ball.root_qpos + 2], height, 1e-4, "height")
        assert_near(world[Reading.BODY_POS][:, ball.root_body, 2], height, 1e-4, "body position")
        assert_near(world.sensor("height"), height - NOMINAL["radius"], 1e-4, "clearance")
        assert not world[Reading.DIVERGED].any()


def check_the_ground_bears_a_resting_weight(harness: Harness) -> None:
    with harness.world(harness.plan(com=0.0)) as world:
        world.step(100)
        assert_near(world.sensor("support"), (0, 0, NOMINAL["mass"] * GRAVITY), 0.05, "force")
        assert_near(world.sensor("height"), 0, 2e-3, "clearance")


def check_poses_and_velocities_are_of_the_present_state(harness: Harness) -> None:
    with harness.world() as world:
        world.step(4, control=(0.2, -1.0))
        arm, length = world.layout.entities["arm"], NOMINAL["length"]
        (shoulder, elbow), fore = arm.joints, arm.bodies[1].column
        angle, turn = world[Reading.QPOS][0, [shoulder.qpos, elbow.qpos]]
        speed, spin = world[Reading.QVEL][0, [shoulder.dof, elbow.dof]]
        assert abs(speed) > 0.5
        pos = (length * np.cos(angle), 2, 1 - length * np.sin(angle))
        linear = (-length * np.sin(angle) * speed, 0, -length * np.cos(angle) * speed)
        quat = (np.cos((angle + turn) / 2), 0, np.sin((angle + turn) / 2), 0)
        assert_near(world[Reading.BODY_POS][0, fore], pos, 1e-5, "position")
        assert_near(world[Reading.BODY_QUAT][0, fore], quat, 1e-5, "orientation")
        assert_near(
            world[Reading.BODY_VEL][0, fore], (*linear, 0, speed + spin, 0), 1e-4, "velocity"
        )
        assert_near(world[Reading.JOINT_ANCHOR][0, elbow.column], pos, 1e-5, "joint anchor")
        assert_near(world[Reading.JOINT_AXIS][0, elbow.column], (0, 1, 0), 1e-6, "joint axis")


def check_each_env_follows_its_own_control(harness: Harness) -> None:
    with harness.world(harness.plan(gravity=0.0)) as world:
        targets = np.array([-1.0, 0.5, 1.5])
        world.step(1, control=np.stack([(0.01, 0, 0), targets], axis=1))
        forces = [(0.01, -NOMINAL["effort"]), (0, NOMINAL["effort"]), (0, NOMINAL["effort"])]
        assert_near(world[Reading.ACTUATOR_FORCE], forces, 1e-5, "limited forces")
        world.step(150, control=np.stack([np.zeros(3), targets], axis=1))
        shoulder = world.layout.entities["arm"].joints[0]
        assert_near(world[Reading.QPOS][:, shoulder.qpos], targets, 5e-3, "servo")


def check_a_commit_touches_only_its_envs(harness: Harness) -> None:
    with harness.world() as world, harness.world() as undisturbed:
        for each in (world, undisturbed):
            throw(each)
        qpos, arm = world.default(ResetTerm.QPOS), world.layout.entities["arm"]
        qpos[:, arm.joints[0].qpos] = np.pi / 2
        world.commit([1], {ResetTerm.QPOS: qpos}, restart=True)
        assert_near(world[Reading.QPOS][1], qpos[1], 1e-6, "written position")
        assert not world[Reading.QVEL][1].any()
        hanging = (0, 2, 1 - NOMINAL["length"])
        assert_near(world[Reading.BODY_POS][1, arm.bodies[1].column], hanging, 1e-5, "new pose")
        assert_near(world.sensor("height")[1], 1 - NOMINAL["radius"], 1e-5, "new clearance")
        assert not world.sensor("support")[1].any()
        for each in (world, undisturbed):
            each.step(5)
        for reading in Reading:
            assert_near(world[reading][[0, 2]], undisturbed[reading][[0, 2]], 0, reading.name)


def check_a_write_without_restart_keeps_the_rest(harness: Harness) -> None:
    with harness.world() as world:
        throw(world)
        before, qvel = world[Reading.QPOS], world[Reading.QVEL] + 1
        world.commit([0], {ResetTerm.QVEL: qvel})
        assert_near(world[Reading.QPOS], before, 0, "position")
        assert_near(world[Reading.QVEL], [qvel[0], qvel[1] - 1, qvel[2] - 1], 1e-5, "velocity")


def check_a_restart_forgets_the_past(harness: Harness) -> None:
    with harness.world() as world:
        first = throw(world)
        world.step(7, control=(1.0, 1.0))
        assert_near(throw(world), first, 0, "the same throw again")
        assert_near(first[1:], first[0], 0, "envs in the same state")


def check_a_snapshot_continues_the_run(harness: Harness) -> None:
    with harness.world() as world, harness.world() as later:
        throw(world)
        snapshot = world.backend.snapshot()
        world.step(5)
        later.backend.restore(snapshot)
        later.step(5)
        assert_near(later[Reading.QPOS], world[Reading.QPOS], 0, "position")


def check_divergence_is_flagged_and_contained(harness: Harness) -> None:
    with harness.world() as world, harness.world() as sound:
        for spoiled in (ResetTerm.QPOS, ResetTerm.QVEL, None):
            if spoiled is not None:
                world.commit([1], {spoiled: world.default(spoiled) * np.nan})
            world.step(1, control=[[0.0], [0.0 if spoiled else np.nan], [0.0]])
            assert world[Reading.DIVERGED].tolist() == [0, 1, 0], f"NaN in {spoiled or 'control'}"
            world.commit([1], {}, restart=True)
            assert not world[Reading.DIVERGED].any()
        sound.step(3)
        assert_near(world[Reading.QPOS][[0, 2]], sound[Reading.QPOS][[0, 2]], 0, "the others")
        assert_near(throw(world), throw(sound), 0, "after the restart")


def check_mistakes_are_named(harness: Harness) -> None:
    plan = harness.plan()
    misspelt = replace(plan, sensors=(replace(plan.sensors[0], geoms=("skim",)),))
    missing = harness.with_source(plan, "ball", harness.folder / "absent.xml")
    broken = harness.with_source(plan, "ball", harness.write("<mujoco><worldbody></mujoco>"))
    for wrong, options, kind, text in (
        (plan, {"no_such_option": 1}, PlanError, "no_such_option"),
        (misspelt, {}, PlanError, "closest: skin"),
        (missing, {}, SourceError, "absent.xml"),
        (broken, {}, SourceError, str(broken.entities[1].source)),
    ):
        try:
            create_backend(harness.backend, wrong, {**harness.options, **options}).close()
        except kind as error:
            assert text in str(error), f"{text!r} is not in {error}"
        else:
            raise AssertionError(f"no {kind.__name__} about {text}")


def check_close_can_be_repeated(harness: Harness) -> None:
    with harness.world() as world:
        world.step()
        world.backend.close()
