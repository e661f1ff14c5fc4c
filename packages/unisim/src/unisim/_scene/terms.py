"""Where readings and reset terms lie in MuJoCo's model and data, for both of its engines."""

from typing import NamedTuple

import mujoco
import numpy as np
from numpy.typing import NDArray

from unisim._scene.compiled import CompiledScene
from unisim._scene.layout import acts_alone
from unisim._scene.servos import holdings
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
    ResetTerm.MOCAP_POS: "mocap_pos",
    ResetTerm.MOCAP_QUAT: "mocap_quat",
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


_CAPS = {"jnt": mujoco.mjtTrn.mjTRN_JOINT, "tendon": mujoco.mjtTrn.mjTRN_TENDON}


class Caps(NamedTuple):
    """The joints or tendons `parts`, which limit `actuators`. `ranges` has all, for each env."""

    actuators: NDArray[np.intp]
    parts: NDArray[np.intp]
    ranges: NDArray[np.float64]


class Actuation:
    """force = strength * (gain * control + bias - stiffness * length - damping * speed)

    Attributes:
        defaults, gain, bias, force_range: the nominal values, with a row for each env.
        follows: for each actuator, the bias parameter whose negative is its gain: 1 for a position
            servo and 2 for a velocity servo. With 0 it keeps its own.
        tunable: for each actuator, whether this is its law. The others keep their parameters.
        caps: by the model's field, the limits that grow with an actuator's strength.
        holdings: by the data's field, what a restart sets so that servos hold the pose.
        added_damping: what speed limits add to the damping of each degree of freedom.
    """

    def __init__(self, scene: CompiledScene) -> None:
        def per_env(rows: NDArray[np.float64]) -> NDArray[np.float64]:
            return np.broadcast_to(rows, (len(scene.assignment), *rows.shape[1:]))

        self.defaults = {term: per_env(scene.default(term)) for term in ACTUATOR_TERMS}
        self.gain = per_env(scene.field("actuator_gainprm")[..., :3].copy())
        self.bias = per_env(scene.field("actuator_biasprm")[..., :3].copy())
        self.force_range = per_env(scene.field("actuator_forcerange"))
        self.added_damping = scene.added_damping
        self.follows = np.zeros(scene.layout.nu, np.intp)
        self.tunable = np.ones(scene.layout.nu, bool)
        for entity in scene.layout.entities.values():
            for actuator in entity.actuators:
                self.follows[actuator.column] = {"position": 1, "velocity": 2}.get(actuator.kind, 0)
                self.tunable[actuator.column] = actuator.tunable
        model = scene.pools.pools[0].model
        self.holdings = holdings(model)
        self.caps: dict[str, Caps] = {}
        for part, transmission in _CAPS.items():
            limited = scene.field(f"{part}_actfrclimited").max(0)
            on_parts = np.flatnonzero(
                (model.actuator_trntype == int(transmission)) & self.tunable
            ).tolist()
            own = [
                a for a in on_parts if limited[model.actuator_trnid[a, 0]] and acts_alone(model, a)
            ]
            if own:
                field, parts = f"{part}_actfrcrange", model.actuator_trnid[own, 0]
                self.caps[field] = Caps(np.array(own), parts, per_env(scene.field(field)))

    def parameters(
        self,
        envs: NDArray[np.intp],
        stiffness: NDArray[np.float64],
        damping: NDArray[np.float64],
        strength: NDArray[np.float64],
    ) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]:
        """The first three gain and bias parameters, and the force range, of `envs`."""
        gain, bias = self.gain[envs], self.bias[envs]
        np.copyto(bias[..., 1], -stiffness, where=self.tunable)
        np.copyto(bias[..., 2], -damping, where=self.tunable)
        servos = np.flatnonzero(self.follows)
        gain[:, servos, 0] = -bias[:, servos, self.follows[servos]]
        factor = np.where(self.tunable, strength, 1)[..., None]
        return gain * factor, bias * factor, self.force_range[envs] * factor
