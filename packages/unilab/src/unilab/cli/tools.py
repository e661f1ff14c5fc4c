"""Make tools for a catalog: import your own meshes, or generate a seeded set.

examples:
  unilab tools import cad/ --out tools --scale 0.001
  unilab tools generate --out tools --count 60 --seed 1
"""

import glob
import logging
import shlex
import shutil
from argparse import ArgumentParser, Namespace
from pathlib import Path

from unilab.base.errors import ConfigError
from unilab.cli.arguments import between
from unilab.cli.report import table

_log = logging.getLogger("unilab")


def add_arguments(parser: ArgumentParser) -> None:
    jobs = parser.add_subparsers(dest="job", required=True)
    importer = jobs.add_parser("import", help="split OBJ and STL meshes into convex parts, as MJCF")
    add = importer.add_argument
    add("meshes", nargs="+", type=Path, metavar="MESH", help="a file, a folder of them, or a glob")
    add("--out", type=Path, default=Path("tools"), help="the folder to write (default: tools)")
    add("--scale", type=between(1e-9, 1e9), default=1.0, help="metres per unit (default: 1)")
    add("--density", type=between(1e-3, 1e6), default=600.0, help="kg/m³ (default: 600)")
    add("--threshold", type=between(0.01, 1.0), default=0.05, help="lower gives a closer fit")

    add = jobs.add_parser("generate", help="write a seeded set of tools or objects").add_argument
    add("--out", type=Path, default=Path("tools"), help="the folder to write (default: tools)")
    add("--kind", choices=["tools", "objects"], default="tools", help="objects are for hand_turn")
    add("--count", type=between(1, 100_000), default=600, help="default: 600")
    add("--seed", type=between(0, 2**32 - 1), default=0, help="another seed gives unseen shapes")


def run(args: Namespace) -> None:
    (_import if args.job == "import" else _generate)(args)
    task = "hand_turn" if args.job == "generate" and args.kind == "objects" else "tool_lift"
    catalog = f"env.fixed_model_variants.glob={Path(glob.escape(str(args.out)), '*.xml')}"
    _log.info(f"Train on them: unilab train task={task} {shlex.quote(catalog)}")


def _generate(args: Namespace) -> None:
    from unilab.base.files import writing
    from unilab.tasks.generators import generate

    if args.out.exists() and (not args.out.is_dir() or any(args.out.iterdir())):
        raise ConfigError(f"{args.out} is not an empty folder; choose another with --out")
    with writing(args.out):  # a part of a set would pass for a catalog, so none appears
        (scratch := args.out / ".partial").mkdir(parents=True)
        try:
            paths = generate(args.kind, args.count, args.seed, scratch)
            for file in list(scratch.iterdir()):
                file.rename(args.out / file.name)
        finally:
            shutil.rmtree(scratch)
    print(f"Wrote {len(paths)} {args.kind} to {args.out}")


def _import(args: Namespace) -> None:
    from unilab.base.globs import find_files
    from unilab.base.progress import progress_bar
    from unilab.config.catalog import cache_folder
    from unisim import MeshOptions, SourceError, import_meshes

    sources: list[Path] = []
    for given in args.meshes:
        if not given.exists() and not set(str(given)) & set("*?["):
            raise ConfigError(f"{given} does not exist; name a mesh, a folder of them, or a glob")
        if not given.is_dir():
            sources += [given] if given.is_file() else find_files(str(given))
            continue
        found = [p for p in sorted(given.glob("[!.]*")) if p.suffix.lower() in (".obj", ".stl")]
        if not found:
            raise ConfigError(f"{given} holds no .obj or .stl file")
        sources += found
    done: list[object] = []
    with progress_bar("Importing", len(sources), unit="meshes") as bar:

        def count(mesh: object) -> None:
            done.append(mesh)
            bar.update()

        mesh, cache = MeshOptions(args.scale, args.density), cache_folder() / "decomposed"
        try:
            meshes = import_meshes(sources, args.out, cache, mesh, args.threshold, count)
        except SourceError as error:  # which names the catalog's key, not this command's option
            if done:
                _log.warning(f"only {len(done)} of the {len(sources)} meshes are in {args.out}")
            raise ConfigError(str(error).replace(" mesh.scale ", " --scale ")) from error
    rows = [
        (
            m.path,
            m.parts,
            m.mass_kg,
            " x ".join(f"{side:.3f}" for side in m.size_m),
            "yes" * m.cached,
        )
        for m in meshes
    ]
    print(table([("file", "parts", "mass_kg", "size_m", "cached"), *rows]))
