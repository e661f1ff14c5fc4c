"""Copies model files together with their includes, meshes and textures."""

import html
import os
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from unisim._formats.mjcf import MODEL_TAGS, locate
from unisim._formats.sources import is_mesh, is_urdf, read_text, references, tags
from unisim._formats.urdf_meshes import MeshFinder
from unisim._formats.urdf_tree import parse_urdf


def bundle(sources: Sequence[Path], folder: Path) -> list[Path]:
    sources = [_normal(source) for source in sources]
    files: dict[Path, str | None] = {}  # with its new text, if it cannot be copied as it is
    folders: set[Path] = set()
    for source in sources:
        files[source] = None
        if is_mesh(source):
            continue
        if is_urdf(source):
            _collect_urdf(source, files)
        else:
            _Model(source).collect(files, folders)
    # Keeping the files' places relative to each other keeps every relative path in them true.
    top = os.path.commonpath([*(path.parent for path in files), *folders])
    for path in folders:
        (folder / path.relative_to(top)).mkdir(parents=True, exist_ok=True)
    for path, text in files.items():
        copy = folder / path.relative_to(top)
        copy.parent.mkdir(parents=True, exist_ok=True)
        if text is None:
            shutil.copyfile(path, copy)
        else:
            copy.write_text(text, encoding="utf-8")
    return [folder / source.relative_to(top) for source in sources]


def _collect_urdf(path: Path, files: dict[Path, str | None]) -> None:
    """The copy names each mesh by its path from the URDF, which is where it is sought first."""
    text, finder = read_text(path), MeshFinder(path, parse_urdf(path, []))
    for tag, attribute, value, (start, stop) in reversed(list(_references(text))):
        found = finder.find(value) if (tag, attribute) == ("mesh", "filename") else None
        if found is not None:
            files.setdefault(found, None)
            relative = html.escape(os.path.relpath(found, path.parent))
            files[path] = text = text[:start] + relative + text[stop:]


class _Model:
    """One MJCF file with the files that it includes, which share its asset folders."""

    def __init__(self, main: Path) -> None:
        self._home = main.parent
        self._texts: dict[Path, str] = {}
        self._asset_folders: dict[str, Path] = {}
        self._read(main)

    def collect(self, files: dict[Path, str | None], folders: set[Path]) -> None:
        folders.update(path for path in self._asset_folders.values() if path.is_dir())
        for path, text in self._texts.items():
            edits = []
            for tag, attribute, value, span in _references(text):
                base = self._home if attribute.endswith("dir") else self._base(tag)
                target = locate(value, base, path)
                if not target.exists():  # as under `strippath`
                    target = locate(Path(value).name, base, path)
                if Path(value).is_absolute():
                    edits.append((span, html.escape(os.path.relpath(value, base))))
                if tag == "model" and target not in files and target.is_file():
                    _Model(target).collect(files, folders)
                elif target.is_file():  # a visual mesh may be missing
                    files.setdefault(target, None)
            for (start, stop), relative in reversed(edits):
                text = text[:start] + relative + text[stop:]
            files[path] = text if edits else None

    def _read(self, path: Path) -> None:
        self._texts[path] = read_text(path)
        for tag, attribute, value, _ in _references(self._texts[path]):
            if attribute.endswith("dir"):
                self._asset_folders[attribute] = _normal(self._home / value)
            elif tag == "include" and (found := locate(value, self._home, path)) not in self._texts:
                self._read(found)

    def _base(self, tag: str) -> Path:
        if tag in MODEL_TAGS:
            return self._home
        own = self._asset_folders.get("texturedir" if tag == "texture" else "meshdir")
        return own or self._asset_folders.get("assetdir", self._home)


def _references(text: str) -> Iterator[tuple[str, str, str, tuple[int, int]]]:
    return ((tag[1], *reference) for tag in tags(text) for reference in references(tag))


def _normal(path: Path) -> Path:
    return Path(os.path.normpath(path.absolute()))
