"""Remake the policies that `unilab demo` plays.

python tools/make_demos.py             train every built-in task, and pack it
python tools/make_demos.py RUN [RUN…]  pack these runs of built-in tasks
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from unilab.base.errors import UnilabError
from unilab.config.builtin import DEMOS, built_in_tasks
from unilab.runs.run_folder import RunFolder
from unilab.viewing.demos import pack_demo

TEACHERS = {"go2_depth": "go2_course"}
SMALL_STUDENT = ("algo.actor_hidden=[128,64]", "algo.memory_units=64")  # to keep the wheel small


def train(task: str, folder: Path) -> Path:
    arguments = ["train", f"task={task}", f"training.run_dir={folder / task}"]
    if task in TEACHERS:
        arguments += [f"algo.teacher={folder / TEACHERS[task]}", *SMALL_STUDENT]
    subprocess.run([sys.executable, "-m", "unilab", *arguments], check=True)
    return folder / task


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("runs", nargs="*", type=Path, metavar="RUN")
    runs = parser.parse_args().runs
    with tempfile.TemporaryDirectory() as scratch:
        for run in runs or (train(task, Path(scratch)) for task in built_in_tasks()):
            try:
                path = pack_demo(RunFolder.open(run), DEMOS)
            except UnilabError as error:
                sys.exit(f"error: {error}")
            print(f"{path} ({path.stat().st_size / 1000:.0f} kB)")


if __name__ == "__main__":
    main()
