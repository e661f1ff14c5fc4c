"""Where a robot's bodies are in given poses. It takes and returns plain data."""

import numpy as np
from numpy.typing import NDArray

from unisim.plan import EntityPlan


class Skeleton:
    """A floating robot's tree, in the order of its `EntityLayout`. Making one loads the engine.

    Attributes:
        body_names: all but the world.
        root: the floating body's place among them.
        joint_names: the hinges and slides.
        joint_limits: (joints, 2), infinite where there is none.
        joint_depths: how many joints lie between each one and the root.
    """

    def __init__(self, entity: EntityPlan) -> None:
        from unisim._scene.kinematics import compile_alone

        self._model = model = compile_alone(entity)
        self.body_names = tuple(str(model.body(body).name) for body in range(1, model.nbody))
        self.root = int(model.jnt_bodyid[0]) - 1
        self.joint_names = tuple(str(model.joint(joint).name) for joint in range(1, model.njnt))
        limits = np.where(model.jnt_limited[:, None], model.jnt_range, [-np.inf, np.inf])
        self.joint_limits: NDArray[np.float64] = limits[1:]
        depths: list[int] = []
        for parent in model.dof_parentid[6:] - 6:  # the root has the first six
            depths.append(0 if parent < 0 else depths[parent] + 1)
        self.joint_depths = tuple(depths)

    def body_poses(self, qpos: NDArray[np.floating]) -> NDArray[np.float32]:
        """From (frames, 7 + joints) to (frames, bodies, 7).

        A row of `qpos` is the root's pose and then the joints. A pose is a position and a
        quaternion (w, x, y, z), in the world's frame.
        """
        from unisim._scene.kinematics import body_poses

        return body_poses(self._model, qpos)
