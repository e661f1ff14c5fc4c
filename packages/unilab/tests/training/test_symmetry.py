"""Mirrors are derived from the model and the terms, and a tied policy keeps to them."""

import pytest
import torch

import unilab
from unilab.base.errors import ConfigError
from unilab.config.loading import load_config
from unilab.rl.env import shape_of
from unilab.training.building import first_envs, open_env
from unilab.training.mirroring import symmetry_for

# Legs come as FL, FR, RL, RR, each with a roll joint and two pitch joints.
LEGS = [-4, 5, 6, -1, 2, 3, -10, 11, 12, -7, 8, 9]
TERMS = """
    import unilab

    def left_foot(env):
        return env.scene.sensor("feet")[:, :1]

    def right_foot(env):
        return env.scene.sensor("feet")[:, 1:2]

    def leftward(env):
        return env.scene["robot"].root_lin_vel_b[:, 1]

    def late(env):
        return leftward(env) * (env.episode_step > 50)

    def masses(env):
        robot = env.scene["robot"]
        return robot.body_mass[:, robot.ids("body", ".*_thigh")]

    def slope(env):
        return env.actions.current[:, : len(env.cfg.events)]

    class Height(unilab.CommandTerm):
        def __init__(self, env):
            self.value = env.buffer("value", 1)

        def resample(self, env, mask):
            unilab.assign(self.value, mask, env.rand(1))
"""
SEEN = "env.observations.actor.terms"


@pytest.fixture
def derive(write):
    write("my_terms.py", TERMS)

    def derived(task, *overrides):
        cfg = load_config([f"task={task}", "algo.symmetry=true", *overrides])
        with open_env(first_envs(cfg, 1)) as env:
            return symmetry_for(cfg, shape_of(env))

    return derived


def signed(mirror):
    """Sources count from 1, so that each can carry its sign."""
    return ((mirror.sources + 1) * mirror.signs).int().tolist()


def test_a_go2s_mirror_is_the_one_worked_by_hand(derive):
    symmetry = derive("go2_walk")
    joints = [n + start * (1 if n > 0 else -1) for start in (6, 18, 30) for n in LEGS]
    actor = [-1, 2, -3, 4, -5, 6, *joints, 43, -44, -45, -46, -47]
    assert signed(symmetry.action) == LEGS and signed(symmetry.observations["actor"]) == actor
    assert signed(symmetry.observations["critic"]) == [*actor, 48, -49, 50, 51, 53, 52, 55, 54]


def test_the_rewards_decide_how_the_clock_mirrors(derive):
    bound = derive("go2_walk", "env.rewards.feet_gait.params.phases=[0,0,0.5,0.5]")
    assert signed(bound.observations["actor"])[-2:] == [46, 47]


def test_a_users_terms_histories_and_a_terrain_need_no_word(derive):
    feet = [
        f"{SEEN}.{s}={{func:my_terms.{s}_foot,history:2,delay_s:0.02}}" for s in ("left", "right")
    ]
    mirror = signed(derive("go2_rough", *feet).observations["actor"])
    assert mirror[47:56] == [59, 58, 57, 62, 61, 60, 65, 64, 63]  # the other foot's scan, reversed
    assert mirror[-4:] == [86, 87, 84, 85]


def test_a_humanoids_actions_mirror_across_their_terms(derive):
    action = signed(derive("g1_walk").action)
    assert action[:6] == [7, -8, -9, 10, 11, -12] and action[12:18] == [-13, -14, 15, 23, -24, -25]


@pytest.mark.parametrize(
    ("override", "named"),
    [
        (f"{SEEN}.one={{func:my_terms.left_foot}}", f"{SEEN}.one has no mirror image"),
        (f"{SEEN}.joint_vel.clip=[-1,2]", f"{SEEN}.joint_vel has no mirror image"),
        ("env.rewards.drift={func:my_terms.leftward,weight:1}", "env.rewards.drift treats"),
        ("env.rewards.drift={func:my_terms.leftward,weight:0}", "env.rewards.drift treats"),
        (f"{SEEN}.masses={{func:my_terms.masses}}", f"{SEEN}.masses never varied"),
        (f"{SEEN}.slope={{func:my_terms.slope}}", "a trial without events"),
        ("env.commands.height={func:my_terms.Height}", "env.commands.height does not say"),
        ("env.scene.entities.robot.joint_pos={FL_thigh_joint:1.2}", "joint 'FL_calf_joint'"),
        ("env.actions.joint_position.params.joints=FL.*", "env.actions.joint_position has no"),
    ],
)
def test_what_breaks_the_symmetry_is_named(derive, override, named, caplog):
    with pytest.raises(ConfigError, match=named):
        derive("go2_walk", override)
    caplog.set_level("INFO", "unilab")
    assert derive("go2_walk", override, "algo.symmetry=auto") is None and named in caplog.text


def test_auto_does_not_trust_a_reward_that_it_never_saw_paid(derive):
    late = "env.rewards.late={func:my_terms.late,weight:1}"
    assert derive("go2_walk", late) and not derive("go2_walk", late, "algo.symmetry=auto")


def test_a_command_that_is_never_drawn_still_mirrors(derive):
    symmetry = derive("go2_walk", "env.commands.velocity.params.yaw=[0,0]")
    assert signed(symmetry.observations["actor"])[42:45] == [43, -44, -45]


def lopsidedness(run, symmetry):
    seen, policy = torch.randn(50, 47, generator=torch.Generator().manual_seed(0)), run.policy()
    plain, mirrored = (policy({"actor": x}) for x in (seen, symmetry.observations["actor"](seen)))
    return (symmetry.action(plain) - mirrored).abs().max() / plain.abs().max()


@pytest.mark.parametrize("algo", ["ppo", "appo"])
def test_a_tied_policy_mirrors_its_actions_also_after_a_resume(derive, quick, algo):
    run = unilab.train("go2_walk", [f"algo={algo}", "algo.actor_hidden=[9,6]", *quick])
    assert lopsidedness(run.resume({"training.max_env_steps": 384}), derive("go2_walk")) < 1e-4


def test_a_policy_that_began_untied_is_not_spoilt(derive, quick, caplog):
    run = unilab.train("go2_walk", ["algo.symmetry=false", *quick])
    run.resume({"training.max_env_steps": 320, "algo.symmetry": True})
    assert lopsidedness(run, derive("go2_walk")) > 0.3 and "goes on untied" in caplog.text
