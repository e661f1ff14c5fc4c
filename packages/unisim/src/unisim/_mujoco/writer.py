"""Writes reset terms into a batch's state and model rows."""

import numpy as np
from numpy.typing import NDArray

import mjbatch
from unisim._scene.compiled import FRICTIONS, MODEL_FIELDS, CompiledScene
from unisim._scene.terms import ACTUATOR_TERMS, STATE_FIELDS, Actuation
from unisim.reset import ResetTerm


class TermWriter:
    def __init__(self, scene: CompiledScene, batch: mjbatch.RoutedBatch) -> None:
        self._batch = batch
        self._actuation = Actuation(scene)
        self._tuning = {term: rows.copy() for term, rows in self._actuation.defaults.items()}
        self._retuned = np.zeros(batch.num_envs, bool)

    def write(self, term: ResetTerm, ids: NDArray[np.intp], rows: NDArray[np.floating]) -> None:
        if term in self._tuning:
            self._tuning[term][ids] = rows
            self._retuned[ids] = True
        elif term in FRICTIONS:
            friction = self._batch.read("geom_friction", ids).copy()
            friction[..., FRICTIONS[term]] = rows
            self._batch.write("geom_friction", ids, friction)
        elif term is ResetTerm.JOINT_DAMPING:
            self._batch.write("dof_damping", ids, rows + self._actuation.added_damping)
        else:
            self._batch.write(STATE_FIELDS.get(term) or MODEL_FIELDS[term], ids, rows)

    def finish(self) -> None:
        """Write the actuators' parameters, once for all the terms that meet in them."""
        if not len(ids := self._retuned.nonzero()[0]):
            return
        self._retuned[ids] = False
        tuning = (self._tuning[term][ids] for term in ACTUATOR_TERMS)
        gain, bias, force_range = self._actuation.parameters(ids, *tuning)
        for field, values in (("actuator_gainprm", gain), ("actuator_biasprm", bias)):
            parameters = self._batch.read(field, ids).copy()
            parameters[..., :3] = values
            self._batch.write(field, ids, parameters)
        self._batch.write("actuator_forcerange", ids, force_range)
        strength = self._tuning[ResetTerm.ACTUATOR_STRENGTH][ids]
        for field, (actuators, parts, nominal) in self._actuation.caps.items():
            ranges = nominal[ids]
            ranges[:, parts] *= strength[:, actuators, None]
            self._batch.write(field, ids, ranges)

    def hold_pose(self, ids: NDArray[np.intp]) -> None:
        for field, holding in self._actuation.holdings.items():
            rows = self._batch.read(field, ids).copy()
            qpos = self._batch.read("qpos", ids)
            # Not a matrix product, whose last digits depend on the number of rows.
            rows[:, holding.columns] = (
                np.einsum("eq,qc->ec", qpos, holding.weights) + holding.offsets
            )
            self._batch.write(field, ids, rows)
