"""Small variants, their scene, and the comparison of a routed batch with MuJoCo itself."""

import mujoco
import numpy as np
import pytest

from mjbatch import RoutedBatch, pool_variants

SCENE = """
<mujoco>
  <option timestep="0.004"/>
  <worldbody>
    <geom name="floor" type="plane" size="0 0 1"/>
    <body name="paddle" pos="-0.1 0 0.03">
      <joint name="push" type="slide" axis="1 0 0" damping="5"/>
      <geom type="box" size="0.02 0.2 0.02"/>
      <geom type="capsule" size="0.01 0.05" pos="0 0.05 0.04"/>
    </body>
  </worldbody>
  <actuator><position name="push" joint="push" kp="40"/></actuator>
</mujoco>
"""
OCTAHEDRON = np.concatenate([np.eye(3), -np.eye(3)])
FACES = [0, 1, 2, 1, 3, 2, 3, 4, 2, 4, 0, 2, 1, 0, 5, 3, 1, 5, 4, 3, 5, 0, 4, 5]
SHAPES = ["mesh", "mesh", "box", "capsule", "sphere", "cylinder", "ellipsoid"]


class Kit:
    def gem(self, rng):
        """The vertices of a lopsided octahedron, to go with `faces`."""
        return (OCTAHEDRON * rng.uniform(0.02, 0.09, (6, 1))).ravel()

    faces = FACES

    def tool(self, seed, shapes=None, names=()):
        """A free body with random geoms, friction and tip."""
        rng = np.random.default_rng(seed)
        spec = mujoco.MjSpec()
        body = spec.worldbody.add_body(name=f"tool{seed}", pos=[0, 0, rng.uniform(0.12, 0.16)])
        body.add_freejoint(name=f"free{seed}")
        body.add_site(name="tip", pos=rng.uniform(-0.05, 0.05, 3))
        for index, shape in enumerate(shapes or rng.choice(SHAPES, rng.integers(1, 4))):
            geom = body.add_geom(
                name=names[index] if names else f"part{seed}_{index}",
                type=getattr(mujoco.mjtGeom, f"mjGEOM_{shape.upper()}"),
                size=rng.uniform(0.015, 0.04, 3),
                pos=rng.uniform(-0.04, 0.04, 3),
                quat=rng.normal(size=4),
                friction=[rng.uniform(0.3, 1.2), 0.005, 0.0001],
                density=rng.uniform(300, 2000),
                condim=int(rng.choice([3, 4])),
            )
            if shape == "mesh":
                geom.meshname = f"mesh{index}"
                spec.add_mesh(name=geom.meshname, uservert=self.gem(rng), userface=FACES)
        return spec

    def scene(self, entity):
        """The entity, between two other moving bodies."""
        scene = mujoco.MjSpec.from_string(SCENE)
        scene.attach(entity, prefix="it/", frame=scene.worldbody.add_frame())
        ball = scene.worldbody.add_body(name="ball", pos=[0.01, 0.01, 0.5])
        ball.add_freejoint()
        ball.add_geom(name="ball", size=[0.03, 0, 0])
        ball.add_site(name="centre")
        return scene

    def pool(self, specs, scene=None, **options):
        named = ((f"v{index}", spec) for index, spec in enumerate(specs))
        return pool_variants(named, scene or self.scene, prefix="it/", **options)

    def own_model(self, spec, scene=None):
        spec = spec.copy()
        for body in spec.bodies[1:]:
            body.simple = False
        return (scene or self.scene)(spec).compile()

    def assert_follows(self, batch, models):
        """Each env stays with its model over 200 steps, in which something makes contact."""
        batch.read("sensordata")
        batch.reset()
        batch.write("ctrl", None, 0.2)
        batch.step(200)
        assert not batch.faults.any()
        for env, model in enumerate(models):
            data, contacts = mujoco.MjData(model), 0
            data.ctrl = 0.2
            for _ in range(200):
                mujoco.mj_step(model, data)
                contacts += data.ncon
            assert contacts
            for field in ("qpos", "qvel", "sensordata"):
                np.testing.assert_allclose(
                    batch.read(field)[env], getattr(data, field), rtol=0, atol=1e-9, err_msg=env
                )

    def check(self, specs, scene=None, **options):
        """Pool `specs`, hold each to its own scene, and return the pools."""
        pools = self.pool(specs, scene, **options)
        order = np.arange(len(specs))[::-1]
        batch = RoutedBatch(pools, order, "exact", num_threads=1)
        self.assert_follows(batch, [self.own_model(specs[index], scene) for index in order])
        return pools


@pytest.fixture(scope="session")
def kit():
    return Kit()
