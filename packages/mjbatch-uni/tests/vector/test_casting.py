"""Rays on both executors, against `mj_ray` itself."""

import mujoco
import numpy as np
import pytest

from mjbatch import Batch

REACH = 4.0


def scene(rng):
    spec, kinds = mujoco.MjSpec(), mujoco.mjtGeom
    spec.worldbody.add_geom(type=kinds.mjGEOM_PLANE, size=[0, 0, 1])
    spec.add_hfield(name="hills", size=[1, 1.5, 0.4, 0.2], nrow=9, ncol=6, userdata=rng.random(54))
    hills = {"hfieldname": "hills", "pos": [1.2, 0, 0.3], "euler": [5, 10, 30]}
    spec.worldbody.add_geom(type=kinds.mjGEOM_HFIELD, **hills)
    for pos in rng.uniform((-6, -6, 0), (6, 6, 0.3), (40, 3)):
        size, quat = rng.uniform(0.1, 0.6, 3), rng.normal(size=4)
        spec.worldbody.add_geom(type=kinds.mjGEOM_BOX, pos=pos, size=size, quat=quat)
    spec.add_mesh(name="ring").make_supertorus(resolution=10, radius=0.3, s=1, t=1)
    spec.mesh("ring").scale = [0.5, 0.4, 0.5]
    body = spec.worldbody.add_body(pos=[0, 0, 1])
    body.add_freejoint()
    body.add_geom(size=[0.05, 0, 0])
    for kind in ("SPHERE", "CAPSULE", "ELLIPSOID", "CYLINDER", "BOX", "MESH", "SPHERE"):
        body = body.add_body(pos=rng.uniform(-0.5, 0.5, 3))
        body.add_joint(axis=rng.normal(size=3))
        geom = body.add_geom(type=getattr(kinds, f"mjGEOM_{kind}"), size=rng.uniform(0.1, 0.3, 3))
        geom.pos, geom.quat, geom.conaffinity = rng.uniform(-0.2, 0.2, 3), rng.normal(size=4), 0
        geom.meshname = "ring" * (kind == "MESH")
    geom.rgba[3] = 0
    return spec.compile()


def reference(model, qpos, pose, rays):
    data, turn = mujoco.MjData(model), np.empty(9)
    data.qpos = qpos
    mujoco.mj_kinematics(model, data)
    mujoco.mju_quat2Mat(turn, pose[3:])
    geoms, found = np.empty((len(rays), 1), np.int32), []
    for (start, direction), geom in zip(
        rays.reshape(-1, 2, 3) @ turn.reshape(3, 3).T, geoms, strict=True
    ):
        found.append(mujoco.mj_ray(model, data, pose[:3] + start, direction, None, True, -1, geom))
    found = np.array(found)
    return np.where(found < 0, REACH, found.clip(max=REACH)), geoms[found < REACH, 0]


@pytest.mark.parametrize("executor", ["exact", "vector"])
@pytest.mark.parametrize("seed", range(3))
def test_rays_agree_with_mj_ray_to_a_millimetre(executor, seed):
    model = scene(rng := np.random.default_rng(seed))
    batch, ids = Batch(model, 40, executor, 2), np.r_[1:7, 9:40]
    qpos, sizes = batch.bind("qpos"), batch.expand("geom_size")
    qpos[:, 7:] = rng.normal(size=(40, 7))
    sizes[:, -7] *= rng.uniform(0.5, 1.5, (40, 1))
    batch.set_const()
    batch.forward()
    rays = rng.normal(size=(301, 6)) * [0.1, 0.1, 0.1, 1, 1, 1]
    rays[:3, 3:] = -np.eye(3)
    poses = np.hstack([rng.uniform((-2, -2, 1.3), (2, 2, 2), (37, 3)), rng.normal(size=(37, 4))])
    poses[:5, 3:] = 1, 0, 0, 0
    for array in (rays, poses):
        array[:, 3:] /= np.linalg.norm(array[:, 3:], axis=1, keepdims=True)
    found, errors, met = batch.cast(poses, rays, REACH, ids), [], set()
    for sim, pose, own in zip(ids, poses, found, strict=True):
        model.geom_size[-7], model.geom_rbound[-7] = sizes[sim, -7], sizes[sim, -7, 0]
        wanted, geoms = reference(model, qpos[sim], pose, rays)
        errors.append(np.abs(own - wanted))
        met |= set(model.geom_type[geoms[geoms >= 0]].tolist())
    assert met == set(range(8))
    assert np.count_nonzero(~(np.array(errors) < 1e-3)) <= 1  # which grazes an edge


@pytest.mark.parametrize("executor", ["exact", "vector"])
def test_a_wild_pose_or_state_spoils_no_other_simulation(executor):
    batch = Batch(scene(np.random.default_rng(0)), 4, executor)
    batch.bind("qpos")[1] = np.nan
    batch.forward()
    poses, down = np.tile([1.2, 0, 3, 1, 0, 0, 0], (4, 1)), [[0, 0, 0, 0, 0, -1]]
    sound = batch.cast(poses[:1], down, REACH, [0])
    poses[2], poses[3, :3] = np.nan, 1e30
    assert batch.cast(poses, down, REACH)[0] == sound < REACH


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"poses": np.zeros((1, 7))}, r"shape \(2, 7\)"),
        ({"rays": np.zeros((1, 6))}, "of length 1"),
        ({"rays": np.zeros((0, 6))}, r"shape \(n, 6\)"),
        ({"reach": np.inf}, "reach must be"),
    ],
)
def test_wrong_arguments_are_refused(change, words):
    arguments = {"poses": np.zeros((2, 7)), "rays": [[0, 0, 0, 1, 0, 0]], "reach": 1} | change
    with pytest.raises(ValueError, match=words):
        Batch(scene(np.random.default_rng(0)), 2).cast(**arguments)
