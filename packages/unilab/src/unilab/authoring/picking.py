"""Writes the task of `unilab init --task pick`, for a cube or for a folder of objects."""

import glob
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unilab.authoring.templates import filled_template, flow, short
from unilab.base.errors import ConfigError
from unilab.base.globs import find_files, names_of
from unisim import (
    Constant,
    EntityPlan,
    FixedVariantPlan,
    MeshOptions,
    PartPlan,
    PickGuess,
    ScaleError,
    ScenePlan,
    create_backend,
)

_SUFFIXES = (".xml", ".urdf", ".stl", ".obj")


@dataclass(frozen=True)
class Objects:
    """`sizes` and `grips` have a row for each: the whole lengths of its bounds and its handle."""

    glob: str
    scale: float
    names: list[str]
    sizes: NDArray[np.float64]
    grips: NDArray[np.float64]


def find_objects(folder: Path, as_written: str) -> Objects:
    """Model files come before meshes, which may be their parts."""
    if not folder.is_dir():
        raise ConfigError(f"{folder} is not a folder; name one that holds your objects")
    present = {path.suffix.lower() for path in folder.iterdir() if path.is_file()}
    suffixes = [suffix for suffix in _SUFFIXES if suffix in present]
    if not suffixes:
        raise ConfigError(f"{folder} has no {', '.join(_SUFFIXES)} file; name a folder that has")
    if suffixes[:2] in ([".xml", ".urdf"], [".stl", ".obj"]):
        raise ConfigError(f"{folder} has both {' and '.join(suffixes[:2])} files; keep one kind")
    paths, scale = find_files(f"{glob.escape(str(folder))}/*{suffixes[0]}"), 1.0
    try:
        try:
            sizes = _measure(paths, scale)
        except ScaleError as error:
            if error.likely_scale != 0.001:
                raise
            sizes = _measure(paths, scale := 0.001)
    except ScaleError as error:
        raise ConfigError(
            f"{str(error).partition('. ')[0]}. Draw all in metres or all in millimetres, or give "
            "their unit to `unilab tools import --scale` and name the folder that it writes"
        ) from None
    return Objects(f"{glob.escape(as_written)}/*{suffixes[0]}", scale, names_of(paths), *sizes)


def pick_text(
    guess: PickGuess, name: str, source: str, objects: Objects | None
) -> tuple[str, dict[str, str]]:
    """The task's YAML, and the reason for each guess by its topic."""
    reasons, cube = dict(guess.robot.reasons), round(guess.opening_m / 2, 3)
    width, depth, side = 3 * cube, cube, guess.reach_m / 3
    values: dict[str, Any] = {"cube": cube, "handle": "object", "symmetry": {"x": 4, "y": 4}}
    if objects:
        width = max(width, 1.3 * float(objects.sizes.max()))
        depth = max(depth, float(objects.sizes[:, 1].max()))
        reasons["objects"] = _describe(objects, guess.opening_m)
        values = {"glob": objects.glob, "scale": objects.scale, "handle": "object/grasp"}
        values["symmetry"] = {"x": "round", "z": 2}
    width, depth = round(width, 3), round(depth, 3)
    reasons["bin"] = f"{width:g} m wide, to the arm's left, and elsewhere in each episode."
    centre, left = np.array(guess.centre), np.array(guess.left)
    bin_at = centre + left * (side / 4 + 0.71 * (width + 2 * PartPlan.wall) + cube / 2)
    corners = centre - left * side / 4 + [[-side / 2], [side / 2]]
    play = np.abs(left) * cube + np.abs(left[::-1]) * side / 4
    site = guess.robot.entity.sites[0].name
    values |= {
        "description": f"{name} puts {'an object' if objects else 'a cube'} in a bin.",
        "site": site,
        "grip": f"robot/{site}",
        "fingers": guess.fingers,
        "gripper_joints": list(guess.travel),
        "step": short(guess.reach_m / 20),
        "lever": short(guess.reach_m / 3),
        "damping": short(guess.reach_m / 30),
        "near": short(cube * 0.7),
        "far": short(guess.reach_m / 3),
        "lift": short(depth + cube),
        "resting": short(cube / 2),
        "bin_size": [width, width, depth],
        "bin_pos": _metres([*bin_at, depth / 2 + PartPlan.wall]),
        "above": _metres([0, 0, depth / 2 + cube]),
        "column": _metres([width, width, 2 * (depth + cube)]),
        "bin_x": _metres([-play[0], play[0]]),
        "bin_y": _metres([-play[1], play[1]]),
        "object_pos": _metres([*centre, cube / 2]),
        "x": _metres(corners[:, 0]),
        "y": _metres(corners[:, 1]),
        "reach": short(guess.reach_m),
        "centre": _metres([*(centre + left * side / 4), side / 3]),
        "distance": short(1.3 * guess.reach_m),
        "azimuth": round(float(np.degrees(np.arctan2(*left[::-1]))) + 70),
    }
    blocks = {"gripper": _gripper_actions(guess)}
    if guess.armature:
        reasons["fingers"] = "The file gives them too little rotor inertia, so they would shake."
        added = {"add": [max(guess.armature.values())] * 2}
        params = {"joints": list(guess.armature), "armature": added}
        event = {"func": "randomize_joints", "mode": "startup", "params": params}
        blocks["rotors"] = flow(event)
    if objects:
        blocks["catalog"] = "fixed_model_variants:"
        blocks["catalog_entity"] = "entity: object"
        blocks["handle_size"] = flow(
            {"func": "site_size", "params": {"entity": "object", "site": "grasp"}}
        )
    return filled_template("pick", guess.robot, source, values, blocks, reasons), reasons


def _measure(paths: list[Path], scale: float) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    each = np.arange(len(paths), dtype=np.int32)
    catalog = FixedVariantPlan(
        "object", tuple(names_of(paths)), tuple(paths), each, MeshOptions(scale)
    )
    plan = ScenePlan(len(paths), (EntityPlan("object", None),), variants=catalog)
    with create_backend("mujoco", plan, {"threads": 1}) as backend:
        layout = backend.layout.entities["object"]
        sites = {site.name: site.column for site in layout.sites}
        if "grasp" not in sites or "bounds" not in sites:
            raise ConfigError(
                f"{layout.lacking.get('grasp', paths[0].name)} is not one free rigid body; give it "
                "a <freejoint/> and no other joint, or take it out of the folder"
            )
        sizes = 2 * backend.get_constant(Constant.SITE_SIZE)
        return sizes[:, sites["bounds"]], sizes[:, sites["grasp"]]


def _describe(objects: Objects, opening: float) -> str:
    is_wide = objects.grips[:, 1:].min(1) > 0.9 * opening
    if is_wide.all():
        raise ConfigError(
            f"the gripper opens to {opening:.3f} m, and the thinnest object is "
            f"{objects.grips[:, 1:].min():.3f} m thick; check their unit, or name smaller ones"
        )
    unit = "metres" if objects.scale == 1 else "millimetres"
    text = f"{len(objects.names)} files in {unit}, up to {objects.sizes.max():.3f} m long."
    if wide := [name for name, each in zip(objects.names, is_wide, strict=True) if each]:
        text += f" {len(wide)} are too thick for the gripper, such as {wide[0]}."
    return text


def _gripper_actions(guess: PickGuess) -> str:
    """Motors with the same travel share one number, which closes them as it goes negative."""
    centres: dict[float, dict[str, float]] = defaultdict(dict)
    for joint, (closed, opened) in guess.travel.items():
        centres[round((opened - closed) / 2, 4)][joint] = round((opened + closed) / 2, 4)
    return "\n".join(
        f"gripper{number or ''}:\n  func: joint_position\n  params:\n"
        f"    joints: {flow(list(centre))}\n"
        f"    centre: {flow(centre)}\n    scale: {scale}\n    shared: true\n    clip: 1"
        for number, (scale, centre) in enumerate(centres.items())
    )


def _metres(values: Any) -> list[float]:
    return [round(float(value), 3) + 0.0 for value in values]
