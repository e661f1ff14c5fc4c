"""All that bears on an entity's physics, as a table that two models can be compared by.

Every real-valued field of a part is in it unless it is listed as of no account, so a field that a
later MuJoCo adds is compared too.
"""

from collections.abc import Iterator
from functools import cache
from itertools import product
from typing import Any, NamedTuple
from zlib import crc32

import mujoco
import numpy as np
from numpy.typing import NDArray

from unisim._fidelity.view import PREFIXES, WORLD, View
from unisim._geometry.collisions import may_meet
from unisim._geometry.meshes import Array, quat_to_matrix, unit
from unisim._scene.servos import moved_joints
from unisim.plan import GROUND

PRESENCE = "presence"

_NO_ACCOUNT = (  # Derived, only drawn, or compared in another form below.
    *("invweight0", "subtreemass", "M0", "acc0", "length0", "lengthrange", "rbound", "aabb"),
    *("rgba", "user", "width", "dof_length", "body_margin", "body_inertia", "body_iquat"),
    *("geom_pos", "geom_quat", "geom_size", "actuator_armature", "actuator_damping"),
    *("contype", "objtype"),
)
_SWITCHES = (
    *("type", "limited", "condim", "pair_dim", "priority", "active0", "actgravcomp", "actearly"),
    *("actuator_history", "actuator_group", "sensor_dim"),
)
_WORDS = {
    "body_ipos": "centre of mass",
    "body_pos": "position",
    "body_quat": "orientation",
    "jnt_range": "limits",
    "jnt_limited": "limits",
    "jnt_actfrcrange": "effort cap",
    "jnt_actfrclimited": "effort cap",
    "dof_frictionloss": "friction",
}
_DIRECTIONS = unit(np.array([d for d in product((-1.0, 0.0, 1.0), repeat=3) if any(d)]))


class Fact(NamedTuple):
    """`quantity` is a field of `MjModel`, or a word for something worked out from several."""

    kind: str
    part: str
    quantity: str

    @property
    def words(self) -> str:
        is_field = self.quantity.startswith(PREFIXES.get(self.kind, ()))
        return _WORDS.get(self.quantity, self.quantity.split("_", is_field)[-1])


def rows(model: mujoco.MjModel, field: str, part: int) -> int | NDArray[np.intp]:
    """Where a part lies in one of its fields."""
    return np.flatnonzero(model.dof_jntid == part) if field.startswith("dof_") else part


def read_facts(view: View) -> dict[Fact, Any]:
    model, facts = view.model, dict[Fact, Any]()
    for kind, parts in view.ids.items():
        for (name, part), field in product(parts.items(), _fields(kind)):
            facts[Fact(kind, name, field)] = np.array(
                getattr(model, field)[rows(model, field, part)]
            )
        facts |= {Fact(kind, name, PRESENCE): True for name in parts}
    for each in (_of_bodies, _of_geoms, _of_contacts, _of_actuators):
        facts |= dict(each(view))
    for name in dir(model.opt):
        if not name.startswith("_"):
            facts[Fact("option", name, "value")] = np.array(getattr(model.opt, name))
    return facts


def are_alike(one: Any, other: Any) -> bool:
    if one is None or other is None or isinstance(one, str):
        return bool(one is other or (isinstance(other, str) and one == other))
    if np.shape(one) != np.shape(other):
        return False
    sizes = np.abs(np.asarray(one, float))
    size = sizes[np.isfinite(sizes)].max(initial=0.0)
    return bool(np.allclose(one, other, rtol=0, atol=1e-6 * size + 1e-12, equal_nan=True))


@cache
def _fields(kind: str) -> list[str]:
    model = mujoco.MjSpec().compile()
    return [
        name
        for name in dir(model)
        if name.startswith(PREFIXES[kind])
        and not name.endswith(_NO_ACCOUNT)
        and (getattr(model, name).dtype.kind == "f" or name.endswith(_SWITCHES))
    ]


def _of_bodies(view: View) -> Iterator[tuple[Fact, Any]]:
    model = view.model
    for name, body in view.ids["body"].items():
        axes = quat_to_matrix(model.body_iquat[body])
        yield Fact("body", name, "inertia"), axes * model.body_inertia[body] @ axes.T
        yield Fact("body", name, "parent"), view.bodies[model.body_parentid[body]]
        yield Fact("body", name, "mocap"), model.body_mocapid[body] >= 0
    for name, joint in view.ids["joint"].items():
        yield Fact("joint", name, "body"), view.bodies[model.jnt_bodyid[joint]]
        at = model.jnt_qposadr[joint]
        yield Fact("joint", name, "reference"), (model.qpos0[at], model.qpos_spring[at])


def _of_geoms(view: View) -> Iterator[tuple[Fact, Any]]:
    """A mesh's own frame depends on how its inertia is found, so its outline is compared."""
    model = view.model
    for name, geom in view.ids["geom"].items():
        pos, axes = model.geom_pos[geom], quat_to_matrix(model.geom_quat[geom])
        shape = np.concatenate([pos, axes.ravel(), model.geom_size[geom]])
        if model.geom_type[geom] == mujoco.mjtGeom.mjGEOM_MESH:
            mesh = model.geom_dataid[geom]
            corners = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
            shape = np.append(((corners @ axes.T + pos) @ _DIRECTIONS.T).max(0), 1.0)
        yield Fact("geom", name, "shape"), shape


def _of_contacts(view: View) -> Iterator[tuple[Fact, Any]]:
    """The bodies that MuJoCo's filters let collide: by bits, welds, parents and exclusions."""
    model = view.model
    alike = {  # One geom stands for all that the filters treat alike.
        (GROUND if name == GROUND else view.bodies[body], int(body), int(bits), int(affinity)): geom
        for geom, name in view.geoms.items()
        for body, bits, affinity in [
            (model.geom_bodyid[geom], model.geom_contype[geom], model.geom_conaffinity[geom])
        ]
    }
    names, geoms = [key[0] for key in sorted(alike)], [alike[key] for key in sorted(alike)]
    moves = model.body_dofnum[model.body_weldid[model.geom_bodyid[geoms]]] > 0
    for one, other in np.argwhere(np.triu(may_meet(model, geoms) & (moves[:, None] | moves))):
        yield Fact("bodies", " with ".join(sorted((names[one], names[other]))), "collision"), True


def draws(name: str, count: int) -> Array:
    """Numbers from -1 to 1 that depend only on the part's name, and so are alike in both models."""
    return np.random.default_rng(crc32(name.encode())).uniform(-1, 1, count)


def _of_actuators(view: View) -> Iterator[tuple[Fact, Any]]:
    """Each one's force, and each tendon's length, for given controls in given states."""
    model, data = view.model, mujoco.MjData(view.model)
    sizes = (0.01, 0.3, 1e3)  # of the controls: the last meets every limit
    forces, lengths = np.zeros((len(sizes), model.nu)), np.zeros((len(sizes), model.ntendon))
    for sample, size in enumerate(sizes if model.nu or model.ntendon else ()):
        for name, joint in view.ids["joint"].items():
            if (model.dof_jntid == joint).sum() == 1:
                state = 0.3 * draws(f"{name} {sample}", 2)
                data.qpos[model.jnt_qposadr[joint]], data.qvel[model.jnt_dofadr[joint]] = state
        for name, index in view.ids["actuator"].items():
            control, activation = draws(f"{name} {sample}", 2)
            data.ctrl[index] = size * control
            data.act[model.actuator_actadr[index] :][: model.actuator_actnum[index]] = activation
        for stage in (mujoco.mj_fwdPosition, mujoco.mj_fwdVelocity, mujoco.mj_fwdActuation):
            stage(model, data)
        forces[sample], lengths[sample] = data.actuator_force, data.ten_length
    for name, tendon in view.ids["tendon"].items():
        yield Fact("tendon", name, "length"), lengths[:, tendon]
    for name, index in view.ids["actuator"].items():
        squared_gear = model.actuator_gear[index, 0] ** 2
        rotor = np.array([model.actuator_armature[index], model.actuator_damping[index]])
        target = ", ".join(view.joints.get(joint, WORLD) for joint in moved_joints(model, index))
        yield Fact("actuator", name, "force"), forces[:, index]
        yield Fact("actuator", name, "joints"), target
        yield Fact("actuator", name, "armature or damping"), rotor * squared_gear
