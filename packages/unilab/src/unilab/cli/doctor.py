"""Check this install: versions, devices, executor, rendering and extras, with the fix for each gap.

The exit code is 1 if something that training needs is broken.

examples:
  unilab doctor
  unilab doctor --json
"""

import json
from argparse import ArgumentParser, Namespace

from unilab.cli.arguments import add_json


def add_arguments(parser: ArgumentParser) -> None:
    add_json(parser)


def run(args: Namespace) -> int:
    from unilab.reports.diagnosis import diagnose

    sections = diagnose()
    findings = [finding for section in sections.values() for finding in section]
    broken = any(finding.status == "broken" for finding in findings)
    if args.json:
        plain = {name: [each._asdict() for each in section] for name, section in sections.items()}
        print(json.dumps(plain, indent=2))
        return int(broken)
    width = max(len(finding.name) for finding in findings)
    for heading, section in sections.items():
        print(heading.capitalize())
        for name, status, detail, fix in section:
            print(f"  {status:7}  {name:{width}}  {detail}")
            if fix:
                print(f"  {'':7}  {'':{width}}  fix: {fix}")
    print("Training cannot run until what is broken is fixed." if broken else "Ready to train.")
    return int(broken)
