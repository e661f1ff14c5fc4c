"""Global env ids and public columns reach the right rows, whichever pool holds them."""

import mujoco
import numpy as np
import pytest

from mjbatch import Fault, RoutedBatch, VariantPools

ASSIGNMENT = np.array([3, 0, 1, 2, 0, 3, 1])
ROOT = 2


@pytest.fixture(params=["one pool", "two pools"])
def specs(request, kit):
    shapes = [["sphere"], ["mesh", "box"], ["box", "mesh", "mesh"], ["mesh"]]
    specs = [kit.tool(seed, each) for seed, each in enumerate(shapes)]
    if request.param == "two pools":
        for spec in specs[1::2]:
            spec.bodies[1].add_body(pos=[0.03, 0, 0]).add_geom(size=[0.02, 0, 0])
    return specs


@pytest.fixture
def pools(kit, specs):
    return kit.pool(specs)


@pytest.fixture
def batch(pools):
    return RoutedBatch(pools, ASSIGNMENT, "exact", num_threads=1)


def test_envs_start_at_their_own_pose_and_the_first_read_is_valid(kit, specs, pools, batch):
    tip, ball = [site.name for site in pools.sites].index("it/tip"), 3
    for env, variant in enumerate(ASSIGNMENT):
        model = kit.own_model(specs[variant])
        data = mujoco.MjData(model)
        mujoco.mj_forward(model, data)
        np.testing.assert_array_equal(batch.read("site_xpos")[env, tip], data.site("it/tip").xpos)
        np.testing.assert_array_equal(
            batch.read("xpos", np.array([env]))[0, ball], [0.01, 0.01, 0.5]
        )


@pytest.mark.contract
def test_v18_randomized_envs_follow_freshly_compiled_scenes(kit, specs, pools, batch):
    """All envs but the first are changed; the first must not notice."""
    ids = np.arange(1, len(ASSIGNMENT))
    factor = np.linspace(1, 1.9, len(ASSIGNMENT))
    own = {"body": ROOT, "geom": [c for c, geom in enumerate(pools.geoms) if geom.body == ROOT]}
    for field in ("body_mass", "body_inertia", "body_ipos", "geom_friction", "geom_size"):
        values = pools.default(field)[ASSIGNMENT]
        scale = factor.reshape(-1, *[1] * (values.ndim - 1))
        values[:, own[field[:4]]] = (values * scale)[:, own[field[:4]]]
        batch.write(field, ids, values[ids])
    for field in ("dof_damping", "actuator_gainprm"):
        batch.write(field, ids, (pools.default(field)[ASSIGNMENT].T * factor).T[ids])
    batch.write("dof_armature", ids, (factor[ids, None] - 1) * (np.arange(13) == 0))
    batch.set_const(ids)

    models = []
    for variant, scale in zip(ASSIGNMENT, factor, strict=True):
        spec, nominal = specs[variant].copy(), kit.own_model(specs[variant]).body(ROOT)
        body = spec.bodies[1]
        body.mass, body.inertia = nominal.mass[0] * scale, nominal.inertia * scale
        body.ipos, body.iquat, body.explicitinertial = nominal.ipos * scale, nominal.iquat, True
        for geom in body.geoms:
            geom.size, geom.friction = geom.size * scale, geom.friction * scale

        def scene(entity, scale=scale):
            scene = kit.scene(entity)
            scene.joint("push").damping[0] *= scale
            scene.joint("push").armature = scale - 1
            scene.actuator("push").gainprm[0] *= scale
            return scene

        models.append(kit.own_model(spec, scene))
    kit.assert_follows(batch, models)


def test_set_const_and_sizes_leave_mesh_geoms_as_they_are(pools, batch):
    meshes = batch.read("geom_type") == int(mujoco.mjtGeom.mjGEOM_MESH)
    batch.write("geom_size", None, 0.5)
    batch.set_const()
    for field in ("geom_size", "geom_rbound", "geom_aabb"):
        nominal = pools.default(field)[ASSIGNMENT]
        np.testing.assert_array_equal(batch.read(field)[meshes], nominal[meshes])
        assert not np.array_equal(batch.read(field), nominal)


def test_absent_columns_ignore_writes_and_read_as_zero(pools, batch):
    for field, columns in (("geom_friction", pools.geoms), ("xfrc_applied", pools.bodies)):
        batch.write(field, None, 0.25)
        present = np.stack([column.present for column in columns], axis=1)[ASSIGNMENT]
        np.testing.assert_array_equal(batch.read(field)[..., 0], 0.25 * present)


def test_a_partial_write_and_reset_touch_only_their_envs(pools, batch):
    ids = np.array([0, 1, 6])
    batch.step(20)
    expected = batch.read("qpos").copy()
    expected[ids] = pools.default("qpos0")[ASSIGNMENT[ids]]
    batch.reset(ids)
    np.testing.assert_array_equal(batch.read("qpos"), expected)
    batch.write("ctrl", ids, [[1], [2], [3]])
    batch.write("opt.gravity", ids, [0, 0, -1])
    assert batch.read("ctrl")[:, 0].tolist() == [1, 2, 0, 0, 0, 0, 3]
    assert batch.read("opt.gravity", np.array([1, 2]))[:, 2].tolist() == [-1, -9.81]
    batch.reset(ids[:0])
    assert batch.read("qpos", ids[:0]).shape == (0, 15)


def test_faults_have_global_ids_and_outlast_a_first_read(batch):
    batch.write("qvel", np.array([2, 4]), np.nan)
    batch.step()
    batch.read("cvel")
    assert batch.faults.tolist() == [0, 0, Fault.DIVERGED, 0, Fault.DIVERGED, 0, 0]
    batch.reset(np.array([2]))
    assert np.flatnonzero(batch.faults).tolist() == [4]


def test_a_first_read_does_not_change_the_run(pools, batch):
    other = RoutedBatch(pools, ASSIGNMENT, "exact", num_threads=2)
    batch.step(60)
    batch.read("xpos")
    batch.step(60)
    other.step(120)
    np.testing.assert_array_equal(batch.read("qpos"), other.read("qpos"))


def test_a_scene_without_variants_is_read_without_copying(kit):
    model = kit.own_model(kit.tool(0))
    pools = VariantPools.single(model)
    assert [body.name for body in pools.bodies] == ["world", "paddle", "it/tool0", "ball"]
    batch = RoutedBatch(pools, [0, 0], "exact")
    for field in ("qpos", "xpos", "site_xpos"):
        assert np.shares_memory(batch.read(field), batch.read(field))
    kit.assert_follows(batch, [model, model])


def test_mistakes_are_explained(pools, batch):
    with pytest.raises(ValueError, match="env 1 is assigned variant 4; choose from 0 to 3"):
        RoutedBatch(pools, [0, 4])
    with pytest.raises(ValueError, match="one integer per env"):
        RoutedBatch(pools, [0.5])
    with pytest.raises(ValueError, match="closest: qpos"):
        batch.read("qposs")
    with pytest.raises(ValueError, match="xpos is computed"):
        batch.write("xpos", None, 0.0)
    with pytest.raises(ValueError, match="belongs to the env's variant"):
        batch.write("geom_dataid", None, -1)
