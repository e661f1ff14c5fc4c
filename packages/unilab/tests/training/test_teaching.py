"""`algo=distill`: a student of a run."""

import shutil

import pytest
import torch

import unilab
from unilab.base.errors import ConfigError, RunError
from unilab.runs.checkpoints import load_latest

KNOWING = "env.observations.actor.terms.cue.func=my_cue.sign"
STUDENT = ["algo=distill", "algo.teacher=teacher"]


@pytest.mark.parametrize("teachers_own", [KNOWING, "algo.memory=lstm"])
def test_a_student_recalls_what_its_teacher_is_shown_or_recalls(teachers_own, cue):
    assert (
        unilab.train(cue, [teachers_own, "training.run_dir=teacher"]).summary["eval"]["recalled"]
        == 1
    )
    assert unilab.train(cue, [*STUDENT, "algo.memory=gru"]).summary["eval"]["recalled"] > 0.95
    assert unilab.train(cue, STUDENT).summary["eval"]["recalled"] < 0.65


def test_a_moved_student_resumes_bit_for_bit_without_its_teachers_folder(quick):
    unilab.train("cartpole", [*quick, "algo.memory=gru", "training.run_dir=teacher"])
    blind = "env.observations.actor.terms.joint_vel=null"
    same = [*quick, *STUDENT, blind, "algo.memory=lstm", "algo.cooldown=0", "algo.handover=0"]
    whole = unilab.train("cartpole", same)
    first = unilab.train("cartpole", [*same, "training.max_env_steps=128"])
    shutil.rmtree("teacher")
    parts = unilab.load(shutil.move(first.path, "moved")).resume(["training.max_env_steps=256"])
    ends = [load_latest(run.path / "checkpoints")["learner"] for run in (whole, parts)]
    torch.testing.assert_close(*ends, rtol=0, atol=0)
    assert "teacher" not in parts.policy().groups and parts.summary["policy"]
    with parts.make() as env:
        assert env.observation_dims == {"actor": 3, "teacher_actor": 5}


def test_the_teacher_gets_its_own_sensors_and_scales(quick):
    own = [
        "env.scene.ray_sensors.eye={pattern:spinning,resolution:[1,4]}",
        "env.observations.actor.terms.eye={func:sensor,params:{name:eye},scale:0.5}",
    ]
    teacher = unilab.train("cartpole", [*quick, *own, "algo=sac", "training.run_dir=teacher"])
    student = unilab.train("cartpole", [*quick, *STUDENT])
    with teacher.make() as theirs, student.make() as ours:
        assert torch.equal(ours.observations["teacher_actor"], theirs.observations["actor"])
    other = "env.scene.ray_sensors.eye={pattern:grid,resolution:[1,4]}"
    with pytest.raises(ConfigError, match="a sensor 'eye' that is unlike this task's"):
        unilab.train("cartpole", [*quick, *STUDENT, other])


@pytest.mark.parametrize(
    ("override", "words"),
    [
        ("algo.teacher=null", "add algo.teacher=RUN"),
        ("algo=ppo", "add algo=distill"),
        ("algo.teacher=absent", "algo.teacher: .*absent does not exist"),
        ("env.actions.joint_torque.params.scale=5", r"algo.teacher: .*params.scale was 10"),
        ("env.substeps=1", "algo.teacher: step_dt was 0.02"),
    ],
)
def test_a_teacher_that_does_not_fit_is_refused_and_leaves_no_run(override, words, quick, tmp_path):
    unilab.train("cartpole", [*quick, "training.run_dir=teacher"])
    with pytest.raises(ConfigError, match=words):
        unilab.train("cartpole", [*quick, *STUDENT, override])
    assert not (tmp_path / "runs").exists()


def test_a_teachers_code_is_named_and_must_be_beside_the_task(cue, quick, caplog, tmp_path):
    caplog.set_level("INFO", "unilab")
    unilab.train(cue, [*quick, KNOWING, "training.run_dir=teacher"])
    module = tmp_path / "my_cue.py"
    module.write_text(module.read_text() + "\n# edited\n")
    student = unilab.train(cue, [*quick, *STUDENT])
    assert "code that is not UniLab's: my_cue" in caplog.text
    assert "is not as it was in the teacher's training" in caplog.text
    with pytest.raises(RunError, match="needs code that is not UniLab's"):
        unilab.load(student.path, "refuse").evaluate()
    with pytest.raises(ConfigError, match="needs code that is not UniLab's"):
        unilab.train(cue, [*quick, "training.init_from=teacher"], foreign_code="refuse")
    module.unlink()
    with pytest.raises(ConfigError, match=r"Its own modules are in .*sources/code"):
        unilab.train(
            "cartpole", [*quick, *STUDENT, "env.actions.joint_torque.params={scale:1,clip:null}"]
        )


def test_a_changed_command_is_remarked_and_a_critics_settings_are_dropped(walker, quick, caplog):
    changes = [
        "env.commands.gait.params.frequency_hz=4",
        "eval.env.observations.critic.terms.feet.scale=2",
    ]
    unilab.train("go2_walk", [*quick, "algo=distill", "algo.teacher=run", *changes])
    assert "the command 'gait'" in caplog.text and "'velocity'" not in caplog.text


def test_a_stored_student_reads_no_teacher_outside_its_folder(quick):
    unilab.train("cartpole", [*quick, "training.run_dir=teacher"])
    record = (
        unilab.train("cartpole", [*quick, *STUDENT, "training.run_dir=run"]).path
        / "run_config.json"
    )
    record.write_text(record.read_text().replace("sources/policies/teacher", "../teacher"))
    with pytest.raises(RunError, match="is not in its sources"):
        unilab.load("run").resume(["training.max_env_steps=512"])
