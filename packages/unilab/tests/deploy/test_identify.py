"""`unilab identify`, on logs that plain MuJoCo makes with values that it is not told."""

import json
from pathlib import Path

import mujoco
import numpy as np
import pytest
import yaml

import unilab
from unilab.config.builtin import robot_files
from unilab.identification.log import read_log
from unilab.identification.stand import Stand

QUANTITIES = ("armature", "friction", "damping", "strength")
LEG = """<mujoco><compiler angle="radian"/>
<default><joint axis="0 1 0" range="-2 2" armature="0.01" damping="0.1" frictionloss="0.1"/>
  <geom type="capsule" fromto="0 0 0 0.2 0 0" size="0.02" mass="1"/></default>
<worldbody><body pos="0 0 1"><freejoint/><geom fromto="-0.3 0 0 -0.1 0 0"/>
  <body><joint name="hip_joint"/><geom/>
    <body pos="0.2 0 0"><joint name="knee_joint"/><geom/></body></body></body></worldbody>
<actuator><motor joint="hip_joint"/><motor joint="knee_joint"/></actuator></mujoco>"""
LEG_VALUES = np.array([[0.03, 0.015], [0.4, 0.2], [0.3, 0.2], [0.85, 1.1]])


def record(file, targets, kp, values, delay_s):
    """The columns of a noisy log at 50 Hz. `targets` has a column for each joint."""
    spec, rng = mujoco.MjSpec.from_file(str(file)), np.random.default_rng(0)
    spec.delete(spec.joints[0])
    model = spec.compile()
    model.dof_armature, model.dof_frictionloss, model.dof_damping = values[:3]
    data, rows = mujoco.MjData(model), []
    mujoco.mj_setConst(model, data)
    data.qpos = targets[0]
    for step in range(10 * len(targets)):
        if step % 10 == 0:
            rows.append(np.array([data.qpos, data.qvel]))
        error = targets[max(0, step - round(delay_s / 0.002)) // 10] - data.qpos
        torque = values[3] * (kp * error - kp / 20 * data.qvel)
        data.ctrl = torque[model.actuator_trnid[:, 0]]
        mujoco.mj_step(model, data)
    pos, vel = rng.normal(rows, [[0.002], [0.05]]).swapaxes(0, 1)
    fields = {
        "target": targets,
        "pos": pos,
        "vel": vel,
        "kp": kp + 0 * pos,
        "kd": kp / 20 + 0 * pos,
    }
    return {"time": np.arange(len(targets)) / 50} | {
        f"{model.joint(joint).name}.{field}": table[:, joint]
        for joint in range(model.njnt)
        for field, table in fields.items()
    }


def save(columns, name="log.csv", separator=","):
    table = np.column_stack(list(columns.values()))
    np.savetxt(name, table, "%.12g", separator, header=separator.join(columns), comments="")
    return Path(name)


def excitation(cli, *arguments):
    assert cli("identify", *arguments, "--excite", "play.csv")[0] == 0
    return np.loadtxt("play.csv", delimiter=",", skiprows=1)[:, 1:]


def found(result):
    return np.array([[fit[q]["value"] for fit in result["joints"].values()] for q in QUANTITIES])


@pytest.fixture
def leg(write):
    return write("leg.xml", LEG)


@pytest.fixture
def targets():
    times = np.arange(600)[:, None] / 50
    waves = {0.3: 0.5, 1.3: 0.15, 3.1: 0.1, 6.0: 0.05}
    return sum(size * np.sin(2 * np.pi * hz * times * [1, 1.17]) for hz, size in waves.items())


@pytest.fixture
def columns(leg, targets):
    return record(leg, targets, np.array([20.0, 10.0]), LEG_VALUES, 0.026)


def test_a_go2s_hidden_values_are_found_and_the_fragment_randomizes_around_them(cli, make):
    file, rng = robot_files()["go2"], np.random.default_rng(1)
    targets = excitation(cli, file, "--task", "go2_walk")
    assert targets.shape == (1501, 12) and (targets.std(0) > 0.1).all()
    np.testing.assert_allclose(targets[[0, -1]], [[0, 0.8, -1.5] * 4] * 2, atol=1e-4)
    hidden = rng.uniform([[0.01], [0.2], [0.15], [0.8]], [[0.04], [0.6], [0.4], [1.15]], (4, 12))
    save(record(file, targets, np.array([20.0, 20, 40] * 4), hidden, 0.014))
    code, output, _ = cli("identify", file, "log.csv", "--json")
    result = json.loads(output)
    assert code == 0 and result["undetermined"] == result["poorly_fitted"] == []
    np.testing.assert_allclose(found(result), hidden, rtol=0.1)
    assert result["delay_s"]["value"] == pytest.approx(0.014, abs=0.002)
    assert Path("identified.png").read_bytes().startswith(b"\x89PNG")
    assert "exists" in cli("identify", file, "log.csv")[2]

    Path("task.yaml").write_text("defaults: [go2_walk, identified]")
    env = make("task.yaml", envs=16)
    env.reset()
    drawn = env.backend._batch.read("dof_armature", np.arange(16))[:, 6:]
    np.testing.assert_allclose(drawn, np.tile(hidden[0], (16, 1)), rtol=0.2)
    assert (drawn.std(0) > 0.02 * hidden[0]).all()
    assert env.cfg.actions["joint_position"].delay_s == pytest.approx((0.009, 0.019), abs=0.002)


def test_gaps_glitches_an_offset_and_a_limp_start_do_not_mislead_it(leg, columns):
    rng, times = np.random.default_rng(0), columns["time"]
    kept = (rng.random(len(times)) > 0.05) & ((times < 5) | (times > 5.8))
    columns["time"] = times + 1.7e9 + rng.normal(0, 3e-4, len(times))
    columns["hip_joint.kp"][:30], columns["hip_joint.pos"][:30] = 0, 1.0
    columns["knee_joint.pos"][200:204] = np.nan, np.nan, 2e9, np.nan
    columns["hip_joint.pos"] += 0.05
    given = {name: values[kept] for name, values in columns.items() if "vel" not in name}
    result = unilab.identify(leg, save(given))
    np.testing.assert_allclose(found(result), LEG_VALUES, rtol=0.2)
    assert result["delay_s"]["value"] == pytest.approx(0.026, abs=0.002)
    assert 8 < result["seconds"] < 10.5


def test_a_joint_that_never_moved_is_undetermined_and_left_out_of_the_fragment(cli, leg, targets):
    leg.write_text(LEG.replace('name="knee_joint"', 'name="knee_joint" axis="1 0 0"'))  # no load
    save(record(leg, targets * [1, 0], np.array([20.0, 10.0]), LEG_VALUES, 0.01))
    output = cli("identify", leg, "log.csv")[1]
    assert "cannot determine knee_joint.armature" in output and "hip_joint." not in output
    events = yaml.safe_load(Path("identified.yaml").read_text())["env"]["events"]
    assert "armature" in events["joint_hip_joint"]["params"]
    assert "motor_knee_joint" not in events


def test_swapped_columns_are_not_passed_off_as_a_fit(leg, columns, caplog):
    hip, knee = columns["hip_joint.target"], columns["knee_joint.target"]
    result = unilab.identify(
        leg, save(columns | {"hip_joint.target": knee, "knee_joint.target": hip})
    )
    assert result["poorly_fitted"] == ["hip_joint", "knee_joint"] and "is not used" in caplog.text
    assert len(result["undetermined"]) == 9


def test_every_form_of_a_log_reads_the_same(leg, columns):
    stand = Stand(leg, None)
    clean = read_log(save(columns), stand)
    text = save(columns, separator=";").read_text().replace(".", ",").replace("\n", "\r\n")
    Path("de.csv").write_text(text, encoding="utf-8-sig", newline="")
    renamed = {"time_ms": 1000 * columns["time"], "battery": columns["time"]}
    for name, values in list(columns.items())[:0:-1]:
        joint, field = name.split("_joint.")
        new = {"pos": f"q/{joint} [deg]", "vel": f"{joint}_dq (rpm)"}.get(field, name)
        renamed[new] = values * {"pos": 180 / np.pi, "vel": 30 / np.pi}.get(field, 1)
    names = ["knee_joint", "hip_joint"]
    fields = ("target", "pos", "vel", "kp", "kd")
    tables = {f: np.column_stack([columns[f"{name}.{f}"] for name in names]) for f in fields}
    np.savez("tables.npz", time=columns["time"], joint_names=names, **tables)
    np.savez("columns.npz", **columns)
    for path in ("de.csv", save(renamed, "renamed.csv"), "tables.npz", "columns.npz"):
        log = read_log(Path(path), stand)
        assert log.drives == clean.drives
        for field in ("control_times", "controls", "reading_times", "readings"):
            np.testing.assert_allclose(getattr(log, field), getattr(clean, field), atol=1e-9)


@pytest.mark.parametrize(
    ("field", "factor", "message"),
    [
        ("time", 1000, "head the column `time [ms]`"),
        ("time", 1e9, "`time [ns]`"),
        ("time", -1, "does not advance"),
        (".pos", 57.3, "hip_joint.pos looks like deg"),
        (".target", 57.3, "hip_joint.target looks like deg"),
        (".vel", 9.55, "`hip_joint.vel [rpm]`"),
        (".vel", -1, "check its unit and sign"),
        (".kp", np.nan, "the gains of hip_joint are unknown"),
        (".target", np.nan, "no joint has both"),
    ],
)
def test_a_wrong_unit_or_a_missing_column_is_named(cli, leg, columns, field, factor, message):
    save({name: v * (factor if name.endswith(field) else 1) for name, v in columns.items()})
    code, _, errors = cli("identify", leg, "log.csv")
    assert code == 2 and message in errors and not Path("identified.yaml").exists()


def test_the_excitation_shrinks_until_nothing_touches(cli, write):
    wall = '<geom fromto="0.15 0 -0.08 0.5 0 -0.08" size="0.01"/>'
    free = excitation(cli, write("free.xml", LEG.replace("<freejoint/>", "")))
    Path("play.csv").unlink()
    tight = excitation(cli, write("tight.xml", LEG.replace("<freejoint/>", wall)))
    assert tight.std(0).min() > 0.01 and (tight.std(0) < 0.7 * free.std(0)).all()


def test_gains_may_be_given_once_and_an_unused_torque_is_named(leg, columns, caplog):
    stand, bare = Stand(leg, None), {k: v for k, v in columns.items() if k[-2:] not in ("kp", "kd")}
    ones = np.ones(600)
    log = read_log(save(bare | {"kp": 7 * ones, "Kd": ones, "hip_joint.tau": ones}), stand)
    assert [(drive.stiffness, drive.damping) for drive in log.drives] == [(7, 1), (7, 1)]
    assert "'hip_joint.tau' and any like it are not used" in caplog.text
    np.savez("log.npz", joint_names=["knee_joint", "hip_joint"], kp=[3, 4], kd=0.5, **bare)
    drives = read_log(Path("log.npz"), stand).drives
    assert [(drive.stiffness, drive.damping) for drive in drives] == [(4, 0.5), (3, 0.5)]


def test_commands_on_change_and_joints_in_rows_of_their_own_are_read(leg, columns):
    rows = np.arange(600)
    steps = columns["hip_joint.target"][rows // 25 * 25]
    sparse = columns | {"hip_joint.target": np.where(rows % 25, np.nan, steps)}
    for name in ("pos", "vel"):
        sparse[f"hip_joint.{name}"] = np.where(rows % 2, columns[f"hip_joint.{name}"], np.nan)
        sparse[f"knee_joint.{name}"] = np.where(rows % 2, np.nan, columns[f"knee_joint.{name}"])
    log = read_log(save(sparse), Stand(leg, None))
    np.testing.assert_allclose(log.controls[:, 0], steps, atol=1e-9)
    np.testing.assert_allclose(log.readings[:, 1], columns["knee_joint.pos"][1:-1:2], atol=0.03)
