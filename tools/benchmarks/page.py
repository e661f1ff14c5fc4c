"""Measure, and rewrite the marked parts of docs/performance.md. Run it on an idle machine.

tools/run nox -s bench                  ours against the peers, with the chart
tools/run nox -s bench -- trainings     the quick built-in tasks' times and scores
"""

import argparse
import re
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path

from report import cpu_name

from unilab.process_context import shorten_thread_spinning, usable_cores

PAGE = Path(__file__).resolve().parents[2] / "docs" / "performance.md"
PEERS = ("mujoco", "mujoco-warp", "gymnasium", "rsl-rl-lib", "torch")
CORES = usable_cores()


def rewritten(page: str, parts: Mapping[str, str]) -> str:
    """A part stands between the lines `<!-- NAME -->` and `<!-- end -->`."""
    for name, text in parts.items():
        before, mark, after = re.split(rf"(?s)(<!-- {name} -->\n).*?(?=<!-- end -->)", page)
        page = f"{before}{mark}{text}\n{after}"
    return page


def against_peers() -> dict[str, str]:
    import chart
    import envs
    import learners
    import physics
    from models import MODELS

    threads = sorted({1, CORES})
    costs = {name: physics.measure(name, 1024, threads, calls=25, warp=True) for name in MODELS}
    rates, races = envs.measure(seconds=10), learners.races(seeds=1)
    chart.draw(PAGE.parent / "images" / "peers.png", costs["go2"], rates, races["go2_walk", 0])
    versions = ", ".join(f"{name} {version(name)}" for name in PEERS)
    return {
        "machine": f"On {CORES} cores of an {cpu_name()}, with {versions}.",
        "physics": physics.as_table(costs),
        "envs": envs.as_table(rates),
        "learners": learners.as_table(races),
    }


def time_to_a_policy() -> dict[str, str]:
    import trainings

    return {"trainings": f"On {CORES} cores of an {cpu_name()}:\n\n{trainings.as_table()}"}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("part", nargs="?", choices=("peers", "trainings"), default="peers")
    shorten_thread_spinning()  # as the command does, before torch loads
    parts = against_peers() if parser.parse_args().part == "peers" else time_to_a_policy()
    print(*parts.values(), sep="\n\n")
    PAGE.write_text(rewritten(PAGE.read_text(encoding="utf-8"), parts), encoding="utf-8")


if __name__ == "__main__":
    main()
