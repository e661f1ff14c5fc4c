"""Runs the suite on one backend, and exits with 1 if a check fails."""

import argparse
import tempfile
import traceback
from pathlib import Path

from unisim import backends
from unisim.conformance import CHECKS, Harness, Undeclared


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m unisim.conformance", description=__doc__)
    parser.add_argument("backend", choices=list(backends()))
    backend, outcomes = parser.parse_args().backend, []
    if not __debug__:
        parser.error("the checks are assertions; run Python without -O")
    for check in CHECKS:
        with tempfile.TemporaryDirectory() as folder:
            try:
                check(Harness(backend, Path(folder)))
                outcomes.append("passed")
            except Undeclared:
                outcomes.append("skipped")
            except Exception:
                traceback.print_exc()
                outcomes.append("failed")
        print(f"{outcomes[-1]:8}{check.__name__}")
    print(", ".join(f"{outcomes.count(kind)} {kind}" for kind in ("passed", "failed", "skipped")))
    return int("failed" in outcomes)


raise SystemExit(main())
