"""Terms for objects, against values worked by hand, and scenes that are YAML alone."""

import logging
from math import cos, pi, sin, tanh

import pytest
import torch

import unilab
from unilab.base.errors import ConfigError
from unilab.base.rotations import quat_from_rotation_vector, quat_mul, quat_to_matrix
from unilab.envs.plan import differences_from_files
from unilab.runs.checkpoints import checkpoints_in
from unilab.terms.objects import observations, rewards, scores
from unilab.terms.objects.symmetry import turn_between
from unisim import PlanError, SimError

QUARTER_TURN = [cos(pi / 4), 0, 0, sin(pi / 4)]
CUBE = {"x": 4, "y": 4}
TABLE = f"""
env:
  episode_length_s: 1
  substeps: 10
  physics: {{timestep_s: 0.005, integrator: implicitfast}}
  scene:
    ground: {{}}
    entities:
      robot:
        source: builtin:arm
        joint_pos: {{shoulder_lift: 0.2, elbow: 1.35, wrist_pitch: 1.5916, ".*_finger": 0.045}}
      cube:
        pos: [1, 0.25, 0.02]
        parts: {{cube: {{shape: box, size: 0.04}}}}
        sites: {{corner: {{pos: [0.02, 0.02, 0.02]}}}}
      bin:
        base: mocap
        pos: [1, 0, 0.025]
        quat: {QUARTER_TURN}
        parts: {{bin: {{shape: bin, size: [0.2, 0.1, 0.04]}}}}
        sites: {{inside: {{size: [0.2, 0.1, 0.04]}}}}
    sensors:
      grip: {{kind: contact_force, bodies: ".*_finger", against: cube}}
      touch: {{kind: touch, against: cube}}
      in_bin: {{kind: touch, entity: cube, against: bin}}
  actions:
    joint_position: {{params: {{joints: ".*_finger", shared: true, scale: 0.06}}}}
  observations:
    actor: {{terms: {{joint_vel: {{}}}}}}
"""
ON_CUBE = "of:cube,x:[1,1],y:[0.25,0.25],z:[0.02,0.02]"
MOVED_BIN = "env.events.reset_root_state_uniform={mode:reset,params:{entity:bin,x:[0,1],yaw:[0,1]}}"


@pytest.fixture
def table(make, write):
    path = write("table.yaml", TABLE)
    return lambda *overrides, envs=2: make(path, *overrides, envs=envs)


def put(env, pos, turn=(0.0, 0.0, 0.0), linear=(0.0, 0.0, 0.0), angular=(0.0, 0.0, 0.0)):
    pos, turn, linear, angular = (
        torch.as_tensor(each).float().expand(env.num_envs, 3)
        for each in (pos, turn, linear, angular)
    )
    everyone = torch.ones(env.num_envs, dtype=torch.bool)
    env.scene["cube"].write_root_pose(everyone, pos, quat_from_rotation_vector(turn))
    env.scene["cube"].add_root_velocity(everyone, linear, angular)
    env.transaction.commit()


def wait(env, steps, action=0.0, watcher=None):
    for _ in range(steps):
        env.step(torch.full((env.num_envs, env.action_dim), action), watcher)


def first(values, tolerance=1e-5):
    return pytest.approx(values[0].tolist(), abs=tolerance)


def test_a_frame_is_seen_from_another(table):
    env = table("env.commands.spot={func:uniform_position,params:{x:[0,0],y:[0,0],z:[1,1]}}")
    position = observations.relative_position
    assert first(position(env, "cube/corner")) == [1.02, 0.27, 0.04]
    assert first(position(env, "cube/corner", "bin")) == [0.27, -0.02, 0.015]
    assert first(position(env, "spot", "bin", origin="robot/shoulder")) == [0, 0, 0.82]
    assert first(position(env, "cube", "bin", near=0.5)[:, 3:]) == [tanh(0.5), 0, tanh(-0.01)]
    assert first(observations.relative_rotation(env, "cube", "bin")) == [0, -1, 0, 1, 0, 0]
    assert first(observations.relative_axis(env, "bin", "x")) == [0, 1, 0]
    assert first(observations.turn_to_align(env, "cube", "bin")) == [0, 0, -pi / 2]
    assert first(observations.turn_to_align(env, "cube", "bin", CUBE)) == [0, 0, 0]
    assert rewards.reaching(env, "cube", "cube/corner", 0.1)[0] == pytest.approx(
        1 - tanh(0.2 * 3**0.5), abs=1e-5
    )
    assert rewards.aligning(env, "cube", "bin", 2)[0] == pytest.approx(1 - tanh(pi / 4))


def test_a_relative_velocity_is_what_a_rider_sees(table):
    env = table()
    put(env, [1, 0.25, 1], linear=[1, 0, 0], angular=[0, 0, 2])
    velocity = observations.relative_velocity
    assert first(velocity(env, "cube/corner")) == [0.96, 0.04, 0, 0, 0, 2]
    assert first(velocity(env, "cube/corner", "cube")) == [0] * 6
    assert first(velocity(env, "bin", "cube")) == [-1.5, 0, 0, 0, 0, -2]
    assert first(velocity(env, "cube", "bin")) == [0, -1, 0, 0, 0, 2]


@pytest.mark.parametrize(
    ("frame", "message"),
    [("cub", "closest: cube"), ("cube/corne", "closest: corner"), ("gait", "no position or pose")],
)
def test_a_wrong_frame_is_named(table, frame, message):
    gait = "env.commands.gait={func:gait_clock,params:{frequency_hz:1}}"
    with pytest.raises(ConfigError, match=f"(?i)terms.relative_position.*{message}"):
        table(gait, f"env.observations.actor.terms.relative_position.params.of={frame}")


@pytest.mark.parametrize(
    "symmetry", [CUBE, {"x": 2, "y": 2}, {"z": 6}, {"z": 60, "x": 2}, {"x": "round", "z": 2}]
)
def test_the_least_turn_is_the_least_over_random_products_of_the_symmetry(symmetry):
    rng = torch.Generator().manual_seed(0)
    quat, wanted = torch.nn.functional.normalize(torch.randn(2, 20, 4, generator=rng), dim=2)
    same = torch.eye(4)[:1].expand(4000, 4)
    for axis, order in list(symmetry.items()) * 3:
        share = torch.rand(4000, 1, generator=rng)
        share = share if order == "round" else (share * order).floor() / order
        same = quat_mul(
            same, quat_from_rotation_vector(2 * pi * share * torch.eye(3)["xyz".index(axis)])
        )
    least = 2 * (quat_mul(quat[:, None], same) * wanted[:, None]).sum(2).abs().amax(1).acos()
    turn = turn_between(quat, wanted, symmetry)
    assert turn.norm(dim=1).tolist() == pytest.approx(least.tolist(), abs=2e-3)
    turned = quat_mul(quat_from_rotation_vector(turn), quat)
    assert turn_between(turned, wanted, symmetry).abs().max() < 1e-3


@pytest.mark.parametrize("symmetry", [{"x": 4, "y": 3}, {"x": "round", "y": 4}])
def test_a_symmetry_that_no_object_has_is_refused(symmetry):
    with pytest.raises(ConfigError, match="this symmetry"):
        turn_between(torch.eye(4), torch.eye(4), symmetry)


def test_a_goal_states_what_is_left(table):
    env = table(f"env.commands.goal={{func:pose_goal,params:{{{ON_CUBE},yaw:[1,1],size:0.2}}}}")
    put(env, [1, 0.25, 0.12])
    assert first(observations.goal_error(env)) == [0, 0, -0.1, 0, 0, 1]
    corner = [0.1 * (cos(1) - sin(1) - 1), 0.1 * (sin(1) + cos(1) - 1), -0.1]
    assert first(observations.keypoint_offsets(env)[:, :3]) == corner
    for measure, error in (
        ("position", 0.1),
        ("rotation", 1),
        ("keypoints", torch.tensor(corner).norm()),
    ):
        assert rewards.near_goal(env, 1, measure)[0] == pytest.approx(1 - tanh(error), abs=1e-5)
    assert rewards.goal_progress(env, "position")[0] == pytest.approx(-0.1 / env.step_dt)


def test_goals_cover_their_tilts_evenly_from_the_rotation_at_the_start(table):
    on_its_side = (
        "{func:reset_root_state_uniform,mode:reset,params:{entity:cube,roll:[1.5708,1.5708]}}"
    )
    goal = f"{{func:pose_goal,params:{{{ON_CUBE},tilt_deg:60,from_present:true}}}}"
    env = table(f"env.commands.goal={goal}", f"env.events.side={on_its_side}", envs=1000)
    axes = quat_to_matrix(env.commands["goal"].value[:, 3:])
    upright = axes[:, 2, 1]
    assert 0.4999 < upright.min() < 0.51 and upright.mean() == pytest.approx(0.75, abs=0.02)
    assert axes[:, :2].mean(0).abs().max() < 0.07


def test_a_goal_must_be_held_and_is_then_renewed(table):
    goal = f"{{func:pose_goal,params:{{{ON_CUBE},angle:null,seconds:0.2,renew:true}}}}"
    env = table(f"env.commands.goal={goal}", "env.rewards.goal_reached.weight=3")
    counter, renewed = scores.GoalsInARow(env), []
    before, paid = env.commands["goal"].value.clone(), []
    for _ in range(11):
        step = env.step(torch.zeros(2, 1), lambda: counter.update(env, torch.tensor([True, False])))
        paid.append(float(step.reward[0]))
        renewed.append(not torch.equal(env.commands["goal"].value, before))
    assert paid == pytest.approx([0, 0, 0, 0, 3] * 2 + [0]) and renewed.index(True) == 4
    assert [counter.result(torch.tensor([i])) for i in (0, 1)] == [2, 0]


def test_a_goal_that_is_not_renewed_pays_once_however_often_it_is_entered(table):
    goal = f"{{func:pose_goal,params:{{{ON_CUBE},angle:null}}}}"
    env, paid = table(f"env.commands.goal={goal}", "env.rewards.goal_reached.weight=3"), []
    for x in (2, 1, 2, 1):
        put(env, [x, 0.25, 0.02])
        paid.append(float(env.step(torch.zeros(2, 1)).reward[0]))
    env.reset()
    assert [*paid, float(env.step(torch.zeros(2, 1)).reward[0])] == pytest.approx([0, 3, 0, 0, 3])


def test_the_curriculum_tightens_goals_until_half_are_missed(table):
    missed_by_4_cm = ON_CUBE.replace("0.02,0.02", "0.06,0.06")
    env = table(
        f"env.commands.goal={{func:pose_goal,params:{{{missed_by_4_cm},angle:null}}}}",
        "env.curriculum.tighten_goals.params={looseness:4,reach:0.1,step:0.25}",
        "env.episode_length_s=0.1",
        envs=64,
    )
    assert 0.25 < env.commands["goal"].errors()[:, 1].max() <= 0.1 * pi
    levels = []
    for _ in range(6):
        wait(env, 2)
        levels.append(env.pop_log()["curriculum/tighten_goals"])
    assert levels == [0.25, 0.5, 0.75, 0.5, 0.75, 0.5]  # 3.5 cm is too tight


def test_holding_needs_a_squeeze_and_touching_does_not(table):
    env = table("env.physics.gravity=[0,0,0]", "env.episode_length_s=9")
    between = env.scene["robot"].site_pose_w("tcp")[0][0].clone()
    put(env, between + torch.tensor([0, 0.03, 0]))
    assert rewards.touching(env, "touch").all() and not rewards.holding(env, "grip").any()
    env.reset()
    put(env, between)
    assert not rewards.touching(env, "touch").any()
    assert not rewards.lifting(env, "cube", 0.01, held="grip").any()
    wait(env, 10, action=-1.0)
    assert (
        rewards.holding(env, "grip").all() and rewards.lifting(env, "cube", 0.01, held="grip").all()
    )
    assert rewards.closing_near(env, "cube", "robot/tcp", 0.01).tolist() == [1, 1]


@pytest.mark.parametrize("executor", ["vector", "exact"])
def test_a_cube_is_placed_only_in_the_bin_where_the_reset_put_it(table, executor):
    env = table(MOVED_BIN, f"sim.options.executor={executor}", envs=4)
    bins = env.scene["bin"].root_pos_w.clone()
    assert bins[:, 0].std() > 0.05
    put(env, bins + torch.tensor([[0, 0, 0.06]] * 3 + [[0, 0.3, 0.06]]))
    score = scores.PlacedRate(env, "cube", "bin/inside", "touch", seconds=0.3)

    def watch():
        score.update(env, torch.ones(4, dtype=torch.bool))

    wait(env, 2, watcher=watch)
    assert rewards.inside(env, "cube", "bin/inside").tolist() == [1, 1, 1, 0]
    assert not rewards.placing(env, "cube", "bin/inside", "touch").any()  # it is falling
    assert rewards.releasing(env, "cube", "bin/inside").tolist() == [0.5, 0.5, 0.5, 0]
    wait(env, 17, watcher=watch)
    assert observations.touches(env, "in_bin")[:, 0].tolist() == [1, 1, 1, 0]
    assert score.result(torch.arange(4)) == 0  # only the end counts
    wait(env, 1, watcher=watch)
    assert score.result(torch.arange(4)) == 0.75
    assert (env.scene["bin"].root_pos_w != bins)[:, 0].all()


def test_a_placed_body_survives_others_resets_and_a_checkpoint(table):
    env, other = table(MOVED_BIN), table(MOVED_BIN, "training.seed=5")
    before = env.scene["bin"].root_pos_w.clone()
    env.reset(torch.tensor([True, False]))
    assert (env.scene["bin"].root_pos_w == before).all(1).tolist() == [False, True]
    assert other.load_state_dict(env.state_dict())
    wait(other, 1)
    assert torch.equal(other.scene["bin"].root_pos_w, env.scene["bin"].root_pos_w)
    assert torch.allclose(other.transaction.mocap_poses()[:, 0, :3], env.scene["bin"].root_pos_w)


def test_a_files_mocap_body_is_placed_when_the_task_lists_it(table, write):
    write(
        "props.xml",
        """<mujoco><worldbody><body name="flag" mocap="true" pos="2 0 1"><geom size=".1"/></body>
        <body name="post" pos="3 0 1"><geom size=".1"/></body></worldbody></mujoco>""",
    )
    event = "{func:reset_root_state_uniform,mode:reset,params:{entity:props,body:flag,z:[1,1]}}"
    given = "env.scene.entities.props.source=props.xml", f"env.events.flag={event}"
    with pytest.raises(ConfigError, match=r"list it in env\.scene\.entities\.props\.mocap"):
        table(*given)
    env = table(*given, "env.scene.entities.props.mocap=flag")
    assert first(env.scene["props"].body_pos_w.flatten(1)) == [2, 0, 2, 3, 0, 1]
    assert first(env.scene["props"].root_pos_w) == [3, 0, 1]
    with pytest.raises(PlanError, match="would miss 'flag'"):
        table(
            *given, "env.scene.entities.props.mocap=flag", "env.scene.sensors.touch.against=props"
        )


def test_what_a_task_adds_to_a_file_is_explained(table):
    added = "env.scene.entities.robot={base:mocap,hard:true,sites:{eye:{body:hand}}}"
    causes = {each.cause: each.verdict for each in differences_from_files(table(added).cfg)}
    assert set(causes.values()) == {"asked"} and "the task has hard: true" in causes


@pytest.mark.parametrize(
    ("width", "base", "is_outside"),
    [(0.3, "mocap", False), (0.3, "fixed", False), (0.01, "mocap", True)],
)
def test_scattered_objects_never_overlap(table, caplog, width, base, is_outside):
    area = f"x:[{1 - width},{1 + width}],y:[{-width},{width}]"
    with caplog.at_level(logging.WARNING, "unilab"):
        env = table(
            "env.scene.entities.rod={pos:[0,0,0.01],parts:{rod:{shape:box,size:[0.16,0.02,0.02]}}}",
            f"env.events.scatter={{mode:reset,params:{{entities:[cube,rod],clear_of:bin,gap:0.01,{area}}}}}",
            f"env.scene.entities.bin.base={base}",
            envs=300,
        )
    cube, rod, box = (env.scene[name].root_pos_w for name in ("cube", "rod", "bin"))
    radii = 0.02 * 2**0.5, (0.08**2 + 0.01**2) ** 0.5, (0.105**2 + 0.055**2) ** 0.5
    for a, b in ((0, 1), (0, 2), (1, 2)):
        apart = ((cube, rod, box)[a] - (cube, rod, box)[b])[:, :2].norm(dim=1).min()
        assert -1e-5 < apart - radii[a] - radii[b] - 0.01 < (1 if is_outside else 0.01)
    assert bool((cube[:, 0] > 1 + width).any()) == is_outside == ("no room" in caplog.text)
    assert torch.allclose(cube[:, 2], torch.tensor(0.02))


def test_parts_have_the_sizes_masses_and_joints_that_they_state(table):
    door = "{kind:hinge,axis:[0,0,1],anchor:[0,0.2,0],range:[0,1.5]}"
    env = table(
        "env.scene.entities.shed={base:fixed,pos:[3,0,1],joint_pos:{door:1.5},parts:{"
        "wall:{shape:bin,size:[0.1,0.2,0.3],mass:2},"
        f"door:{{shape:box,size:[0.01,0.4,0.5],joint:{door}}},"
        "knob:{shape:sphere,size:0.1,parent:door},rail:{shape:capsule,size:[0.1,0.3]},"
        "leg:{shape:cylinder,size:[0.1,0.3]}}}"
    )
    ball, rod = 600 * pi * 0.1**3 / 6, 600 * pi * 0.05**2
    assert first(env.scene["shed"].body_mass) == [2, 1.2, ball, ball + 0.2 * rod, 0.3 * rod]
    knob = [3 + 0.2 * sin(1.5), 0.2 - 0.2 * cos(1.5), 1]
    assert first(observations.relative_position(env, "shed/knob")) == knob
    assert rewards.joints_near(env, "shed", 1, 0.5)[0] == pytest.approx(1 - tanh(1))
    wait(env, 5)  # inside its wall, and not jammed by it
    assert env.scene["shed"].joint_vel.abs().max() < 1e-3


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("cube.parts.cube.size=[1,2]", r"size of a box is \[length, width, height\]"),
        ("cube.parts.cube.joint={kind:slide,axis:[1,0,0]}", "is the root of cube"),
        ("cube.parts.lid={shape:box,size:1,parent:cub}", "must be an earlier part"),
        ("cube.parts.lid={shape:box,size:1,joint:{kind:hinge,axis:[0,0,0]}}", "a direction"),
        ("cube.source=builtin:arm", "both a source and parts"),
        ("robot.sites.tcp={}", "has a site 'tcp' already"),
        ("robot.sites.eye.body=hnd", "no body 'hnd'.*hand"),
        ("robot.mocap=hand", "has a joint or a parent"),
    ],
)
def test_a_wrong_part_is_named(table, change, message):
    with pytest.raises((ConfigError, SimError), match=message):
        table(f"env.scene.entities.{change}")


def test_a_hard_object_sinks_in_less(table):
    def depth(hard):
        load = "env.scene.entities.load={pos:[1,0.25,0.06],parts:{a:{shape:box,size:0.04,mass:3}}}"
        env = table(load, f"env.scene.entities.cube.hard={hard}")
        wait(env, 15)
        return 0.02 - float(env.scene["cube"].root_pos_w[0, 2])

    assert 0 < depth(True) < min(2e-4, depth(False) / 10)


def reaching_arm(table, settings, *more):
    ik = f"{{func:differential_ik,params:{{site:tcp,frame:world,damping:0.01,{settings}}}}}"
    return table("env.actions.joint_position=null", f"env.actions.arm={ik}", *more)


def moved(env, action):
    """The site's twist for the targets that the action gives."""
    term, robot = env.actions.terms["arm"], env.scene["robot"]
    change = term(env, torch.tensor([action] * 2)) - robot.joint_pos[:, : len(term.actuators)]
    return (term.jacobian() @ change[..., None])[:, :, 0]


def test_three_joints_follow_a_translation_only_when_rotation_is_left_free(table):
    joints = "joints:[shoulder_pan,shoulder_lift,elbow]"
    free = reaching_arm(table, f"{joints},axes:[z,x,y]")
    assert free.action_dim == 3 and first(moved(free, [1.0, 0, -1])[:, :3], 3e-4) == [
        0,
        -0.03,
        0.03,
    ]
    assert abs(moved(reaching_arm(table, joints), [0.0, -1, 1, 0, 0, 0])[0, 1]) < 0.01
    with pytest.raises(ConfigError, match="takes rx and ry"):
        reaching_arm(table, f"{joints},axes:[x,rx],keep_z_along:[0,0,-1]")


def test_other_joints_make_up_for_one_at_its_limit(table):
    settings = "joints:[shoulder_pan,shoulder_lift,elbow,wrist_pitch],axes:[x,y,z],redistribute:"
    at_limit = "env.scene.entities.robot.joint_pos.wrist_pitch=2.1"
    clamped, shared = (reaching_arm(table, settings + on, at_limit) for on in ("false", "true"))
    assert first(moved(shared, [-1.0, 0, 0])[:, :3], 3e-4) == [-0.03, 0, 0]
    assert (moved(clamped, [-1.0, 0, 0])[0, :3] - torch.tensor([-0.03, 0, 0])).norm() > 3e-3


def test_a_warm_start_follows_the_order_of_the_axes(write, quick):
    def policy(axes, *more):
        joints = "joints:[shoulder_pan,shoulder_lift,elbow]"
        ik = f"env.actions.arm={{func:differential_ik,params:{{site:tcp,{joints},axes:{axes}}}}}"
        run = unilab.train(
            write("table.yaml", TABLE), [*quick, ik, "env.rewards.action_l2.weight=-1", *more]
        )
        return unilab.load(checkpoints_in(run.path / "checkpoints")[0 if more[1:] else -1]).policy()

    old = policy("[x,y,z]", "training.run_dir=old")
    new = policy("[z,x,y]", "training.run_dir=new", "training.init_from=old")
    seen = {"actor": torch.ones(1, 8)}
    assert torch.allclose(new(seen), old(seen)[:, [0, 3, 1, 2]], atol=1e-6)
