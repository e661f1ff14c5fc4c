"""`unilab check`: that its controller is the env's equal, and that each condition really acts."""

import json
from pathlib import Path

import numpy as np
import pytest

import unilab
from unilab.base.errors import RunError
from unilab.config.builtin import robot_files
from unilab.deploy import check
from unisim import ActuatorPlan, Conditions, EntityPlan, RigPlan, open_rig

BRIEFLY = ("--episodes", 1, "--seconds", 4)
SLED = """<mujoco><option timestep="0.002"/><worldbody><body pos="0 0 1"><freejoint/>
  <geom type="box" size="0.5 0.5 0.05" mass="99"/><site name="imu" quat="0 1 0 0"/>
  <body><joint name="spin" armature="0.5"/><geom size="0.01" mass="1" contype="0" conaffinity="0"/>
</body></body></worldbody></mujoco>"""


@pytest.fixture
def rig(write):
    def build(*worlds, drive=ActuatorPlan(("spin",), "torque", effort_limit=4)):  # noqa: B008
        entity = EntityPlan("robot", write("sled.xml", SLED), actuators=(drive,))
        return open_rig(RigPlan(entity, {"spin": 0}, 0.02, worlds, (("site", "imu"),)))

    return build


def test_delay_strength_and_limit_give_the_speed_that_newton_gives(rig):
    worlds = rig(Conditions(), Conditions(0.03), Conditions(strength=0.5), Conditions())
    for _ in range(5):
        worlds.step(np.array([[1.0], [1], [1], [9]]), np.ones(4, bool))
    np.testing.assert_allclose(worlds.joints(["spin"])[1].ravel(), [0.2, 0.14, 0.1, 0.8], rtol=1e-3)
    np.testing.assert_allclose(worlds.peak_effort.ravel(), [1, 1, 0.5, 4])


def test_a_pushed_sled_slows_by_its_friction_and_a_payload_sinks_no_imu(rig):
    worlds = rig(Conditions(friction=0.1), Conditions(friction=0.05, payload_share=1))
    for step in range(50):
        if step == 25:
            worlds.push(np.array([1.0, 0, 0]))
        worlds.step(np.zeros((2, 1)), np.ones(2, bool))
    np.testing.assert_allclose(worlds.root()[2][:, 0], [1 - 0.49, 1 - 0.245], atol=0.03)
    np.testing.assert_allclose(worlds.imu(0)[2], [[0, 0, 1]] * 2, atol=0.01)  # it is upside down


@pytest.mark.parametrize(("damping", "light"), [(450, ()), (550, ("spin",))])
def test_a_joint_is_too_light_just_where_its_loop_blows_up(rig, damping, light):
    worlds = rig(Conditions(), drive=ActuatorPlan(("spin",), "velocity", damping=damping))
    for _ in range(4):
        worlds.step(np.array([[1e-3]]), np.ones(1, bool))
    assert worlds.too_light == light
    assert (abs(worlds.joints(["spin"])[1].item() - 1e-3) > 0.01) == bool(light)


def test_the_shipped_policy_holds_its_commands_and_breaks_somewhere(cli, walker, monkeypatch):
    harsh = {"payload_share": (0.1, 8.0), "strength": (0.9, 0.02)}
    monkeypatch.setattr(check, "SWEEPS", harsh | {"push_m_s": (0.1, 15.0), "friction": (0.8,)})
    code, output, _ = cli("check", "run", "--json", *BRIEFLY)
    result = json.loads(output)
    assert code == 0 and Path("check.png").read_bytes().startswith(b"\x89PNG")
    for row in result["steady"]:
        np.testing.assert_allclose(row["velocity"], row["command"], atol=0.15)
    assert result["steady"][0]["joint_speed"] < 0.1 < result["steady"][1]["joint_speed"]
    worst = {name: levels[-1] for name, levels in check.SWEEPS.items()}
    assert result["breaks_at"] == worst | {"friction": None}
    calf = result["motors"]["FL_calf_joint"]
    assert (calf["effort_limit"], calf["speed_limit"]) == pytest.approx((45.43, 15.7))
    assert 3 < calf["peak_effort"] < 45 and 1 < calf["peak_speed"] < 15.7
    assert result["too_light"] == [] and result["unmeasured"] == {}


def test_a_file_without_rotors_is_named_and_can_be_given_the_tasks(cli, walker, monkeypatch):
    monkeypatch.setattr(check, "SWEEPS", {"delay_s": (0.02,)})
    text = robot_files()["go2"].read_text().replace('armature="0.01"', "")
    Path("bare.xml").write_text(text.replace("<compiler", '<option timestep="0.005"/><compiler'))
    output = cli("check", "run", "--model", "bare.xml", *BRIEFLY)[1]
    assert "too light for the gains" in " ".join(output.split()) and "steps of 5 ms" in output
    output = cli("check", "run", "--model", "bare.xml", "--add-armature", *BRIEFLY)[1]
    assert "too light" not in " ".join(output.split())
    code, _, errors = cli("check", "run", "--model", "builtin:g1", *BRIEFLY)
    assert code == 2 and "has no joint 'FL_hip_joint'" in errors


def test_what_a_robot_lacks_is_reported_and_what_is_out_of_reach_is_named(quick, monkeypatch):
    monkeypatch.setattr(check, "SWEEPS", {"delay_s": (0.02,)})
    terms, short = "env.observations.actor.terms", [*quick, "training.max_env_steps=64"]
    result = unilab.train("go2_rough", [*short, f"{terms}.base_lin_vel={{}}"]).check(
        episodes=1, seconds=4
    )
    assert set(result["unmeasured"]) == {"height_scan", "base_lin_vel"}
    with pytest.raises(unilab.RunError, match=f"{terms}.feet is out of the check's reach"):
        unilab.train(
            "go2_walk", [*short, f"{terms}.feet={{func:sensor,params:{{name:feet}}}}"]
        ).check()
    with pytest.raises(unilab.RunError, match=r"env\.commands\.motion is out"):
        unilab.train("g1_track", short).check()


def test_a_files_weak_motors_stay_weak_and_a_policy_that_fails_has_problems(
    cli, walker, monkeypatch
):
    monkeypatch.setattr(check, "SWEEPS", {"delay_s": (0.02,)})
    text = robot_files()["go2"].read_text()
    Path("weak.xml").write_text(text.replace("-45.43 45.43", "-2 2"))
    _, output, errors = cli("check", "run", "--model", "weak.xml", *BRIEFLY)
    assert "weaker motors than the task on FL_calf_joint" in errors
    assert "asked for 0.6, 0, 0, it " in output and "Problems: none" not in output


def test_a_memory_is_carried_in_a_check_and_refused_for_unitree(remembering_walker, monkeypatch):
    monkeypatch.setattr(check, "SWEEPS", {"friction": (0.8,)})
    ahead = remembering_walker.check(episodes=1, seconds=4)["steady"][1]
    assert ahead["command"][2] == 0 and ahead["velocity"][2] == pytest.approx(0.5, abs=0.15)
    with pytest.raises(RunError, match=r"cannot run algo\.memory"):
        remembering_walker.export(format="unitree")
