"""Walk Unitree's own go2.xml with an exported policy, using only mujoco, onnxruntime and numpy.

    python walk_go2.py policy.onnx go2.xml --velocity 0.6 0 0

All that it knows of the policy comes from the file's metadata. As on the real robot, the model's
actuators are motors, and the PD loop is closed here.
"""

import argparse
import json
import os
import sys
from pathlib import Path

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # must come before onnxruntime loads

import mujoco
import numpy as np
import onnxruntime

parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
parser.add_argument("policy", help="a policy.onnx of the task go2_walk")
parser.add_argument("robot", help="go2.xml, from Unitree's repository unitree_mujoco")
parser.add_argument("--velocity", type=float, nargs=3, default=[0.6, 0, 0], help="x, y and yaw")
parser.add_argument("--seconds", type=float, default=20)
args = parser.parse_args()
if not args.policy.endswith(".onnx"):
    parser.error("name the policy.onnx in the run's folder")
if not (args.robot.endswith(".xml") and Path(args.robot).is_file()):
    parser.error(f"{args.robot} is no MJCF file; name go2.xml from Unitree's unitree_mujoco")

policy = onnxruntime.InferenceSession(args.policy, providers=["CPUExecutionProvider"])
contract = json.loads(policy.get_modelmeta().custom_metadata_map["unilab"])
if contract["format"] != 1 or [term["func"] for term in contract["actions"]] != ["joint_position"]:
    sys.exit("This script reads format 1, with one joint_position action.")
robot, (drive,) = contract["entities"]["robot"], contract["actions"]
servos = drive["actuators"]
default_pose = dict(zip(robot["joint_names"], robot["default_joint_pos"], strict=True))

spec = mujoco.MjSpec.from_file(args.robot)
spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1])
model = spec.compile()
data = mujoco.MjData(model)
substeps = round(1 / (contract["control_hz"] * model.opt.timestep))
model.opt.timestep = 1 / (contract["control_hz"] * substeps)

# Match everything by name: Unitree's file orders its motors and its joints differently.
motor_on = {model.joint(model.actuator_trnid[i, 0]).name: i for i in range(model.nu)}
if missing := [name for name in servos["joint_names"] if name not in motor_on]:
    sys.exit(f"{args.robot} has no motor on {missing[0]}; name the robot of this policy.")
motors = [motor_on[name] for name in servos["joint_names"]]
qpos = model.jnt_qposadr[model.actuator_trnid[motors, 0]]
dofs = model.jnt_dofadr[model.actuator_trnid[motors, 0]]
for name, angle in default_pose.items():
    data.joint(name).qpos = angle
mujoco.mj_forward(model, data)
data.qpos[2] -= data.geom_xpos[model.geom_bodyid > 0, 2].min() - 0.03  # feet just off the ground


def clip(values, limits):
    """`limits` is null or [low, high], where null stands for no limit."""
    low, high = np.array(limits or [None, None], dtype=float)
    return np.fmin(np.fmax(values, low), high)


def to_base(vector):
    matrix = np.empty(9)
    mujoco.mju_quat2Mat(matrix, data.qpos[3:7])
    return vector @ matrix.reshape(3, 3)


def measure(term):
    """On hardware, these come from the IMU, the encoders and the joystick."""
    if term["func"] == "generated_commands":
        term = contract["commands"][term["params"]["command"]]
    match term["func"]:
        case "base_ang_vel":
            return data.qvel[3:6]
        case "projected_gravity":
            return to_base(np.array([0, 0, -1.0]))
        case "joint_pos_rel":
            return [data.joint(name).qpos[0] - default_pose[name] for name in term["joint_names"]]
        case "joint_vel":
            return [data.joint(name).qvel[0] for name in term["joint_names"]]
        case "last_action":
            return action
        case "uniform_velocity":
            return args.velocity
        case "gait_clock":
            phase = 2 * np.pi * term["params"]["frequency_hz"] * data.time
            rests = term["params"].get("rests_with")
            if rests and np.linalg.norm(args.velocity) <= term["params"]["rest_below"]:
                return [0, 0]
            return [np.sin(phase), np.cos(phase)]
    sys.exit(f"This script cannot measure {term['func']}; add it to measure().")


action, target, history, log = np.zeros(drive["size"]), data.qpos[qpos], {}, []
size = contract["memory"]["size"] if "memory" in contract else 0
memory = {"memory": np.zeros((1, size), np.float32)} if size else {}  # blank at each start
for _ in range(max(1, round(args.seconds * contract["control_hz"]))):
    for term in contract["observations"]:
        value = term["scale"] * clip(measure(term), term["clip"])
        history[term["name"]] = [*history.get(term["name"], [value] * term["history"])[1:], value]
    observation = np.concatenate([value for values in history.values() for value in values])
    inputs = {"observation": observation[None].astype(np.float32)} | memory
    (action,), *after = policy.run(None, inputs)
    memory = dict(zip(memory, after, strict=True))

    bounded = clip(action, drive["clip"] and [-drive["clip"], drive["clip"]])
    wanted = clip(drive["centre"] + drive["scale"] * bounded, drive["target_limits"])
    target = wanted + drive["smoothing"] * (target - wanted)
    for _ in range(substeps):
        error = clip(target, servos["control_limits"]) - data.qpos[qpos]
        torque = servos["stiffness"] * error - servos["damping"] * data.qvel[dofs]
        data.ctrl[motors] = clip(torque, servos["effort_limits"])
        mujoco.mj_step(model, data)
    log.append([*to_base(data.qvel[:3])[:2], data.qvel[5], data.qpos[2]])

log = np.array(log)
result = {"seconds": data.time, "mean_velocity": log[:, :3].mean(0), "position": data.qpos[:2]}
result["lowest_height"] = log[:, 3].min()
print(json.dumps({name: np.round(value, 3).tolist() for name, value in result.items()}))
