"""Draws one variant's whole scene, with its visual meshes, lights and a floor that shows motion."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import mujoco
import numpy as np
from numpy.typing import NDArray

from unisim._scene.assembly import SceneBuilder
from unisim._scene.diagnostics import diagnosing
from unisim.errors import PlanError, SourceError, closest
from unisim.plan import GROUND, ScenePlan
from unisim.playback import Camera, Marker

_MAX_MARKERS = 100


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
            model = _compile(plan, variant, width, height, visuals=True)
        except SourceError as error:
            model = _compile(plan, variant, width, height, visuals=False)
            self.notes.append(f"showing collision shapes only, because: {error}")
            self._option.geomgroup[:] = 1
        self._model, self._data = model, mujoco.MjData(model)
        self._scene = mujoco.MjvScene(model, maxgeom=2 * model.ngeom + 10 * _MAX_MARKERS)
        self._context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_100)
        self._viewport = mujoco.MjrRect(0, 0, width, height)
        self._target = np.array(camera.target)
        self._followed = _root_of(camera.follow, plan, model) if camera.follow else 0
        self._camera = mujoco.MjvCamera()
        self._camera.distance = camera.distance
        self._camera.azimuth, self._camera.elevation = camera.azimuth_deg, camera.elevation_deg

    def draw(self, qpos: NDArray[np.floating], markers: Sequence[Marker]) -> NDArray[np.uint8]:
        model, data, scene = self._model, self._data, self._scene
        data.qpos[:] = qpos
        mujoco.mj_fwdKinematics(model, data)
        self._camera.lookat[:] = self._target + data.xpos[self._followed] * (1, 1, 0)
        data.light_xpos[0] = self._camera.lookat - 3 * self._camera.distance * data.light_xdir[0]
        everything = mujoco.mjtCatBit.mjCAT_ALL
        mujoco.mjv_updateScene(model, data, self._option, None, self._camera, everything, scene)
        for marker in markers[:_MAX_MARKERS]:
            _add_marker(scene, marker)
        pixels = np.empty((self._viewport.height, self._viewport.width, 3), np.uint8)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)
        mujoco.mjr_render(self._viewport, scene, self._context)
        mujoco.mjr_readPixels(pixels, None, self._viewport, self._context)
        return pixels[::-1]


def _compile(
    plan: ScenePlan, variant: int | None, width: int, height: int, visuals: bool
) -> mujoco.MjModel:
    builder = SceneBuilder(plan, visuals)
    with diagnosing("the scene", []):
        scene = builder.build(None if variant is None else builder.variant(variant))
        scene.visual.global_.offwidth, scene.visual.global_.offheight = width, height
        _decorate(scene)
        return scene.compile()


def _decorate(scene: mujoco.MjSpec) -> None:
    visual = scene.visual
    visual.quality.shadowsize, visual.quality.offsamples = 1024, 4
    visual.quality.numslices, visual.quality.numstacks, visual.quality.numquads = 16, 8, 1
    visual.headlight.ambient, visual.headlight.diffuse = (0.4,) * 3, (0.35,) * 3
    visual.map.zfar, visual.map.shadowscale = 30, 0.9
    sun = scene.worldbody.add_light(dir=(-0.3, 0.2, -1), diffuse=(0.45,) * 3, specular=(0.1,) * 3)
    sun.cutoff, sun.exponent = 35, 0
    scene.add_texture(
        name="/sky",
        type=mujoco.mjtTexture.mjTEXTURE_SKYBOX,
        builtin=mujoco.mjtBuiltin.mjBUILTIN_GRADIENT,
        rgb1=(0.62, 0.74, 0.88),
        rgb2=(0.95, 0.96, 0.98),
        width=32,
        height=192,
    )
    if (ground := scene.geom(GROUND)) is not None:
        scene.add_texture(
            name="/tiles",
            type=mujoco.mjtTexture.mjTEXTURE_2D,
            builtin=mujoco.mjtBuiltin.mjBUILTIN_CHECKER,
            rgb1=(0.80, 0.82, 0.85),
            rgb2=(0.68, 0.71, 0.76),
            width=128,
            height=128,
        )
        tiles = scene.add_material(name="/tiles", texuniform=True, texrepeat=(3, 3), specular=0)
        tiles.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = "/tiles"
        ground.material = "/tiles"


def _root_of(entity: str, plan: ScenePlan, model: mujoco.MjModel) -> int:
    if entity not in (names := [known.name for known in plan.entities]):
        raise PlanError(
            f"the camera follows the unknown entity {entity!r}; {closest(entity, names)}"
        )
    bodies = [i for i in range(model.nbody) if model.body(i).name.startswith(f"{entity}/")]
    return next((body for body in bodies if model.body_dofnum[body] == 6), bodies[0])


def _add_marker(scene: mujoco.MjvScene, marker: Marker) -> None:
    geom, pos = scene.geoms[scene.ngeom], np.array(marker.pos)
    size, rgba = np.full(3, marker.radius), np.array(marker.rgba, np.float32)
    mujoco.mjv_initGeom(geom, mujoco.mjtGeom.mjGEOM_SPHERE, size, pos, np.eye(3).ravel(), rgba)
    if marker.tip is not None:
        arrow = mujoco.mjtGeom.mjGEOM_ARROW
        # MuJoCo draws an arrow half as long as it is told.
        mujoco.mjv_connector(geom, arrow, marker.radius, pos, 2 * np.array(marker.tip) - pos)
    geom.category = mujoco.mjtCatBit.mjCAT_DECOR
    scene.ngeom += 1
