"""Results as text for people."""

import shlex
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from unilab.base.files import SUMMARY, read_json

_MAX_ROWS = 12


def table(rows: Iterable[Sequence[object]]) -> str:
    cells = [[_cell(value) for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def scores_of(result: Mapping[str, Any]) -> dict[str, Any]:
    """An evaluation's scores, its return, and its diverged episodes if there are any."""
    scores = dict(list(result.items())[: list(result).index("mean_return") + 1])
    return scores | ({"diverged": result["diverged"]} if result["diverged"] else {})


def sweep_text(results: Mapping[str, Mapping[str, Any]]) -> str:
    jobs = {label: scores_of(result) for label, result in results.items()}
    names = list({name: None for scores in jobs.values() for name in scores})
    rows = ((label, *(scores.get(name, "") for name in names)) for label, scores in jobs.items())
    return "All jobs:\n" + table([("", *names), *rows])


def scores_text(result: Mapping[str, Any]) -> str:
    parts = [
        f"{result['episodes']} episodes on {result['backend']} ({result['executor']} executor), "
        f"seed {result['seed']}:",
        table(scores_of(result).items()),
    ]
    if "terrain" in result:
        parts += ["By terrain:", _groups(result["terrain"], list(result["terrain"]))]
    if "variants" in result:
        families, variants = result["families"], result["variants"]
        if len(families) < len(variants) and len(families) <= _MAX_ROWS:
            parts += ["By family:", _groups(families, list(families))]
        parts += _each_or_lowest("variant", variants)
    if isinstance(clips := result.get("clips"), Mapping):
        parts += _each_or_lowest("clip", clips)
    return "\n".join(parts)


def _each_or_lowest(kind: str, groups: Mapping[str, Mapping[str, Any]]) -> list[str]:
    if len(groups) <= _MAX_ROWS:
        return [f"By {kind}:", _groups(groups, list(groups))]
    lowest = sorted(groups, key=lambda name: groups[name]["mean_return"] or 0)
    heading = f"The lowest returns of {len(groups)} {kind}s (--json has them all):"
    return [heading, _groups(groups, lowest[:5])]


def print_summary(run: Path) -> None:
    """Under torchrun, only on the first rank, which has written it."""
    from unilab.rl.ranks import Ranks

    if not Ranks.from_environment().is_first:
        return
    summary = read_json(run / SUMMARY) or {}
    shown = run.relative_to(Path.cwd()) if run.is_relative_to(Path.cwd()) else run
    print(
        f"Trained for {summary['env_steps']:,} env steps at {summary['steps_per_s']:,.0f} a "
        f"second; this command took {summary['wall_s']:.0f} s."
    )
    print(scores_text(summary["eval"]))
    if summary.get("policy"):
        print(f"The policy is {shown / summary['policy']}")
    print(f"Watch it: unilab play {shlex.quote(str(shown))}", flush=True)


def _groups(groups: Mapping[str, Mapping[str, Any]], names: Sequence[str]) -> str:
    return table([("", *groups[names[0]]), *((name, *groups[name].values()) for name in names)])


def _cell(value: object) -> str:
    if value is None:  # a score that is not finite, read back from JSON
        return "nan"
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:z.3f}"
    return str(value)
