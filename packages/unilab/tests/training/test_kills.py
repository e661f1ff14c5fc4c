"""SIGKILL at seeded moments of every phase of a run, again and again."""

import json
import random
import signal
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from doomed import Moment, run_until
from processes import UNILAB, children_of, is_gone, started, wait_until
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from unilab.runs.checkpoints import checkpoints_in, load_checkpoint, load_latest
from unilab.runs.metrics import read_metrics

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")]

STEPS, ITERATIONS = 32, 20
TRAIN = [
    "train",
    "task=cartpole",
    "env.num_envs=8",
    "env.episode_length_s=0.5",
    "algo.horizon=4",
    "algo.actor_hidden=[8]",
    "algo.critic_hidden=[8]",
    f"training.max_env_steps={STEPS * ITERATIONS}",
    "training.checkpoint_interval_s=1e-9",
    "training.keep_checkpoints=2",
    "training.threads=1",
    "eval.episodes=2",
]
SMALL = {"sac": ["algo.warmup_steps=4", "algo.batch_size=16"], "ppo": ["algo.epochs=1"]}

# Each is the life of one run: the phase of each kill, and the latest call of it that is chosen.
LIVES = [
    [("open_trainer", 1), ("write_record", 1), ("save_checkpoint", 1), ("iterate", 5),
     ("export_or_warn", 1), ("evaluate_run", 1)],
    [("save_state", 1), ("start_metrics", 1), ("iterate", 4), ("write_record", 1),
     ("save_checkpoint", 4), ("write_summary", 1)],
    [("save_checkpoint", 4), ("open_trainer", 1), ("iterate", 4), ("save_state", 4),
     ("save_checkpoint", 4), ("export_or_warn", 1)],
]  # fmt: skip
COLLECTOR_DIES = [(1, 3), (2, 1), (2, 2), (2, 3)]  # by life and kill


def saved_rows(run):
    """The metrics up to the newest checkpoint, which is at most one iteration behind them."""
    steps = [load_checkpoint(path)["env_steps"] for path in checkpoints_in(run / "checkpoints")]
    rows = read_metrics(run) if (run / "metrics.jsonl").exists() else []
    saved = max(steps, default=0) // STEPS
    assert len(rows) - saved in (0, 1)
    return rows[:saved]


def assert_whole(run):
    rows, steps = read_metrics(run), [STEPS * (n + 1) for n in range(ITERATIONS)]
    assert [row["env_steps"] for row in rows] == steps
    curve = EventAccumulator(str(run)).Reload().Scalars("reward")
    assert [point.step for point in curve] == steps
    assert [point.value for point in curve] == pytest.approx([row["reward"] for row in rows])
    summary = json.loads((run / "summary.json").read_text())
    assert summary["env_steps"] == steps[-1] and (run / summary["policy"]).is_file()
    assert not list(run.rglob(".*"))


@pytest.mark.parametrize("algo", ["ppo", "appo", "sac"])
def test_eighteen_kills_lose_only_the_time_since_the_last_checkpoint(algo, cli):
    rng, shared_memory = random.Random(algo), set(Path("/dev/shm").iterdir())
    train = [*TRAIN, f"algo={algo}", *SMALL.get(algo, SMALL["ppo"])]
    code, errors, _, events = run_until(None, [*train, "training.run_dir=spared"])
    assert code == 0, errors

    for number, life in enumerate(LIVES):
        run, kept = Path(f"run{number}"), []
        for index, (phase, latest) in enumerate(life):
            victim = "collector" if algo != "ppo" and (number, index) in COLLECTOR_DIES else "main"
            moment = Moment(victim, phase, rng.randint(1, latest), rng.randrange(events[phase]))
            exists = (run / "run_config.json").exists()
            command = ["resume", run] if exists else [*train, f"training.run_dir={run}"]
            code, errors, children, _ = run_until(moment, command)
            print(moment, command[0], *sorted(map(str, run.glob("**/.*"))))
            if victim == "main":
                assert code == -signal.SIGKILL, errors
            else:
                assert code == 1 and "the collector was ended by signal 9" in errors, errors
            wait_until(lambda children=children: all(map(is_gone, children)))
            assert "Traceback" not in errors and "damaged" not in errors
            rows = saved_rows(run)
            assert rows[: len(kept)] == kept
            kept = rows

        code, _, errors = cli("resume", run)
        assert code == 0, errors
        assert_whole(run)
        assert read_metrics(run)[: len(kept)] == kept
        if algo == "ppo":
            ours, spared = (load_latest(r / "checkpoints") for r in (run, Path("spared")))
            torch.testing.assert_close(ours["learner"], spared["learner"], rtol=0, atol=0)
    assert set(Path("/dev/shm").iterdir()) <= shared_memory


def descendants(pid):
    children = children_of(SimpleNamespace(pid=pid))
    return [*children, *(inner for child in children for inner in descendants(child))]


def test_a_kill_also_ends_the_video_under_way_and_wandb(cli, opengl):
    pytest.importorskip("imageio_ffmpeg"), pytest.importorskip("wandb")
    extras = ["training.video_interval_steps=600", "training.wandb.mode=offline"]
    with started([*UNILAB, *TRAIN, *extras, "training.run_dir=run"]) as process:
        wait_until(lambda: list(Path("run/videos").glob(".*.mp4")))
        helpers = descendants(process.pid)
    assert len(helpers) >= 3
    wait_until(lambda: all(map(is_gone, helpers)))
    assert not list(Path("run/videos").glob("[!.]*"))  # it was ended, and did not just finish
    assert cli("resume", "run")[0] == 0
    assert_whole(Path("run"))
