"""Sites against sizes worked by hand, and rest poses against MuJoCo's own simulation."""

import mujoco
import numpy as np
import pytest

from unisim._formats.bare_mesh import mesh_spec
from unisim._geometry.sites import OBJECT_SITES, REST_SITES, add_object_sites

HANDLE = '<geom type="capsule" size=".012" fromto="-.1 0 0 .1 0 0" density="500"/>'
HEAD = '<geom type="box" size=".015 .05 .016" pos=".1 0 0" density="5000"/>'
BRICK = '<geom type="box" size=".02 .01 .05"/>'
SHAPES = {
    "brick": BRICK,
    "tilted brick": '<geom type="box" size=".02 .01 .05" euler="20 30 40" pos=".1 0 .2"/>',
    "ball": '<geom size=".03"/>',
    "egg": '<geom type="ellipsoid" size=".05 .03 .02" euler="10 20 30"/>',
    "rod": '<geom type="cylinder" size=".01 .08"/>',
    "coin": '<geom type="cylinder" size=".04 .003" euler="33 0 0"/>',
    "capsule": HANDLE,
    "hammer": HANDLE + HEAD,
    "welded head": f'{HANDLE}<body euler="25 0 0" pos="0 .01 0">{HEAD}</body>',
    "weighted rod": '<geom type="cylinder" size=".02 .06"/>'
    '<geom size=".005" pos=".011 .004 0" mass=".1"/>',
    "mallet": '<geom type="cylinder" size=".01" fromto="0 0 0 .2 0 0"/>'
    '<geom type="cylinder" size=".025" fromto=".2 -.04 0 .2 .04 0"/>',
    "pyramid": '<geom type="mesh" mesh="pyramid"/>',
}


def free_body(geoms, top=""):
    return mujoco.MjSpec.from_string(f"""
        <mujoco>{top}
          <asset>
            <mesh name="pyramid" vertex="0 0 0  .06 0 0  .06 .06 0  0 .06 0  .03 .03 .1"/>
          </asset>
          <worldbody><body pos="1 2 3" euler="0 50 0"><freejoint/>{geoms}</body></worldbody>
        </mujoco>""")


def with_sites(spec):
    add_object_sites(spec)
    return spec.compile()


def axes(site):
    """Rows x, y and z."""
    matrix = np.empty(9)
    mujoco.mju_quat2Mat(matrix, site.quat)
    return matrix.reshape(3, 3).T


@pytest.mark.parametrize("name", SHAPES)
def test_an_object_put_in_a_rest_pose_touches_the_table_and_stays(name):
    spec = free_body(SHAPES[name])
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=(1, 1, 1))
    model = with_sites(spec)
    for site in map(model.site, REST_SITES):
        data = mujoco.MjData(model)
        mujoco.mju_negPose(data.qpos[:3], data.qpos[3:], site.pos, site.quat)
        start = data.qpos.copy()
        mujoco.mj_forward(model, data)
        gaps = [mujoco.mj_geomDistance(model, data, 0, g, 1, None) for g in range(1, model.ngeom)]
        assert min(gaps) == pytest.approx(0, abs=1e-6)
        np.testing.assert_allclose(data.subtree_com[1, :2], 0, atol=1e-6)
        for _ in range(20):
            mujoco.mj_step(model, data, 50)
            assert abs(data.qpos[3:] @ start[3:]) > np.cos(np.radians(3) / 2)
            assert np.linalg.norm(data.subtree_com[1, :2]) < 0.002


def test_the_likeliest_poses_come_first_and_repeat_when_few():
    def heights(name):
        model = with_sites(free_body(SHAPES[name]))
        return [np.linalg.norm(model.site(site).pos) for site in REST_SITES]

    assert heights("brick") == pytest.approx([0.01, 0.01, 0.02, 0.02])
    assert heights("coin") == pytest.approx([0.003] * 4)
    assert heights("rod") == pytest.approx([0.01] * 4)
    assert heights("egg") == pytest.approx([0.02] * 4, rel=1e-3)


def test_a_rest_frame_runs_along_the_long_axis():
    model = with_sites(free_body(BRICK))
    assert [abs(axes(model.site(site))[0, 2]) for site in REST_SITES] == pytest.approx([1] * 4)


@pytest.mark.parametrize(
    ("name", "half_extents", "centre"),
    [
        ("tilted brick", (0.05, 0.02, 0.01), (0.1, 0, 0.2)),
        ("ball", (0.03, 0.03, 0.03), (0, 0, 0)),
        ("egg", (0.05, 0.03, 0.02), (0, 0, 0)),
        ("coin", (0.04, 0.04, 0.003), (0, 0, 0)),
        ("hammer", (0.1135, 0.05, 0.016), (0.0015, 0, 0)),
    ],
)
def test_bounds_are_tight_around_what_collides(name, half_extents, centre):
    decoration = '<geom size=".5" contype="0" conaffinity="0" mass="0"/>'
    bounds = with_sites(free_body(SHAPES[name] + decoration)).site("bounds")
    np.testing.assert_allclose([bounds.size, bounds.pos], [half_extents, centre], atol=1e-5)


@pytest.mark.parametrize(
    ("geoms", "x_range", "radius"),
    [
        (HANDLE + HEAD, (0.055, 0.075), 0.012),
        (SHAPES["mallet"], (0.14, 0.165), 0.01),
        (
            '<geom type="cylinder" size=".015" fromto="0 0 0 .09 0 0"/>'
            '<geom type="cylinder" size=".003" fromto=".09 0 0 .22 0 0" density="7800"/>',
            (0.06, 0.08),
            0.015,
        ),
    ],
    ids=["hammer", "mallet", "screwdriver"],
)
def test_the_grasp_is_on_the_handle_towards_the_centre_of_mass(geoms, x_range, radius):
    grasp = with_sites(free_body(geoms)).site("grasp")
    assert x_range[0] < grasp.pos[0] < x_range[1]
    assert abs(axes(grasp)[0, 0]) > 0.999
    np.testing.assert_allclose([grasp.pos[1:], grasp.size[1:] - radius], 0, atol=5e-4)


@pytest.mark.parametrize("seed", range(5))
def test_the_handle_is_found_in_a_bare_mesh_at_any_angle(seed, extruded_obj, tmp_path):
    quat, rotation = np.random.default_rng(seed).normal(size=4), np.empty((3, 3))
    mujoco.mju_quat2Mat(rotation.reshape(9), quat / np.linalg.norm(quat))
    axe = np.array([(0, -1), (18, -1), (18, -8), (22, -8), (22, 1), (0, 1)]) / 100
    (tmp_path / "axe.obj").write_text(extruded_obj(axe, 0.016, rotation, offset=(3, 2, 1)))
    grasp = with_sites(mesh_spec(tmp_path / "axe.obj", 1, 600, [])).site("grasp")
    # Handle and head weigh the same, so the centre of mass is at (14.5, 0, -1.75) cm.
    np.testing.assert_allclose(grasp.pos @ rotation, (0, 0, 0.0175), atol=0.002)
    np.testing.assert_allclose([grasp.size[0], *sorted(grasp.size[1:])], (0.09, 0.008, 0.01), 0.1)
    assert abs(axes(grasp)[0] @ rotation[:, 0]) > 0.999


def test_a_block_is_its_own_handle():
    grasp = with_sites(free_body(BRICK)).site("grasp")
    np.testing.assert_allclose([grasp.pos, grasp.size], [(0, 0, 0), (0.05, 0.02, 0.01)], atol=1e-6)


def test_the_models_own_sites_are_kept():
    spec = free_body(BRICK + '<site name="grasp" pos=".01 .02 .03"/>')
    add_object_sites(spec)
    model = with_sites(spec)
    assert sorted(site.name for site in spec.sites) == sorted(OBJECT_SITES)
    assert model.site("grasp").pos.tolist() == [0.01, 0.02, 0.03]


@pytest.mark.parametrize(
    "top",
    [
        '<compiler alignfree="true"/>',
        '<default><site euler="10 20 30" type="capsule"/></default>',
        '<default><site fromto="0 0 0 1 1 1" type="capsule"/></default>',
    ],
)
def test_compiler_settings_and_defaults_do_not_move_the_sites(top):
    model = with_sites(free_body(SHAPES["tilted brick"], top))
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    bounds, brick = data.site("bounds"), data.geom(0)
    np.testing.assert_allclose(bounds.xpos, brick.xpos, atol=1e-6)
    assert abs(bounds.xmat[0::3] @ brick.xmat[2::3]) == pytest.approx(1)


@pytest.mark.parametrize(
    "bodies",
    [
        f"<body>{BRICK}</body>",
        f"<body><joint/>{BRICK}</body>",
        f"<body><freejoint/>{BRICK}<body><joint/>{BRICK}</body></body>",
        f"<body><freejoint/>{BRICK}</body><body>{BRICK}</body>",
        '<body><freejoint/><inertial pos="0 0 0" mass="1" diaginertia="1 1 1"/></body>',
    ],
)
def test_anything_but_one_free_rigid_body_is_left_alone(bodies):
    spec = mujoco.MjSpec.from_string(f"<mujoco><worldbody>{bodies}</worldbody></mujoco>")
    assert with_sites(spec).nsite == 0
