"""Describes a model's sensors to the core, and refuses those that it lacks."""

from itertools import product

import mujoco
import numpy as np
from numpy.typing import NDArray

from mjbatch.vector.pairs import Pair, Shape, ordered
from mjbatch.vector.support import Models, refuse, word

_OBJ = mujoco.mjtObj
_OF_JOINT = ("jointpos", "jointvel", "jointactfrc")
_OF_ACTUATOR = ("actuatorpos", "actuatorvel", "actuatorfrc")
_OF_FRAME = (
    *("framepos", "framequat", "framexaxis", "frameyaxis", "framezaxis"),
    *("framelinvel", "frameangvel", "framelinacc", "frameangacc"),
    *("velocimeter", "gyro", "accelerometer"),
)
_KINDS = (*_OF_JOINT, *_OF_ACTUATOR, *_OF_FRAME, "geomdist", "contact")  # `SensorKind`
_FRAME_KINDS = ("xbody", "body", "geom", "site")  # `FrameKind`
_NET_FORCE = [1 << int(mujoco.mjtConDataField.mjCONDATA_FORCE), 3, 1]  # data, reduction, slots


class SensorTables:
    """The rows of `core/topology.h`'s tables of the same names, for the contacts of `pairs`."""

    def __init__(self, models: Models, pairs: list[Pair]) -> None:
        self._models, self._model, self._pairs = models, models.model, pairs
        self.frames: list[tuple[int, int, int]] = []
        self.distance_pairs: list[Pair] = []
        self.force_signs: list[int] = []
        self.sensors = [self._describe(sensor) for sensor in range(self._model.nsensor)]

    def _describe(self, sensor: int) -> tuple[int, ...]:
        model, name = self._model, self._models.name("sensor", sensor)
        kind = word(mujoco.mjtSensor, model.sensor_type[sensor])
        target = (int(model.sensor_objtype[sensor]), int(model.sensor_objid[sensor]))
        reference = (int(model.sensor_reftype[sensor]), int(model.sensor_refid[sensor]))
        count = 0
        if kind in _OF_JOINT:
            index = model.jnt_dofadr[target[1]]
        elif kind in _OF_ACTUATOR:
            index = target[1]
        elif kind in _OF_FRAME:
            index = len(self.frames)
            self.frames += [self._frame(name, *target), self._frame(name, *reference)]
        elif kind == "geomdist":
            index = len(self.distance_pairs)
            for pair in product(self._shapes(*target), self._shapes(*reference)):
                self.distance_pairs.append(ordered(self._models, pair, f"{name}, a distance"))
            count = len(self.distance_pairs) - index
        elif kind == "contact":
            if model.sensor_intprm[sensor].tolist() != _NET_FORCE or target[0] == _OBJ.mjOBJ_SITE:
                refuse(f"{name} (only data='force' reduce='netforce' num='1', without a site)")
            index = len(self.force_signs)
            self.force_signs += self._signs(target, reference)
        else:
            refuse(f"{name}, whose type is {kind}")
        is_real = model.sensor_datatype[sensor] == mujoco.mjtDataType.mjDATATYPE_REAL
        place = (model.sensor_needstage[sensor], model.sensor_adr[sensor], model.sensor_dim[sensor])
        return (_KINDS.index(kind), *place, is_real and kind != "contact", index, count)

    def _frame(self, sensor: str, objtype: int, index: int) -> tuple[int, int, int]:
        if index < 0:
            return (0, 0, 0)  # The world.
        if (kind := word(_OBJ, objtype)) not in _FRAME_KINDS:
            refuse(f"{sensor}, which refers to a {kind}")
        owners = {"geom": self._model.geom_bodyid, "site": self._model.site_bodyid}.get(kind)
        return (_FRAME_KINDS.index(kind), index, index if owners is None else owners[index])

    def _shapes(self, objtype: int, index: int) -> list[Shape]:
        types = self._models.values("geom_type")
        geoms = np.flatnonzero(self._members(objtype, index)).tolist()
        return [Shape(geom, kind) for geom in geoms for kind in np.unique(types[:, geom]).tolist()]

    def _members(self, objtype: int, index: int) -> NDArray[np.bool_]:
        """Which geoms are, or belong to, a geom, a body or a subtree. None has them all."""
        model = self._model
        if objtype == _OBJ.mjOBJ_UNKNOWN:
            return np.ones(model.ngeom, bool)
        if objtype == _OBJ.mjOBJ_GEOM:
            return np.isin(np.arange(model.ngeom), index)
        bodies = model.geom_bodyid
        while objtype == _OBJ.mjOBJ_XBODY and (bodies > index).any():
            bodies = np.where(bodies > index, model.body_parentid[bodies], bodies)
        return np.isin(bodies, index)

    def _signs(self, source: tuple[int, int], target: tuple[int, int]) -> list[int]:
        """For each pair, 1 if the force on its second shape is one of `source` on `target`, -1 if
        the force on its first is, and 0 if neither."""
        sources, targets = self._members(*source).tolist(), self._members(*target).tolist()
        signs = []
        for one, two in self._pairs:
            along = sources[one.geom] and targets[two.geom]
            against = sources[two.geom] and targets[one.geom]
            if along and against:  # Then MuJoCo's own order decides.
                signs.append(1 if (one.type, one.geom) < (two.type, two.geom) else -1)
            else:
                signs.append(along - against)
        return signs
