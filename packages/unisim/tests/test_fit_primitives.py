"""Fitted capsules, held against the shapes that they replace."""

from dataclasses import replace
from functools import cache

import mujoco
import numpy as np
import pytest

from unisim import (
    EntityPlan,
    FixedVariantPlan,
    GroundPlan,
    PlanError,
    Playback,
    ScenePlan,
    SensorPlan,
)
from unisim._scene.compiled import compile_scene

VENDORS = ["go2/go2.xml", "g1/g1_29dof.xml"]
ROUND = {"sphere", "capsule"}
SHOE = " ".join(
    f"{x} {y} {z}"
    for x, width, z in [(-5, 3, -1), (12, 4, -1), (-4, 2, 5), (3, 2, 5), (11, 3, 1)]
    for y in (-width, width)
)
WALKER = f"""<mujoco><compiler {{compiler}}/>
  <default><geom euler="0 0 0" friction="0.7 0.02 0.003" solref="0.01 0.9"/></default>
  <asset><mesh name="shoe" vertex="{SHOE}" scale="0.01 0.01 0.01"/></asset>
  <worldbody><body name="trunk" pos="0 0 0.5"><freejoint align="{{align}}"/>
    <geom name="chest" type="box" size="0.02 0.02 0.1" pos="0.03 0 0" {{chest}}/>
    <body name="thigh" pos="0 0 -0.2"><joint axis="0 1 0" stiffness="50" damping="1"/>
      <frame pos="0 0 0.02" euler="0 10 0"><geom type="cylinder" size="0.015 0.08"/></frame>
      <body name="foot" pos="0 0 -0.2"><joint axis="1 0 0" stiffness="50" damping="1"/>
        <geom name="shoe" priority="2" margin="0.001" condim="4" {{foot}}/>
  </body></body></body></worldbody>{{more}}
</mujoco>"""
FEET = {
    "mesh": 'type="mesh" mesh="shoe"',
    "block": 'type="box" size="0.1 0.04 0.04" euler="0 0 30"',
    "plate": 'type="box" size="0.12 0.08 0.004"',
    "disc": 'type="cylinder" size="0.08 0.02"',
}


@pytest.fixture
def walker(tmp_path):
    def write(foot=FEET["mesh"], chest="", more="", compiler="", align="false"):
        text = WALKER.format(foot=foot, chest=chest, more=more, compiler=compiler, align=align)
        (path := tmp_path / "walker.xml").write_text(text)
        return path

    return write


def compiled(source, fit=True, others=(), **plan):
    entities = (EntityPlan("robot", source, fit_primitives=fit), *others)
    scene = compile_scene(ScenePlan(1, entities, ground=GroundPlan(), **plan))
    return scene.pools.pools[0].model, " ".join(scene.notes)


def before_and_after(source):
    return compiled(source, fit=False)[0], *compiled(source)


vendor = cache(before_and_after)


def kind(model, geom):
    return mujoco.mjtGeom(model.geom_type[geom]).name.removeprefix("mjGEOM_").lower()


def kinds(model):
    return {kind(model, geom) for geom in range(1, model.ngeom)}


def posed(model, qpos):
    data = mujoco.MjData(model)
    data.qpos = qpos
    mujoco.mj_kinematics(model, data)
    mujoco.mj_collision(model, data)
    return data


def reach(model, body, directions):
    """The support function of a body's geoms in the default pose."""
    data, reaches = posed(model, model.qpos0), []
    for geom in np.flatnonzero(model.geom_bodyid == body):
        local, size = directions @ data.geom_xmat[geom].reshape(3, 3), model.geom_size[geom]
        match kind(model, geom):
            case "sphere":
                own = size[0]
            case "capsule":
                own = size[0] + size[1] * np.abs(local[:, 2])
            case "cylinder":
                own = size[0] * np.hypot(*local.T[:2]) + size[1] * np.abs(local[:, 2])
            case "ellipsoid":
                own = np.linalg.norm(local * size, axis=1)
            case "box":
                own = np.abs(local) @ size
            case "mesh":
                mesh = model.mesh(model.geom_dataid[geom])
                own = (local @ model.mesh_vert[mesh.vertadr[0] :][: mesh.vertnum[0]].T).max(axis=1)
        reaches.append(own + directions @ data.geom_xpos[geom])
    return np.max(reaches, axis=0)


def shortfalls(old, new):
    directions = np.random.default_rng(0).normal(size=(100, 3))
    directions = np.vstack([directions, np.eye(3), -np.eye(3)])
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    bodies = np.unique(old.geom_bodyid)[1:]
    return np.array([reach(old, b, directions) - reach(new, b, directions) for b in bodies])


def reported_gap(notes):
    return float(notes.partition("at most ")[2].split()[0]) / 1000 + 1e-4  # given to 0.1 mm


def assert_same_dynamics(old, new):
    for field in ("body_mass", "body_inertia", "body_ipos", "body_pos", "qpos0", "dof_M0"):
        np.testing.assert_allclose(getattr(new, field), getattr(old, field), rtol=1e-13, atol=1e-15)
    np.testing.assert_allclose(new.body_iquat, old.body_iquat, atol=1e-15)


@pytest.mark.parametrize("name", VENDORS)
def test_a_vendors_robot_keeps_its_dynamics_and_has_only_round_shapes(robots, name):
    old, new, notes = vendor(robots / name)
    assert kinds(old) - ROUND
    assert kinds(new) == ROUND
    assert new.nmesh == 0
    assert set(new.geom_condim) <= {1, 3}
    assert ("condim lowered to 3" in notes) == (old.geom_condim.max() > 3)
    assert {new.geom(g).name for g in range(new.ngeom)} == {
        old.geom(g).name for g in range(old.ngeom)
    }
    assert_same_dynamics(old, new)


@pytest.mark.parametrize("name", VENDORS)
def test_a_vendors_capsules_lie_inside_and_as_close_as_reported(robots, name):
    old, new, notes = vendor(robots / name)
    short = shortfalls(old, new)
    assert short.min() > -1e-6
    assert short.max() <= reported_gap(notes) < 0.045
    assert short.mean() < 0.015


@pytest.mark.parametrize("name", VENDORS)
def test_no_pose_gains_a_contact(robots, name):
    def touching(model, qpos):
        pairs = model.geom_bodyid[posed(model, qpos).contact.geom]
        return {frozenset(pair) for pair in pairs.tolist()}

    old, new, _ = vendor(robots / name)
    rng, counts = np.random.default_rng(0), np.zeros(2)
    for index in range(100):
        qpos = old.qpos0.copy()
        qpos[7:] = rng.uniform(*old.jnt_range[1:].T) if index else qpos[7:]
        got, had = touching(new, qpos), touching(old, qpos)
        assert got <= had
        counts += len(got), len(had)
    assert counts[0] > counts[1] / 3


@pytest.mark.parametrize("seed", range(4))
def test_random_shapes_are_filled_from_inside(tmp_path, seed):
    rng, spec = np.random.default_rng(seed), mujoco.MjSpec()
    points = rng.normal(size=(30, 3)) * rng.uniform(0.01, 0.1, 3)
    spec.add_mesh(name="lump", uservert=points.ravel())
    body = spec.worldbody.add_body()
    body.add_freejoint()
    geom = body.add_geom(size=rng.uniform(0.01, 0.1, 3), pos=rng.normal(size=3))
    geom.quat, geom.type = rng.normal(size=4), mujoco.mjtGeom.mjGEOM_ELLIPSOID
    if seed % 3:
        geom.type, geom.meshname = mujoco.mjtGeom.mjGEOM_MESH, "lump"
    (path := tmp_path / "lump.xml").write_text(spec.to_xml())
    old, new, notes = before_and_after(path)
    assert kinds(new) <= ROUND
    assert -1e-6 < shortfalls(old, new).min() <= shortfalls(old, new).max() <= reported_gap(notes)
    assert_same_dynamics(old, new)


@pytest.mark.parametrize("foot", FEET)
def test_a_flat_foot_stays_flat_and_nearly_as_wide(walker, foot):
    old, new, _ = before_and_after(walker(FEET[foot]))
    sole = -reach(old, old.body("robot/foot").id, np.array([[0, 0, -1.0]]))[0]
    spans = []
    for model in old, new:
        qpos = model.qpos0.copy()
        qpos[2] -= sole
        contacts = posed(model, qpos).contact
        level = np.abs(contacts.dist) < 1e-6
        spans.append(np.sqrt(np.linalg.det(np.cov(np.unique(contacts.pos[level, :2], axis=0).T))))
        assert contacts.dist.min() > -1e-6
    assert level.sum() >= 4
    assert spans[1] > 0.3 * spans[0]
    data = posed(new, qpos)
    data.qvel[3] = 0.2
    mujoco.mj_step(new, data, 750)
    assert data.body("robot/foot").xmat[8] > 0.9999


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"compiler": 'inertiafromgeom="true"'},
        {"compiler": 'settotalmass="9"'},
        {"align": "true"},
    ],
    ids=str,
)
def test_mass_from_geoms_and_contact_settings_are_kept(walker, options):
    more = '<option><flag filterparent="disable"/></option>'  # so that the thigh meets something
    source = walker(chest='contype="3" conaffinity="5"', more=more, **options)
    old, new, notes = before_and_after(source)
    assert kinds(new) <= ROUND
    assert_same_dynamics(old, new)
    assert shortfalls(old, new).min() > -1e-6
    for geom in range(new.ngeom):
        original = old.body_geomadr[new.geom_bodyid[geom]]
        for field in ("contype", "conaffinity", "friction", "solref", "priority", "margin"):
            got, had = getattr(new.geom(geom), field), getattr(old.geom(original), field)
            np.testing.assert_array_equal(got, had)
    assert new.geom("robot/shoe").bodyid == new.geom("robot/shoe#2").bodyid
    assert "1 box, 1 cylinder, 1 mesh geoms became" in notes
    assert "rolling friction, on shoe" in notes
    assert "chest, shoe now in several parts" in notes


def test_a_shape_that_can_touch_only_the_ground_stays(walker):
    assert kinds(compiled(walker(), fit=False)[0]) == {"box", "cylinder", "mesh"}
    apart = walker(more='<contact><exclude body1="foot" body2="trunk"/></contact>')
    assert kinds(compiled(apart)[0]) - ROUND == {"box", "cylinder"}
    assert (
        kinds(compiled(apart, others=[EntityPlan("other", apart, fit_primitives=True)])[0]) <= ROUND
    )
    masked = walker(FEET["block"] + ' contype="0"', chest='contype="0"')
    model, notes = compiled(masked)
    assert kinds(model) == {"box", "cylinder"}
    assert "became" not in notes


def test_an_explicit_pair_holds_for_all_capsules_of_both_geoms(walker):
    pair = '<contact><pair geom1="chest" geom2="shoe" condim="6" margin="0.002"/></contact>'
    model, _ = compiled(walker(chest='contype="0" conaffinity="0"', more=pair))
    chest, shoe = (
        np.flatnonzero(model.geom_bodyid == model.body(f"robot/{body}").id)
        for body in ("trunk", "foot")
    )
    assert min(len(chest), len(shoe)) > 1
    pairs = np.sort([model.pair_geom1, model.pair_geom2], axis=0).T.tolist()
    assert sorted(pairs) == [[a, b] for a in chest for b in shoe]
    assert set(model.pair_dim) == {3}
    assert set(model.pair_margin) == {0.002}


def test_no_sensor_silently_reads_part_of_a_shape(walker):
    source = walker(more='<sensor><framepos name="toe" objtype="geom" objname="shoe"/></sensor>')
    sensor = SensorPlan("feet", "contact_force", "robot", geoms=("sh.*",))
    with pytest.raises(PlanError, match=r"sensor 'feet' names the geom 'shoe'.* its body, 'foot'"):
        compiled(source, sensors=(sensor,))
    _, notes = compiled(source, sensors=(replace(sensor, geoms=(), bodies=("foot",)),))
    assert "sensors toe now read their geom's first capsule" in notes


def test_each_variant_is_fitted_as_it_would_be_alone(walker, tmp_path):
    sources = tuple(
        walker(FEET[foot]).rename(tmp_path / f"{foot}.xml") for foot in ("mesh", "disc")
    )
    variants = FixedVariantPlan("robot", ("mesh", "disc"), sources, np.arange(2))
    plan = ScenePlan(2, (EntityPlan("robot", None, fit_primitives=True),), variants=variants)
    for radii, source in zip(compile_scene(plan).field("geom_size")[..., 0], sources, strict=True):
        assert set(compiled(source)[0].geom_size[1:, 0]) <= set(radii)


def test_playback_shows_the_files_own_meshes(walker, opengl):
    look = 'type="mesh" mesh="shoe" contype="0" conaffinity="0" rgba="1 0 0 1" pos="0 0 0.1"'
    source, pictures = walker(f"{FEET['mesh']}/><geom {look}"), []
    qpos = compiled(source)[0].qpos0[None]
    for fit in False, True:
        plan = ScenePlan(1, (EntityPlan("robot", source, fit_primitives=fit),))
        with Playback(plan, [0], 160, 120) as playback:
            pictures.append(playback.render(qpos)[0].astype(int))
    assert (pictures[1][..., 0] > 2 * pictures[1][..., 1] + 30).sum() > 10
    np.testing.assert_array_equal(*pictures)
