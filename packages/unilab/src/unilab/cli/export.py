"""Write a run's policy as an ONNX file, with its contract in the metadata.

Every run already ends with a policy.onnx. This is for a stopped run, or an earlier checkpoint.

examples:
  unilab export runs/my_run
  unilab export runs/my_run/checkpoints/step_000001000000.pt --out early.onnx
  unilab export runs/my_run --format unitree --out deploy/my_policy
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
    parser.add_argument(
        "--format",
        choices=["onnx", "unitree"],
        default="onnx",
        help="unitree makes --out the folder that Unitree's controller reads",
    )
    parser.add_argument(
        "--model",
        metavar="FILE",
        help="for unitree: a file with its actuators in the SDK's order (not for a Go2 or a G1)",
    )


def run(args: Namespace) -> None:
    loaded = unilab.load(args.run, args.foreign_code)
    print(loaded.export(args.out, format=args.format, model=args.model))
