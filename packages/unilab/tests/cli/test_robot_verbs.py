"""`inspect` and `init`, on small robots of our own and on the makers' files."""

import json
import re
import shlex
import sys
from pathlib import Path

import pytest
import torch

import unilab
from unilab.config.builtin import robot_files
from unilab.tasks.reach import GoalDistance, near_goals

PUP = Path(__file__).parents[4] / "examples/pup.urdf"


def limb(parent, name, origin, axes, segment, end=""):
    """URDF for a chain with a joint about or along each of `axes`, as "y" or "slide x"."""
    text = ""
    for index, axis in enumerate(axes):
        kind, reach = ("prismatic", 0.1) if "slide" in axis else ("revolute", 2)
        xyz, link = " ".join(str(int(axis[-1] == each)) for each in "xyz"), f"{name}{index}"
        text += f"""<joint name="{link}_joint" type="{kind}"><origin xyz="{origin}"/>
            <parent link="{parent}"/><child link="{link}"/><axis xyz="{xyz}"/>{end}
            <limit lower="-{reach}" upper="{reach}" effort="40"/></joint>"""
        text += ball(link, segment, 0.2)
        parent, origin = link, segment
    return text


def ball(name, at="0 0 0", mass=3):
    inertia = '<inertia ixx="0.002" iyy="0.002" izz="0.002"/>'
    return f"""<link name="{name}"><inertial><mass value="{mass}"/>{inertia}</inertial><collision>
        <origin xyz="{at}"/><geometry><sphere radius="0.015"/></geometry></collision></link>"""


def robot(*parts):
    return f"<robot>{ball('base')}{''.join(parts)}</robot>"


ARM = robot(
    limb("base", "arm", "0 0 0.1", ["z", "y", "slide z", "y"], "0.05 0 0.2"),
    limb("arm3", "left", "0.05 0.04 0.25", ["slide y"], "0 0 0.05"),
    limb(
        "arm3", "right", "0.05 -0.04 0.25", ["slide y"], "0 0 0.05", '<mimic joint="left0_joint"/>'
    ),
)
HEXAPOD = robot(
    *(
        limb("base", f"{side}_{row}", f"{x} {y} 0", "zxx", f"0 {y} 0")
        for side, y in (("left", 0.08), ("right", -0.08))
        for row, x in (("front", 0.12), ("mid", 0), ("rear", -0.12))
    )
)


@pytest.fixture
def init(cli):
    """init(model, ...) -> the task's path, taken from the command that init suggests"""

    def run(*arguments):
        code, _, errors = cli("init", *arguments)
        assert code == 0, errors
        return shlex.split(errors.splitlines()[-1])[-1].removeprefix("task=")

    return run


def stand(env, seconds=1.0):
    """The feet's heights and the root's tilt after holding the pose, which ends no episode."""
    for _ in range(round(seconds / env.step_dt)):
        assert not env.step(torch.zeros(env.num_envs, env.action_dim)).terminated.any()
    tilt = env.scene["robot"].projected_gravity_b[:, :2].norm(dim=1)
    return float(env.scene.clearance("feet").abs().max()), float(tilt.max())


def test_inspect_reports_the_file_and_its_executor(cli):
    report = json.loads(cli("inspect", PUP, "--json")[1])
    assert report["mass_kg"] == pytest.approx(5.6) and report["floating_base"]
    assert (len(report["joints"]), len(report["bodies"]), report["actuators"]) == (12, 17, [])
    assert report["joints"][2] == {
        "name": "front_left_knee",
        "kind": "hinge",
        "body": "front_left_shin",
        "range": [-2.6, -0.3],
        "effort_limit": 9,
        "follows": None,
    }
    assert report["executor"] == "vector"
    fixes = [problem["fix"] for problem in report["problems"]]
    for fix, key in zip(fixes, ("`actuators`", "`joint_pos`"), strict=True):
        assert key in fix

    text = cli("inspect", PUP, "--base", "fixed")[1]
    assert "Mass: 5.600 kg\nBase: fixed" in text and text.count("Fix: ") == 2
    assert "Executor: vector, since the model is supported" in text


def test_inspect_says_what_keeps_a_file_out_of_the_lanes_and_the_fix(cli, write):
    arm = '<worldbody><body><joint/><geom size="0.1"/></body></worldbody>'
    write("arm.xml", f'<mujoco><option noslip_iterations="3" integrator="implicit"/>{arm}</mujoco>')
    report = json.loads(cli("inspect", "arm.xml", "--json")[1])
    assert report["executor"] == "exact" and "integrator=implicit" in report["executor_reason"]
    assert "`noslip_iterations: 0` and `integrator: implicitfast`" in report["problems"][-1]["fix"]


@pytest.mark.parametrize(
    ("body", "said"),
    [
        (
            "<geom size='1'/>" + "<body><joint/><geom size='1'/>" * 2 + "</body>" * 2,
            "overlap",
        ),
        ("<geom size='1'/><body><joint/><geom size='1'/></body>", "nothing limits the effort"),
        ("<geom size='1'/><body><joint type='ball'/><geom size='1'/></body>", "ball joints"),
        ("<geom size='1' contype='0' conaffinity='0'/>", "no collision shapes"),
        ("<geom size='300'/>", "over 10 m long"),
        ("<geom size='1'/></body><body pos='5 0 0'><geom size='1'/>", "several loose parts"),
    ],
)
def test_inspect_finds_what_would_spoil_a_training(cli, write, body, said):
    model = write(
        "m.xml", f"<mujoco><worldbody><body><freejoint/>{body}</body></worldbody></mujoco>"
    )
    assert said in cli("inspect", model)[1]
    assert said not in cli("inspect", "builtin:go2")[1]


def test_a_quadruped_stands_in_its_guessed_pose_and_is_told_to_trot(cli, make):
    code, said, _ = cli("init", PUP)
    text = Path("pup_walk/walk.yaml").read_text()
    topics = re.findall(r"^  (\w+)", said, re.MULTILINE)
    assert code == 0 and {"feet", "pose", "gains"} < set(topics)
    assert all(f"# Guessed {topic}: " in text for topic in topics)
    env = make("pup_walk/walk.yaml")
    feet = env.cfg.scene.sensors["feet"].bodies
    phases = dict(zip(feet, env.cfg.rewards["feet_gait"].params["phases"], strict=True))
    assert phases == {
        "front_left_foot": 0,
        "front_right_foot": 0.5,
        "rear_left_foot": 0.5,
        "rear_right_foot": 0,
    }
    height, tilt = stand(env)
    assert height < 0.01 and tilt < 0.06 and env.backend.info.executor == "vector"
    assert (env.scene["robot"].joint_pos[:, 2::3] < -1).all()  # bent knees


def test_legs_that_sprawl_are_bent_down_into_two_tripods(init, write, make):
    env = make(init(write("ant.urdf", HEXAPOD)))
    assert env.cfg.rewards["feet_gait"].params["phases"] == [0, 0.5, 0, 0.5, 0, 0.5]
    height, tilt = stand(env)
    assert height < 0.01 and tilt < 0.06 and (env.scene["robot"].root_pos_w[:, 2] > 0.08).all()


def test_a_biped_starts_on_level_soles_with_its_knees_forward_and_drives_only_its_legs(init, make):
    env = make(init("builtin:g1"), "env.events.reset_joints_by_offset=null")
    g1 = env.scene["robot"]
    assert env.action_dim == 12 and env.cfg.rewards["feet_gait"].params["phases"] == [0, 0.5]
    assert env.scene.clearance("feet") == pytest.approx(0.005, abs=0.002)
    assert (g1.joint_pos[:, g1.ids("joint", ".*_knee_joint")] > 0.4).all()
    assert g1.body_quat_w[:, g1.ids("body", ".*_ankle_roll_link"), 1:3].abs().max() < 0.01


def test_an_arms_goals_are_where_its_wrist_is_in_the_drawn_pose(init, write, make, monkeypatch):
    env = make(init(write("arm.urdf", ARM), "--base", "fixed"))
    goals, arm, everyone = env.commands["goals"], env.scene["robot"], torch.ones(4, dtype=bool)
    assert list(env.cfg.commands["goals"].params["tips"]) == ["arm3"] and env.action_dim == 4
    shares = env.rand(4)
    monkeypatch.setattr(env, "rand", lambda _: shares)
    goals.resample(env, everyone)
    score = GoalDistance(env)
    score.update(env, everyone)
    assert score.result(everyone) > 0.1 and near_goals(env, std=0.1).mean() < 0.4

    pose = (2 * shares - 1) * torch.tensor([0.8, 0.8, 0.1, 0.8])
    arm.write_joint_state(everyone, pose, torch.zeros(4, 4), arm.ids("joint", "arm.*"))
    env.transaction.commit()
    score.update(env, everyone)
    assert score.result(everyone) < 1e-5 and near_goals(env, std=0.1).min() > 0.999


def test_a_short_training_brings_an_arm_nearer_to_its_goals(init, write, cli):
    task = init(write("arm.urdf", ARM), "--base", "fixed")
    settings = ["env.num_envs=64", "eval.episodes=64", "training.threads=1", "training.run_dir=run"]
    assert cli("train", f"task={task}", "training.max_env_steps=25000", *settings)[0] == 0
    trained = json.loads(Path("run/summary.json").read_text())["eval"]["goal_distance"]
    with unilab.make(task, ["env.num_envs=64"]) as env:
        still = float(env.commands["goals"].offsets_w().norm(dim=2).mean())
    assert trained < 0.5 * still


@pytest.mark.parametrize(
    ("text", "arguments", "message"),
    [
        (ARM, [], "no legs.*--base fixed"),
        (robot(), ["--base", "fixed"], "no hinge or slide"),
        ("<robot><xacro:leg/></robot>", [], "expand it with `xacro "),
        ("<sdf/>", [], "must be MJCF.*URDF"),
    ],
    ids=["arm", "brick", "xacro", "sdf"],
)
def test_what_cannot_be_set_up_is_refused_and_leaves_nothing(cli, write, text, arguments, message):
    code, _, errors = cli("init", write("bot.urdf", text), *arguments)
    assert code == 2 and re.search(message, errors)
    assert [path.name for path in Path().iterdir()] == ["bot.urdf"]


def test_init_never_overwrites(cli, write):
    terms = write("mine/my_terms.py", "# mine")
    assert cli("init", PUP, "--out", "mine")[0] == 0
    task = write("mine/walk.yaml", "# edited")
    code, _, errors = cli("init", PUP, "--out", "mine")
    assert code == 2 and "--out" in errors
    assert (task.read_text(), terms.read_text()) == ("# edited", "# mine")


def test_odd_names_stay_text_and_the_project_moves_with_its_robot(init, write, make, tmp_path):
    odd = "no: [é] #1 $x &quot;(&#10;"
    text = PUP.read_text().replace("front_left", odd).replace("rear_left_knee", "null")
    write("a b/ré ${x}/007.urdf", text)
    task = Path(init("a b/ré ${x}/007.urdf", "--out", "a b/my #1"))
    task.write_text(task.read_text().replace("# too_fast", "too_fast"))
    (tmp_path / "a b").rename(tmp_path / "moved")
    env = make("moved/my #1/walk.yaml")
    assert env.cfg.scene.sensors["feet"].bodies[0] == 'no: [é] #1 $x "(\n_foot'
    assert "too_fast" in env.rewards.terms and stand(env, 0.4)[0] < 0.02


G1_FEET = ("left_ankle_roll_link", "right_ankle_roll_link")
LEGS = ("FL", "FR", "RL", "RR")


@pytest.mark.parametrize(
    ("file", "mass_kg", "joints", "ends", "executor"),
    [
        ("go2/go2.xml", 15.206, 12, tuple(f"{leg}_calf" for leg in LEGS), "vector"),
        ("go2/go2.urdf", 15.019, 12, tuple(f"{leg}_foot" for leg in LEGS), "vector"),
        ("g1/g1_29dof.xml", 33.341, 29, G1_FEET, "vector"),
        ("g1/g1_29dof.urdf", 33.341, 29, G1_FEET, "vector"),
        ("allegro/allegro_right.xml", 0.644, 16, ("ff_tip", "mf_tip", "rf_tip", "th_tip"), "exact"),
    ],
    ids=lambda value: value if "/" in str(value) else "",
)
def test_a_vendors_file_is_inspected_set_up_and_trained_unedited(
    cli, init, quick, robots, file, mass_kg, joints, ends, executor
):
    report, floats = json.loads(cli("inspect", robots / file, "--json")[1]), "allegro" not in file
    assert report["mass_kg"] == pytest.approx(mass_kg, abs=1e-3)
    assert (len(report["joints"]), report["floating_base"]) == (joints, floats)
    if file.endswith(".urdf"):
        stated = re.findall(r'<mass\s+value="(.*?)"', (robots / file).read_text())
        assert report["mass_kg"] == pytest.approx(sum(map(float, stated)))

    assert cli("train", f"task={init(robots / file)}", *quick, "training.run_dir=run")[0] == 0
    result = json.loads(Path("run/summary.json").read_text())["eval"]
    assert (result["executor"], result["diverged"], result.get("fall_rate", 0)) == (executor, 0, 0)
    env = json.loads(Path("run/run_config.json").read_text())["config"]["env"]
    found = (
        env["scene"]["sensors"]["feet"]["bodies"]
        if floats
        else env["commands"]["goals"]["params"]["tips"]
    )
    assert tuple(found) == ends


def test_a_menagerie_robot_is_found_by_name_and_its_run_needs_it_no_more(
    cli, init, quick, write, monkeypatch, tmp_path
):
    pytest.importorskip("mujoco_menagerie", reason="needs the extra 'menagerie'")
    monkeypatch.setenv("MENAGERIE_ROOT", str(tmp_path / "checkout"))
    write("checkout/unitree_go2/go2.xml", robot_files()["go2"].read_text())
    write("checkout/unitree_go2/go2_mjx.xml", robot_files()["cartpole"].read_text())
    assert "Mass: 15.2" in cli("inspect", "menagerie:unitree_go2")[1]
    assert "Base: fixed" in cli("inspect", "menagerie:unitree_go2/go2_mjx")[1]
    for name, said in [
        ("go2", "unitree_go2"),
        ("unitree_go2/go2_mj", "closest: go2_mjx"),
        ("unitree_g1", "set MENAGERIE_ROOT"),
    ]:
        code, _, errors = cli("inspect", f"menagerie:{name}")
        assert code == 2 and said in errors

    task = init("menagerie:unitree_go2")
    assert 'source: "menagerie:unitree_go2"' in Path(task).read_text()
    assert cli("train", f"task={task}", *quick, "training.run_dir=run")[0] == 0
    monkeypatch.setitem(sys.modules, "mujoco_menagerie", None)
    assert cli("eval", "run")[0] == 0
    assert 'pip install ".[menagerie]"' in cli("train", f"task={task}")[2]
