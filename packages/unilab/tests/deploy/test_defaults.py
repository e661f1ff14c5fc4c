"""What the walking tasks need for a real robot: gains by joint, sensors' offsets, standing."""

import pytest
import torch

import unilab
from unilab.terms.rewards import standing_motion_l2
from unisim import PlanError, ResetTerm

LEGS = "env.scene.entities.robot.actuators.legs"


def stiffness(env):
    columns = [each.column for each in env.scene["robot"].layout.actuators]
    return env.bridge.table(ResetTerm.ACTUATOR_STIFFNESS)[0, columns].tolist()


def test_a_table_gives_each_joint_its_number_and_one_number_still_sets_them_all(make):
    assert stiffness(make("go2_walk")) == [20, 20, 40] * 4
    assert stiffness(make("go2_walk", f"{LEGS}.stiffness=35")) == [35] * 12
    later = stiffness(make("go2_walk", f"{LEGS}.stiffness={{FL_calf_joint:7}}"))
    assert later == [20, 20, 7] + [20, 20, 40] * 3
    with pytest.raises(unilab.ConfigError, match="stiffness"):
        make("go2_walk", f"{LEGS}.stiffness={{FL_calf_joint:-1}}")
    with pytest.raises(PlanError, match="add it to the table"):
        make(
            "g1_track",
            "env.scene.entities.robot.actuators.large={no_load_speed:9,effort_limit:{left_knee_joint:9}}",
        )


def test_a_bias_lasts_for_an_episode_and_the_critic_has_none(make):
    term = "env.observations.actor.terms.base_ang_vel"
    env = make("go2_walk", f"{term}={{noise:0,bias:0.5}}", "env.episode_length_s=0.1", envs=64)
    seen = env.reset()
    offsets = [seen["actor"][:, :3] - seen["critic"][:, :3]]
    ended = torch.zeros(64, dtype=torch.bool)
    for _ in range(6):
        step = env.step(torch.zeros(64, 12))
        offsets.append(step.observations["actor"][:, :3] - step.observations["critic"][:, :3])
        is_new = (offsets[-1] - offsets[-2]).abs().amax(1) > 1e-5
        assert is_new.equal(step.terminated | step.truncated)
        ended |= is_new
    assert ended.all() and 0.45 < torch.stack(offsets).abs().max() <= 0.5 + 1e-6


def test_the_clock_rests_and_motion_costs_just_while_the_command_is_zero(make):
    command = "env.commands.velocity"
    env = make(
        "go2_walk", f"{command}.params.standing=0.5", f"{command}.resample_s=[0.04,0.08]", envs=32
    )
    env.reset()
    for _ in range(8):
        env.step(torch.randn(32, 12))
        still = ~env.commands["velocity"].value.any(1)
        assert still.any() and not still.all()
        torch.testing.assert_close(env.commands["gait"].value.norm(dim=1), 1.0 * ~still)
        speeds = env.scene["robot"].joint_vel.square().sum(1)
        torch.testing.assert_close(standing_motion_l2(env), speeds * still)
