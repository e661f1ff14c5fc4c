"""Draws one variant's whole scene, with its visual meshes, lights and a floor that shows motion."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import mujoco
import numpy as np
from numpy.typing import NDArray

from unisim._diagnostics import diagnosing
from unisim._playback.scenery import decorate, draw_marker, root_of
from unisim._scene.assembly import SceneBuilder
from unisim.display import Camera, Marker
from unisim.errors import SourceError
from unisim.plan import ScenePlan

_MAX_MARKERS = 400


@contextmanager
def open_gl(width: int, height: int) -> Iterator[None]:
    log = mujoco.MjLogConfig.get()
    log.logto_file = False
    log.set()
    context = mujoco.GLContext(width, height)
    context.make_current()
    yield
    context.free()


class View:
    def __init__(
        self, plan: ScenePlan, variant: int | None, width: int, height: int, camera: Camera
    ) -> None:
        self.notes: list[str] = []
        self._option = mujoco.MjvOption()
        self._option.sitegroup[:] = 0
        try:
            model = _compile(plan, variant, width, height, camera, visuals=True)
        except SourceError as error:
            model = _compile(plan, variant, width, height, camera, visuals=False)
            self.notes.append(f"showing collision shapes only, because: {error}")
            self._option.geomgroup[:] = 1
        model.vis.map.shadowclip = camera.distance / model.stat.extent
        self._model, self._data = model, mujoco.MjData(model)
        self._scene = mujoco.MjvScene(model, maxgeom=2 * model.ngeom + 3 * _MAX_MARKERS)
        self._context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_100)
        self._viewport = mujoco.MjrRect(0, 0, width, height)
        self._target = np.array(camera.target)
        self._followed = root_of(camera.follow, plan, model) if camera.follow else 0
        self._climbs = bool(plan.ground and plan.ground.terrain)
        self._camera = mujoco.MjvCamera()
        self._camera.distance = camera.distance
        self._camera.azimuth, self._camera.elevation = camera.azimuth_deg, camera.elevation_deg

    def draw(
        self,
        qpos: NDArray[np.floating],
        markers: Sequence[Marker],
        mocap: NDArray[np.floating] | None,
    ) -> NDArray[np.uint8]:
        model, data, scene = self._model, self._data, self._scene
        data.qpos[:] = qpos
        if mocap is not None:
            data.mocap_pos[:], data.mocap_quat[:] = mocap[:, :3], mocap[:, 3:]
        mujoco.mj_fwdKinematics(model, data)
        self._camera.lookat[:] = self._target + data.xpos[self._followed] * (1, 1, 0)
        if self._climbs:
            self._camera.lookat[2] += (
                data.xpos[self._followed, 2] - model.body_pos[self._followed, 2]
            )
        data.light_xpos[0] = self._camera.lookat - 3 * self._camera.distance * data.light_xdir[0]
        everything = mujoco.mjtCatBit.mjCAT_ALL
        mujoco.mjv_updateScene(model, data, self._option, None, self._camera, everything, scene)
        for geom in scene.geoms[: scene.ngeom]:
            if geom.type == mujoco.mjtGeom.mjGEOM_PLANE:  # or it would shadow itself in speckles
                geom.category = mujoco.mjtCatBit.mjCAT_DECOR
        for marker in markers[:_MAX_MARKERS]:
            draw_marker(scene.geoms[scene.ngeom], marker)
            scene.ngeom += 1
        pixels = np.empty((self._viewport.height, self._viewport.width, 3), np.uint8)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)
        mujoco.mjr_render(self._viewport, scene, self._context)
        mujoco.mjr_readPixels(pixels, None, self._viewport, self._context)
        return pixels[::-1]


def _compile(
    plan: ScenePlan, variant: int | None, width: int, height: int, camera: Camera, visuals: bool
) -> mujoco.MjModel:
    builder = SceneBuilder(plan, visuals)
    with diagnosing("the scene", []):
        scene = builder.build(None if variant is None else builder.variant(variant))
        scene.visual.global_.offwidth, scene.visual.global_.offheight = width, height
        decorate(scene)
        if plan.ground and plan.ground.terrain:  # whose size would push the near plane far out
            scene.stat.extent = 2 * camera.distance
        return scene.compile()
