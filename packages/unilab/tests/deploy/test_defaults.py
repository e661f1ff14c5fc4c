"""What the walking tasks need for a real robot: gains by joint, sensors' offsets, standing."""

from math import exp
from pathlib import Path

import pytest
import torch

import unilab
from unilab.terms.rewards import TrackMeanVelocity, standing_motion_l2
from unisim import PlanError, ResetTerm, compare_with_files, guess_robot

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


def test_a_task_may_switch_off_the_command_that_the_new_terms_follow(make):
    followers = ("track_linear_velocity", "track_closely", "track_angular_velocity")
    seen = ["env.observations.actor.terms.velocity=null", "env.commands.velocity=null"]
    env = make("go2_walk", *seen, *(f"env.rewards.{name}=null" for name in followers))
    assert env.step(torch.randn(4, 12)).valid.all()
    torch.testing.assert_close(env.commands["gait"].value.norm(dim=1), torch.ones(4))
    with pytest.raises(unilab.ConfigError, match="closest: velocity"):
        make("go2_walk", "env.commands.gait.params.rests_with=velocty")


def test_the_mean_velocity_is_smoothed_from_zero(make):
    env = make("go2_walk")
    term, robot = TrackMeanVelocity(env, std=0.5, yaw_std=0.25, mean_s=0.04), env.scene["robot"]
    assert not robot.root_lin_vel_b.any() and not robot.root_ang_vel_b.any()
    env.commands["velocity"].value[:] = torch.tensor([0.6, 0.8, 0.5])
    for share in (0.5, 0.75):
        torch.testing.assert_close(term(env), torch.full((4,), 2 * exp(-4 * share**2)))
    term.reset(torch.tensor([True, False, False, False]))
    assert term(env)[0].item() == pytest.approx(2 * exp(-1))


def test_drawing_torsion_makes_just_those_geoms_resist_twisting(make):
    def twisting(*overrides):
        differences = compare_with_files(make("go2_walk", *overrides).plan)
        assert all(each.verdict != "unexplained" for each in differences)
        return [part for each in differences if each.quantity == "condim" for part in each.parts]

    params = "env.events.randomize_friction.params"
    assert twisting() == ["FL", "FR", "RL", "RR"]
    assert twisting(f"{params}.geoms=[FR]") == ["FR"]
    assert twisting(f"{params}.torsion=null") == []


def test_init_takes_a_urdfs_motor_limits_but_no_placeholder(write):
    text = (Path(__file__).parents[4] / "examples/pup.urdf").read_text()
    odd = text.replace('velocity="25"', 'velocity="1"', 1).replace('"25"', '"fast"', 1)
    groups = guess_robot(write("pup.urdf", odd)).entity.actuators
    limits = {(g.stall_effort, g.no_load_speed): len(g.joints) for g in groups}
    assert limits == {(None, None): 2, (9, 25): 10}
