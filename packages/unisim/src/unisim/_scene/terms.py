"""Where readings and reset terms lie in MuJoCo's model and data, for both of its engines."""

import numpy as np
from numpy.typing import NDArray

from unisim._scene.compiled import CompiledScene
from unisim.backend import Reading
from unisim.reset import ResetTerm

READING_FIELDS = {
    Reading.QPOS: "qpos",
    Reading.QVEL: "qvel",
    Reading.BODY_POS: "xpos",
    Reading.BODY_QUAT: "xquat",
    Reading.JOINT_ANCHOR: "xanchor",
    Reading.JOINT_AXIS: "xaxis",
    Reading.ACTUATOR_FORCE: "actuator_force",
    Reading.SENSORS: "sensordata",
}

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
"""`set_const` is costly, so it runs only after the terms that it reads."""

ACTUATOR_TERMS = (
    ResetTerm.ACTUATOR_STIFFNESS,
    ResetTerm.ACTUATOR_DAMPING,
    ResetTerm.ACTUATOR_STRENGTH,
)
"""They meet in the same MuJoCo parameters, so an adapter keeps the last value of each."""


class Actuation:
    """force = strength * (gain * control + bias - stiffness * length - damping * speed)

    Attributes:
        defaults, gain, bias, force_range: the nominal values, with a row for each env.
        follows: for each actuator, the bias parameter whose negative is its gain: 1 for a position
            servo and 2 for a velocity servo. With 0 it keeps its own.
        added_damping: what speed limits add to the damping of each degree of freedom.
    """

    def __init__(self, scene: CompiledScene) -> None:
        def per_env(rows: NDArray[np.float64]) -> NDArray[np.float64]:
            return np.broadcast_to(rows, (len(scene.assignment), *rows.shape[1:]))

        self.defaults = {term: per_env(scene.default(term)) for term in ACTUATOR_TERMS}
        self.gain = per_env(scene.field("actuator_gainprm")[..., :3].copy())
        self.bias = per_env(scene.field("actuator_biasprm")[..., 0].copy())
        self.force_range = per_env(scene.field("actuator_forcerange"))
        self.added_damping = scene.added_damping
        self.follows = np.zeros(scene.layout.nu, np.intp)
        for entity in scene.layout.entities.values():
            for actuator in entity.actuators:
                self.follows[actuator.column] = {"position": 1, "velocity": 2}.get(actuator.kind, 0)

    def parameters(
        self,
        envs: NDArray[np.intp],
        stiffness: NDArray[np.float64],
        damping: NDArray[np.float64],
        strength: NDArray[np.float64],
    ) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]:
        """The first three gain and bias parameters, and the force range, of `envs`."""
        gain, bias = self.gain[envs], np.stack([self.bias[envs], -stiffness, -damping], axis=-1)
        servos = np.flatnonzero(self.follows)
        gain[:, servos, 0] = -bias[:, servos, self.follows[servos]]
        factor = strength[..., None]
        return gain * factor, bias * factor, self.force_range[envs] * factor
