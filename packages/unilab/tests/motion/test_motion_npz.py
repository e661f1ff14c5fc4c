"""NPZ files as other tools write them."""

import os
from itertools import product
from pathlib import Path

import numpy as np
import pytest
import torch

from unilab.base.errors import ConfigError

# The place in MuJoCo's order of each of the G1's joints in Isaac Lab.
ISAAC = [0, 6, 12, 1, 7, 13, 2, 8, 14, 3, 9, 15, 22, 4, 10, 16, 23, 5, 11, 17, 24]
ISAAC += [18, 25, 19, 26, 20, 27, 21, 28]
MUJOCO = list(range(29))
SHUFFLED = np.random.default_rng(0).permutation(29).tolist()
CHOICE = "env.commands.motion.params.motion_file=theirs.npz"


@pytest.fixture
def qpos(pirouette):
    return pirouette(np.arange(51) / 50)


@pytest.fixture
def theirs(qpos, bodies_of):
    pos, quat = bodies_of(qpos)

    def write(order=MUJOCO, world=False, xyzw=False, bodies=None, **changes):
        bodies = bodies or [0] * world + [1] + [2 + joint for joint in order]
        arrays = {
            "fps": np.array([50]),
            "joint_pos": qpos[:, 7:][:, order],
            "body_pos_w": pos[:, bodies],
            "body_quat_w": np.roll(quat[:, bodies], -xyzw, axis=2),
        } | changes
        np.savez("theirs.npz", **{key: a for key, a in arrays.items() if a is not None})
        return "theirs.npz"

    return write


def is_the_motion(clip, qpos):
    parts = clip["body_pos_w"][:, 0], clip["body_quat_w"][:, 0], clip["joint_pos"]
    return np.allclose(np.hstack(parts), qpos, atol=1e-5)


@pytest.mark.parametrize(("order", "world", "xyzw"), [*product([MUJOCO, ISAAC], [0, 1], [0, 1])])
def test_the_usual_orders_are_told_apart(order, world, xyzw, theirs, convert, qpos):
    clip, said = convert(theirs(order, world, xyzw))
    assert is_the_motion(clip, qpos)
    assert ("breadth-first" in said) == (order is ISAAC) and ("xyzw" in said) == xyzw


def test_a_task_takes_such_a_file_as_it_is_at_its_own_rate(theirs, make, qpos):
    theirs(ISAAC, fps=np.array(25.0))
    motion = make("g1_track", CHOICE).commands["motion"]
    assert (motion.last_frame == 100).all()
    assert torch.allclose(
        motion.clip_joints[::2, :29].double(), torch.tensor(qpos[:, 7:]), atol=1e-5
    )


def test_there_may_be_fewer_bodies_or_more_and_a_root_among_the_joints(theirs, convert, qpos):
    assert is_the_motion(convert(theirs(ISAAC, bodies=[1, 7, 13, 16, 23, 30]))[0], qpos)
    assert is_the_motion(convert(theirs(bodies=[*range(1, 31), 0, 0]))[0], qpos)
    assert is_the_motion(convert(theirs(joint_pos=qpos))[0], qpos)
    clip, said = convert(theirs(bodies=[1]))
    assert clip is None and "and also" in said and "--joints" in said
    clip, _ = convert("theirs.npz", "--joints", "model", "--quat-order", "wxyz")
    assert is_the_motion(clip, qpos)


def test_another_order_is_refused_until_it_is_stated_truly(
    theirs, convert, make, qpos, joint_names
):
    theirs(SHUFFLED)
    with pytest.raises(ConfigError, match=r"_link is \d\.\d\d m off at best.*--joints NAME"):
        make("g1_track", CHOICE)
    assert convert("theirs.npz", "--joints", "model")[0] is None
    names = [joint_names[joint] for joint in SHUFFLED]
    assert is_the_motion(convert("theirs.npz", "--joints", *names)[0], qpos)
    assert convert("theirs.npz", "--joints", *names, "--quat-order", "xyzw")[0] is None
    assert is_the_motion(convert(theirs(SHUFFLED, joint_names=names))[0], qpos)
    assert convert(theirs(SHUFFLED, joint_names=joint_names))[0] is None


def test_our_clip_of_another_model_warns(theirs, convert, qpos, bodies_of, joint_names):
    taller = bodies_of(qpos)[0][:, 1:] * [1, 1, 1.2]
    clip, said = convert(theirs(unilab_format=1, joint_names=joint_names, body_pos_w=taller))
    assert clip is not None and "warning" in said and "another model" in said


class Planted:
    def __reduce__(self):
        return os.mkdir, ("unpickled",)


def test_names_that_are_not_text_are_left_out(theirs, convert, qpos):
    names = np.full(29, 2**32 - 1, "<u4").view("<U1")
    assert is_the_motion(convert(theirs(joint_names=names))[0], qpos)


def test_pickles_are_never_loaded(theirs, convert, qpos):
    pickled = np.array([Planted()], object)
    assert is_the_motion(convert(theirs(joint_names=pickled, notes=pickled))[0], qpos)
    assert "joint_pos is not a plain array" in convert(theirs(joint_pos=pickled))[1]
    assert not Path("unpickled").exists()


def test_a_faulty_file_is_refused_with_the_cause(theirs, convert, qpos, bodies_of):
    angles, quat = qpos[:, 7:].copy(), bodies_of(qpos)[1][:, 1:]
    angles[7, 3], quat[9, 5] = np.nan, 0
    for changes, problem in [
        ({"unilab_format": 2, "fps": None}, "theirs.npz: it has format 2"),
        ({"body_quat_w": None}, "lacks body_quat_w"),
        ({"fps": 0}, "fps must be one number"),
        ({"fps": 1e300}, "fps must be one number"),
        ({"fps": "fifty"}, "save it as numbers"),
        ({"joint_pos": angles[:, :23]}, "(51, 23), and the robot needs (frames, 29)"),
        ({"joint_pos": angles[:40]}, "must be (40, bodies, 3)"),
        ({"joint_pos": angles}, "joint_pos is not finite in frame 7"),
        ({"body_quat_w": quat}, "not of length 1 in frame 9"),
    ]:
        clip, said = convert(theirs(**changes))
        assert clip is None and problem in said
    whole = Path(theirs()).read_bytes()
    Path("theirs.npz").write_bytes(whole[:-100])
    assert "not a whole NPZ" in convert("theirs.npz")[1]
    Path("theirs.npz").write_bytes(whole[:2000] + bytes(8) + whole[2008:])
    assert "damaged" in convert("theirs.npz")[1]
