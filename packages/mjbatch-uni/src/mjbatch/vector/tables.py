"""Packs a model's structure into the tables of `core/topology.h`, whose columns these follow."""

from collections.abc import Collection
from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray

from mjbatch.vector.obstacles import find_obstacles, obstacle_tables
from mjbatch.vector.pairs import Pair, Shape, contact_pairs
from mjbatch.vector.sensors import SensorTables
from mjbatch.vector.support import Models, check_support

_HINGE, _SLIDE, _FREE, _REST_OF_FREE = range(4)  # `JointKind`


def pack(models: Models, core_fields: Collection[str]) -> dict[str, NDArray[np.int32]]:
    """Every table by name. Raises `UnsupportedError` unless the core can run all of `models`."""
    check_support(models, core_fields)
    model = models.model
    obstacles = find_obstacles(models)
    pairs, roamers = contact_pairs(models, obstacles)
    fixed = [Shape(geom, int(model.geom_type[geom])) for geom in obstacles.tolist()]
    sensors = SensorTables(models, pairs + [(one, two) for two in roamers for one in fixed])
    shapes = sorted({*roamers, *(s for pair in pairs + sensors.distance_pairs for s in pair)})
    number = {shape: index for index, shape in enumerate(shapes)}

    def numbered(these: list[Pair]) -> list[tuple[int, int]]:
        return [(number[first], number[second]) for first, second in these]

    weld = model.body_weldid
    link = np.where(weld, model.body_dofadr[weld] + model.body_dofnum[weld] - 1, model.nv)
    bodies = (model.body_parentid, model.body_rootid, link, model.body_dofadr, model.body_dofnum)
    actuators = (
        model.jnt_dofadr[model.actuator_trnid[:, 0]],
        model.actuator_gaintype == int(mujoco.mjtGain.mjGAIN_AFFINE),
        model.actuator_biastype == int(mujoco.mjtBias.mjBIAS_AFFINE),
    )
    owners = model.geom_bodyid
    tables: dict[str, Any] = {
        "options": [_options(model.opt)],
        "links": _links(model, set(link.tolist())),
        "bodies": np.column_stack([*bodies, model.body_simple == 2]),
        "actuators": np.column_stack(actuators),
        "geom_bodies": owners,
        "site_bodies": model.site_bodyid,
        "lone_bodies": _lone_bodies(model),
        "shapes": [(*shape, owners[shape.geom], link[owners[shape.geom]]) for shape in shapes],
        "pairs": numbered(pairs),
        "distance_pairs": numbered(sensors.distance_pairs),
        "roamers": [number[shape] for shape in roamers],
        **(obstacle_tables(model, obstacles) if roamers else {}),
        "sensors": sensors.sensors,
        "frames": sensors.frames,
        "force_signs": sensors.force_signs,
    }
    return {name: np.array(rows, np.int32, order="C") for name, rows in tables.items()}


def _options(options: mujoco.MjOption) -> tuple[int, ...]:
    implicit = options.integrator == mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    damped = implicit or not options.disableflags & mujoco.mjtDisableBit.mjDSBL_EULERDAMP
    safe = not options.disableflags & mujoco.mjtDisableBit.mjDSBL_REFSAFE
    return (damped, implicit, safe, options.fricmix, max(options.iterations, 100))


def _links(model: mujoco.MjModel, with_bodies: set[int]) -> list[tuple[int, ...]]:
    world = model.nv
    parents = np.where(model.dof_parentid < 0, world, model.dof_parentid).tolist()
    ends = list(range(1, world + 2))
    for dof in reversed(range(world)):
        ends[parents[dof]] = max(ends[parents[dof]], ends[dof])
    forks = {parent for dof, parent in enumerate(parents) if parent != dof - 1}
    sliding = {world}  # The links that only slides lead to.
    rows: list[tuple[int, ...]] = []
    for dof, (parent, joint) in enumerate(zip(parents, model.dof_jntid, strict=True)):
        if model.jnt_type[joint] == mujoco.mjtJoint.mjJNT_FREE:
            kind = _FREE if dof == model.jnt_dofadr[joint] else _REST_OF_FREE
        else:
            kind = _HINGE if model.jnt_type[joint] == mujoco.mjtJoint.mjJNT_HINGE else _SLIDE
        if kind == _SLIDE and parent in sliding:
            sliding.add(dof)
        flags = (dof in with_bodies, dof in forks, parent in sliding)
        rows.append((parent, ends[dof], kind, joint, model.jnt_qposadr[joint], *flags))
    return rows


def _lone_bodies(model: mujoco.MjModel) -> list[int]:
    if model.opt.integrator != mujoco.mjtIntegrator.mjINT_IMPLICITFAST:
        return []
    free = model.jnt_dofadr[model.jnt_type == int(mujoco.mjtJoint.mjJNT_FREE)]
    return [dof for dof in free.tolist() if model.tree_dofnum[model.dof_treeid[dof]] == 6]
