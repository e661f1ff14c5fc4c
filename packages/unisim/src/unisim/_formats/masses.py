"""Keeps a file's masses when its compiler settings, or its drawn shapes, are left behind."""

import mujoco
import numpy as np

_FROM_GEOMS = mujoco.mjtInertiaFromGeom


def drop_visuals(spec: mujoco.MjSpec) -> None:
    """MuJoCo keeps the mass of a shape that it drops, unless the file insists on deriving it."""
    is_drawn_only = (not (geom.contype or geom.conaffinity) for geom in spec.geoms)
    if spec.compiler.inertiafromgeom == _FROM_GEOMS.mjINERTIAFROMGEOM_TRUE and any(is_drawn_only):
        state_masses(spec)
    spec.discard_visual()


def state_masses(spec: mujoco.MjSpec) -> None:
    """Write into each body the mass and inertia that compiling gives it."""
    spec.compiler.fusestatic = False
    model = spec.copy().compile()
    for index, body in enumerate(spec.bodies[1:], 1):
        body.mass, body.inertia = model.body_mass[index], model.body_inertia[index]
        body.ipos, body.iquat = model.body_ipos[index], model.body_iquat[index]
        body.fullinertia[0], body.explicitinertial = np.nan, True
        body.ialt.type = mujoco.mjtOrientation.mjORIENTATION_QUAT
    spec.compiler.inertiafromgeom = _FROM_GEOMS.mjINERTIAFROMGEOM_FALSE
    spec.compiler.settotalmass = -1
