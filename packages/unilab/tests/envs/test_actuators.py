"""Actuators and geared joints do what the file says, from the first reading of an episode."""

import mujoco
import pytest
import torch
from pytest import approx

import unilab
from unilab.export.contract import describe

DT = 0.002
EXACT = "sim.options.executor=exact"
DISC = (
    '<body name="disc"><joint name="spin" {}/><inertial pos="0 0 0" mass="1" diaginertia="1 1 1"/>'
)
SLIDE = """<body name="{0}">
    <joint name="{0}" type="slide" axis="0 1 0" range="-.05 .05" armature=".1"/>
    <geom size=".01" contype="0" conaffinity="0"/></body>"""
JAWS = SLIDE.format("a") + SLIDE.format("b")
# Its jaws move opposite ways, and its control runs from 0 to 255, as real grippers' do.
GRIPPER = """<tendon>
    <fixed name="t"><joint joint="a" coef=".5"/><joint joint="b" coef="-.5"/></fixed>
    </tendon><equality><joint joint1="b" joint2="a" polycoef="0 -1"/></equality><actuator>
    <general name="grip" tendon="t" gainprm=".0784" biastype="affine" biasprm="0 -400 -20"/>
    <position joint="spin" kp="5"/></actuator>"""


def disc(joint="", inside=""):
    return DISC.format(joint) + inside + "</body>"


@pytest.fixture(params=[EXACT, "sim=mujoco", pytest.param("sim=mjwarp", marks=pytest.mark.slow)])
def build(request, write, make):
    def build_env(bodies, rest="", robot=None, sensors=None, **env):
        options = f'<compiler angle="radian"/><option timestep="{DT}" integrator="implicitfast"/>'
        write("r.xml", f"<mujoco>{options}<worldbody>{bodies}</worldbody>{rest}</mujoco>")
        scene = {
            "entities": {"robot": {"source": "r.xml", **(robot or {})}},
            "sensors": sensors or {},
        }
        env = {"substeps": 1, "scene": scene, "actions": {"joint_position": {}}} | env
        env |= {"observations": {"actor": {"terms": {"last_action": {}}}}}
        return make(write("t.yaml", {"env": env}), request.param, envs=2)

    return build_env


def run(env, steps, action):
    for _ in range(steps):
        env.step(torch.full((2, env.action_dim), action))
    return env.scene["robot"]


def strength(factor):
    draw = {"strength": {"scale": [factor, factor]}}
    return {"randomize_motor_strength": {"mode": "reset", "params": draw}}


@pytest.mark.parametrize("factor", [0.5, 1.5])
@pytest.mark.parametrize("gear", [1, -4])
def test_a_joints_cap_grows_with_strength_and_shows_in_the_force(build, factor, gear):
    motor = f'<actuator><motor joint="spin" gear="{gear}"/></actuator>'
    actions = {"joint_torque": {}}
    env = build(disc('actuatorfrcrange="-2 3"'), motor, actions=actions, events=strength(factor))
    robot = run(env, 1, 50.0)
    assert float(robot.joint_vel[0, 0]) / DT == approx(3 * factor, rel=1e-4)
    assert float(robot.actuator_force[0, 0]) * gear == approx(3 * factor, rel=1e-4)


def test_an_effort_limit_above_the_files_cap_is_said_to_be_held_back(build, caplog):
    servo = {"actuators": {"all": {"joints": "spin", "stiffness": 9, "effort_limit": 5}}}
    build(disc('actuatorfrcrange="-3 3"'), robot=servo)
    assert "caps the effort of spin" in caplog.text


def test_strength_is_refused_for_a_muscle_and_leaves_one_alone(build):
    bodies = disc('range="-1 1"') + disc('range="-1 1"').replace("disc", "d").replace("spin", "s")
    rest = '<actuator><muscle name="m" joint="s" lengthrange="-1 1"/>'
    rest += '<position joint="spin"/></actuator>'
    actions = {"joint_position": {"params": {"joints": "spin"}}}
    with pytest.raises(unilab.ConfigError, match="'m' has a law of its own"):
        build(bodies, rest, actions=actions, events=strength(0.5))
    narrowed = strength(0.5)
    narrowed["randomize_motor_strength"]["params"]["joints"] = "spin"
    stretched = {"joint_pos": {"s": 0.9}}
    plain, weak = (
        run(build(bodies, rest, stretched, actions=actions, events=events), 3, 0.0).actuator_force
        for events in ({}, narrowed)
    )
    assert plain[0, 0] == weak[0, 0] != 0


@pytest.mark.parametrize(("joints", "target"), [("a", 0.03), ("b", -0.03), ("[ab]", 0.03)])
def test_a_tendon_gripper_is_driven_by_its_joints(build, joints, target):
    env = build(disc() + JAWS, GRIPPER, actions={"joint_position": {"params": {"joints": joints}}})
    assert run(env, 400, target).joint_pos[0, 1:].tolist() == approx([0.03, -0.03], abs=2e-4)
    (action,) = describe(env)["actions"]
    control = action["control_scale"][0] * target + action["control_offset"][0]
    assert control == approx(0.03 * 400 / 0.0784, rel=1e-4)


def test_a_tendon_gripper_that_no_action_drives_holds_its_pose(build):
    env = build(disc() + JAWS, GRIPPER, {"joint_pos": {"a": 0.02}})
    assert env.action_dim == 1
    assert run(env, 200, 0.0).joint_pos[0, 1:].tolist() == approx([0.02, -0.02], abs=1e-5)


def test_the_tasks_servo_replaces_the_tendons(build):
    servo = {"actuators": {"jaw": {"joints": "a", "stiffness": 200, "damping": 15}}}
    robot = run(build(disc() + JAWS, GRIPPER, servo), 400, 0.03)
    assert robot.joint_pos[0, 1:].tolist() == approx([0.03, -0.03], abs=2e-4)


@pytest.mark.parametrize(
    "servo",
    [
        "position",
        'position timeconst=".05"',
        'position gear="3"',
        'position delay=".01" nsample="6"',
        'intvelocity actrange="-2 2"',
    ],
)
def test_a_servo_holds_the_pose_from_an_episodes_first_reading(build, servo):
    bodies = disc(inside='<site name="imu" pos=".3 0 0"/>') + SLIDE.format("a")
    rest = f'<actuator><{servo} joint="spin" kp="50"/><position joint="a"/></actuator>'
    sensors = {"imu": {"kind": "imu", "sites": "imu"}}
    actions = {"joint_position": {"params": {"joints": "a"}}}
    env = build(bodies, rest, {"joint_pos": {"spin": 1}}, sensors, actions=actions)
    env.scene.imu("imu")
    assert float(run(env, 20, 0.0).joint_pos[0, 0]) == approx(1, abs=1e-6)
    env.reset()
    assert env.scene.imu("imu")[0, 0, 3:6].tolist() == approx([0, 0, 9.81], abs=1e-3)


def test_the_first_read_of_a_force_is_the_last_steps_and_other_reads_leave_it(build):
    rest = '<actuator><position joint="spin" kp="400" kv="30"/></actuator>'
    robot = run(build(disc(), rest), 1, 0.5)
    assert float(robot.actuator_force[0, 0]) == approx(200)
    assert robot.body_vel_w.any() and float(robot.actuator_force[0, 0]) == approx(200)


def test_the_state_has_the_controls_that_are_on_their_way(build):
    rest = '<actuator><position joint="spin" kp="50" delay=".02" nsample="11"/></actuator>'
    first, second = build(disc(), rest), build(disc(), rest)
    run(first, 5, 1.0)
    assert second.load_state_dict(first.state_dict())
    assert torch.equal(run(first, 20, 0.0).joint_pos, run(second, 20, 0.0).joint_pos)
    assert first.scene["robot"].joint_pos.all()


def test_the_contract_has_a_servos_filter_and_delay(build):
    rest = '<actuator><position joint="spin" timeconst=".07" delay=".004" nsample="3"/></actuator>'
    drives = describe(build(disc(), rest))["actions"][0]["actuators"]
    assert (drives["filter_s"], drives["delay_s"]) == ([0.07], [0.004])


CHAIN = """<equality><joint joint1="c" joint2="b" polycoef="0 2"/>
    <joint joint1="b" joint2="a" polycoef=".004 -.5"/></equality>
    <actuator><position joint="a"/></actuator>"""


@pytest.mark.parametrize("stated", [{"a": 0.02}, {"c": -0.012}])
def test_followers_start_where_their_leader_puts_them(build, stated):
    bodies = JAWS + SLIDE.format("c")
    robot = build(bodies, CHAIN, {"joint_pos": stated}).scene["robot"]
    assert robot.joint_pos[0].tolist() == approx([0.02, -0.006, -0.012], abs=1e-7)
    noise = {"mode": "reset", "params": {"position": [-0.01, 0.01], "velocity": [-1, 1]}}
    robot = build(bodies, CHAIN, events={"reset_joints_by_offset": noise}).scene["robot"]
    (a, b, c), speeds = robot.joint_pos[0].tolist(), robot.joint_vel[0]
    assert a and (b, c) == approx((0.004 - a / 2, 2 * b), abs=1e-7)
    assert (speeds / speeds[0]).tolist() == approx([1, -0.5, -1])


def test_a_ball_joint_starts_at_its_quaternion(build):
    rod = '<body name="rod"><joint name="ball" type="ball"/><geom size=".1"/></body>'
    rest = '<actuator><position joint="spin"/></actuator>'
    env = build(disc(inside=rod), rest, {"joint_pos": {"ball": [3, 0, 4, 0]}})
    assert env.scene["robot"].body_quat_w[0, 1].tolist() == approx([0.6, 0, 0.8, 0])
    with pytest.raises(unilab.ConfigError, match="a ball joint a quaternion"):
        build(disc(inside=rod), rest, {"joint_pos": {"ball": [1, 0, 0]}})


def test_a_total_mass_that_the_file_sets_is_kept(build):
    bodies = '<body><joint name="j"/><geom size=".1"/>'
    bodies += '<geom size=".2" contype="0" conaffinity="0"/></body>'
    for setting in ('settotalmass="14"', 'inertiafromgeom="true"'):
        env = build(bodies, f'<compiler {setting}/><actuator><position joint="j"/></actuator>')
        mass = mujoco.MjModel.from_xml_path("r.xml").body_mass.sum()
        assert float(env.scene["robot"].body_mass[0].sum()) == approx(mass)
