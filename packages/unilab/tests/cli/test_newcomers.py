"""What people type before they have read the manual, and the first terms that they write."""

from pathlib import Path

import pytest

from unilab.cli.main import main


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train learning_rate=0.1", "closest: algo.learning_rate"),
        ("train task=g1_track motion_file=a.npz", "env.commands.motion.params.motion_file"),
        ("train task=tool_lift mesh.scale=0.001", "closest: env.fixed_model_variants.mesh"),
        ("train algo.lr=0.1", "target_kl"),
        ("train env.rewards.feet_gait.phases=[0]", "go under `params`"),
        (
            "train env.rewards.feet_gait.func=mine.py:gait",
            "my_terms.NAME for a term in my_terms.py",
        ),
        ("train env.events.randomize_mass.params.mass=[1,2]", "its keys are scale, add, set"),
        ("train task=project/alone.yaml", "build on a task with `defaults"),
        ("train task=project/robot.xml", "`unilab init` writes a task"),
        ("train task=project", "project/alone.yaml"),
        ("play go2_walk", "unilab demo go2_walk"),
        ("inspect go2", "builtin:go2"),
    ],
)
def test_a_usual_slip_gets_the_right_form(cli, write, command, message):
    write("project/robot.xml", "<mujoco/>")
    write("project/alone.yaml", {"env": {"rewards": {"action_l2": {"weight": -1}}}})
    code, _, errors = cli(*command.split())
    assert code == 2 and message in errors


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train --task cartpole", "key=value without dashes"),
        ("train --multi", "unrecognized arguments: --multi"),
        ("tools generate --out tools --cou 1", "unrecognized arguments: --cou"),
    ],
)
def test_an_unknown_or_abbreviated_option_is_refused(command, message, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(command.split())
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("robot.root_lin_vel", "closest: root_lin_vel_w, root_lin_vel_b"),
        ("robot.root_pos_w[:, 2] -= 0.3", "in place"),
        ("robot.root_lin_vel_b[:, 2] = 0", "in place"),
        ("robot.body_pos_w.abs_()", "in place"),
        ("robot.default_joint_pos.zero_()", "in place"),
        ("env.commands['velocity'].value[:, 2] = 0", "in place"),
        ("env.actions.current.clamp_(-1, 1)", "in place"),
    ],
)
@pytest.mark.parametrize("table", ["rewards.mine", "observations.actor.terms.mine"])
def test_a_term_that_misreads_or_changes_the_env_is_refused(cli, write, table, line, message):
    body = f"robot = env.scene['robot']; {line}; return robot.root_pos_w[:, 2]"
    write("my_terms.py", f"def mine(env): {body}")
    term = f"env.{table}={{func:my_terms.mine{',weight:1' * table.startswith('rewards')}}}"
    code, _, errors = cli("train", "env.num_envs=2", "training.max_env_steps=1", term)
    assert code == 2 and f"env.{table}" in errors and message in errors
    assert not list(Path().glob("runs/*"))


def test_an_event_that_assigns_to_the_state_is_shown_how_to_set_it(cli, write):
    write("my_terms.py", "def bend(env, mask): env.scene['robot'].joint_pos[mask] = 0.5")
    term = "env.events.bend={func:my_terms.bend,mode:reset}"
    code, _, errors = cli("train", "task=cartpole", "training.max_env_steps=1", term)
    assert code == 2 and "env.events.bend" in errors and "write_joint_state" in errors
