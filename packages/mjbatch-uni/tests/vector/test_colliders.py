"""Each pair of shapes against MuJoCo's collider, point by point, on seeded poses."""

import functools
import itertools

import mujoco
import numpy as np
import pytest

from mjbatch import Batch

POSES, SLOTS = 200, 8
PRIMITIVES = ("sphere", "capsule", "ellipsoid", "cylinder", "box")
MESHES = ("prism", "pebble", "boulder")
PAIRS = [
    *(("plane", shape) for shape in PRIMITIVES + MESHES),
    *itertools.combinations_with_replacement(PRIMITIVES + MESHES, 2),
]


def vertices(kind, rng):
    """A prism has sides that lie flat. A boulder is too large for the separating-axis test."""
    if kind == "prism":
        angles = 2 * np.pi * (np.arange(7) + rng.uniform(-0.2, 0.2, 7)) / 7
        return [(0.07 * np.cos(a), 0.05 * np.sin(a), z) for a in angles for z in (-0.03, 0.03)]
    points = rng.normal(size=(14 if kind == "pebble" else 400, 3))
    return points / np.linalg.norm(points, axis=1, keepdims=True) * (0.08, 0.06, 0.05)


def two_shapes(kinds, margin):
    rng, assets, bodies = np.random.default_rng(0), "", ""
    for index, kind in enumerate(kinds):
        shape = f'type="{kind}" size="{" ".join(map(str, rng.uniform(0.03, 0.08, 3)))}"'
        if kind in MESHES:
            points = " ".join(map(str, np.ravel(vertices(kind, rng))))
            assets += f'<mesh name="mesh{index}" vertex="{points}"/>'
            shape = f'type="mesh" mesh="mesh{index}"'
        geom = f'<geom name="geom{index}" {shape} margin="{margin}"/>'
        bodies += geom if kind == "plane" else f"<body><freejoint/>{geom}</body>"
    return mujoco.MjModel.from_xml_string(f"""<mujoco>
        <asset>{assets}</asset><worldbody>{bodies}</worldbody><sensor>
        <contact geom1="geom0" geom2="geom1" num="{SLOTS}" data="found dist pos normal tangent"/>
        </sensor></mujoco>""")


@functools.cache
def touching(kinds, margin=0.0, disabled=None):
    """The model, and poses from 3 mm deep to 1.5 mm apart. In half, sides are nearly level."""
    model, rng, poses = two_shapes(kinds, margin), np.random.default_rng(1), []
    data = mujoco.MjData(model)
    for index in range(POSES):
        common, own = rng.normal(size=(2, 4))
        toward = rng.normal(size=3)
        if kinds[0] == "plane":
            common, toward = np.array([1.0, 0, 0, 0]), np.array([0.0, 0, 1])
        if index % 2:
            yaw, tilt, toward = (
                rng.uniform(0, np.pi),
                rng.integers(2),
                toward * (0.2, 0.2, 0) + (0, 0, 1),
            )
            mujoco.mju_mulQuat(own, [np.cos(yaw), 0, 0, np.sin(yaw)], [1, tilt, 0, 0])
            own += rng.normal(size=4) * 10 ** rng.uniform(-3, -1)
        mujoco.mju_normalize4(common)
        mujoco.mju_rotVecQuat(toward, toward / np.linalg.norm(toward), common)
        mujoco.mju_mulQuat(own, common, own / np.linalg.norm(own))
        data.qpos[3:7], data.qpos[-7:] = common, [*0.4 * toward, *own]
        wanted = rng.uniform(-3e-3, 1.5e-3)
        for _ in range(12):
            mujoco.mj_kinematics(model, data)
            data.qpos[-7:-4] -= toward * (
                mujoco.mj_geomDistance(model, data, 0, 1, 1, None) - wanted
            )
        poses.append(data.qpos.astype(np.float32))
    if disabled:
        model.opt.disableflags = getattr(mujoco.mjtDisableBit, f"mjDSBL_{disabled.upper()}")
    return model, np.array(poses)


def points_of(model, poses, executor):
    batch = Batch(model, len(poses), executor, 1)
    batch.bind("qpos")[:] = poses
    readings = batch.bind("sensordata")
    batch.forward(stage=mujoco.mjtStage.mjSTAGE_POS)
    return [slots[slots[:, 0] > 0, 1:] for slots in readings.reshape(len(poses), SLOTS, -1)]


def same_points(found, truth):
    """Depths to 0.01 mm, places to 0.1 mm and directions to 0.001, in any order."""
    errors = (np.abs(found[:, None] - truth) / (1e-5, *[1e-4] * 3, *[1e-3] * 6)).max(
        axis=2, initial=0
    )
    return len(found) == len(truth) and (errors.min(axis=0, initial=np.inf) < 1).all()


def agreement(model, poses):
    found, truth = (points_of(model, poses, executor) for executor in ("vector", "exact"))
    assert 0.5 < np.mean([len(points) > 0 for points in truth]) < 0.97
    # Where MuJoCo's own points jump with a rounding of the pose, no others can be held to them.
    steady = np.ones(len(poses), bool)
    for noise in np.random.default_rng(2).uniform(-1e-7, 1e-7, (3, *poses.shape)):
        steady &= list(map(same_points, points_of(model, poses + noise, "exact"), truth))
    assert steady.mean() > 0.5
    return np.mean(list(map(same_points, found, truth)), where=steady)


@pytest.mark.parametrize("kinds", PAIRS, ids="-".join)
@pytest.mark.parametrize("margin", [0, 5e-4])
def test_the_points_are_mujocos(build, kinds, margin):
    assert agreement(*touching(kinds, margin)) >= 0.98


@pytest.mark.parametrize("flag", ["multiccd", "nativeccd"])
@pytest.mark.parametrize(
    "kinds", [(one, "prism") for one in ("plane", "box", "boulder")], ids="-".join
)
def test_a_disabled_flag_is_followed(build, kinds, flag):
    assert agreement(*touching(kinds, disabled=flag)) >= 0.98


@pytest.mark.parametrize(
    "kinds",
    [("plane", "prism"), ("box", "box"), ("box", "prism"), ("prism", "prism")],
    ids="-".join,
)
def test_the_poses_have_points_of_every_number_up_to_four(kinds):
    assert {0, 1, 2, 3, 4} <= set(map(len, points_of(*touching(kinds), "exact")))


@pytest.mark.parametrize("shape", ['type="box" size="0.05 0.05 0.05"', 'type="mesh" mesh="cube"'])
def test_equal_cubes_stacked_square_stand_as_in_mujoco(worlds, build, shape):
    """Their edges coincide, so the corners of the overlap are not unique. The motion is."""
    corners = " ".join(map(str, np.ravel(list(itertools.product((-0.05, 0.05), repeat=3)))))
    bodies = "".join(
        f'<body pos="0 0 {z}"><freejoint/><geom {shape}/></body>' for z in (0.05, 0.152, 0.254)
    )
    model = mujoco.MjModel.from_xml_string(f"""<mujoco><asset><mesh name="cube" vertex="{corners}"/>
        </asset><worldbody><geom type="plane" size="0 0 1"/>{bodies}</worldbody></mujoco>""")
    batches = [Batch(model, 1, executor) for executor in ("vector", "exact")]
    for batch in batches:
        batch.step(nstep=500)
    assert worlds.errors(batches, "qpos") < 1e-4
