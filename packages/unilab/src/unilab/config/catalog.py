"""Lists a catalog's glob or generated set as entries. It looks at file names only."""

import glob
import logging
import os
import re
import shutil
import tempfile
import unicodedata
from pathlib import Path

from unilab.base.config_materialization import materialize
from unilab.base.env_config import EnvCfg
from unilab.base.errors import ConfigError
from unilab.base.variants import MAX_VARIANTS, FixedModelVariantsCfg, GenerateCfg, MeshCfg
from unilab.tasks import generators

_KEY = "env.fixed_model_variants"

_log = logging.getLogger("unilab")


def cache_folder() -> Path:
    """UNILAB_CACHE_DIR, or else the user's cache. All that it holds can be made again."""
    if chosen := os.environ.get("UNILAB_CACHE_DIR"):
        return Path(chosen).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "unilab"


def with_listed_catalog(env: EnvCfg) -> EnvCfg:
    catalog = env.fixed_model_variants
    if catalog is None or catalog.variants:
        return env
    paths = _generated(catalog.generate) if catalog.generate else find_files(catalog.glob or "")
    if catalog.mesh != MeshCfg() and all(path.suffix.lower() == ".xml" for path in paths):
        _log.warning(f"{_KEY}.mesh is not used: it is for bare meshes, and these are all MJCF")
    listed = dict(catalog) | {"variants": entries_of(paths), "glob": None, "generate": None}
    return env.model_copy(
        update={"fixed_model_variants": materialize(FixedModelVariantsCfg, listed, _KEY)}
    )


def entries_of(paths: list[Path]) -> list[dict[str, str]]:
    """Each file is named by its stem. Where stems repeat, as in `*/model.xml`, with its folder."""
    names = [path.stem for path in paths]
    if len(set(names)) < len(names):
        top = os.path.commonpath([path.parent for path in paths])
        names = [path.relative_to(top).with_suffix("").as_posix() for path in paths]
    names = [unicodedata.normalize("NFC", name) for name in names]  # as typed, not as macOS stores
    return [{"name": n, "source_model_file": str(p)} for n, p in zip(names, paths, strict=True)]


def find_files(pattern: str) -> list[Path]:
    """The files that match, with numbers in natural order. A suffix matches in either case."""
    suffix = Path(pattern).suffix if re.fullmatch(r"\.\w+", Path(pattern).suffix) else ""
    any_case = "".join(f"[{letter.lower()}{letter.upper()}]" for letter in suffix)
    stem = pattern.removesuffix(suffix)
    brackets_as_text = re.sub(r"\[\[\]|\[", "[[]", stem)
    for candidate in (stem, brackets_as_text):
        _require_no_circle(candidate)
        files = []
        for match in glob.iglob(candidate + any_case, recursive=True):  # noqa: PTH207 (absolute)
            if Path(match).is_file():
                files.append(Path(match))
            if len(files) > MAX_VARIANTS:
                raise ConfigError(f"{pattern} matches more than {MAX_VARIANTS:,} files; narrow it")
        if files:
            return sorted(
                files, key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(20), str(path))
            )
    raise ConfigError(f"the glob {pattern} matches no file; write it like tools/*.xml")


def _require_no_circle(pattern: str) -> None:
    """`**` follows links, and would follow a circle of them almost for ever."""
    top, deep, _ = pattern.partition("**")
    for folder in map(Path, glob.iglob(top + "**/", recursive=True) if deep else ()):  # noqa: PTH207
        if folder.is_symlink() and any(map(folder.samefile, folder.parents)):
            raise ConfigError(f"{folder} links to a folder above it; remove it, or do without **")


def _generated(cfg: GenerateCfg) -> list[Path]:
    parent = cache_folder() / "generated"
    folder = parent / f"{cfg.kind}-count{cfg.count}-seed{cfg.seed}-v{generators.VERSION}"
    if len(list(folder.glob("*.xml"))) != cfg.count:
        try:
            parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=parent) as scratch:
                generators.generate(cfg.kind, cfg.count, cfg.seed, Path(scratch) / "set")
                if len(list(folder.glob("*.xml"))) != cfg.count:  # else another process was faster
                    shutil.rmtree(folder, ignore_errors=True)
                    (Path(scratch) / "set").rename(folder)
        except OSError as error:
            raise ConfigError(
                f"cannot write generated {cfg.kind} to {parent}: {error.strerror}; "
                "set UNILAB_CACHE_DIR to a folder that can be written"
            ) from error
    return sorted(folder.glob("*.xml"), key=lambda path: int(path.stem.rpartition("_")[2]))
