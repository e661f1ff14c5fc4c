"""Write a run's policy as an ONNX file, with its contract in the metadata.

Every run already ends with a policy.onnx. This is for a stopped run, or an earlier checkpoint.

examples:
  unilab export runs/my_run
  unilab export runs/my_run/checkpoints/step_000001000000.pt --out early.onnx
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import unilab
from unilab.cli.arguments import add_run


def add_arguments(parser: ArgumentParser) -> None:
    add_run(parser)
    parser.add_argument(
        "--out",
        type=Path,
        metavar="FILE",
        help="by default policy.onnx in the run's folder, or step_N.onnx for a checkpoint",
    )


def run(args: Namespace) -> None:
    print(unilab.load(args.run, args.foreign_code).export(args.out))
