"""Writes docs/support-matrix.md from what the backends declare. It loads no engine.

tools/run python tools/support_matrix.py            write the page
tools/run python tools/support_matrix.py --check    fail if the page is stale
"""

import argparse
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

import torch

from unilab.base.errors import ConfigError
from unilab.process_context import CUDA_LEARNER_CPU_CARRIER_OPT_IN
from unilab.rl.runtime.placement import resolve_inference_placement
from unisim import BackendEntry, ResetTerm, backends

PAGE = Path(__file__).resolve().parent.parent / "docs" / "support-matrix.md"

LEARNERS = {"`cpu`": "cpu", "`cuda`, NVIDIA": "cuda:0", "`cuda`, ROCm": "cuda:0", "`mps`": "mps"}

TEMPLATE = """\
# Support matrix

<!-- Made by tools/support_matrix.py from the backends' declarations. Edit that, not this. -->

Every task runs with every learner on every backend. This page gives what each backend declares.
[Devices](devices.md#what-has-run-on-real-hardware) says which paths have run on real hardware.

{backends}

## The pairing rule

A capability is not a permission. A `HOST_BRIDGE` backend can serve a `cpu` or a `cuda` carrier, but
a CUDA learner may not ask for the `cpu` one
([ADR-0019](adr/0019-cuda-learner-forbids-cpu-carrier.md)).
The table gives the carrier that each value of `training.collector_tensor_device` leads to. "Opt-in"
is refused unless `{variable}=1` is set.

{pairings}

## What a reset can change in each env

{terms}
"""


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def yes_or_no(flag: bool) -> str:
    return "yes" if flag else "no"


def pairing(entry: BackendEntry, learner: str) -> list[str]:
    """What the rule itself answers for `auto`, `cpu` and `cuda`."""
    cells, device = [], torch.device(LEARNERS[learner])
    for knob in ("auto", "cpu", "cuda"):
        for opted_in in (False, True):
            try:
                placement = resolve_inference_placement(
                    knob,
                    device,
                    entry,
                    rocm="ROCm" in learner,
                    allow_cpu_carrier_with_cuda_learner=opted_in,
                )
            except ConfigError:
                continue
            cells.append("opt-in" if opted_in else f"`{placement.carrier.type}`")
            break
        else:
            cells.append("refused")
    return cells


def render(entries: Sequence[BackendEntry]) -> str:
    declared = [
        [
            f"`{entry.name}`",
            entry.summary,
            f"`{entry.kind.name}`",
            ", ".join(f"`{carrier}`" for carrier in entry.carriers),
            yes_or_no(entry.capabilities.supports_fixed_variants),
            yes_or_no(entry.capabilities.casts_rays),
        ]
        for entry in entries
    ]
    pairings = [[f"`{e.name}`", each, *pairing(e, each)] for e in entries for each in LEARNERS]
    terms = [
        [f"`{term.value}`", *(yes_or_no(term in e.capabilities.reset_terms) for e in entries)]
        for term in ResetTerm
    ]
    return TEMPLATE.format(
        backends=table(
            ["`sim=`", "Physics", "Kind", "Carriers", "Fixed variants", "Rays"], declared
        ),
        variable=CUDA_LEARNER_CPU_CARRIER_OPT_IN,
        pairings=table(["`sim=`", "Learner", "`auto`", "`cpu`", "`cuda`"], pairings),
        terms=table(["Term", *(f"`{entry.name}`" for entry in entries)], terms),
    )


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--check", action="store_true")
    check = parser.parse_args(argv).check
    ours = [e for e in backends().values() if e.create.__module__.startswith("unisim.")]
    text = render(ours)
    if not check:
        PAGE.write_text(text, encoding="utf-8")
    elif not PAGE.exists() or PAGE.read_text(encoding="utf-8") != text:
        print(f"{PAGE} is stale; run: tools/run python tools/support_matrix.py", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
