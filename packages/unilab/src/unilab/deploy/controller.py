"""Runs an exported policy on a `Rig` as a robot's computer would: from its ONNX file alone.

It shares no code with the env's terms, so a contract that misleads a controller shows here.
"""

import json
from collections.abc import Callable
from math import tau
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from unilab.base.errors import RunError
from unilab.config.tree import Tree
from unilab.export.graph import open_session
from unilab.export.onnx_format import INPUT
from unilab.export.policy_file import METADATA_KEY
from unisim import ActuatorPlan, Rig

Floats = NDArray[np.float64]

UNMEASURED = {
    "base_lin_vel": "a state estimator",
    "base_height": "a state estimator",
    "height_scan": "a map of the ground",
}
"""The observations that an IMU and encoders do not give, and what each takes."""

_IMU_PARTS = {"imu_ang_vel": 0, "imu_lin_acc": 1, "imu_projected_gravity": 2}
_ACTIONS = ("joint_position", "joint_velocity", "joint_torque")


class Controller:
    """Attributes:
    entity, robot: the name of the robot that is steered, and its part of the contract.
    pose: its default joint positions, by name.
    steering: the params of its velocity command.
    drives: the actuators in the order of `control`: the actions', then the idle ones.
    speed_limits: for each of those, its no-load speed in training, or None.
    """

    def __init__(self, onnx: bytes) -> None:
        self._session = open_session(onnx)
        metadata = self._session.get_modelmeta().custom_metadata_map
        self.contract: Tree = json.loads(metadata[METADATA_KEY])
        contract, self.steering = self.contract, steering_of(self.contract, _out_of_reach)
        self.entity: str = self.steering["entity"]
        self.robot: Tree = contract["entities"][self.entity]
        self.pose = dict(
            zip(self.robot["joint_names"], self.robot["default_joint_pos"], strict=True)
        )
        self.imus: list[tuple[Literal["site", "body"], str]] = []
        self._readers = [self._reader(term) for term in contract["observations"]]

        for action in contract["actions"]:
            if action["func"] not in _ACTIONS or {*action["actuators"]["entities"]} != {
                self.entity
            }:
                raise _out_of_reach(
                    f"env.actions.{action['name']}", f"it knows the robot's {', '.join(_ACTIONS)}"
                )
        key = f"env.scene.entities.{self.entity}.actuators"
        if self.robot.get("motor_models"):
            raise _out_of_reach(key, "it runs no motor model; it closes a PD loop")
        tables = [*(a["actuators"] for a in contract["actions"]), self.robot["idle_actuators"]]
        self.drives = [_drive(t, place, key) for t in tables for place in range(len(t["names"]))]
        self.speed_limits = [speed for table in tables for speed in table["no_load_speed"]]
        self._idle = [
            self.pose[drive.joints[0]] * (drive.kind == "position")
            for drive in self.drives[len(self.drives) - len(tables[-1]["names"]) :]
        ]

    def start(self, rig: Rig, phases: Floats) -> None:
        """`phases` are where each world's gait clock begins."""
        self._rig, self._phases, self._steps = rig, phases, 0
        self._action = np.zeros((len(phases), sum(a["size"] for a in self.contract["actions"])))
        memory = self.contract.get("memory")
        self._memory = (
            {memory["input"]: np.zeros((len(phases), memory["size"]), np.float32)} if memory else {}
        )
        self._histories: list[list[Floats]] = [[] for _ in self._readers]
        self._targets = {
            action["name"]: rig.joints(action["actuators"]["joint_names"])[0]
            for action in self.contract["actions"]
        }

    def control(self, velocity: Floats) -> Floats:
        """Observe, and give each of `drives` its control."""
        self._velocity, self._root = velocity, self._rig.root()
        terms = zip(self.contract["observations"], self._readers, self._histories, strict=True)
        for term, read, history in terms:
            value = term["scale"] * _clipped(read(), term["clip"])
            history[:] = [*(history or [value] * term["history"])[1:], value]
        seen = np.hstack([value for history in self._histories for value in history])
        self._action, *after = self._session.run(
            None, {INPUT: seen.astype(np.float32)} | self._memory
        )
        self._memory = dict(zip(self._memory, after, strict=True))
        self._steps += 1
        controls = [self._control_of(action) for action in self.contract["actions"]]
        return np.hstack([*controls, np.tile(self._idle, (len(seen), 1))])

    def _control_of(self, term: Tree) -> Floats:
        action = self._action[:, term["start"] : term["start"] + term["size"]]
        bound = term["clip"] and (-term["clip"], term["clip"])
        control = term["scale"] * _clipped(action, bound)
        if term["func"] == "joint_position":
            wanted = _clipped(term["centre"] + control, term["target_limits"])
            control = wanted + term["smoothing"] * (self._targets[term["name"]] - wanted)
            self._targets[term["name"]] = control
        if term["func"] == "joint_torque":
            return control
        return _clipped(control, term["actuators"]["control_limits"])

    def _reader(self, term: Tree) -> Callable[[], Floats]:
        key = f"env.observations.{term['group']}.terms.{term['name']}"
        func, params, joints = term["func"], term["params"], term.get("joint_names", ())
        sensor = self.contract["sensors"][params["sensor"]] if func in _IMU_PARTS else params
        if sensor.get("entity", self.entity) != self.entity:
            raise _out_of_reach(key, f"it simulates only {self.entity}")
        match func:
            case "base_height":
                return lambda: self._root[0][:, None]
            case "projected_gravity":
                return lambda: -self._root[1][:, 2]
            case "base_lin_vel":
                return lambda: self._root[2]
            case "base_ang_vel":
                return lambda: self._root[3]
            case "joint_pos_rel":
                pose = [self.pose[joint] for joint in joints]
                return lambda: self._rig.joints(joints)[0] - pose
            case "joint_pos_sin_cos":
                return lambda: np.hstack([f(self._rig.joints(joints)[0]) for f in (np.sin, np.cos)])
            case "joint_vel":
                return lambda: self._rig.joints(joints)[1]
            case "joint_target_error":
                (action,) = (a for a in self.contract["actions"] if a["name"] == params["action"])
                driven = action["actuators"]["joint_names"]
                return lambda: self._targets[action["name"]] - self._rig.joints(driven)[0]
            case "last_action":
                return lambda: self._action
            case "generated_commands":
                return lambda: self._command(params["command"])
            case "height_scan":  # of level ground
                return lambda: np.repeat(
                    self._rig.heights(params["bodies"])
                    if params["bodies"]
                    else self._root[0][:, None],
                    np.prod(params["points"]),
                    axis=1,
                )
            case _ if func in _IMU_PARTS and term["size"] == 3:
                index, sites, bodies = len(self.imus), sensor["sites"], sensor["bodies"] or [""]
                self.imus.append(("site", sites[0]) if sites else ("body", bodies[0]))
                return lambda: self._rig.imu(index)[_IMU_PARTS[func]]
        raise _out_of_reach(key, f"it cannot work out {func} from an IMU and encoders")

    def _command(self, name: str) -> Floats:
        term = self.contract["commands"][name]
        if term["func"] == "uniform_velocity":
            return self._velocity
        params, seconds = term["params"], self._steps / self.contract["control_hz"]
        phase = self._phases + tau * params["frequency_hz"] * seconds
        clock = np.column_stack([np.sin(phase), np.cos(phase)])
        if params["rests_with"] in self.contract["commands"]:
            asked = np.linalg.norm(self._command(params["rests_with"]), axis=1, keepdims=True)
            clock *= asked > params["rest_below"]
        return clock


def steering_of(contract: Tree, refusal: Callable[[str, str], RunError]) -> Tree:
    """The params of a walking policy's one velocity command."""
    commands = contract["commands"]
    steered = [name for name, term in commands.items() if term["func"] == "uniform_velocity"]
    for name, term in commands.items():
        if term["func"] != "gait_clock" and name not in steered[:1]:
            raise refusal(f"env.commands.{name}", "its only command is one velocity")
    if not steered:
        raise refusal("env.commands", "it is for walking, by a uniform_velocity command")
    return dict(commands[steered[0]]["params"])


def _drive(table: Tree, place: int, key: str) -> ActuatorPlan:
    kind, joint = table["kinds"][place], table["joint_names"][place]
    if kind == "other" or joint is None:
        raise _out_of_reach(key, f"{table['names'][place]} is no motor or servo on one joint")
    return ActuatorPlan(
        (joint,),
        kind,
        stiffness=table["stiffness"][place] if kind == "position" else None,
        damping=None if kind == "torque" else table["damping"][place],
        effort_limit=table["effort_limits"][1][place],
    )


def _clipped(values: Floats, limits: object) -> Floats:
    """`limits` is None or [lows, highs], in which None stands for no limit."""
    low, high = np.array(limits or [None, None], dtype=float)
    return np.asarray(np.fmin(np.fmax(values, low), high))


def _out_of_reach(key: str, why: str) -> RunError:
    return RunError(
        f"{key} is out of the check's reach: {why}. Try this policy in the env instead, with "
        "`unilab eval RUN` and overrides such as env.actions.NAME.delay_s=0.04"
    )
