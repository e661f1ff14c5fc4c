"""Writes an item as MJCF with one OBJ file per part. The same item gives the same bytes."""

from collections.abc import Iterable
from pathlib import Path
from xml.etree import ElementTree

from unilab.tasks.generators.solids import Item, Solid


def write_item(item: Item, name: str, folder: Path) -> Path:
    """Write `name`.xml, after the meshes that it refers to, and return its path."""
    model = ElementTree.Element("mujoco", model=name)
    assets = ElementTree.SubElement(model, "asset")
    body = ElementTree.SubElement(ElementTree.SubElement(model, "worldbody"), "body", name="root")
    ElementTree.SubElement(body, "freejoint", name="root")
    for part in item.parts:
        mesh = f"{name}_{part.name}"
        (folder / f"{mesh}.obj").write_bytes(_obj(part.solid).encode())
        ElementTree.SubElement(assets, "mesh", name=mesh, file=f"{mesh}.obj")
        ElementTree.SubElement(
            body,
            "geom",
            name=part.name,
            type="mesh",
            mesh=mesh,
            density=_numbers([part.density]),
            friction=_numbers([item.friction]),
            rgba=_numbers([*part.rgb, 1.0]),
        )
    pos, size = _numbers(item.grasp.centre), _numbers(item.grasp.half_extents)
    ElementTree.SubElement(body, "site", name="grasp", type="box", pos=pos, size=size, group="4")
    ElementTree.indent(model)
    path = folder / f"{name}.xml"
    path.write_bytes(ElementTree.tostring(model) + b"\n")
    return path


def _obj(solid: Solid) -> str:
    lines = [f"v {_numbers(vertex)}\n" for vertex in solid.vertices.tolist()]
    lines += [f"f {a} {b} {c}\n" for a, b, c in (solid.faces + 1).tolist()]
    return "".join(lines)


def _numbers(values: Iterable[float]) -> str:
    return " ".join(f"{value:.7g}" for value in values)
