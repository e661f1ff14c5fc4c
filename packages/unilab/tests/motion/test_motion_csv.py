"""`unilab motion convert` on CSV files."""

import shlex
from pathlib import Path

import mujoco
import numpy as np
import pytest

ROOT = ["x", "y", "z", "qx", "qy", "qz", "qw"]
XYZW = [0, 1, 2, 4, 5, 6, 3, *range(7, 36)]
TIMES = np.arange(61) / 30


@pytest.fixture
def rows(pirouette):
    return [[f"{value:.6f}" for value in row] for row in pirouette(TIMES)[:, XYZW]]


def text(rows, separator=",", end="\n"):
    return "".join(separator.join(row) + end for row in rows)


def saved(content, name="motion.csv"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def commas(rows):
    return [[cell.replace(".", ",") for cell in row] for row in rows]


def same(a, b):
    return a is not None and a.keys() == b.keys() and all(np.array_equal(a[k], b[k]) for k in a)


def test_a_clip_has_the_poses_and_velocities_of_the_motion(convert, rows, pirouette, bodies_of, g1):
    clip, said = convert(saved(text(rows)))
    assert "taken as xyzw" in said and "model order" in said and "30 fps" in said
    times = np.arange(101) / 50
    qpos = pirouette(times)
    pos, quat = bodies_of(qpos)
    assert clip["fps"].tolist() == [50] and clip["unilab_format"] == 1
    assert clip["body_names"].tolist() == [g1.body(body).name for body in range(1, g1.nbody)]
    np.testing.assert_allclose(clip["joint_pos"], qpos[:, 7:], atol=1e-4)
    np.testing.assert_allclose(clip["body_pos_w"], pos[:, 1:], atol=2e-4)
    np.testing.assert_allclose(clip["body_quat_w"], quat[:, 1:], atol=2e-4)

    data, velocity = mujoco.MjData(g1), np.zeros(6)
    data.qpos, data.qvel[:6] = qpos[40], [0.3, 0, 0, 0, 0, 2]
    data.qvel[6:] = 0.2 * np.cos(2 * times[40] + np.arange(29))
    mujoco.mj_forward(g1, data)
    np.testing.assert_allclose(clip["joint_vel"][40], data.qvel[6:], atol=5e-3)
    for body in range(1, g1.nbody):
        mujoco.mj_objectVelocity(g1, data, mujoco.mjtObj.mjOBJ_XBODY, body, velocity, 0)
        found = [clip[f"body_{kind}_vel_w"][40, body - 1] for kind in ("ang", "lin")]
        np.testing.assert_allclose(np.concatenate(found), velocity, atol=1e-2)


def test_the_root_turns_evenly_and_the_short_way_between_far_frames(convert, pirouette):
    qpos = pirouette(np.array([0.0, 1.0]))
    qpos[1, 3:7] *= -1
    rows = qpos.astype(str)
    clip, _ = convert(saved(text(rows)), "--fps", 1, "--quat-order", "wxyz")
    np.testing.assert_allclose(clip["body_ang_vel_w"][:, 0], [[0, 0, 2]] * 51, atol=1e-3)


def test_a_range_includes_both_its_frames(convert, rows):
    clip, _ = convert(saved(text(rows)), "--frames", 10, 20, "--out-fps", 30)
    np.testing.assert_allclose(clip["joint_pos"], np.array(rows, float)[10:21, 7:], atol=1e-6)
    for frames in ((20, 10), (5, 5), (-1, 5), (0, 61)):
        assert "has frames 0 to 60" in convert("motion.csv", "--frames", *frames)[1]


VARIANTS = {
    "header": lambda rows, head: text([head, *rows]),
    "header without names": lambda rows, head: text([[f"c{i}" for i in range(36)], *rows]),
    "numpy's header": lambda rows, head: "# " + text([head, *rows], " "),
    "pandas": lambda rows, head: text(
        [["", *map(str, range(36))], *([str(i), *row] for i, row in enumerate(rows))]
    ),
    "title": lambda rows, head: "Take 2, danced at 30 fps\n" + text(rows),
    "padded title": lambda rows, head: text([["Take 2", *[""] * 35], [""] * 36, head, *rows]),
    "decimal commas": lambda rows, head: text(commas(rows), ";"),
    "quoted commas": lambda rows, head: text([[f'"{c}"' for c in row] for row in commas(rows)]),
    "tabs": lambda rows, head: text(rows, "\t"),
    "spaces after commas": lambda rows, head: text(rows, ", ", ",\n"),
    "BOM": lambda rows, head: text(rows).encode("utf-8-sig"),
    "UTF-16": lambda rows, head: text([head, *rows], "\t", "\r\n").encode("utf-16"),
    "blank lines": lambda rows, head: "\n \n" + text(rows, end="\r\n\r\n"),
    "everything": lambda rows, head: text(
        [["Größe"], [], head, *commas(rows), [""] * 36], ";", "\r\n"
    ).encode("cp1252"),
    "columns in reverse": lambda rows, head: text(row[::-1] for row in [head, *rows]),
    "groups and units": lambda rows, head: text(
        row[::-1] for row in [["root"] * 7 + ["joints"] * 29, head, ["m"] * 3 + ["rad"] * 33, *rows]
    ),
    "names in words": lambda rows, head: text(
        [[name.removesuffix("_joint").replace("_", " ").title() for name in head][::-1]]
        + [row[::-1] for row in rows]
    ),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_file_as_people_save_it_gives_the_same_clip(variant, convert, rows, joint_names):
    clean, _ = convert(saved(text(rows)))
    clip, said = convert(saved(VARIANTS[variant](rows, ROOT + joint_names), "danse d'été.csv"))
    assert same(clip, clean), said


@pytest.mark.parametrize("row", [0, 17, 60])
@pytest.mark.parametrize(
    ("columns", "cells", "problem"),
    [
        (slice(35, 36), [], " has 35 columns, and needs 36"),
        (slice(3, 36), [], " has 3 columns, and needs 36"),
        (slice(36, 36), ["0"], " has 37 columns, and needs 36"),
        (slice(9, 10), ["NaN"], ", column 10 is 'NaN'"),
        (slice(0, 1), ["-inf"], ", column 1 is '-inf'"),
        (slice(0, 1), ["#N/A"], ", column 1 is '#N/A'"),
        (slice(4, 5), [""], ", column 5 is empty"),
        (slice(0, 36), ["nan"] * 36, ", column 1 is 'nan'"),
        (slice(0, 36), ["#N/A"] * 36, ", column 1 is '#N/A'"),
        (slice(3, 7), ["0", "0", "0", "0.9"], " has a quaternion of length 0.9"),
        (slice(3, 7), ["0"] * 4, " has a quaternion of length 0,"),
        (slice(10, 11), ["45"], " has left_knee_joint at 45"),
    ],
)
def test_a_fault_is_reported_with_its_row(row, columns, cells, problem, convert, rows):
    rows[row][columns] = cells
    clip, said = convert(saved("A title\n\n" + text(rows)), "--joints", "model")
    assert clip is None and f"row {row + 3}{problem}" in said


def test_other_orders_are_found_or_can_be_stated(convert, rows, pirouette, joint_names):
    clean, _ = convert(saved(text(rows)))
    clip, said = convert(saved(text([row[:3] + row[6:7] + row[3:6] + row[7:] for row in rows])))
    assert same(clip, clean) and "taken as wxyz" in said
    clip, said = convert("motion.csv", "--quat-order", "xyzw")
    assert "warning: the robot is on the ground in" in said and "check --quat-order" in said

    saved(text([row[:7] + row[:6:-1] for row in rows]))
    clip, said = convert("motion.csv")
    assert clip is None and "outside" in said and "--joints NAME" in said
    assert same(convert("motion.csv", "--joints", *joint_names[::-1])[0], clean)
    assert same(convert("motion.csv", "--joints", ",".join(joint_names[::-1]))[0], clean)
    assert "named 0 times" in convert("motion.csv", "--joints", *joint_names[1:])[1]
    assert "closest: model" in convert("motion.csv", "--joints", "modle")[1]


def test_an_order_that_the_motion_does_not_show_is_asked_for(convert):
    standing = "0,0,0.793,0,0,0,1" + ",0" * 29 + "\n"
    saved(standing * 5)
    assert "--joints model or --joints breadth-first" in convert("motion.csv")[1]
    assert "--quat-order xyzw or" in convert("motion.csv", "--joints", "model")[1]
    clip, said = convert("motion.csv", "--joints", "model", "--quat-order", "xyzw")
    assert clip["body_quat_w"][0, 0].tolist() == [1, 0, 0, 0] and "warning" not in said


def test_a_header_is_held_against_the_options(convert, rows, joint_names):
    saved(text([ROOT + joint_names, *rows]))
    assert "header has the quaternion as xyzw" in convert("motion.csv", "--quat-order", "wxyz")[1]
    assert "in another order" in convert("motion.csv", "--joints", "breadth-first")[1]
    saved(text([ROOT + joint_names, *rows]).replace("left_knee", "left_kne"))
    assert "'left_knee_joint' (closest: left_kne_joint" in convert("motion.csv")[1]


def test_what_is_no_motion_or_too_long_is_refused(convert, rows, monkeypatch):
    for content, problem in [
        ("", "no rows of numbers"),
        (b"PK\3\4\0\0", "not text"),
        (text(rows[30:31]), "fewer than two frames"),
        ("0\n" * 600_000, "the limit is 250,000"),
    ]:
        assert problem in convert(saved(content))[1]
    assert "or 30 minutes" in convert(saved(text(rows * 30)), "--fps", 1)[1]
    assert "there is no file" in convert("absent.csv")[1]
    assert "fixed to the world" in convert("motion.csv", "--robot", "builtin:arm")[1]
    assert "needs 19" in convert("motion.csv", "--robot", "builtin:go2")[1]
    monkeypatch.setattr("unilab.base.csv_text.MAX_BYTES", 1000)
    assert "over the limit" in convert("motion.csv")[1]


def test_a_clip_is_replaced_only_on_request_and_its_hint_works(cli, rows, make):
    code, _, said = cli("motion", "convert", saved(text(rows), "my dance, no 2.csv"))
    task, choice = shlex.split(said.partition("unilab train ")[2])
    assert (make(task.removeprefix("task="), choice).commands["motion"].last_frame == 100).all()
    first = Path("my dance, no 2.npz").read_bytes()
    code, _, said = cli("motion", "convert", "my dance, no 2.csv", "--frames", 0, 9)
    assert code == 2 and "--force" in said and Path("my dance, no 2.npz").read_bytes() == first
    assert cli("motion", "convert", "my dance, no 2.csv", "--frames", 0, 9, "--force")[0] == 0
    assert Path("my dance, no 2.npz").read_bytes() != first


def test_unitrees_dance_converts_unaided_on_either_model(robots, convert):
    dance = robots / "motions/g1_dance.csv"
    clip, said = convert(dance, "--frames", 300, 599)
    assert "taken as xyzw" in said and "model order" in said and "warning" not in said
    assert clip["body_pos_w"].shape == (499, 30, 3)
    vendors, _ = convert(dance, "--frames", 300, 599, "--robot", robots / "g1/g1_29dof.xml")
    np.testing.assert_allclose(clip["body_pos_w"], vendors["body_pos_w"], atol=1e-3)


def test_a_header_that_names_only_some_joints_or_none_is_not_passed_over(
    convert, rows, joint_names
):
    saved(text([[*ROOT, *joint_names[:0:-1], "other"], *rows]))
    assert "in another order" in convert("motion.csv", "--joints", "model")[1]
    saved(text([ROOT + [f"{name}_pos" for name in joint_names[::-1]], *rows]))
    assert "in another order" in convert("motion.csv", "--joints", "model")[1]
    clip, said = convert(saved(text([ROOT + [f"q{n}" for n in range(29)], *rows])))
    assert clip and "names none of the robot's joints" in said


def test_a_clip_never_replaces_its_source(cli, rows):
    cli("motion", "convert", saved(text(rows)))
    before = Path("motion.npz").read_bytes()
    code, _, said = cli("motion", "convert", "motion.npz", "--frames", 0, 3, "--force")
    assert code == 2 and "replace its source" in said and Path("motion.npz").read_bytes() == before


def counted(rows, joint_names, heading, numbers):
    lines = [[str(number), *row] for number, row in zip(numbers, rows, strict=True)]
    return saved("#comment\n" + text([[heading, *ROOT, *joint_names], *lines]), "counted.csv")


def test_a_column_of_frame_numbers_or_times_is_passed_over(convert, rows, joint_names):
    clean, _ = convert(saved(text(rows)))
    frames = range(5, 127, 2)
    for column in (("frame_id", frames), ("Unnamed: 0", frames), ("Time (s)", TIMES.round(3))):
        clip, said = convert(counted(rows, joint_names, *column))
        assert same(clip, clean) and "jumps" not in said and "under the floor" not in said
    assert "--fps 60" in convert(counted(rows, joint_names, "time", TIMES / 2))[1]
    assert "head it `frame`" in convert(counted(rows, joint_names, "nr.", frames))[1]


@pytest.mark.parametrize("then", [30, 9, 0])
def test_frame_numbers_that_jump_are_reported(convert, rows, joint_names, then):
    _, said = convert(counted(rows, joint_names, "frame", [*range(10), *range(then, then + 51)]))
    assert f"jumps from 9 to {then} in row 13" in said


def test_a_clip_under_the_floor_is_reported(convert, rows):
    sunk = [[*row[:2], str(float(row[2]) - 0.1), *row[3:]] for row in rows]
    assert "under the floor in 100%" in convert(saved(text(sunk)), "--quat-order", "xyzw")[1]
