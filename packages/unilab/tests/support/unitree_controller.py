"""Unitree's controller, written from the description of its folder. It knows nothing of UniLab."""

from collections import deque

import mujoco
import numpy as np
import onnxruntime
import yaml


class Controller:
    """Takes and gives joint values in the SDK's order."""

    def __init__(self, folder):
        self.settings = yaml.safe_load((folder / "params/deploy.yaml").read_text())
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.policy = onnxruntime.InferenceSession(folder / "exported/policy.onnx", options)
        self.motors = self.settings["joint_ids_map"]
        self.start()

    def start(self, phase=0.0):
        self.action, self.phase, self.histories = np.zeros(len(self.motors)), phase, {}

    def targets(self, gyro, gravity, command, pos, vel):
        settings = self.settings
        for name, term in settings["observations"].items():
            if name == "gait_phase":
                self.phase += settings["step_dt"] / term["params"]["period"]
            value = {
                "base_ang_vel": gyro,
                "projected_gravity": gravity,
                "velocity_commands": command,
                "joint_pos": pos[self.motors],
                "joint_pos_rel": pos[self.motors] - settings["default_joint_pos"],
                "joint_vel_rel": vel[self.motors],
                "last_action": self.action,
                "gait_phase": [np.sin(2 * np.pi * self.phase), np.cos(2 * np.pi * self.phase)],
            }[name]
            assert len(term["scale"]) == len(value)
            value = np.clip(value, *(term["clip"] or (-np.inf, np.inf))) * term["scale"]
            length = term["history_length"]
            self.histories.setdefault(name, deque([value] * length, length)).append(value)
        seen = np.concatenate([value for history in self.histories.values() for value in history])
        self.action = self.policy.run(None, {"obs": seen[None].astype(np.float32)})[0][0]
        law, targets = settings["actions"]["JointPositionAction"], np.empty(len(self.motors))
        targets[self.motors] = np.add(law["offset"], law["scale"] * self.action)
        return targets


def armature_of(file):
    model = mujoco.MjModel.from_xml_path(str(file))
    return {model.joint(i).name: model.joint(i).armature[0] for i in range(1, model.njnt)}


class Robot:
    """A file whose torque motors are in the SDK's order, on a floor. `armature` is by joint."""

    def __init__(self, file, controller, armature=None):
        spec = mujoco.MjSpec.from_file(str(file))
        if all(geom.type != mujoco.mjtGeom.mjGEOM_PLANE for geom in spec.geoms):
            spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1])
        for name, value in (armature or {}).items():
            spec.joint(name).armature = value
        self.model, self.controller = spec.compile(), controller

    def run(self, commands, delay_s):
        """For each command and so each step: forward, sideways, yaw and mean joint speed.

        The rows end early if it falls.
        """
        model, data, controller = self.model, mujoco.MjData(self.model), self.controller
        settings, joints = controller.settings, model.actuator_trnid[:, 0]
        qpos, dofs = model.jnt_qposadr[joints], model.jnt_dofadr[joints]
        data.qpos[qpos[controller.motors]] = settings["default_joint_pos"]
        mujoco.mj_forward(model, data)
        data.qpos[2] -= data.geom_xpos[model.geom_bodyid > 0, 2].min() - 0.03
        height, axes, rows = data.qpos[2], np.eye(3), []
        on_the_way = deque([data.qpos[qpos]] * round(delay_s / model.opt.timestep))
        stiffness, damping = np.array(settings["stiffness"]), np.array(settings["damping"])
        controller.start()
        for command in commands:
            state = data.qpos[qpos], data.qvel[dofs]
            sent = controller.targets(data.qvel[3:6], -axes[2], command, *state)
            for _ in range(round(settings["step_dt"] / model.opt.timestep)):
                on_the_way.append(sent)
                error = on_the_way.popleft() - data.qpos[qpos]
                data.ctrl = stiffness * error - damping * data.qvel[dofs]
                mujoco.mj_step(model, data)
            mujoco.mju_quat2Mat(axes.reshape(9), data.qpos[3:7])
            if data.qpos[2] < height / 2 or axes[2, 2] < 0.5:
                break
            rows.append([*(data.qvel[:3] @ axes)[:2], data.qvel[5], np.abs(data.qvel[dofs]).mean()])
        return np.array(rows)

    def held_commands(self):
        """With actions 20 ms late: the means from 2 s to 10 s, or NaN after a fall."""

        def means(*command):
            rows = self.run([command] * 500, 0.02)
            return rows[100:].mean(0) if len(rows) == 500 else np.full(4, np.nan)

        ahead, turning, still = means(0.6, 0, 0), means(0, 0, 0.5), means(0, 0, 0)
        return {
            "forward": ahead[0],
            "veer": abs(ahead[2]),
            "yaw": turning[2],
            "fidget": still[3],
            "drift": np.hypot(*still[:2]),
        }

    def fall_rate(self, delay_s, episodes, seconds=12):
        """Under a new random command every 4 s."""
        ranges = self.controller.settings["commands"]["base_velocity"]["ranges"]
        low, high = np.transpose([ranges[axis] for axis in ("lin_vel_x", "lin_vel_y", "ang_vel_z")])
        draws = np.random.default_rng(0).uniform(low, high, (episodes, seconds // 4, 3))
        return np.mean([len(self.run(d.repeat(200, 0), delay_s)) < 50 * seconds for d in draws])
