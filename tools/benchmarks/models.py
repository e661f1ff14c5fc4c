"""The models that physics is timed and checked on: robots with position servos."""

import os
import re
from collections.abc import Callable
from pathlib import Path

import mujoco
import numpy as np

ROBOTS = Path(__file__).resolve().parents[2] / "packages/unilab/src/unilab/tasks/robots"

VENDORS = os.environ.get("UNILAB_TEST_ROBOTS")  # CONTRIBUTING.md says what this folder holds.

G1_GAINS = {  # stiffness, damping
    "hip_roll|knee": (99, 6.3),
    "hip|waist_yaw": (40, 2.6),
    "ankle|waist": (28.5, 1.8),
    "wrist_pitch|wrist_yaw": (17, 1.1),
    "": (14, 0.9),
}
HOPPER = """<mujoco><compiler angle="radian"/>
  <default><joint axis="0 -1 0" armature="0.1" damping="1"/>
    <geom type="capsule" contype="0" conaffinity="1" friction="0.9"/>
    <motor ctrlrange="-200 200"/></default>
  <worldbody><body pos="0 0 1.25">
    <joint type="slide" axis="1 0 0" armature="0" damping="0"/>
    <joint type="slide" axis="0 0 1" armature="0" damping="0" ref="1.25"/>
    <joint armature="0" damping="0"/><geom size="0.05 0.2"/>
    <body pos="0 0 -0.2"><joint name="hip" range="-2.6 0"/><geom pos="0 0 -0.22" size="0.05 0.22"/>
      <body pos="0 0 -0.45"><joint name="knee" range="-2.6 0"/>
        <geom pos="0 0 -0.25" size="0.04 0.25"/>
        <body pos="0 0 -0.5"><joint name="ankle" range="-0.8 0.8"/>
          <geom fromto="-0.13 0 0 0.26 0 0" size="0.06"/></body></body></body></body></worldbody>
  <actuator><motor joint="hip"/><motor joint="knee"/><motor joint="ankle"/></actuator>
  <keyframe><key qpos="0 1.25 0 -0.1 -0.2 0.1"/></keyframe>
</mujoco>"""


def on_ground(spec: mujoco.MjSpec, gains: dict[str, tuple[float, float]]) -> mujoco.MjModel:
    """Adds a floor, and turns each motor into a position servo with the motor's torque limit."""
    spec.option.timestep = 0.005
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1], contype=1)
    for actuator in spec.actuators:
        kp, kv = next(pair for joints, pair in gains.items() if re.search(joints, actuator.target))
        actuator.forcerange, actuator.ctrlrange = actuator.ctrlrange.copy(), [0, 0]
        actuator.set_to_position(kp=kp, kv=kv)
    return spec.compile()


def go2(path: Path = ROBOTS / "go2.xml") -> mujoco.MjModel:
    spec = mujoco.MjSpec.from_file(str(path))
    for key in spec.keys:
        spec.delete(key)
    spec.add_key(qpos=[0, 0, 0.33, 1, 0, 0, 0, *[0, 0.8, -1.5] * 4])
    return on_ground(spec, {"": (35, 0.5)})


def g1(self_collision: bool = False) -> mujoco.MjModel:
    spec = mujoco.MjSpec.from_file(str(ROBOTS / "g1.xml"))
    for geom in spec.geoms:
        geom.contype *= self_collision
    return on_ground(spec, G1_GAINS)


def hand() -> mujoco.MjModel:
    """As in `hand_turn`: palm up, with elliptic cones, and a convex mesh between the fingers."""
    spec = mujoco.MjSpec.from_string("<mujoco/>")
    spec.option.timestep, spec.option.cone = 0.01, mujoco.mjtCone.mjCONE_ELLIPTIC
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    wrist = spec.worldbody.add_frame(quat=[0.454519, 0.541675, -0.541675, 0.454519])
    robot = mujoco.MjSpec.from_file(str(ROBOTS / "allegro.xml"))
    robot.body("palm").quat = [1, 0, 0, 0]
    for actuator in robot.actuators:
        actuator.set_to_position(kp=3, kv=0.1)
    spec.attach(robot, prefix="hand/", frame=wrist)
    angles = np.arange(6) * np.pi / 3
    corners = [(0.045 * np.cos(a), 0.04 * np.sin(a), z) for a in angles for z in (-0.028, 0.028)]
    spec.add_mesh(name="prism", uservert=np.ravel(corners))
    prism = spec.worldbody.add_body()
    prism.add_freejoint()
    prism.add_geom(type=mujoco.mjtGeom.mjGEOM_MESH, meshname="prism", mass=0.1)
    fingers = [*[0, 0.3, 1.2, 0.9] * 3, 1, 0.5, 0.9, 0.7]
    spec.add_key(qpos=[*fingers, 0, -0.01, 0.055, 1, 0, 0, 0])
    return spec.compile()


MODELS: dict[str, Callable[[], mujoco.MjModel]] = {
    "go2": go2,
    "g1": g1,
    "g1_self_collision": lambda: g1(self_collision=True),
    "hopper": lambda: on_ground(mujoco.MjSpec.from_string(HOPPER), {"": (200, 5)}),
    "hand": hand,
}
if VENDORS:  # With its own cylinders, elliptic cones and condim 6.
    MODELS["unitree_go2"] = lambda: go2(Path(str(VENDORS), "go2/go2.xml"))


def height_of(name: str) -> int:
    """The entry of `qpos` that shows a fall."""
    return {"hopper": 1, "hand": 18}.get(name, 2)


def noise_of(name: str, model: mujoco.MjModel) -> list[float]:
    """In radians, for each actuator. To touch itself, G1 swings its arms widely."""
    arms = [re.search("shoulder|elbow", model.actuator(i).name) for i in range(model.nu)]
    return [1.5 if arm and name == "g1_self_collision" else 0.15 for arm in arms]
