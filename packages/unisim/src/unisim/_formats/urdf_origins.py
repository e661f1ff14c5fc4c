"""A URDF's <origin>, as a 4 by 4 transform."""

from math import atan2, cos, hypot, sin
from xml.etree.ElementTree import Element, SubElement

import mujoco
import numpy as np
from numpy.typing import NDArray

from unisim._geometry.meshes import quat_to_matrix


def read_origin(part: Element) -> NDArray[np.float64]:
    origin = next(iter(part.findall("origin")), Element("origin"))
    quat, pose = np.zeros(4), np.eye(4)
    if "quat_xyzw" in origin.attrib:
        quat = np.roll(numbers_in(origin.attrib["quat_xyzw"]), 1)
        mujoco.mju_normalize4(quat)
    else:
        mujoco.mju_euler2Quat(quat, numbers_in(origin.get("rpy", "0 0 0")), "XYZ")
    pose[:3, :3], pose[:3, 3] = quat_to_matrix(quat), numbers_in(origin.get("xyz", "0 0 0"))
    return pose


def write_origin(part: Element, pose: NDArray[np.float64]) -> None:
    """The roll is found after the yaw, so it is right at a pitch of 90 degrees too."""
    yaw, pitch = atan2(pose[1, 0], pose[0, 0]), atan2(-pose[2, 0], hypot(*pose[:2, 0]))
    unyawed = cos(yaw) * pose[1] - sin(yaw) * pose[0]
    values = {"xyz": pose[:3, 3].tolist(), "rpy": (atan2(-unyawed[2], unyawed[1]), pitch, yaw)}
    part[:] = [child for child in part if child.tag != "origin"]
    SubElement(part, "origin", {key: " ".join(map(repr, each)) for key, each in values.items()})


def numbers_in(text: str) -> NDArray[np.float64]:
    return np.array(text.split(), float)
