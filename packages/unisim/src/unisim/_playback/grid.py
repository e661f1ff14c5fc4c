"""One model that holds every env of a plan on a grid, to be looked at and never stepped."""

from dataclasses import replace
from math import ceil, sqrt

import mujoco
import numpy as np
from numpy.typing import NDArray

from unisim._diagnostics import diagnosing
from unisim._playback.scenery import decorate, root_of
from unisim._scene.assembly import SceneBuilder
from unisim._scene.ground import add_ground
from unisim.display import Camera
from unisim.errors import SourceError
from unisim.plan import GROUND, GroundPlan, ScenePlan


class Grid:
    """The envs stand as far apart as the camera is from one of them, or share one terrain.

    Attributes:
    origins: where each env's world lies in the model's, (envs, 3).
    followed: the body that the camera follows in each env, or none at all.
    labels: each env's variant, or its number.
    map_size: the length of the terrain's longer side, or 0 without one.
    """

    def __init__(self, plan: ScenePlan, camera: Camera) -> None:
        self.camera, self.columns = camera, ceil(sqrt(plan.num_envs))
        envs = range(plan.num_envs)
        cells = np.array([(*divmod(env, self.columns), 0) for env in envs])
        terrain = plan.ground and plan.ground.terrain
        self.map_size = -2 * min(terrain.corner) if terrain else 0.0
        self.origins = (0.0 if terrain else camera.distance) * cells[:, [1, 0, 2]]
        self.labels = [f"env {env}" for env in envs]
        if plan.variants is not None:
            self.labels = [plan.variants.names[index] for index in plan.variants.assignment]
        self.notes: list[str] = []
        self.visuals = True
        try:
            self.model = self._compile(plan)
        except SourceError as error:
            self.visuals = False
            self.model = self._compile(plan)
            self.notes.append(f"showing collision shapes only, because: {error}")
        self.followed = [
            root_of(camera.follow, plan, self.model, f"{env}/") for env in envs if camera.follow
        ]
        self._shift = np.zeros((plan.num_envs, self.model.nq // plan.num_envs))
        for start in self.model.jnt_qposadr[self.model.jnt_type == mujoco.mjtJoint.mjJNT_FREE]:
            env, column = divmod(start, self._shift.shape[1])
            self._shift[env, column : column + 3] = self.origins[env]

    def qpos(self, rows: NDArray[np.floating]) -> NDArray[np.float64]:
        """The model's `qpos`, from each env's own."""
        return np.ravel(rows + self._shift)

    def _compile(self, plan: ScenePlan) -> mujoco.MjModel:
        bare = replace(plan, sensors=(), ground=plan.ground and GroundPlan())
        builder, world = SceneBuilder(bare, self.visuals), mujoco.MjSpec()
        with diagnosing("the scene", []):
            for env, origin in enumerate(self.origins):
                variant = plan.variants and builder.variant(int(plan.variants.assignment[env]))
                scene = builder.build(variant)
                if plan.ground is not None:
                    scene.delete(scene.geom(GROUND))
                world.option = scene.option
                world.memory = scene.memory
                world.attach(scene, prefix=f"{env}/", frame=world.worldbody.add_frame(pos=origin))
            _share_meshes(world, [e.name for e in plan.entities if not plan.is_varied(e.name)])
            if plan.ground is not None:
                add_ground(world, plan.ground)
            decorate(world, sunlight=0.75)  # the browser's renderer is darker
            world.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONSTRAINT
            world.stat.extent = 2 * self.camera.distance
            world.visual.map.zfar = max(30 * self.columns, 3 * self.map_size / world.stat.extent)
            return world.compile()


def _share_meshes(world: mujoco.MjSpec, entities: list[str]) -> None:
    """Let these entities use the first env's meshes everywhere: a robot's can be tens of MB."""
    shared = {}
    for mesh in list(world.meshes):
        env, _, name = mesh.name.partition("/")
        if env != "0" and name.partition("/")[0] in entities:
            shared[mesh.name] = f"0/{name}"
            world.delete(mesh)
    for geom in world.geoms:
        geom.meshname = shared.get(geom.meshname, geom.meshname)
