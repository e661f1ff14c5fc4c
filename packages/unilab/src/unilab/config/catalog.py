"""Lists a catalog's glob or generated set as entries. It looks at file names only."""

import logging
import os
import shutil
import tempfile
from pathlib import Path

from unilab.base.config_materialization import materialize
from unilab.base.env_config import EnvCfg
from unilab.base.errors import ConfigError
from unilab.base.globs import find_files, names_of
from unilab.base.variants import FixedModelVariantsCfg, GenerateCfg, MeshCfg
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
    named = zip(names_of(paths), paths, strict=True)
    return [{"name": name, "source_model_file": str(path)} for name, path in named]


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
