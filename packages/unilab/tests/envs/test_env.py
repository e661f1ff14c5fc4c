"""The env's guarantees, as the faults that users of similar systems report."""

import logging

import pytest
import torch

import unilab
from unilab.base.rotations import quat_to_matrix
from unilab.managers.timer import Timer

NO_NOISE = [
    f"env.observations.actor.terms.{term}={{noise:0,bias:0}}"
    for term in ("base_ang_vel", "projected_gravity", "joint_pos_rel", "joint_vel")
] + ["env.events.randomize_encoder_bias=null"]
HISTORY = "env.observations.actor.terms.joint_pos_rel.history=3"


def wiggle(env, steps, seed=0):
    rng = torch.Generator().manual_seed(seed)
    return [
        env.step(0.5 * torch.randn(env.num_envs, env.action_dim, generator=rng))
        for _ in range(steps)
    ]


def term_of(env, observations, name, group="actor"):
    start = 0
    for term, size in env.observer.term_sizes[group].items():
        history = env.cfg.observations["actor"].terms.get(term)
        width = size * (history.history if history else 1)
        if term == name:
            return observations[group][:, start : start + width]
        start += width
    raise KeyError(name)


def topple(env, env_id):
    robot, mask = env.scene["robot"], torch.arange(env.num_envs) == env_id
    upside_down = torch.tensor([0.0, 1.0, 0.0, 0.0]).expand(env.num_envs, 4)
    robot.write_root_pose(mask, robot.root_pos_w + torch.tensor([0, 0, 1.0]), upside_down)
    env.transaction.commit()


def test_pitfall_1_the_first_observation_shows_the_new_episode(make):
    env = make("go2_walk", *NO_NOISE, HISTORY)
    wiggle(env, 10)
    old_command = env.commands["velocity"].value[1].clone()
    topple(env, 1)
    (step,) = wiggle(env, 1)
    assert step.terminated.tolist() == [False, True, False, False]

    robot, seen = env.scene["robot"], lambda *name: term_of(env, step.observations, *name)[1]
    pose = (robot.joint_pos - robot.default_joint_pos)[1]
    assert 0 < pose.abs().max() <= 0.1
    assert torch.equal(seen("joint_pos_rel"), pose.repeat(3))
    assert torch.allclose(seen("projected_gravity"), torch.tensor([0.0, 0.0, -1.0]), atol=1e-6)
    assert not seen("joint_vel").any() and not seen("last_action").any()
    assert torch.equal(seen("velocity"), env.commands["velocity"].value[1])
    assert not torch.equal(seen("velocity"), old_command)
    assert seen("feet", "critic").abs().max() < 0.06  # it was over a metre a moment ago
    assert env.episode_step.tolist() == [11, 0, 11, 11]


def test_pitfall_2_reading_changes_nothing_and_history_moves_once_a_step(make):
    env, twin = make("go2_walk", HISTORY), make("go2_walk", HISTORY)
    action, newest = torch.full((4, 12), 0.3), []
    for _ in range(4):
        env.observations["actor"].zero_()
        step = env.step(action)
        assert torch.equal(env.observations["actor"], twin.step(action).observations["actor"])
        newest.append(term_of(env, step.observations, "joint_pos_rel")[:, -12:])
    assert torch.equal(term_of(env, step.observations, "joint_pos_rel"), torch.cat(newest[-3:], 1))


def test_pitfall_2_a_partial_reset_leaves_the_others_as_they_were(make):
    env, twin = (make("go2_walk", *NO_NOISE, HISTORY) for _ in range(2))
    wiggle(env, 5), wiggle(twin, 5)
    mask = torch.tensor([False, True, True, False])
    after = env.reset(mask)
    assert not torch.equal(after["critic"][mask], twin.observations["critic"][mask])
    assert torch.equal(after["critic"][~mask], twin.observations["critic"][~mask])
    later, undisturbed = wiggle(env, 5)[-1], wiggle(twin, 5)[-1]
    assert torch.equal(
        later.observations["critic"][~mask], undisturbed.observations["critic"][~mask]
    )


def test_pitfall_3_the_final_observation_is_the_true_one(make):
    env, endless = make("go2_walk", "env.episode_length_s=0.1"), make("go2_walk")
    for each in (env, endless):
        wiggle(each, 4)
        topple(each, 2)
    (last,), (same,) = wiggle(env, 1), wiggle(endless, 1)
    assert last.terminated.tolist() == [False, False, True, False]  # a fall on the last step
    assert last.truncated.tolist() == [True, True, False, True]
    for group in ("actor", "critic"):
        assert torch.equal(last.final_observations[group], same.final_observations[group])
        assert (last.final_observations[group] != last.observations[group]).any(1).all()
    assert term_of(env, last.final_observations, "projected_gravity")[2, 2] > 0.9


def test_a_step_is_not_changed_by_later_ones(make):
    env = make("go2_walk", "env.episode_length_s=0.06")
    (first,) = wiggle(env, 1)
    tensors = [
        first.reward,
        first.truncated,
        *first.observations.values(),
        *first.final_observations.values(),
    ]
    copies = [tensor.clone() for tensor in tensors]
    wiggle(env, 5)
    assert all(map(torch.equal, tensors, copies))


@pytest.mark.parametrize("cause", ["the physics", "the action"])
def test_pitfall_4_a_diverged_env_is_reset_masked_counted_and_named(make, caplog, cause):
    env, twin = (make("go2_walk", *NO_NOISE) for _ in range(2))
    action = torch.zeros(4, 12)
    spoiled, robot = action.clone(), env.scene["robot"]
    if cause == "the action":
        spoiled[2, 0] = torch.nan
    else:
        robot.write_joint_state(torch.arange(4) == 2, robot.joint_pos, robot.joint_vel + 1e30)
        env.transaction.commit()
    step, sound = env.step(spoiled), twin.step(action)
    assert step.valid.tolist() == [True, True, False, True]
    assert step.truncated[2] and not step.terminated[2] and step.reward[2] == 0
    assert all(
        v.isfinite().all() for v in [*step.observations.values(), *step.final_observations.values()]
    )
    assert torch.equal(
        step.observations["critic"][step.valid], sound.observations["critic"][step.valid]
    )
    assert not env.backend.snapshot()["qacc_warmstart"][2].any()
    with caplog.at_level(logging.WARNING):
        assert all(env.step(action).valid.all() for _ in range(50))
    assert f"{cause} went NaN or huge in env 2" in caplog.text
    log = env.pop_log()
    assert log["env/diverged"] == 1 and torch.tensor(list(log.values())).isfinite().all()


@pytest.mark.parametrize("key", ["env.rewards.bad", "env.observations.actor.terms.bad"])
def test_pitfall_4_too_much_divergence_stops_with_the_cause(make, write, key):
    write("my_terms.py", "def bad(env):\n    return (3.0 - env.episode_step).log()")
    weight = [f"{key}.weight=1"] if "rewards" in key else []
    env = make("go2_walk", f"{key}.func=my_terms.bad", *weight)
    with pytest.raises(unilab.DivergenceError, match=rf"{key} went NaN.*max_divergence_rate"):
        wiggle(env, 50)


def test_pitfall_6_a_seed_fixes_the_env_at_any_thread_count(make):
    def run(*overrides):
        env = make("go2_walk", "env.episode_length_s=0.3", *overrides, envs=7)
        return torch.stack([step.observations["critic"] for step in wiggle(env, 40)])

    reference = run("sim.options.threads=1")
    assert torch.equal(run("sim.options.threads=3"), reference)
    assert not torch.equal(run("sim.options.threads=1", "training.seed=1"), reference)


def test_pitfall_11_an_explicit_joint_list_is_honoured_in_its_order(make):
    joints = "joints=[RR_calf_joint,FL_hip_joint]"
    env = make(
        "go2_walk",
        *NO_NOISE,
        "env.physics.gravity=[0,0,0]",
        "env.scene.entities.robot.pos=[0,0,1]",
        f"env.actions.joint_position.params.{joints}",
        f"env.observations.actor.terms.joint_pos_rel.params.{joints}",
    )
    for _ in range(40):
        step = env.step(torch.tensor([[1.0, -2.0]] * 4))
    seen = term_of(env, step.observations, "joint_pos_rel")
    assert torch.allclose(seen, torch.tensor([0.4, -0.8]), atol=0.02)
    robot = env.scene["robot"]
    moved = (robot.joint_pos - robot.default_joint_pos)[0].abs() > 0.05
    assert [name for name, flag in zip(robot.joint_names, moved, strict=True) if flag] == [
        "FL_hip_joint",
        "RR_calf_joint",
    ]


def test_pitfall_11_actuators_are_matched_by_name_in_unitrees_file(make, robots):
    vendor = make("go2_walk", f"env.scene.entities.robot.source={robots}/go2/go2.xml")
    ours, action = make("go2_walk"), torch.linspace(-0.6, 0.6, 12).expand(4, 12)
    for _ in range(5):
        ours.step(action), vendor.step(action)
    assert vendor.scene["robot"].layout.actuators[0].joint == "FR_hip_joint"
    assert torch.allclose(vendor.scene["robot"].joint_pos, ours.scene["robot"].joint_pos, atol=0.05)


def test_the_builtin_go2_has_the_real_robots_figures(make, robots):
    nominal = ["env.events.randomize_mass=null", "env.events.randomize_pd_gains=null"]
    floating = [*nominal, "env.scene.entities.robot.pos=[0,0,2]"]
    ours = make("go2_walk", *floating)
    vendor = make("go2_walk", *floating, f"env.scene.entities.robot.source={robots}/go2/go2.xml")
    for env in (ours, vendor):
        wiggle(env, 3)
    mine, theirs = ours.scene["robot"], vendor.scene["robot"]
    assert [b.name for b in mine.layout.bodies] == [b.name for b in theirs.layout.bodies]
    assert torch.equal(mine.joint_limits, theirs.joint_limits)
    assert torch.allclose(mine.body_mass, theirs.body_mass, atol=1e-3)
    assert torch.allclose(mine.body_pos_w, theirs.body_pos_w, atol=1e-3)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        (
            "env.rewards.joint_deviation_l2.params.joints=FL_knee_joint",
            "env.rewards.joint_deviation_l2: no joint matches 'FL_knee_joint' in robot; "
            "closest: FL_",
        ),
        ("env.scene.sensors.feet.geoms=[FX]", "no geom matches 'FX'"),
        (
            "env.events.push.params.entity=robt",
            "env.events.push: there is no entity 'robt'; closest: robot",
        ),
        (
            "env.events.randomize_mass.params.bodies=base",
            "no body matches 'base' in robot; closest: base_link",
        ),
        ("env.rewards.feet_gait.params.sensor=foot", "no sensor 'foot'; closest: feet"),
        (
            "env.rewards.track_linear_velocity.params.command=vel",
            "no command 'vel'; closest: velocity",
        ),
    ],
)
def test_pitfall_12_a_name_that_matches_nothing_gives_the_closest(make, override, message):
    with pytest.raises(ValueError, match=message):
        make("go2_walk", override)


def test_pitfall_15_unnamed_geoms_can_be_randomized_and_sensed(make):
    env = make(
        "go2_walk",
        "env.scene.sensors.shins={kind:contact_force,bodies:'.*_thigh'}",
        "env.events.randomize_friction.params={geoms:[],bodies:'.*_thigh'}",
        "env.terminations={bad_orientation:null,root_height_below:null}",
        "env.events.reset_root_state_uniform.params.roll=[1.57,1.57]",
    )
    for _ in range(40):
        env.step(torch.zeros(4, 12))
    assert env.scene.contact_force_w("shins")[..., 2].sum(1).min() > 10  # it lies on its side


def test_pitfall_15_an_empty_action_space_is_refused(make):
    with pytest.raises(unilab.ConfigError, match="no actions"):
        make("go2_walk", "env.actions.joint_position=null")


def test_observations_have_their_noise_scale_and_clip_and_the_critic_no_noise(make):
    term = "env.observations.actor.terms"
    env = make(
        "go2_walk",
        f"{term}.base_ang_vel.bias=0",
        f"{term}.joint_vel={{noise:0,noise_std:2}}",
        f"{term}.projected_gravity={{noise:0,clip:[-0.5,0.5],scale:4}}",
        envs=256,
    )
    seen = env.observations
    assert term_of(env, seen, "projected_gravity")[:, 2].unique().tolist() == [-2]
    assert term_of(env, seen, "joint_vel").std() == pytest.approx(2, rel=0.05)
    assert 0.19 < term_of(env, seen, "base_ang_vel").abs().max() <= 0.2
    assert not term_of(env, seen, "joint_vel", "critic").any()


def test_a_users_own_terms_are_named_by_import_path(make, write):
    write(
        "project/my_terms.py",
        """
        import unilab

        def height(env, offset: float = 0.0):
            return env.scene["robot"].root_pos_w[:, 2] + offset

        class Age(unilab.Term):
            def __init__(self, env):
                self.steps = env.buffer("steps")
            def __call__(self, env):
                self.steps += 1
                return self.steps > 2
            def reset(self, mask):
                unilab.assign(self.steps, mask, 0.0)
        """,
    )
    rewards = {"height": {"func": "my_terms.height", "weight": 2, "params": {"offset": "1e3"}}}
    env_section = {
        "rewards": rewards,
        "terminations": {"old": {"func": "my_terms:Age", "time_out": True}},
    }
    env = make(write("project/task.yaml", {"defaults": ["go2_walk"], "env": env_section}))
    steps = wiggle(env, 6)
    assert steps[0].reward[0] == pytest.approx(2 * 1000 * 0.02, rel=0.01)
    assert [bool(step.truncated[0]) for step in steps] == [False, False, True] * 2


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (
            "return 1.0",
            r"env.rewards.mine: it must return a tensor of shape \(num_envs,\), not float",
        ),
        ("return env.scene['robot'].joint_pos", r"not torch.float32 of shape \(4, 12\)"),
        ("return env.sceen", r"env.rewards.mine raised AttributeError.*\n  at .*my_terms.py:2"),
    ],
)
def test_a_broken_term_is_named_before_the_first_step(make, write, body, message):
    write("my_terms.py", f"def mine(env):\n    {body}")
    with pytest.raises(unilab.ConfigError, match=message):
        make("go2_walk", "env.rewards.mine={func:my_terms.mine,weight:1}")


def test_a_startup_pose_lasts_and_a_reset_pose_is_drawn_afresh(make):
    def headings(mode):
        env = make("go2_walk", f"env.events.reset_root_state_uniform.mode={mode}")
        first = quat_to_matrix(env.scene["robot"].root_quat_w)[:, 0, 0]
        env.reset()
        return first, quat_to_matrix(env.scene["robot"].root_quat_w)[:, 0, 0]

    first, second = headings("startup")
    assert torch.equal(first, second) and len(first.unique()) == 4
    assert (torch.ne(*headings("reset"))).all()


def test_commands_and_pushes_come_at_their_intervals(make):
    env = make(
        "go2_walk",
        "env.commands.velocity.resample_s=[0.1,0.1]",
        "env.events.push={interval_s:[0.06,0.06],params:{x:[1,1],y:[0,0]}}",
        "env.scene.entities.robot.pos=[0,0,3]",
        "env.events.reset_joints_by_offset=null",
        "env.events.reset_root_state_uniform=null",
    )
    commands, speeds = [], []
    for _ in range(10):
        step = env.step(torch.zeros(4, 12))
        commands.append(float(env.commands["velocity"].value[0, 0]))
        speeds.append(round(float(term_of(env, step.observations, "base_lin_vel", "critic")[0, 0])))
    assert [commands.index(command) for command in commands] == [0] * 4 + [4] * 5 + [9]
    assert speeds == [0, 0, 1, 1, 1, 2, 2, 2, 3, 3]


def test_long_timers_end_on_a_shared_grid_and_keep_their_range(make):
    env = make("cartpole", envs=64)
    timer, ends = Timer(env, "long", (2.0, 3.0)), [[] for _ in range(64)]
    timer.restart(torch.ones(64, dtype=torch.bool))
    for env.steps_taken in range(1, 1001):
        if (due := timer.tick()) is not None:
            assert env.steps_taken % 5 == 0  # 5 % of 2 s, at 50 Hz
            for i in due.nonzero()[:, 0].tolist():
                ends[i].append(env.steps_taken * env.step_dt)
    gaps = torch.cat([torch.tensor([0.0, *times]).diff() for times in ends])
    assert 1.99 < gaps.min() < 2.11 and 2.89 < gaps.max() < 3.01
    assert gaps.mean() == pytest.approx(2.5, abs=0.05)


def test_staggered_episodes_time_out_together_and_never_late(make):
    env = make("cartpole", "env.episode_length_s=4", envs=64)  # 200 steps
    env.stagger_episodes()
    ends = torch.stack([env.step(torch.zeros(64, 1)).truncated for _ in range(400)])
    assert set(((ends.any(1).nonzero() + 1) % 4).flatten().tolist()) == {0}
    assert ends.any(1).sum() > 50 and (ends.sum(0) == 2).all()
    assert all(196 < int(column.nonzero().flatten().diff()) <= 200 for column in ends.T)
