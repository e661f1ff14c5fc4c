"""List the installed tasks, learners, backends and robots, or the terms.

examples:
  unilab list
  unilab list terms
"""

import inspect
import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path

from unilab.base.errors import ConfigError
from unilab.cli.report import table


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("what", nargs="?", choices=["terms"], help="the terms instead")


def run(args: Namespace) -> None:
    print(_terms() if args.what else _choices())


def _choices() -> str:
    from unilab.base.plugins import learner_names, packaged_tasks
    from unilab.config.builtin import ROBOT_PREFIX, built_in_tasks, robot_files
    from unisim import backends

    files = built_in_tasks()
    files |= {name: paths[0] for name, paths in packaged_tasks().items() if name not in files}
    tasks = [(name, _description(path)) for name, path in files.items()]
    sections = {
        "Tasks (task=)": table(tasks),
        "Learners (algo=)": table([name] for name in learner_names()),
        "Backends (sim=)": table((entry.name, entry.summary) for entry in backends().values()),
        "Robots (source:)": table([ROBOT_PREFIX + name] for name in robot_files()),
    }
    return "\n".join(f"{heading}\n{rows}" for heading, rows in sections.items())


def _description(task: Path) -> str:
    from unilab.config.yaml_files import read_yaml

    try:
        content = read_yaml(task)
    except ConfigError as error:  # one package's slip must not hide the rest
        return f"Broken: {error}"
    return str(content.get("description") or "") if isinstance(content, dict) else ""


def _terms() -> str:
    from unilab.base.plugins import load_packaged, packaged_term_names
    from unilab.envs.term_lookup import KINDS

    lines = []
    for heading, kind in KINDS.items():
        terms = dict(kind.stock)
        for name in (name for name in packaged_term_names(heading) if name not in kind.stock):
            try:
                terms[name] = load_packaged(f"unilab.terms.{heading}", name, "term")
            except ConfigError as error:
                logging.getLogger("unilab").warning(error)
        lines += [f"{heading.capitalize()} terms"] if terms else []
        for name, term in terms.items():
            parameters = [
                p.name if p.default is p.empty else f"{p.name}={p.default!r}"
                for p in inspect.signature(term).parameters.values()
                if p.name not in kind.given(term)
            ]
            lines.append(f"  {name}({', '.join(parameters)})")
            lines += [f"      {line}" for line in (inspect.getdoc(term) or "").splitlines() if line]
        lines.append("")
    return "\n".join(lines).rstrip()
