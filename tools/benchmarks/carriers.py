"""ADR-0019's three set-ups under a CUDA learner: the CPU carrier, and CUDA without and with MPS.

    tools/run python tools/benchmarks/carriers.py [key=value ...]

It needs an NVIDIA GPU. Each set-up is one short `unilab train algo=sac`, rated on its second half.
The MPS set-up starts a daemon of its own, in a private folder, and stops it afterwards; the other
two are kept away from any daemon that is already running.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path

from unilab.process_context import CUDA_LEARNER_CPU_CARRIER_OPT_IN

CONTROL = "nvidia-cuda-mps-control"
COMMON = [
    "algo=sac",
    "training.device=cuda",
    "env.num_envs=2048",
    "training.max_env_steps=3000000",
    "eval.episodes=1",
]
SET_UPS = {
    "CPU carrier": "training.collector_tensor_device=cpu",
    "CUDA carrier": "training.collector_tensor_device=cuda",
    "CUDA carrier with MPS": "training.cuda_process_sharing=mps",
}


@contextmanager
def mps_daemon(environment: Mapping[str, str]) -> Iterator[None]:
    subprocess.run([CONTROL, "-d"], env=environment, check=True)
    try:
        yield
    finally:
        subprocess.run([CONTROL], input=b"quit\n", env=environment, check=False)


def steps_per_s(overrides: Sequence[str], with_mps: bool) -> float:
    with tempfile.TemporaryDirectory() as folder:
        private = {"CUDA_MPS_PIPE_DIRECTORY": folder, "CUDA_MPS_LOG_DIRECTORY": folder}
        environment = os.environ | private | {CUDA_LEARNER_CPU_CARRIER_OPT_IN: "1"}
        command = [sys.executable, "-m", "unilab", "train", f"training.run_dir={folder}/run"]
        with mps_daemon(environment) if with_mps else nullcontext():
            result = subprocess.run([*command, *overrides], env=environment, stdout=sys.stderr)
        if result.returncode:
            sys.exit(result.returncode)
        lines = Path(folder, "run", "metrics.jsonl").read_text().splitlines()
    middle, last = json.loads(lines[len(lines) // 2]), json.loads(lines[-1])
    steps, seconds = (last[key] - middle[key] for key in ("env_steps", "training_s"))
    return float(steps / seconds)


def main(overrides: Sequence[str]) -> None:
    rates: list[float] = []
    for label, key in SET_UPS.items():
        if "MPS" in label and not shutil.which(CONTROL):
            print(f"{label:<24}not run: {CONTROL} is not installed")
            continue
        rates.append(steps_per_s([*COMMON, *overrides, key], "MPS" in label))
        print(f"{label:<24}{rates[-1]:>10,.0f} steps/s{rates[-1] / rates[0]:>7.2f} ×", flush=True)


if __name__ == "__main__":
    if {"-h", "--help"} & set(sys.argv):
        print(__doc__)
    else:
        main(sys.argv[1:])
