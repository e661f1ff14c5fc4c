"""Film a run's policy. No screen is needed.

examples:
  unilab play runs/my_run --video walk.mp4
  unilab play runs/my_run --video tools.gif --envs 9 --seconds 4
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from unilab.cli.arguments import add_overrides, add_run, between


def add_arguments(parser: ArgumentParser) -> None:
    add_run(parser)
    add_overrides(parser)
    add = parser.add_argument
    add("--video", type=Path, required=True, metavar="FILE", help=".mp4, .mov, .webm or .gif")
    add("--seconds", type=between(0.01, 3600.0), default=6.0, help="its length (default: 6)")
    add("--envs", type=between(1, 64), help="envs side by side (default: 1, or 6 with variants)")
    add("--width", type=between(64, 4096), default=720, help="in pixels (default: 720)")


def run(args: Namespace) -> None:
    from unilab.training.run_folder import RunFolder
    from unilab.training.video import record_video

    folder = RunFolder.open(args.run)
    record_video(folder, args.overrides, args.video, args.seconds, args.envs, args.width)
    print(args.video)
