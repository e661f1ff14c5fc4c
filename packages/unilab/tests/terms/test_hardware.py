"""Delays, motors, IMUs and contacts: what a policy must meet before it meets a real robot."""

import re
from math import cos, pi, sin

import pytest
import torch

from unilab.export.contract import describe
from unilab.terms import observations, rewards
from unilab.terms.scores import AlternatingSteps

AT_REST = ["env.events.reset_cart=null", "env.events.reset_pole=null"]
DROPPED = [
    "env.events.reset_joints_by_offset=null",
    "env.events.reset_root_state_uniform.params.yaw=[1,1]",
    "env.events.randomize_mass=null",
    "env.scene.sensors.soles={kind:contact_force,geoms:[FL,FR,RL,RR]}",
]
MOTOR = "env.scene.entities.robot.actuators.motor"


def forces(env, actions):
    seen = []
    for action in actions:
        env.step(torch.full((env.num_envs, 1), action))
        seen.append(env.scene["robot"].actuator_force[:, 0].clone())
    return torch.stack(seen, dim=1)


@pytest.mark.parametrize(
    ("delay", "expected"),
    [(0, [10, 5, 0, 0]), (0.04, [0, 0, 10, 5]), (0.005, [7.5, 6.25, 1.25, 0])],
)
def test_an_action_arrives_late(make, delay, expected):
    env = make("cartpole", f"env.actions.joint_torque.delay_s={delay}", envs=1)
    assert forces(env, [1, 0.5, 0, 0])[0].tolist() == pytest.approx(expected, abs=1e-5)


def test_a_blended_delay_moves_the_robot_as_a_true_delay_does(make):
    """The reference steps once for each physics step, so its 10 ms are whole steps."""
    still = [*AT_REST, "env.physics.gravity=[0,0,0]", "env.actions.joint_torque.delay_s=0.01"]
    blended, true = make("cartpole", *still), make("cartpole", *still, "env.substeps=1")
    prompt = make("cartpole", *still[:-1])
    actions = [1.0, -0.5, 0.8, 0.3, -1.0]
    forces(blended, actions), forces(prompt, actions)
    forces(true, [action for action in actions for _ in range(2)])
    speed = [float(env.scene["robot"].joint_vel[0, 0]) for env in (true, blended, prompt)]
    assert abs(speed[1] - speed[0]) < 0.01 * abs(speed[2] - speed[0])


def test_each_episode_draws_its_delay_and_forgets_what_was_under_way(make):
    env = make("cartpole", "env.actions.joint_torque.delay_s=[0.02,0.06]", envs=64)

    def delays():
        response = forces(env, [1, 0, 0, 0, 0]) / 10
        assert response.sum(1).tolist() == pytest.approx([1] * 64, abs=1e-5)
        return response @ torch.arange(5.0) * env.step_dt

    first = delays()
    assert 0.02 <= first.min() < 0.025 and 0.055 < first.max() <= 0.06
    forces(env, [1, 1])
    some = torch.arange(64) < 32
    env.reset(some)
    assert (forces(env, [0, 0, 0]).sum(1) > 0).tolist() == (~some).tolist()
    assert ((delays() - first).abs() > 1e-6).tolist() == some.tolist()


def test_a_delayed_servo_stays_where_it_is_until_its_first_target_arrives(make):
    env = make(
        "go2_walk",
        "env.actions.joint_position.delay_s=0.04",
        "env.scene.entities.robot.pos=[0,0,2]",
        "env.events.reset_joints_by_offset.params.position=[0.2,0.2]",
    )
    start, moved = env.scene["robot"].joint_pos.clone(), []
    for _ in range(3):
        env.step(torch.zeros(4, 12))
        moved.append(float((env.scene["robot"].joint_pos - start).abs().max()))
    assert moved[1] < 1e-4 and moved[2] > 0.02


def test_the_actor_sees_the_past_and_the_critic_the_present(make):
    env = make(
        "cartpole",
        "env.observations.actor.terms.cart={delay_s:0.03,history:2}",
        "env.observations.critic={extends:actor}",
    )
    carts = [env.scene["robot"].joint_pos[:, 0].clone()] * 4
    for _ in range(6):
        assert torch.equal(env.observations["actor"], env.observations["actor"])
        late = [(carts[-3] + carts[-4]) / 2, (carts[-2] + carts[-3]) / 2]
        assert torch.allclose(env.observations["actor"][:, :2], torch.stack(late, 1), atol=1e-6)
        assert torch.allclose(env.observations["critic"][:, 1], carts[-1])
        env.step(torch.ones(4, 1))
        carts.append(env.scene["robot"].joint_pos[:, 0].clone())
    before, first = env.observations["actor"], torch.arange(4) == 0
    after = env.reset(first)["actor"]
    assert torch.equal(after[1:], before[1:])
    assert after[0, :2].tolist() == pytest.approx([float(env.scene["robot"].joint_pos[0, 0])] * 2)


def test_a_checkpoint_holds_what_is_under_way(make):
    delays = [
        "env.actions.joint_torque.delay_s=[0,0.06]",
        "env.observations.actor.terms.joint_vel.delay_s=[0,0.06]",
    ]
    env, later = make("cartpole", *delays), make("cartpole", *delays, "training.seed=5")
    forces(env, [1, -1])
    assert later.load_state_dict(env.state_dict())
    assert torch.equal(forces(env, [0, 1]), forces(later, [0, 1]))
    assert torch.equal(env.observations["actor"], later.observations["actor"])


def test_a_velocity_action_drives_the_cart_at_its_speed(make):
    env = make(
        "cartpole",
        *AT_REST,
        "env.physics.gravity=[0,0,0]",
        f"{MOTOR}={{joints:slider,kind:velocity,damping:50}}",
        "env.actions={joint_torque:null,joint_velocity:{params:{joints:slider,scale:0.5,clip:2}}}",
    )
    for _ in range(25):
        env.step(torch.tensor([[1.0], [-1], [0], [7]]))
    speeds = env.scene["robot"].joint_vel[:, 0].tolist()
    assert speeds == pytest.approx([0.5, -0.5, 0, 1], abs=0.02)


def test_a_speed_limit_shows_in_the_motion_the_force_and_the_contract(make):
    env = make(
        "cartpole",
        *AT_REST,
        "env.physics.gravity=[0,0,0]",
        f"{MOTOR}={{joints:slider,kind:torque,effort_limit:10,stall_effort:20,no_load_speed:1}}",
        "env.actions.joint_torque.delay_s=[0,0.01]",
    )
    pushed = forces(env, [1] * 25)[0]
    speed = float(env.scene["robot"].joint_vel[0, 0])
    assert env.backend.info.executor == "vector"
    assert speed == pytest.approx(1, abs=0.02)
    assert pushed.max() == 10 and pushed[-1] == pytest.approx(20 * (1 - speed), abs=1e-4)
    (action,) = describe(env)["actions"]
    assert action["delay_s"] == (0, 0.01)
    assert (action["actuators"]["stall_effort"], action["actuators"]["no_load_speed"]) == (
        [20],
        [1],
    )


def test_a_speed_limit_keeps_the_cap_that_the_file_puts_on_a_joint(make, write):
    model = """<mujoco><worldbody><body><joint name="slider" type="slide" actuatorfrcrange="-3 3"/>
      <geom size="0.1"/><body><joint name="hinge"/><geom size="0.1"/></body></body></worldbody>
      </mujoco>"""
    env = make(
        "cartpole",
        f"env.scene.entities.robot.source={write('capped.xml', model)}",
        "env.physics.gravity=[0,0,0]",
        f"{MOTOR}={{joints:slider,kind:torque,stall_effort:20,no_load_speed:10}}",
    )
    assert forces(env, [1])[0].tolist() == [3]


def test_an_imu_reads_in_the_frame_of_its_site(make, write):
    """The site is rolled 90° to the left, 1 m along a pole that turns about the vertical."""
    model = """<mujoco><worldbody><body><joint name="slider" type="slide" armature="1e6"/>
      <geom size="0.1"/><body name="pole"><joint name="hinge"/><geom size="0.1"/>
      <site name="chip" pos="1 0 0" euler="90 0 0"/></body></body></worldbody>
      <actuator><motor joint="slider"/></actuator></mujoco>"""
    env = make(
        "cartpole",
        f"env.scene.entities.robot.source={write('imu.xml', model)}",
        "env.scene.sensors.imu={kind:imu,sites:chip}",
        "env.scene.sensors.hub={kind:imu,bodies:pole}",
        "env.events.reset_pole.params={velocity:[2,2]}",
        envs=1,
    )
    for term, at_chip, at_hub in (
        (observations.imu_ang_vel, [0, 2, 0], [0, 0, 2]),
        (observations.imu_lin_acc, [-4, 9.81, 0], [0, 0, 9.81]),
        (observations.imu_projected_gravity, [0, -1, 0], [0, 0, -1]),
    ):
        assert term(env)[0].tolist() == pytest.approx(at_chip, abs=1e-3)
        assert term(env, "hub")[0].tolist() == pytest.approx(at_hub, abs=1e-3)


def test_air_time_counts_up_until_the_landing_and_starts_anew_with_the_episode(make):
    env = make(
        "go2_walk",
        *DROPPED,
        "env.scene.entities.robot.pos=[0,0,0.78]",  # 0.44 m to fall, which takes 0.3 s
        "env.observations.critic.terms.air_time={params:{sensor:soles}}",
        envs=2,
    )
    for step in range(1, 11):
        air = env.step(torch.zeros(2, 12)).observations["critic"][:, -4:]
        assert torch.allclose(air, torch.tensor(0.02 * step))
    assert env.reset(torch.tensor([True, False]))["critic"][:, -1].tolist() == pytest.approx(
        [0, 0.2]
    )
    for _ in range(8):
        env.step(torch.zeros(2, 12))
    assert observations.in_contact(env, "soles").tolist() == [[0] * 4, [1] * 4]
    assert observations.air_time(env, "soles")[:, 0].tolist() == pytest.approx([0.16, 0])


def test_contact_forces_bear_the_weight_and_turn_with_the_robot(make):
    env = make("go2_walk", *DROPPED, "env.physics.gravity=[1,0,-9.81]", envs=1)
    for _ in range(100):
        env.step(torch.zeros(1, 12))
    mass = float(observations.mass(env))
    total = observations.contact_forces(env, "soles").view(4, 3).sum(0) / mass
    tilted = env.scene["robot"].projected_gravity_b[0] * -9.81
    assert (total - tilted).tolist() == pytest.approx([-cos(1), sin(1), 0], abs=0.15)
    assert float(rewards.contact_force_above(env, "soles", 1)) == pytest.approx(
        mass * 9.86 - 4, rel=0.1
    )
    assert float(rewards.contact_force_above(env, "soles", 500)) == 0


def test_swing_load_is_the_load_on_the_foot_whose_turn_it_is(make, monkeypatch):
    env = make("g1_walk", envs=3)
    env.commands["gait"].value[:] = torch.tensor([[1, 0], [0.5, 0.866], [-1, 0]])
    loads = torch.tensor([[50.0, 0, 300], [0, 0, 99]]).expand(3, 2, 3)
    monkeypatch.setattr(env.scene, "contact_force_w", lambda _: loads)
    expected = [0.75, 0.375, 0.2475]
    assert rewards.swing_load(env, "soles", (0, 0.5)).tolist() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("left", "right", "expected"),
    [
        ((0.08, 0), (0.08, pi), 1),
        ((0.08, 0), (0.08, 0), 0),
        ((0.08, 0), (0.01, pi), 0.2),
        ((0, 0), (0, 0), 0),
    ],
    ids=["walking", "hopping", "limping", "standing"],
)
def test_only_walking_counts_as_alternating_steps(make, monkeypatch, left, right, expected):
    env = make("g1_walk", envs=1)
    score = AlternatingSteps(env, "feet")
    for step in range(100):
        heights = [max(0, lift * sin(pi * step / 10 + phase)) for lift, phase in (left, right)]
        monkeypatch.setattr(env.scene, "clearance", lambda _, now=heights: torch.tensor([now]))
        score.update(env, torch.tensor([True]))
    assert score.result(torch.tensor([0])) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["env.actions.joint_torque.delay_s=30"], "1,500 steps.*give it in seconds"),
        (["env.actions.joint_torque.delay_s=-1"], "delay_s"),
        (["env.actions.joint_torque.delay_s=[0.2,0.1]"], "low end first"),
        ([f"{MOTOR}={{joints:slider,kind:velocity}}"], "set its damping"),
        ([f"{MOTOR}={{joints:slider,kind:velocity,damping:1,stiffness:1}}"], "no stiffness"),
        ([f"{MOTOR}={{joints:slider,kind:torque,no_load_speed:1}}"], "add a stall_effort"),
        ([f"{MOTOR}={{joints:slider,kind:torque,stall_effort:1}}"], "no_load_speed too"),
        (["env.scene.sensors.imu={kind:imu,geoms:pole}"], "leave out its geoms"),
        (["env.scene.sensors.imu={kind:imu,sites:chip}"], "no site matches 'chip'"),
        (["env.observations.actor.terms.imu_ang_vel={}"], "no sensor 'imu'"),
    ],
)
def test_a_mistake_names_its_fix(cli, overrides, message):
    code, _, said = cli("bench", "task=cartpole", "env.num_envs=1", *overrides)
    assert code == 2 and re.search(message, said)


def test_euler_goes_without_the_speed_limit_and_says_so(make, caplog):
    env = make("go2_walk", "env.physics.integrator=euler")
    assert not any(each.speed_limit for each in env.scene["robot"].layout.actuators)
    assert "no_load_speed is not used with the euler integrator" in caplog.text
