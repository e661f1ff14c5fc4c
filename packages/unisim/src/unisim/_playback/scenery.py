"""What videos and the viewer add to a scene: light, sky, a floor that shows motion, markers."""

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from unisim.display import Marker
from unisim.errors import PlanError, closest
from unisim.plan import GROUND, ScenePlan

_TINTS = {  # Of a terrain's kinds.
    "stairs": (1.0, 0.9, 0.75),
    "slopes": (0.85, 1.0, 0.8),
    "rough": (1.0, 0.85, 0.7),
    "blocks": (0.85, 0.85, 0.9),
    "gaps": (0.95, 0.8, 0.75),
    "stones": (0.8, 0.9, 0.9),
}


def decorate(scene: mujoco.MjSpec, sunlight: float = 0.45) -> None:
    visual = scene.visual
    visual.quality.shadowsize, visual.quality.offsamples = 1024, 4
    visual.quality.numslices, visual.quality.numstacks, visual.quality.numquads = 16, 8, 1
    visual.headlight.ambient, visual.headlight.diffuse = (0.4,) * 3, (0.35,) * 3
    visual.map.zfar = 30
    sun = scene.worldbody.add_light(
        dir=(-0.3, 0.2, -1), diffuse=(sunlight,) * 3, specular=(0.1,) * 3
    )
    sun.type = mujoco.mjtLightType.mjLIGHT_DIRECTIONAL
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
            rgb1=(0.74, 0.80, 0.88),
            rgb2=(0.62, 0.69, 0.80),
            width=128,
            height=128,
        )
        tiles = scene.add_material(name="/tiles", texuniform=True, texrepeat=(3, 3), specular=0)
        tiles.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = "/tiles"
        ground.material = "/tiles"
        for number, geom in enumerate(scene.worldbody.geoms):
            if geom.name.startswith(f"{GROUND}/"):
                kind = geom.name.split("/")[1]
                shade = 1 - 0.15 * (number % 2) * (kind != "rough")  # So that edges show.
                geom.material, geom.rgba = "/tiles", (*np.multiply(_TINTS[kind], shade), 1)


def root_of(entity: str, plan: ScenePlan, model: mujoco.MjModel, prefix: str = "") -> int:
    if entity not in (names := [known.name for known in plan.entities]):
        raise PlanError(
            f"the camera follows the unknown entity {entity!r}; {closest(entity, names)}"
        )
    bodies = [i for i in range(model.nbody) if model.body(i).name.startswith(f"{prefix}{entity}/")]
    return next((body for body in bodies if model.body_dofnum[body] == 6), bodies[0])


def draw_marker(geom: mujoco.MjvGeom, marker: Marker, origin: ArrayLike = 0.0) -> mujoco.MjvGeom:
    pos = np.add(marker.pos, origin)
    size, rgba = np.full(3, marker.radius), np.array(marker.rgba, np.float32)
    mujoco.mjv_initGeom(geom, mujoco.mjtGeom.mjGEOM_SPHERE, size, pos, np.eye(3).ravel(), rgba)
    if marker.tip is not None:
        # MuJoCo draws an arrow half as long as it is told.
        end = pos + 2 * np.subtract(marker.tip, marker.pos)
        mujoco.mjv_connector(geom, mujoco.mjtGeom.mjGEOM_ARROW, marker.radius, pos, end)
    geom.category = mujoco.mjtCatBit.mjCAT_DECOR
    return geom
