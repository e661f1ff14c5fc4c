"""Trains for a long time, and prints the resident memory of all of the training's processes.

    tools/run python tools/soak.py task=cartpole algo=sac env.num_envs=4 algo.batch_size=16

Minutes count from the first iteration. It fails if memory grows by over 2% after a fifth of them.
Linux only.
"""

import argparse
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def resident_mb(pid: int) -> float:
    """Of a process and its descendants."""
    folder = Path(f"/proc/{pid}")
    children = " ".join(path.read_text() for path in folder.glob("task/*/children")).split()
    own = re.findall(r"VmRSS:\s*(\d+)", (folder / "status").read_text())
    return sum(map(int, own)) / 1024 + sum(resident_mb(int(child)) for child in children)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("--minutes", type=int, default=30)
    args, sizes = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as run:
        endless = ["training.max_env_steps=1e12", "training.checkpoint_interval_s=2"]
        train = ["train", *endless, *args.overrides, f"training.run_dir={run}"]
        metrics = Path(run, "metrics.jsonl")
        with subprocess.Popen([sys.executable, "-m", "unilab", *train]) as process:
            try:
                while process.poll() is None and not (metrics.exists() and metrics.stat().st_size):
                    time.sleep(1)
                print("minute  iterations  resident_mb")
                for minute in range(1, args.minutes + 1):
                    if process.poll() is None:
                        time.sleep(60)
                    if process.poll() is not None:
                        return 1
                    sizes.append(resident_mb(process.pid))
                    iterations = metrics.read_bytes().count(b"\n")
                    print(f"{minute:6}  {iterations:10}  {sizes[-1]:11.1f}", flush=True)
            finally:
                process.terminate()
    return int(sizes[-1] > 1.02 * sizes[len(sizes) // 5])


if __name__ == "__main__":
    sys.exit(main())
