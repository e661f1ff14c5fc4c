"""Writes a walking policy as the folder that Unitree's controller reads (unitree_rl_mjlab).

That controller has a few fixed observation terms, each for all joints, and a gait clock that never
rests. The ONNX file's own wiring makes up the difference to what the policy saw in training.
"""

import json
import logging
from dataclasses import dataclass
from pathlib import Path

import torch
import yaml

from unilab.base.errors import RunError
from unilab.base.files import replacing
from unilab.config.tree import Tree
from unilab.deploy.controller import steering_of
from unilab.deploy.motors import motors_in
from unilab.export.graph import Wiring, to_onnx
from unilab.export.policy_file import described_policy
from unilab.runs.run_folder import RunFolder

_LEG = ("hip_pitch", "hip_roll", "hip_yaw", "knee", "ankle_pitch", "ankle_roll")
_ARM = ("shoulder_pitch", "shoulder_roll", "shoulder_yaw", "elbow")
_ARM_AND_WRIST = (*_ARM, "wrist_roll", "wrist_pitch", "wrist_yaw")
_SDK_ORDERS = (
    [
        f"{leg}_{part}_joint"
        for leg in ("FR", "FL", "RR", "RL")
        for part in ("hip", "thigh", "calf")
    ],
    [
        *(f"{side}_{part}_joint" for side in ("left", "right") for part in _LEG),
        *(f"waist_{axis}_joint" for axis in ("yaw", "roll", "pitch")),
        *(f"{side}_{part}_joint" for side in ("left", "right") for part in _ARM_AND_WRIST),
    ],
)
"""The motors of the Go2, and of the G1."""

_THEIR_NAMES = {
    "base_ang_vel": "base_ang_vel",
    "imu_ang_vel": "base_ang_vel",
    "projected_gravity": "projected_gravity",
    "imu_projected_gravity": "projected_gravity",
    "joint_pos_rel": "joint_pos_rel",
    "joint_vel": "joint_vel_rel",
    "last_action": "last_action",
    "uniform_velocity": "velocity_commands",
    "gait_clock": "gait_phase",
}
_AXES = {"lin_vel_x": "forward", "lin_vel_y": "sideways", "ang_vel_z": "yaw"}

_log = logging.getLogger("unilab")


@dataclass(frozen=True)
class _Motor:
    """`output` is the policy's action that moves it. One that only holds its pose has scale 0."""

    joint: str
    stiffness: float
    damping: float
    offset: float
    scale: float
    output: int


def export_unitree(run: RunFolder, folder: Path, model: Path | None) -> Path:
    """`model` is a file whose actuators are in the SDK's order."""
    if folder.is_file():
        raise RunError(f"{folder} is a file; name a folder for Unitree's two files")
    network, contract = described_policy(run, run.load_checkpoint())
    if network.memory_size:
        raise _refusal("algo.memory", "it passes no memory from one step to the next")
    steering = steering_of(contract, _refusal)
    robot = contract["entities"][steering["entity"]]
    motors = _motors(contract, steering["entity"])
    observations, wiring = _observations(contract, steering["entity"], motors)
    by_joint = {motor.joint: motor for motor in motors}
    sdk = _sdk_order(list(by_joint), model)
    pose = dict(zip(robot["joint_names"], robot["default_joint_pos"], strict=True))
    ranges = {theirs: list(steering[ours]) for theirs, ours in _AXES.items()}
    action = {
        "clip": None,
        "joint_names": [".*"],
        "scale": [motor.scale for motor in motors],
        "offset": [motor.offset for motor in motors],
        "joint_ids": None,
    }
    settings = {
        "joint_ids_map": [sdk.index(joint) for joint in by_joint],
        "step_dt": round(1 / contract["control_hz"], 9),
        "stiffness": [by_joint[joint].stiffness for joint in sdk],
        "damping": [by_joint[joint].damping for joint in sdk],
        "default_joint_pos": [pose[joint] for joint in by_joint],
        "commands": {"base_velocity": {"ranges": ranges | {"heading": None}}},
        "actions": {"JointPositionAction": action},
        "observations": observations,
    }
    origin = {key: contract[key] for key in ("task", "algo", "env_steps")}
    size = sum(term["size"] for term in contract["actions"])
    content = to_onnx(network, size, {"unilab_origin": json.dumps(origin)}, wiring)
    with (
        replacing(folder / "exported/policy.onnx") as policy,
        replacing(folder / "params/deploy.yaml") as params,
    ):
        policy.write_bytes(content)
        params.write_text(yaml.safe_dump(settings, sort_keys=False, default_flow_style=None))
    return folder


def _motors(contract: Tree, entity: str) -> list[_Motor]:
    """In the order of the actions, and then the idle ones."""
    robot, motors = contract["entities"][entity], list[_Motor]()
    if robot["motor_models"]:
        raise _refusal(f"env.scene.entities.{entity}.actuators", "it runs no motor model")

    def add(key: str, table: Tree, offsets: list[float], scale: float, outputs: list[int]) -> None:
        for place, name in enumerate(table["names"]):
            if (table["entities"][place], table["kinds"][place]) != (entity, "position"):
                raise _refusal(key, f"{name} is not a position servo on one joint of {entity}")
            joint = table["joint_names"][place]
            gains = table["stiffness"][place], table["damping"][place]
            motors.append(_Motor(joint, *gains, offsets[place], scale, outputs[place]))

    for term in contract["actions"]:
        key, count = f"env.actions.{term['name']}", len(term["actuators"]["names"])
        if term["func"] != "joint_position":
            raise _refusal(key, f"its only action is joint_position, not {term['func']}")
        for param in ("clip", "within_limits", "smoothing"):
            if term["params"][param]:
                raise _refusal(key, f"it has no `{param}`")
        outputs = [term["start"] + place % term["size"] for place in range(count)]
        add(key, term["actuators"], term["centre"], term["scale"], outputs)
        if any(bound is not None for end in term["actuators"]["control_limits"] for bound in end):
            _log.warning(f"{key}: the controller does not clip targets to the servos' ctrlrange")
    idle = robot["idle_actuators"]
    pose = dict(zip(robot["joint_names"], robot["default_joint_pos"], strict=True))
    held = [pose.get(joint, 0.0) for joint in idle["joint_names"]]
    add(f"env.scene.entities.{entity}.actuators", idle, held, 0.0, [0] * len(held))
    return motors


def _observations(contract: Tree, entity: str, motors: list[_Motor]) -> tuple[Tree, Wiring]:
    """The controller's terms, and the way from them to the policy's inputs."""
    theirs, starts = Tree(), dict[str, int]()
    columns, size, resting = list[int](), 0, []
    for term in contract["observations"]:
        key = f"env.observations.{term['group']}.terms.{term['name']}"
        source = term
        if term["func"] == "generated_commands":
            source = contract["commands"][term["params"]["command"]]
        name, params, places, width = _their_term(key, source, contract, entity, motors)
        entry = {
            "params": params,
            "clip": term["clip"] and list(term["clip"]),
            "scale": [term["scale"]] * width,
            "history_length": term["history"],
        }
        if name not in theirs:
            starts[name], size = size, size + width * term["history"]
        if theirs.setdefault(name, entry) != entry:
            raise _refusal(key, f"it has one {name}, and an earlier term needs other settings")
        if source["params"].get("rests_with") in contract["commands"]:
            resting.append((key, len(columns), term["history"], source["params"]["rest_below"]))
        columns += [
            starts[name] + age * width + place for age in range(term["history"]) for place in places
        ]

    weights, floor = torch.zeros(len(columns), size), torch.full((len(columns),), -1.0)
    for key, first, history, below in resting:
        asked = theirs.get("velocity_commands")
        if not asked or asked["clip"] or asked["history_length"] < history:
            raise _refusal(key, "a clock that rests needs the velocity, unclipped and for as long")
        for age in range(history):
            row = first + 2 * age
            column = starts["velocity_commands"] + 3 * (asked["history_length"] - history + age)
            weights[row : row + 2, column : column + 3] = 1
            floor[row : row + 2] = (asked["scale"][0] * below) ** 2
    outputs = torch.tensor([motor.output for motor in motors])
    return theirs, Wiring("obs", torch.tensor(columns), weights, floor, outputs)


def _their_term(
    key: str, term: Tree, contract: Tree, entity: str, motors: list[_Motor]
) -> tuple[str, Tree, list[int], int]:
    """Its name and params there, the places in it that ours reads, and its width."""
    func, params = term["func"], term["params"]
    if (name := _THEIR_NAMES.get(func)) is None:
        raise _refusal(key, f"it does not measure {func}")
    if func.startswith("imu_"):
        params = contract["sensors"][params["sensor"]]
        if params["sites"] or params["bodies"]:
            _log.warning(f"{key} will come from the robot's main IMU; check that it has those axes")
    if params.get("entity", entity) != entity:
        raise _refusal(key, f"it measures only {entity}")
    match name:
        case "gait_phase":
            return name, {"period": 1 / params["frequency_hz"]}, [0, 1], 2
        case "velocity_commands":
            return name, {"command_name": "base_velocity"}, [0, 1, 2], 3
        case "last_action":
            outputs = [motor.output for motor in motors]
            return name, {}, [outputs.index(i) for i in range(term["size"])], len(motors)
        case "joint_pos_rel" | "joint_vel_rel":
            joints = [motor.joint for motor in motors]
            for joint in (joint for joint in term["joint_names"] if joint not in joints):
                raise _refusal(key, f"it reads only joints that have a motor, and not {joint}")
            return name, {}, [joints.index(joint) for joint in term["joint_names"]], len(motors)
    if term["size"] != 3:
        raise _refusal(key, "it reads one IMU")
    return name, {}, [0, 1, 2], 3


def _sdk_order(joints: list[str], model: Path | None) -> list[str]:
    known = next((order for order in _SDK_ORDERS if set(order) == set(joints)), None)
    if model is None:
        if known is None:
            raise RunError(
                "the robot's motors are not the Go2's or the G1's, so their numbers are unknown; "
                "add --model FILE, naming a file whose <actuator>s are in the SDK's order"
            )
        return known
    if not (order := list(motors_in(model))):
        raise RunError(
            f"{model} has no <actuator>s to number the motors; name an MJCF file with them"
        )
    if odd := sorted(set(order) ^ set(joints)):
        raise RunError(
            f"only one of {model} and the policy has a motor on {odd[0]}; name the file of the "
            "robot that was trained"
        )
    if known not in (None, order):
        _log.warning(
            f"{model.name} numbers the motors otherwise than Unitree's SDK does, and the export "
            "follows the file. For a real Unitree robot, leave out --model"
        )
    return order


def _refusal(key: str, why: str) -> RunError:
    return RunError(
        f"Unitree's controller cannot run {key}: {why}. Change that in the task and train again, "
        "or run policy.onnx in a controller of your own"
    )
