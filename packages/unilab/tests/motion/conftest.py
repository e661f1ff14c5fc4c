import mujoco
import numpy as np
import pytest

from unilab.config.builtin import robot_files


@pytest.fixture(scope="session")
def g1():
    return mujoco.MjModel.from_xml_path(str(robot_files()["g1"]))


@pytest.fixture
def joint_names(g1):
    return [g1.joint(joint).name for joint in range(1, g1.njnt)]


@pytest.fixture
def pirouette(g1):
    """pirouette(times) -> qpos. The G1 glides along x, turns at 2 rad/s and moves every joint."""

    def at(times):
        qpos = np.tile(g1.key("stand").qpos, (len(times), 1))
        qpos[:, 0], qpos[:, 3], qpos[:, 6] = 0.3 * times, np.cos(times), np.sin(times)
        qpos[:, 7:] += 0.1 * np.sin(2 * times[:, None] + np.arange(29))
        return qpos

    return at


@pytest.fixture
def bodies_of(g1):
    """bodies_of(qpos) -> MuJoCo's positions and quaternions in each frame, the world's first"""

    def poses(qpos):
        data, found = mujoco.MjData(g1), []
        for data.qpos in qpos:
            mujoco.mj_kinematics(g1, data)
            found.append((data.xpos.copy(), data.xquat.copy()))
        return tuple(map(np.array, zip(*found, strict=True)))

    return poses


@pytest.fixture
def convert(cli, tmp_path):
    """convert(source, *options) -> (the clip's arrays, or None if refused; standard error)"""

    def run(source, *options):
        out = tmp_path / "out.npz"
        out.unlink(missing_ok=True)
        code, _, said = cli("motion", "convert", source, "--out", out, *options)
        assert code == (0 if out.exists() else 2)
        if code:
            return None, said
        with np.load(out, allow_pickle=False) as archive:
            return dict(archive), said

    return run
