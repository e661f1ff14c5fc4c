"""Writes reset terms into a batch's state and model rows."""

import numpy as np
from numpy.typing import NDArray

import mjbatch
from unisim._scene.compiled import MODEL_FIELDS, CompiledScene
from unisim.reset import ResetTerm

STATE_FIELDS = {
    ResetTerm.QPOS: "qpos",
    ResetTerm.QVEL: "qvel",
    ResetTerm.BODY_WRENCH: "xfrc_applied",
}

NEED_SET_CONST = {
    ResetTerm.BODY_MASS,
    ResetTerm.BODY_INERTIA,
    ResetTerm.BODY_COM,
    ResetTerm.GEOM_SIZE,
    ResetTerm.JOINT_ARMATURE,
}
"""`set_const` costs several physics steps, so it runs only after the terms that it reads."""

_ACTUATOR_TERMS = (
    ResetTerm.ACTUATOR_STIFFNESS,
    ResetTerm.ACTUATOR_DAMPING,
    ResetTerm.ACTUATOR_STRENGTH,
)


class TermWriter:
    def __init__(self, scene: CompiledScene, batch: mjbatch.RoutedBatch) -> None:
        self._batch = batch

        def per_env(rows: NDArray[np.float64]) -> NDArray[np.float64]:
            return np.broadcast_to(rows, (len(scene.assignment), *rows.shape[1:]))

        # Stiffness, damping and strength meet in the same MuJoCo parameters, so each is kept here.
        self._actuation = {term: per_env(scene.default(term)).copy() for term in _ACTUATOR_TERMS}
        self._gain = per_env(scene.field("actuator_gainprm")[..., :3].copy())
        self._bias = per_env(scene.field("actuator_biasprm")[..., 0].copy())
        self._force_range = per_env(scene.field("actuator_forcerange"))
        actuators = [a for entity in scene.layout.entities.values() for a in entity.actuators]
        self._position = [a.column for a in actuators if a.kind == "position"]
        self._velocity = [a.column for a in actuators if a.kind == "velocity"]

    def write(self, term: ResetTerm, ids: NDArray[np.intp], rows: NDArray[np.floating]) -> None:
        if term in self._actuation:
            self._actuation[term][ids] = rows
            self._write_actuators(ids)
        elif term is ResetTerm.GEOM_FRICTION:
            friction = np.array(self._batch.read("geom_friction", ids))
            friction[..., 0] = rows
            self._batch.write("geom_friction", ids, friction)
        else:
            self._batch.write(STATE_FIELDS.get(term) or MODEL_FIELDS[term], ids, rows)

    def _write_actuators(self, ids: NDArray[np.intp]) -> None:
        """force = strength * (gain * control + bias - stiffness * length - damping * speed)"""
        stiffness, damping, strength = (self._actuation[term][ids] for term in _ACTUATOR_TERMS)
        gain = np.array(self._batch.read("actuator_gainprm", ids))
        gain[..., :3] = self._gain[ids]
        gain[:, self._position, 0] = stiffness[:, self._position]
        gain[:, self._velocity, 0] = damping[:, self._velocity]
        bias = np.array(self._batch.read("actuator_biasprm", ids))
        bias[..., :3] = np.stack([self._bias[ids], -stiffness, -damping], axis=-1)
        for parameters in (gain, bias):
            parameters[..., :3] *= strength[..., None]
        self._batch.write("actuator_gainprm", ids, gain)
        self._batch.write("actuator_biasprm", ids, bias)
        self._batch.write("actuator_forcerange", ids, self._force_range[ids] * strength[..., None])
