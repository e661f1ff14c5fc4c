"""Jobs that must open a model. Each takes and returns plain data, and loads the engine lazily."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from unisim.plan import Base, MeshOptions, ScenePlan
from unisim.reports import Difference, ImportedMesh, ModelReport, PickGuess, RobotGuess
from unisim.rig import Rig, RigPlan


def bundle_sources(sources: Sequence[Path], folder: Path) -> list[Path]:
    """Copy model files into `folder` with all that they refer to, and return the copies' paths.

    The copies refer only to each other, by relative paths, so `folder` can be moved.
    """
    from unisim._formats.bundle import bundle

    return bundle(sources, folder)


def compare_with_files(
    plan: ScenePlan, joint_pos: Mapping[str, Mapping[str, Any]] | None = None, variants: int = 1
) -> tuple[Difference, ...]:
    """Each way in which an entity of the scene is not what MuJoCo alone makes of its file.

    `joint_pos` has each entity's starting pose, to hold against its keyframe. Of a catalog, only
    the first `variants` are compared.
    """
    from unisim._fidelity.compare import compare

    return compare(plan, joint_pos or {}, variants)


def import_meshes(
    sources: Sequence[Path],
    folder: Path,
    cache: Path,
    mesh: MeshOptions = MeshOptions(),  # noqa: B008 (frozen)
    threshold: float = 0.05,
    on_imported: Callable[[ImportedMesh], None] | None = None,
) -> list[ImportedMesh]:
    """Write `folder/<stem>.xml` for each OBJ or STL file, with concave shapes in convex parts.

    `threshold` is CoACD's tolerance of concavity: lower gives more parts and a closer fit.
    """
    from unisim._formats import mesh_import

    return mesh_import.import_meshes(sources, folder, cache, mesh, threshold, on_imported)


def inspect_model(source: Path, base: Base | None = None) -> ModelReport:
    """Describe a model file. One that cannot be used at all raises a `SourceError`."""
    from unisim._robots.inspection import inspect

    return inspect(source, base)


def guess_robot(source: Path, base: Base | None = None) -> RobotGuess:
    """Guess a robot's limbs, pose and gains from its shape and masses. Its z axis must be up."""
    from unisim._robots.guessing import guess

    return guess(source, base)


def guess_picking(source: Path) -> PickGuess:
    """Find an arm's gripper, and where it can pick things up. Its z axis must be up."""
    from unisim._robots.picking import guess_picking

    return guess_picking(source)


def open_rig(plan: RigPlan) -> Rig:
    """A robot's file in plain MuJoCo, for trying a policy on."""
    from unisim._mujoco.rig import MujocoRig

    return MujocoRig(plan)


def menagerie_model(name: str) -> Path:
    """The file of a robot in MuJoCo Menagerie, which is downloaded on first use."""
    from unisim._robots.menagerie import locate

    return locate(name)
