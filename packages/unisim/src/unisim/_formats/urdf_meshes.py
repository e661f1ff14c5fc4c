"""Finds the mesh files that a URDF names, without ROS."""

import os
import re
from pathlib import Path
from urllib.parse import unquote
from xml.etree.ElementTree import Element

from unisim._formats.sources import MESH_SUFFIXES, in_any_case, is_mesh

_IN_PACKAGE = re.compile(r"(?:(?:package|model)://([^/]+)|(?:file://)?\$\(find ([^)]+)\))/+(.*)")
_LEVELS_UP = 3


def _package_of(filename: str) -> str:
    found = _IN_PACKAGE.fullmatch(filename.strip().replace("\\", "/"))
    return found[1] or found[2] if found else ""


class MeshFinder:
    """Attributes:
    borrowed: of several packages, those whose meshes were found in no folder of their name.
    """

    def __init__(self, urdf: Path, robot: Element) -> None:
        self._home = Path(os.path.normpath(urdf.absolute().parent))
        self._near = [self._home, *self._home.parents[:_LEVELS_UP]]
        self._meshdirs = [
            self._home / tag.attrib["meshdir"] for tag in robot.findall("mujoco/compiler[@meshdir]")
        ]
        self._packages = {_package_of(mesh.get("filename", "")) for mesh in robot.iter("mesh")} - {
            ""
        }
        self.borrowed: dict[str, None] = {}

    def places(self, filename: str) -> list[Path]:
        """Where the file may be, the likeliest place first."""
        name = filename.strip().replace("\\", "/")
        if found := _IN_PACKAGE.fullmatch(name):
            folders, name = self._package_folders(found[1] or found[2]), found[3]
        else:
            folders = [self._home, *self._meshdirs, self._home.parent]
            name = name.removeprefix("file://")
        places = [folder / each for each in (name, unquote(name)) for folder in folders]
        places += [folder / Path(name).name for folder in self._meshdirs]
        return list(dict.fromkeys(Path(os.path.normpath(place)) for place in places))

    def find(self, filename: str) -> Path | None:
        """An OBJ or STL file stands in for one of the same name in any other format."""
        for place in self.places(filename):
            stand_ins = () if is_mesh(place) else MESH_SUFFIXES
            for name in (*(place.stem + suffix for suffix in stand_ins), place.name):
                if (found := in_any_case(place.parent / name)) and found.is_file():
                    package = _package_of(filename)
                    if package and len(self._packages) > 1 and package not in place.parts:
                        self.borrowed[package] = None
                    return found
        return None

    def _package_folders(self, package: str) -> list[Path]:
        """The package that holds the URDF, those that ROS knows, a neighbour, or a renamed one."""
        known = [
            Path(entry, inside)
            for variable, inside in (("ROS_PACKAGE_PATH", ""), ("AMENT_PREFIX_PATH", "share"))
            for entry in os.environ.get(variable, "").split(os.pathsep)
            if entry
        ]
        return [
            *(each for each in (self._home, *self._home.parents, *known) if each.name == package),
            *(folder / package for folder in (*known, *self._near)),
            *self._near[:-1],
        ]
