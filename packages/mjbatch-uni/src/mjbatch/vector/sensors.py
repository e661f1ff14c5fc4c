"""Describes a model's sensors to the core, and refuses those that it lacks."""

from itertools import product

import mujoco
import numpy as np

from mjbatch.vector.models import Models, refuse, word
from mjbatch.vector.pairs import Method, Pair, pair_of, shapes_of
from mjbatch.vector.trees import Trees

_OF_MECHANISM = (
    *("jointpos", "jointvel", "jointactfrc", "ballquat", "ballangvel"),
    *("tendonpos", "tendonvel", "tendonactfrc", "actuatorpos", "actuatorvel", "actuatorfrc"),
    *(f"{owner}limit{what}" for owner in ("joint", "tendon") for what in ("pos", "vel", "frc")),
)
_OF_FRAME = (
    *("framepos", "framequat", "framexaxis", "frameyaxis", "framezaxis"),
    *("framelinvel", "frameangvel", "framelinacc", "frameangacc"),
    *("velocimeter", "gyro", "accelerometer", "magnetometer"),
    *("force", "torque", "touch", "insidesite", "rangefinder"),
)
_OF_BODIES = ("subtreecom", "subtreelinvel", "subtreeangmom", "e_potential", "e_kinetic")
_OF_TWO_SHAPES = ("distance in lanes", "geomdist", "geomnormal", "geomfromto")
_KINDS = (*_OF_MECHANISM, *_OF_FRAME, *_OF_BODIES, *_OF_TWO_SHAPES, "contact")  # `SensorKind`

_FRAMES = ("xbody", "body", "geom", "site")
_OBJECTS = {  # What a sensor of each kind may refer to. The others take a frame.
    **dict.fromkeys(_OF_MECHANISM, ("joint", "tendon", "actuator")),
    **dict.fromkeys(_OF_TWO_SHAPES, ("body", "geom", "site")),
}
_UNCLAMPED = ("geomfromto", "contact")  # By `cutoff`, besides the axes and quaternions.

Target = tuple[str, int]
"""The kind of an object, or "" for none, and its id."""


class SensorTables:
    """The rows of `core/topology.h`'s tables of the same names.

    Attributes:
        kinds: those that the model has.
        sees_shapes: whether any sensor depends on what type or mesh a geom or a site has.
    """

    def __init__(self, models: Models, trees: Trees) -> None:
        self._models, self._model, self._trees = models, models.model, trees
        self.kinds: set[str] = set()
        self.sees_shapes = False
        self.distance_pairs: list[Pair] = []
        self.contact_sensors: list[tuple[int, ...]] = []
        self.sensors = [self._describe(sensor) for sensor in range(self._model.nsensor)]

    def _describe(self, sensor: int) -> tuple[int, ...]:
        model, name = self._model, self._models.name("sensor", sensor)
        kind = word(mujoco.mjtSensor, model.sensor_type[sensor])
        if kind not in _KINDS:
            refuse(f"{name}, whose type is {kind}")
        target = _target(model.sensor_objtype[sensor], model.sensor_objid[sensor])
        reference = _target(model.sensor_reftype[sensor], model.sensor_refid[sensor])
        for what in (target[0], reference[0]):
            if what and what not in _OBJECTS.get(kind, _FRAMES):
                refuse(f"{name}, which refers to a {what}")
        data, reduction, slots = model.sensor_intprm[sensor].tolist()
        index, count = target[1], 0
        if target[0] == "joint":
            index = model.jnt_dofadr[index]
        elif kind in _OF_FRAME:
            self._check_frame_sensor(name, kind, target, reference, data)
            index = self._trees.add_frame(*target)
            self._trees.add_frame(*reference if reference[0] else ("xbody", 0))
        elif kind in _OF_TWO_SHAPES:
            kind, index, count = self._separation(name, kind, target, reference)
        elif kind == "contact":
            index, site = len(self.contact_sensors), -1
            if target[0] == "site":
                self._require_primitive(name, target[1])
                site = self._trees.add_frame(*target)
            sides = (*self._match(*target), *self._match(*reference))
            self.contact_sensors.append((*sides, site, reduction, slots))
        self.kinds.add(kind)
        is_real = model.sensor_datatype[sensor] <= int(mujoco.mjtDataType.mjDATATYPE_POSITIVE)
        place = (model.sensor_needstage[sensor], model.sensor_adr[sensor], model.sensor_dim[sensor])
        return (_KINDS.index(kind), *place, is_real and kind not in _UNCLAMPED, index, count, data)

    def _check_frame_sensor(
        self, name: str, kind: str, target: Target, reference: Target, data: int
    ) -> None:
        if kind in ("touch", "insidesite"):
            self._require_primitive(name, (target if kind == "touch" else reference)[1])
        if kind == "insidesite" and data:
            refuse(f"{name}, which measures how far a shape is enclosed")
        if kind == "torque" and not self._model.site_bodyid[target[1]]:
            refuse(f"{name}, whose site is on the world")  # MuJoCo adds torques about any points.
        is_of_body = kind == "insidesite" and target[0] == "body"
        if is_of_body and target[1] and not self._models.values("body_mass")[:, target[1]].all():
            refuse(f"{name}, whose body has no mass")
        if kind == "rangefinder":
            self.sees_shapes = True
            self._require_no_sdf(name, range(self._model.ngeom))

    def _require_primitive(self, sensor: str, site: int) -> None:
        self.sees_shapes = True
        if (self._models.values("site_type")[:, site] >= int(mujoco.mjtGeom.mjGEOM_MESH)).any():
            refuse(f"{sensor}, whose site is a mesh")

    def _require_no_sdf(self, sensor: str, geoms: range | list[int]) -> None:
        if (self._models.values("geom_type")[:, geoms] == int(mujoco.mjtGeom.mjGEOM_SDF)).any():
            refuse(f"{sensor}, which may see an sdf")

    def _separation(self, name: str, kind: str, *ends: Target) -> tuple[str, int, int]:
        """The kind, `index` and `count` of a sensor that measures between two sets of shapes."""
        of_body = self._model.geom_bodyid
        sides = [
            [("geom", int(geom)) for geom in np.flatnonzero(of_body == index)]
            if what == "body"
            else [(what, index)]
            for what, index in ends
        ]
        geoms = [[index for what, index in side if what == "geom"] for side in sides]
        self._require_no_sdf(name, geoms[0] + geoms[1])
        has_site = any(what == "site" for what, _ in ends)
        if has_site and self._models.disables("nativeccd"):
            refuse(f"{name}, which measures to a site without the flag nativeccd")
        shapes = [[s for geom in side for s in shapes_of(self._models, geom)] for side in geoms]
        pairs = [pair_of(one, two) for one, two in product(*shapes)]
        in_lanes = all(pair.can_touch and pair.method < Method.BOX_ON_BOX for pair in pairs)
        if kind == "geomdist" and in_lanes and not has_site:
            self.distance_pairs += pairs
            return "distance in lanes", len(self.distance_pairs) - len(pairs), len(pairs)
        self.sees_shapes, first = True, len(self._trees.frames)
        for two in product(*sides):
            self._trees.add_frame(*two[0])
            self._trees.add_frame(*two[1])
        return kind, first, len(sides[0]) * len(sides[1])

    def _match(self, what: str, index: int) -> tuple[int, ...]:
        """A `MatchSpec`: a span of geoms, and one of bodies."""
        geoms = (index, index + 1) if what == "geom" else (0, self._model.ngeom)
        if what == "xbody":
            return (*geoms, index, self._trees.body_ends[index])
        return (*geoms, index, index + 1) if what == "body" else (*geoms, 0, self._model.nbody)


def _target(objtype: int, index: int) -> Target:
    return (word(mujoco.mjtObj, objtype), int(index)) if objtype and index >= 0 else ("", -1)
