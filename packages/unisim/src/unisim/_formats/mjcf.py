"""Hands an MJCF file to MuJoCo, having refused what would crash it or keep it busy for ever."""

import os
import re
from collections import Counter
from math import prod
from pathlib import Path

import mujoco

from unisim._formats.sources import (
    read_text,
    read_xml,
    references,
    require_few_elements,
    require_same_case,
    tags,
)
from unisim.errors import SourceError

MAX_INCLUDE_DEPTH = 50
MODEL_TAGS = ("include", "model")

_REPEATS = re.compile(r"\s(?:count|nkey)\s*=\s*[\"']([\d\s]{1,40})[\"']")


def read_mjcf(path: Path) -> mujoco.MjSpec:
    texts: dict[Path, str] = {}
    _count_elements((path,), path.parent, texts, 0)
    # MuJoCo goes by the suffix and reads UTF-8 only, so it gets our text under a name it knows.
    # It matches a name in any folder, so the name must be one that no other file has.
    alias = path.with_name("unisim-main-file.xml")
    names = Counter(file.name.lower() for file in texts)
    decoded = {alias.name: texts[path].encode()} | {
        file.name: text.encode()
        for file, text in texts.items()
        if file != path and names[file.name.lower()] == 1 and text.encode() != file.read_bytes()
    }
    try:
        spec = mujoco.MjSpec.from_file(str(alias), include=decoded)
    except ValueError as error:
        if "XML parse error" in str(error):  # which does not say in which file
            for file in texts:
                read_xml(file)
        raise
    for asset in (*spec.meshes, *spec.textures, *spec.hfields) if spec.strippath else ():
        asset.file = re.split(r"[/\\]", asset.file)[-1]  # a scene would forget the setting
    return spec


def locate(value: str, base: Path, referrer: Path) -> Path:
    """Where MuJoCo looks: in `base`, and then beside the file that names it."""
    places = [Path(os.path.normpath(folder / value)) for folder in (base, referrer.parent)]
    return next((place for place in places if place.exists()), places[0])


def _count_elements(
    chain: tuple[Path, ...], home: Path, texts: dict[Path, str], total: int, copies: int = 1
) -> int:
    """`total`, and the elements of the last file of `chain`. Each file's text goes into `texts`."""
    path, scales = chain[-1], [copies]
    if path in chain[:-1] or chain[1 + MAX_INCLUDE_DEPTH :]:
        raise SourceError(
            f"{chain[0]} includes files in a circle, or over {MAX_INCLUDE_DEPTH} deep; remove "
            f"{path.name} from {chain[-2]}"
        )
    if path not in texts:
        texts[path] = read_text(path)
    for tag in tags(texts[path]):
        if tag[1].startswith("/"):
            scales = scales[:-1] if tag[1] == "/replicate" and scales[1:] else scales
            continue
        repeats = max(1, prod(map(int, " ".join(_REPEATS.findall(tag[0])).split())))
        require_few_elements(chain[0], total := total + scales[-1] * repeats)
        if tag[1] == "replicate" and not tag[0].endswith("/>"):
            scales.append(scales[-1] * repeats)
        for _, value, _ in references(tag) if tag[1] in MODEL_TAGS else ():
            require_same_case(file := locate(value, home, path), path)
            if file.is_file() and file.suffix.lower() != ".mjb":
                inner = file.parent if tag[1] == "model" else home
                total = _count_elements((*chain, file), inner, texts, total, scales[-1])
    return total
