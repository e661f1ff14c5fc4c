"""List the built-in tasks, learners, backends and robots, or the stock terms.

examples:
  unilab list
  unilab list terms
"""

import inspect
from argparse import ArgumentParser, Namespace

from unilab.cli.report import table


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("what", nargs="?", choices=["terms"], help="the stock terms instead")


def run(args: Namespace) -> None:
    print(_terms() if args.what else _choices())


def _choices() -> str:
    from unilab.training.config.builtin import ROBOT_PREFIX, group_files, robot_files
    from unilab.training.config.yaml_files import read_yaml
    from unisim import backends

    tasks = [(name, read_yaml(path)["description"]) for name, path in group_files("task").items()]
    sections = {
        "Tasks (task=)": table(tasks),
        "Learners (algo=)": table([name] for name in group_files("algo")),
        "Backends (sim=)": table((entry.name, entry.summary) for entry in backends().values()),
        "Robots (source:)": table([ROBOT_PREFIX + name] for name in robot_files()),
    }
    return "\n".join(f"{heading}\n{rows}" for heading, rows in sections.items())


def _terms() -> str:
    from unilab.envs.term_lookup import KINDS

    lines = []
    for heading, kind in KINDS.items():
        lines.append(f"{heading.capitalize()} terms")
        for name, term in kind.stock.items():
            parameters = [
                p.name if p.default is p.empty else f"{p.name}={p.default!r}"
                for p in inspect.signature(term).parameters.values()
                if p.name not in kind.arguments
            ]
            lines.append(f"  {name}({', '.join(parameters)})")
            lines += [f"      {line}" for line in (inspect.getdoc(term) or "").splitlines() if line]
        lines.append("")
    return "\n".join(lines).rstrip()
