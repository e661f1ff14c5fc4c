"""`unilab train --multirun`."""

import json
from pathlib import Path

import pytest


def config_of(run):
    return json.loads((run / "run_config.json").read_text())["config"]


def test_each_job_is_a_whole_run_with_its_own_values(cli, quick):
    swept = ["training.seed=range(2)", "algo.actor_hidden=[8],[8,4]"]
    folder = Path("my sweep [é] 'a' ${b}")
    fixed = ["task=cartpole", *quick, "algo.critic_hidden=[4,4]", f"training.run_dir={folder}"]
    code, out, err = cli("train", "--multirun", *fixed, *swept)
    assert code == 0, err
    runs = [folder / str(job) for job in range(4)]
    chosen = [
        (config_of(r)["training"]["seed"], config_of(r)["algo"]["actor_hidden"]) for r in runs
    ]
    assert chosen == [(0, [8]), (0, [8, 4]), (1, [8]), (1, [8, 4])]
    assert all((run / "summary.json").exists() for run in runs)
    each, together = out.split("All jobs:\n")
    assert each.count("upright_share") == 4 and list(Path().iterdir()) == [folder]
    for run, (seed, hidden), row in zip(runs, chosen, together.splitlines()[1:], strict=True):
        scores = json.loads((run / "summary.json").read_text())["eval"]
        assert row.split() == [
            f"{run.name}:",
            f"training.seed={seed}",
            f"algo.actor_hidden={hidden}".replace(" ", ""),
            *(f"{scores[name]:z.3f}" for name in ("upright_share", "mean_return")),
        ]
    assert cli("eval", runs[3])[0] == 0


def test_tasks_and_learners_can_be_swept_too(cli, quick):
    assert cli("train", "-m", "task=cartpole,go2_walk", *quick)[0] == 0
    (folder,) = Path("runs").iterdir()
    assert [config_of(folder / job)["task"] for job in "01"] == ["cartpole", "go2_walk"]


@pytest.mark.parametrize(
    ("swept", "message"),
    [
        ("algo.gamma=0.9,7", "algo.gamma"),
        ("training.seed=range(100000000)", "split the sweep"),
        ("algo.gamma=interval(0.9,1)", "list the values"),
        ("training.run_dir=a,b", "one value"),
    ],
)
def test_a_mistake_in_any_job_costs_no_training(swept, message, cli, quick):
    code, _, err = cli("train", "-m", "task=cartpole", *quick, swept)
    assert code == 2 and message in err and not list(Path().iterdir())


def test_a_job_that_fails_is_named_and_the_others_still_run(cli, quick):
    swept = "env.actions.joint_torque.params.joints=nothing,slider"
    code, _, err = cli("train", "-m", "task=cartpole", *quick, swept, "training.run_dir=sweep")
    assert code == 2 and f"{Path('sweep/0')} has failed" in err
    assert Path("sweep/1/summary.json").exists()


def test_a_stopped_sweep_says_which_jobs_have_not_begun(cli, quick, write):
    code = """
        import signal
        def stop(env, when):
            if env.steps_taken == when:
                signal.raise_signal(signal.SIGINT)
            return 0.0 * env.episode_step
    """
    write("stopper.py", code)
    term = "env.rewards.stop={func: stopper.stop, weight: 1}"
    sweep = ["-m", "task=cartpole", *quick, term, "env.rewards.stop.params.when=-1,3,-2,-3"]
    code, _, err = cli("train", *sweep, "training.run_dir=sweep")
    assert code == 130 and f"unilab resume {Path('sweep/1').absolute()}" in err
    assert "2 of the 4 jobs have not begun, from env.rewards.stop.params.when=-2 on" in err
    assert "continue each of its jobs" in cli("train", *sweep, "training.run_dir=sweep")[2]
