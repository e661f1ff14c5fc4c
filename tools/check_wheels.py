"""Check that the wheels in a folder are whole: unpacked alone, they train in an empty folder.

The dependencies come from the running environment. `nox -s slow` also installs into clean ones.
"""

import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

PACKAGES = Path(__file__).resolve().parent.parent / "packages"


def require_whole(source: Path, site: Path) -> None:
    """Every file under a package's `source` is in `site`, where its wheel was unpacked."""
    for path in source.rglob("*"):
        is_ours = path.is_file() and "__pycache__" not in path.parts
        if is_ours and not (site / path.relative_to(source)).is_file():
            sys.exit(f"{path} is in no wheel")


def main(dist: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        site, empty = Path(scratch, "site"), Path(scratch, "empty")
        empty.mkdir()
        for wheel in dist.glob("*.whl"):
            with zipfile.ZipFile(wheel) as archive:
                archive.extractall(site)
        for source in PACKAGES.glob("*/src"):
            require_whole(source, site)
        short = ["env.num_envs=16", "training.max_env_steps=500", "eval.episodes=2"]
        short.append("sim.options.executor=vector")  # which needs the core that the sdist built
        environment = {**os.environ, "PYTHONPATH": str(site), "UNILAB_KERNEL": "baseline"}
        command = [sys.executable, "-m", "unilab", "train", *short]
        subprocess.run(command, cwd=empty, env=environment, check=True)
        if (left := [path.name for path in empty.iterdir()]) != ["runs"]:
            sys.exit(f"training left {left} in the working folder")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
