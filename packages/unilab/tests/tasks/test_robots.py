"""The built-in robots, held against their makers' own files."""

from functools import cache
from importlib.resources import files
from itertools import combinations, product

import mujoco
import numpy as np
import pytest
import torch

import unilab

VENDOR = {"g1": "g1/g1_29dof.xml", "go2": "go2/go2.xml", "allegro": "allegro/allegro_right.xml"}


def built_in(name):
    return mujoco.MjSpec.from_file(str(files("unilab.tasks") / "robots" / f"{name}.xml"))


@cache
def vendor_model(path):
    spec = mujoco.MjSpec.from_file(str(path))
    spec.discard_visual()
    for geom in spec.worldbody.geoms:
        spec.delete(geom)
    return spec.compile()


@pytest.fixture(params=VENDOR)
def models(request, robots):
    return built_in(request.param).compile(), vendor_model(robots / VENDOR[request.param])


def names(model, kind, count):
    return [getattr(model, kind)(index).name for index in range(count)]


def posed(model, qpos):
    data = mujoco.MjData(model)
    data.qpos = qpos
    mujoco.mj_forward(model, data)
    return data


def random_poses(model, count):
    rng, limited = np.random.default_rng(0), model.jnt_limited.astype(bool)
    for _ in range(count):
        qpos = model.qpos0.copy()
        qpos[model.jnt_qposadr[limited]] = rng.uniform(*model.jnt_range[limited].T)
        yield qpos


def inertia_tensor(model, body):
    axes = np.empty((3, 3))
    mujoco.mju_quat2Mat(axes.ravel(), model.body_iquat[body])
    return axes @ np.diag(model.body_inertia[body]) @ axes.T


def actuator_limits(model):
    """By actuator: its joint, and the range of its control or else of its joint's torque."""
    return {
        model.actuator(index).name: (
            model.joint(joint).name,
            *(
                model.actuator_ctrlrange[index]
                if model.actuator_ctrllimited[index]
                else model.jnt_actfrcrange[joint]
            ).round(9),
        )
        for index, joint in enumerate(model.actuator_trnid[:, 0])
    }


def test_bodies_and_joints_have_the_vendors_names_and_order(models):
    ours, theirs = models
    assert names(ours, "body", ours.nbody) == names(theirs, "body", theirs.nbody)
    assert names(ours, "joint", ours.njnt) == names(theirs, "joint", theirs.njnt)
    np.testing.assert_array_equal(ours.body_parentid, theirs.body_parentid)


def test_joint_ranges_and_actuator_limits_are_the_vendors(models):
    ours, theirs = models
    np.testing.assert_allclose(ours.jnt_range, theirs.jnt_range, atol=1e-6)
    assert actuator_limits(ours) == actuator_limits(theirs)


def test_links_are_where_the_vendors_are_at_random_poses(models):
    ours, theirs = models
    for qpos in random_poses(theirs, 20):
        got, wanted = posed(ours, qpos), posed(theirs, qpos)
        np.testing.assert_allclose(got.xpos, wanted.xpos, atol=2e-5)
        np.testing.assert_allclose(got.xmat, wanted.xmat, atol=5e-5)


def test_masses_are_the_vendors(models):
    ours, theirs = models
    np.testing.assert_allclose(ours.body_mass, theirs.body_mass, rtol=1e-3)


@pytest.mark.parametrize("name", ["g1", "go2"])  # the hand's inertias come from its shapes
def test_inertias_are_the_vendors(robots, name):
    ours, theirs = built_in(name).compile(), vendor_model(robots / VENDOR[name])
    for body in np.flatnonzero(theirs.body_mass):
        wanted = inertia_tensor(theirs, body)
        np.testing.assert_allclose(ours.body_ipos[body], theirs.body_ipos[body], atol=1e-4)
        np.testing.assert_allclose(inertia_tensor(ours, body), wanted, atol=2e-3 * wanted.max())


def meeting_pairs(model):
    return {
        frozenset((model.geom(a).name, model.geom(b).name))
        for a, b in combinations(range(model.ngeom), 2)
        if model.geom_contype[a] & model.geom_conaffinity[b]
        or model.geom_contype[b] & model.geom_conaffinity[a]
    }


def test_g1_has_only_round_shapes_and_meets_itself_as_its_file_says():
    def parts(sides, *kinds):
        return [f"{side}_{kind}" for side in sides.split() for kind in kinds]

    model, both = built_in("g1").compile(), "left right"
    leg, arm = ("thigh", "shin", "instep"), ("upper_arm", "forearm", "hand")
    wanted = [
        *product(parts("left", *leg), parts("right", *leg)),
        *product(parts("left", *arm), parts("right", *arm)),
        *product(parts(both, *arm), ["head", *parts(both, "chest")]),
        *product(parts(both, "forearm", "hand"), ["pelvis", *parts(both, "hip", "thigh")]),
    ]
    assert meeting_pairs(model) == set(map(frozenset, wanted))
    assert {mujoco.mjtGeom(kind).name for kind in model.geom_type} == {
        "mjGEOM_SPHERE",
        "mjGEOM_CAPSULE",
    }
    assert set(model.geom_condim) == {3}
    assert posed(model, model.qpos0).ncon == posed(model, model.key("stand").qpos).ncon == 0


@pytest.mark.parametrize("self_collision", [True, False])
def test_g1_stands_flat_on_the_ends_of_its_soles(self_collision):
    spec = built_in("g1")
    if not self_collision:
        for geom in spec.geoms:
            geom.contype = 0
        assert not meeting_pairs(spec.compile())
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=(0, 0, 1), contype=1)
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    for actuator in spec.actuators:
        actuator.set_to_position(kp=500, kv=10)
    model = spec.compile()
    data = posed(model, model.key("stand").qpos)
    data.ctrl = data.qpos[7:]
    mujoco.mj_step(model, data, 1000)
    touching = sorted(model.geom(contact.geom2).name for contact in data.contact)
    soles = [f"{side}_sole_{rail}" for side in ("left", "right") for rail in ("inner", "outer")]
    assert touching == sorted(2 * soles)
    assert data.qpos[2] == pytest.approx(model.key("stand").qpos[2], abs=0.005)


def test_g1_dances_clear_of_itself_wherever_the_vendors_does(robots):
    ours, theirs = built_in("g1").compile(), vendor_model(robots / VENDOR["g1"])
    frames = np.loadtxt(robots / "motions/g1_dance.csv", delimiter=",")[::5]
    frames[:, 3:7] = frames[:, [6, 3, 4, 5]]
    got, wanted = mujoco.MjData(ours), mujoco.MjData(theirs)
    hands = [ours.geom(f"{side}_hand").id for side in ("left", "right")]
    touches, depths = np.zeros(2), [0.0]
    for qpos in frames:
        for model, data in (ours, got), (theirs, wanted):
            data.qpos = qpos
            mujoco.mj_kinematics(model, data)
            mujoco.mj_collision(model, data)
        touches += got.ncon > 0, wanted.ncon > 0
        if not wanted.ncon:  # the vendor's hands have no collision shape
            depths += list(-got.contact.dist[~np.isin(got.contact.geom, hands).any(axis=1)])
    assert 0 < touches[0] <= touches[1] < len(frames) / 5  # the clip itself has parts overlap
    assert max(depths) < 0.01


def test_go2_walk_stands_on_the_vendors_file_with_fitted_primitives(robots, caplog):
    robot = "env.scene.entities.robot"
    overrides = [f"{robot}.source={robots / VENDOR['go2']}", f"{robot}.fit_primitives=true"]
    with unilab.make("go2_walk", [*overrides, "env.num_envs=2"]) as env:
        for _ in range(50):
            assert not env.step(torch.zeros(2, env.action_dim)).terminated.any()
    assert "fit_primitives on robot: 5 box, 13 cylinder geoms became" in caplog.text
