"""What importing a mesh gives."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class ImportedMesh:
    """`size_m` is longest side first. `cached` says that an earlier decomposition was reused."""

    name: str
    path: Path
    parts: int
    mass_kg: float
    size_m: tuple[float, float, float]
    cached: bool
