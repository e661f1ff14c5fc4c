"""What the asynchronous runtime gains, and what its ring costs, on go2_walk.

    tools/run python tools/benchmarks/runtime.py [--envs 1024] [--executor auto]

Collecting and learning get one thread each. Learning is as many gradient steps as take the time of
collecting a rollout. The ring's cost is all the time of a step that is not in the env or the actor.
"""

import argparse
from collections.abc import Callable
from contextlib import closing
from functools import partial
from statistics import median
from time import perf_counter

import torch
from report import cpu_name
from torch import Tensor

import unilab
from unilab.base.step import Step
from unilab.envs.manager_based_rl_env import ManagerBasedRlEnv
from unilab.rl.algos.ppo import PpoCfg
from unilab.rl.learner import as_read_by
from unilab.rl.networks import GaussianActor, mlp
from unilab.rl.optimizer import Adam
from unilab.rl.runtime.process import Collector
from unilab.rl.runtime.server import ActionServer

HORIZON, LAG, ROLLOUTS, ROUNDS = 12, 1, 3, 11


def timed_env(overrides: list[str]) -> ManagerBasedRlEnv:
    """Its log is the time that its steps took."""
    env, spent = unilab.make("go2_walk", overrides), list[float]()
    env.stagger_episodes()

    def step(action: Tensor, plain: Callable[[Tensor], Step] = env.step) -> Step:
        began, result = perf_counter(), plain(action)
        spent.append(perf_counter() - began)
        return result

    vars(env).update(step=step, pop_log=lambda: {"seconds": sum(spent[-HORIZON:])})
    return env


class TimedActor(GaussianActor):
    seconds = 0.0

    def sample(self, observation: Tensor, rng: torch.Generator) -> tuple[Tensor, Tensor]:
        began, result = perf_counter(), super().sample(observation, rng)
        TimedActor.seconds += perf_counter() - began
        return result


def seconds_each(work: Callable[[], object], times: int = ROLLOUTS) -> float:
    began = perf_counter()
    for _ in range(times):
        work()
    return (perf_counter() - began) / times


def measure(overrides: list[str]) -> None:
    rng, make_env = torch.Generator().manual_seed(0), partial(timed_env, overrides)
    with make_env() as env, closing(Collector(make_env, id)) as collector:
        inputs = env.observation_dims["actor"]
        actor = TimedActor(
            inputs, mlp((inputs, 64, 64, env.action_dim), "silu", rng), env.action_dim, 0.5
        )
        server = ActionServer(
            collector, as_read_by(PpoCfg(), collector.ready()[0]), actor, rng, HORIZON, LAG
        )
        network, batch = mlp((inputs, 128, 64, 1), "silu", rng), torch.randn(1024, inputs)
        optimizer = Adam(network.parameters(), 1e-6)

        def gradient_step() -> None:
            optimizer.minimize(network(batch).square().mean())

        @torch.inference_mode()
        def collect() -> None:
            seen = env.observations
            for _ in range(HORIZON):
                seen = env.step(actor.sample(seen["actor"], rng)[0]).observations

        def take() -> float:
            server.take()
            return collector.pop_log()["seconds"]

        def drain() -> None:
            """Use up what the collector has gathered ahead, which would count as free."""
            for _ in range(LAG + 1):
                take()

        def wait_until_idle() -> None:
            collector.wait_for(lambda: collector.posts > server._taken + LAG * HORIZON)

        def learn() -> None:
            seconds_each(gradient_step, steps)

        def overlap() -> None:
            learn()
            server.publish()
            take()

        for warm_up in (collect, take):
            seconds_each(warm_up, 10)
        rounds = []
        for _ in range(ROUNDS):
            wait_until_idle()
            collecting = seconds_each(collect)
            steps = round(collecting / seconds_each(gradient_step, 50))
            learning = seconds_each(learn)
            drain()
            together = seconds_each(overlap)
            drain()
            began, TimedActor.seconds = perf_counter(), 0.0
            in_env = sum(take() for _ in range(ROLLOUTS))
            ring = 1 - (in_env + TimedActor.seconds) / (perf_counter() - began)
            rounds.append(
                (collecting, learning, together, (collecting + learning) / together, ring)
            )
        gains = sorted(row[3] for row in rounds)
        collecting, learning, together, gain, ring = map(median, zip(*rounds, strict=True))
        print(cpu_name())
        print(f"{env.num_envs} envs, {env.backend.info.executor} executor; medians of {ROUNDS}")
    print(f"a rollout: collecting {1000 * collecting:.0f} ms, learning {1000 * learning:.0f} ms")
    print(f"both in the runtime: {1000 * together:.0f} ms, {gain:.2f} times faster than in turn")
    print(f"  the rounds range from {gains[0]:.2f} to {gains[-1]:.2f} times")
    print(f"the ring's share of a step: {ring:.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--envs", type=int, default=1024)
    parser.add_argument("--executor", default="auto")
    args = parser.parse_args()
    torch.set_num_threads(1)
    executor = f"sim.options.executor={args.executor}"
    measure([f"env.num_envs={args.envs}", executor, "sim.options.threads=1"])


if __name__ == "__main__":
    import runtime  # under its own name, so that the collector can import `timed_env`

    runtime.main()
