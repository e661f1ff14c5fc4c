"""The scores of `tool_lift` and `hand_turn`, in situations whose answer is known."""

from math import pi, tau

import pytest
import torch

from unilab.base.rotations import quat_from_rotation_vector, quat_mul
from unilab.config.loading import load_config
from unilab.tasks.lift import HeldAtGoal
from unilab.tasks.place import turn_left
from unilab.tasks.turn import FullTurn, Spin, Turns

FEW = "env.fixed_model_variants.generate.count=2"
WEIGHTLESS = [
    "env.physics.gravity=[0,0,0]",
    "env.scene.entities.object.pos=[0,0,0.5]",
    "env.events.reset_root_state_uniform=null",
]


def each(score, env):
    return [score.result(torch.tensor([i])) for i in range(env.num_envs)]


def test_a_lift_counts_after_one_unbroken_second_within_five_centimetres(make):
    second = 25  # steps, so 26 looks span it
    cases = [  # the grasp site's distance from the goal at each look, and the verdict
        ([0.049] * 40, 1),
        ([0.051] * 40, 0),
        ([0.0] * (second + 1) + [0.3] * 14, 1),
        ([0.0] * second + [0.3] * 15, 0),
        ([0.0] * 20 + [0.06] + [0.0] * 19, 0),
        ([0.0] * 40, 0),  # but its episode ends early
    ]
    env = make("tool_lift", FEW, envs=len(cases))
    stated = load_config(["task=tool_lift"]).eval.scores["success_rate"]
    tool, score = env.scene["tool"], HeldAtGoal(env, **stated.params)
    assert second * env.step_dt == pytest.approx(1)
    running = torch.ones(len(cases), dtype=torch.bool)
    for look, distances in enumerate(zip(*(path for path, _ in cases), strict=True)):
        aside = torch.tensor(distances)[:, None] * torch.tensor([0.6, 0.0, 0.8])
        shift = env.commands["goal"].value + aside - tool.site_pose_w("grasp")[0]
        tool.write_root_pose(torch.ones_like(running), tool.root_pos_w + shift, tool.root_quat_w)
        env.transaction.commit()
        running[-1] = look < 10
        score.update(env, running)
    assert each(score, env) == [verdict for _, verdict in cases]


def test_every_goal_is_at_least_15_cm_up_and_every_tool_starts_far_from_it(make):
    env = make("tool_lift", FEW, envs=64)
    goal, grasp = env.commands["goal"].value, env.scene["tool"].site_pose_w("grasp")[0]
    assert goal[:, 2].min() >= 0.15 and (goal - grasp).norm(dim=1).min() > 0.1


def test_a_turn_counts_when_it_is_whole_the_right_way_and_never_dropped(make):
    cases = [  # clockwise turns in the episode's 2 s, speeds sideways and down, and the verdict
        (1.05, 0, 0, 1),
        (0.95, 0, 0, 0),
        (-1.5, 0, 0, 0),
        (3.0, 0.062, 0, 0),  # it strays from the hand after 1.5 s
        (1.5, 0, 0.03, 0),  # it ends below the floor
    ]
    env = make("hand_turn", FEW, *WEIGHTLESS, "env.episode_length_s=2", envs=len(cases))
    turns, sideways, down, verdicts = torch.tensor(cases).T
    running, zero = torch.ones(len(cases), dtype=torch.bool), torch.zeros(len(cases))
    linear, angular = [sideways, zero, -down], [zero, zero, -turns * tau / 2]
    env.scene["object"].add_root_velocity(running, torch.stack(linear, 1), torch.stack(angular, 1))
    env.transaction.commit()
    with env.state.owned_by("success"):
        success = FullTurn(env, floor=0.45)
    count = Turns(env)

    def watch():
        success.update(env, running), count.update(env, running)

    while running.any():
        step = env.step(torch.zeros(env.num_envs, env.action_dim), watch)
        running &= ~(step.terminated | step.truncated)
    assert each(success, env) == verdicts.tolist()
    assert each(count, env) == pytest.approx([1.05, 0.95, -1.5, 2.25, 1.5], abs=0.01)


def test_rattling_to_and_fro_earns_no_turn_and_no_reward(make):
    env = make("hand_turn", FEW, *WEIGHTLESS, envs=2)
    body, everyone = env.scene["object"], torch.ones(2, dtype=torch.bool)

    def set_yaw(angle):
        half = torch.tensor([angle / 2])
        quat = torch.cat([half.cos(), torch.zeros(2), half.sin()]).expand(2, 4)
        body.write_root_pose(everyone, body.root_pos_w, quat)
        env.transaction.commit()

    set_yaw(0.0)
    with env.state.owned_by("reward"):
        spin = Spin(env, clip=(-2, 1.2))
    count, rates = Turns(env), []
    for angle in [-0.5, 0.0] * 10:
        set_yaw(angle)
        count.update(env, everyone)
        rates.append(spin(env)[0].item())
    assert each(count, env) == pytest.approx([0, 0], abs=1e-5)
    assert rates == pytest.approx([1.2, -2] * 10)


@pytest.mark.parametrize(("wrist", "roll"), [(0.0, 1.0), (2.5, 1.0 - 2 * pi)])
def test_the_wrist_goes_the_long_way_round_where_its_limit_bars_the_short_one(make, wrist, roll):
    pose = f"env.scene.entities.robot.joint_pos.wrist_roll={wrist}"
    goal = "env.commands.goal.params={yaw:[-1,-1],tilt_deg:0}"  # the gripper looks down
    few = "env.fixed_model_variants.generate.count=1"
    env = make("tool_place", pose, goal, few, "env.events.reset_joints_by_offset=null", envs=1)
    assert turn_left(env)[0].tolist() == pytest.approx([0, 0, roll], abs=1e-3)
    tilt = 2.5 * env.scene["robot"].site_matrix_w("tcp")[..., 1]
    tool = env.scene["tool"].site_pose_w("grasp")[1]
    env.commands["goal"].value[:, 3:] = quat_mul(quat_from_rotation_vector(tilt), tool)
    env.bridge.derived.clear()
    assert turn_left(env)[0].tolist() == pytest.approx([0, 2.5, 0], abs=1e-3)
