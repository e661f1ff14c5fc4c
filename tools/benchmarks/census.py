"""Which of some MJCF files run in lanes, how exactly, and how fast against `mujoco.batch`.

    tools/run python tools/benchmarks/census.py FILE...

64 worlds on one thread start at the file's first keyframe, or else at `qpos0`, and get controls
around that one's, with a deviation of a tenth of their range. Both engines take each call of 4
steps from the same state. The error is the largest difference in a world's `qvel` from MuJoCo with
its solver run to convergence. The speed is against the file as it is written.
"""

import argparse
import copy
from pathlib import Path
from time import process_time
from typing import Any

import mujoco
import mujoco.batch
import numpy as np
from report import cpu_name, table

from mjbatch import Batch

WORLDS, CALLS, SUBSTEPS = 64, 50, 4
STATE = ("qpos", "qvel", "act", "ctrl", "qacc_warmstart")


def converged(model: mujoco.MjModel) -> mujoco.MjModel:
    model = copy.copy(model)
    model.opt.solver, model.opt.tolerance = mujoco.mjtSolver.mjSOL_NEWTON, 1e-8
    model.opt.iterations, model.opt.ls_iterations = 100, 50
    return model


def seconds_from(leader: Batch, batch: Any) -> float:
    for field in STATE:
        batch.bind(field)[:] = leader.bind(field)
    began = process_time()
    batch.step(nstep=SUBSTEPS)
    return process_time() - began


def compare(model: mujoco.MjModel, ours: Batch) -> tuple[float, float, float]:
    """The speed-up, the median error, and its 95th percentile."""
    leader, peer = Batch(converged(model), WORLDS, "exact", 1), mujoco.batch.Batch(model, WORLDS, 1)
    for batch in (leader, ours, peer):
        batch.reset(keyframe=0 if model.nkey else -1)
    rng, usual = np.random.default_rng(0), leader.bind("ctrl").copy()
    spans = np.where(model.actuator_ctrllimited, np.ptp(model.actuator_ctrlrange, axis=1), 2)
    seconds, errors = np.zeros(2), []
    for _ in range(CALLS):
        leader.bind("ctrl")[:] = rng.normal(usual, spans / 10)
        seconds += seconds_from(leader, peer), seconds_from(leader, ours)
        leader.step(nstep=SUBSTEPS)
        errors.append(np.abs(ours.bind("qvel") - leader.bind("qvel")).max(axis=1, initial=0))
    return seconds[0] / seconds[1], np.median(errors), np.quantile(errors, 0.95)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("files", nargs="+", type=Path)
    mujoco.set_mju_user_warning(lambda text: None)
    rows, speeds = [["File", "Speed", "Median error", "95th percentile"]], []
    for path in (files := parser.parse_args().files):
        model = mujoco.MjModel.from_xml_path(str(path.resolve()))
        ours, name = Batch(model, WORLDS, "auto", 1), f"{path.parent.name}/{path.name}"
        if ours.executor != "vector":
            rows.append([name, ours.executor_reason, "", ""])
            continue
        speed, *errors = compare(model, ours)
        speeds.append(speed)
        rows.append([name, f"{speed:.1f}×", *(f"{error:.0e}" for error in errors)])
    print(cpu_name(), table(rows), f"{len(speeds)} of {len(files)} run in lanes", sep="\n")
    if speeds:
        print(f"at a median of {np.median(speeds):.1f} times, and at least {min(speeds):.1f}")


if __name__ == "__main__":
    main()
