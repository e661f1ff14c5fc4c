"""Keep small files as this release stores them, for tests/test_stored_files.py.

Run `python tools/make_stored.py` for each release that raises a format. What is kept stays.
"""

import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[1]
FOLDER = ROOT / "tests" / "stored" / version("unilab")
TINY = """env.num_envs=2 algo.horizon=8 algo.actor_hidden=[4] algo.critic_hidden=[4]
    training.max_env_steps=96 training.keep_checkpoints=1
    eval.episodes=2 eval.env.episode_length_s=0.2"""
RUNS = {
    "ppo": "task=task/hills.yaml",
    "appo": "task=tool_lift env.fixed_model_variants.generate.count=2",
    "sac": "task=g1_track env.commands.motion.params.motion_file=motion.npz algo.atoms=5 "
    "algo.batch_size=8 algo.warmup_steps=8",
}
HILLS = """format: 1
defaults: [walk.yaml]
env:
  scene:
    ground: {terrain: {levels: 2, stairs: {}}}
  observations:
    actor:
      terms: {joint_vel: {history: 2, delay_s: [0, 0.02]}}
  rewards:
    too_fast: {func: my_terms.joint_speed_over, weight: -1e-1, params: {limit: 1}}
  curriculum: {terrain_levels: {}}
"""


def unilab(command: str) -> None:
    subprocess.run([sys.executable, "-B", "-m", "unilab", *command.split()], cwd=FOLDER, check=True)


def main() -> None:
    if FOLDER.exists():
        sys.exit(f"{FOLDER} exists; raise unilab's version first")
    FOLDER.mkdir(parents=True)
    shutil.copy(ROOT / "examples" / "pup.urdf", FOLDER)
    unilab("init pup.urdf --out task")
    (FOLDER / "task" / "hills.yaml").write_text(HILLS)

    frames = np.zeros((10, 36))  # a G1 stands, and raises its left arm
    frames[:, 2], frames[:, 3], frames[:, 22] = 0.79, 1, np.linspace(0, -0.3, 10)
    np.savetxt(FOLDER / "motion.csv", frames, "%g", ",")
    unilab("motion convert motion.csv --fps 30 --quat-order wxyz --joints model")

    for algo, overrides in RUNS.items():
        unilab(f"train algo={algo} {overrides} {TINY} training.run_dir={algo}")


if __name__ == "__main__":
    main()
