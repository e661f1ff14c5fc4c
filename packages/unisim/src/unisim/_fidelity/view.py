"""One entity inside a compiled model, with its parts under names that both models share."""

from collections import Counter
from collections.abc import Collection, Mapping

import mujoco

from unisim._scene.speed_limits import is_helper
from unisim.plan import GROUND

WORLD = "world"
PREFIXES = {
    "body": ("body_",),
    "joint": ("jnt_", "dof_"),
    "geom": ("geom_",),
    "site": ("site_",),
    "pair": ("pair_",),
    "equality": ("eq_",),
    "tendon": ("tendon_",),
    "actuator": ("actuator_",),
    "sensor": ("sensor_",),
}
"""For each kind of part, how its fields in `MjModel` begin."""


class View:
    """Attributes:
    ids: for each kind of part, the entity's own by name.
    """

    def __init__(
        self,
        model: mujoco.MjModel,
        prefix: str = "",
        floors: Collection[int] = (),
        files: Mapping[str, Mapping[str, int]] | None = None,
    ) -> None:
        """`floors` are called the ground. `files` is the `ids` of the entity's file alone."""
        self.model, self._prefix = model, prefix
        own = [body for body in range(1, model.nbody) if model.body(body).name.startswith(prefix)]
        self.bodies = {0: WORLD} | {body: self._own(model.body(body).name) for body in own}
        if files and own and self.bodies[own[0]] not in files["body"]:  # it holds a fixed scene
            self.bodies[own[0]] = WORLD
        self.geoms = self._name_geoms(floors, files)
        joints = (joint for joint in range(model.njnt) if model.jnt_bodyid[joint] in own)
        self.joints = {joint: self._own(model.joint(joint).name) for joint in joints}
        actuators = (each for each in range(model.nu) if not is_helper(model, each))
        self.ids: dict[str, dict[str, int]] = {
            "body": {name: body for body, name in self.bodies.items() if name != WORLD},
            "joint": {name: joint for joint, name in self.joints.items()},
            "geom": {name: geom for geom, name in self.geoms.items()},
            "site": self._named({i: model.site(i).name for i in range(model.nsite)}),
            "actuator": self._named({i: model.actuator(i).name for i in actuators}),
            "tendon": self._named({i: model.tendon(i).name for i in range(model.ntendon)}),
            "sensor": self._named({i: model.sensor(i).name for i in range(model.nsensor)}),
            "pair": {
                " with ".join(sorted(self.geoms[geom] for geom in geoms)): pair
                for pair, geoms in enumerate(zip(model.pair_geom1, model.pair_geom2, strict=True))
                if self.geoms.keys() >= set(geoms)
            },
            "equality": {},
        }
        for index in range(model.neq):  # most have no name, and are known by what they join
            kind = mujoco.mjtObj(model.eq_objtype[index])
            if model.eq_type[index] == mujoco.mjtEq.mjEQ_JOINT:
                kind = mujoco.mjtObj.mjOBJ_JOINT
            elif model.eq_type[index] == mujoco.mjtEq.mjEQ_TENDON:
                kind = mujoco.mjtObj.mjOBJ_TENDON
            ends = (model.eq_obj1id[index], model.eq_obj2id[index])
            names = [mujoco.mj_id2name(model, kind, end) or WORLD for end in ends]
            if any(name.startswith(prefix) for name in names):
                name = " to ".join(map(self._own, names))
                while name in self.ids["equality"]:
                    name += "'"
                self.ids["equality"][name] = index

    def _own(self, name: str) -> str:
        return name.removeprefix(self._prefix)

    def _named(self, names: Mapping[int, str]) -> dict[str, int]:
        return {self._own(n): i for i, n in names.items() if n and n.startswith(self._prefix)}

    def _name_geoms(
        self, floors: Collection[int], files: Mapping[str, Mapping[str, int]] | None
    ) -> dict[int, str]:
        model, names, counts = self.model, dict.fromkeys(floors, GROUND), Counter[int]()
        for geom in range(model.ngeom):
            body, name = model.geom_bodyid[geom], model.geom(geom).name
            if geom in names or body not in self.bodies:
                continue
            if name:
                if name.startswith(self._prefix):
                    names[geom] = self._own(name) + "'" * (self._own(name) == GROUND)
            elif self.bodies[body] != WORLD:
                counts[body] += 1
                names[geom] = f"{counts[body]} of {self.bodies[body]}"
            else:  # where other entities' nameless geoms are too
                name = f"at {(model.geom_pos[geom].round(4) + 0).tolist()}"
                if files is None or name in files["geom"]:
                    names[geom] = name
        return names
