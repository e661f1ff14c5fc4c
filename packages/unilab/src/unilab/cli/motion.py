"""Make a clip for a tracking task from a retargeted CSV file, or from another tool's NPZ file.

A row of the CSV has the root's position, its quaternion and the joint angles, in metres and
radians. An order that is not stated is found from the motion, or asked for.

examples:
  unilab motion convert dance.csv --frames 300 599
  unilab motion convert walk.csv --out walk.npz --fps 120 --quat-order wxyz --joints model
  unilab motion convert theirs.npz --out ours.npz --robot my_robot.xml
"""

import logging
import shlex
from argparse import ArgumentParser, Namespace
from pathlib import Path

from unilab.base.errors import ConfigError
from unilab.cli.arguments import between

_G1 = "builtin:g1"
_SUNK_M = 0.02  # of a body's origin, which lies above its sole
_USUAL_FPS = 30.0

_log = logging.getLogger("unilab")


def add_arguments(parser: ArgumentParser) -> None:
    jobs = parser.add_subparsers(dest="job", required=True)
    add = jobs.add_parser("convert", help="resample a motion, and write it as NPZ").add_argument
    add("source", type=Path, metavar="MOTION", help="a CSV or NPZ file")
    add("--out", type=Path, help="the file to write (default: MOTION's name with .npz, here)")
    add("--force", action="store_true", help="replace that file if it exists")
    add("--robot", default=_G1, metavar="MODEL", help=f"its model file (default: {_G1})")
    add("--fps", type=between(1.0, 1000.0), help=f"a CSV's frame rate (default: {_USUAL_FPS:g})")
    add("--out-fps", type=between(1.0, 1000.0), default=50.0, help="the clip's (default: 50)")
    add("--frames", type=int, nargs=2, metavar=("FIRST", "LAST"), help="from 0, both included")
    add("--quat-order", choices=["xyzw", "wxyz"], help="the order of MOTION's quaternions")
    add(
        "--joints",
        nargs="+",
        default=[],
        metavar="NAME",
        help="the order of its joints: model, breadth-first (Isaac Lab's), or all their names",
    )


def run(args: Namespace) -> None:
    from unilab.authoring.motion_csv import read_csv
    from unilab.base.files import replacing
    from unilab.config.paths import absolute
    from unilab.motion.npz import read_npz, write_npz
    from unisim import EntityPlan, Skeleton

    source: Path = args.source
    if not source.is_file():
        raise ConfigError(f"there is no file {source}; name a CSV or NPZ file")
    out: Path = args.out or Path(f"{source.stem}.npz")
    if out.suffix.lower() != ".npz" or out.is_dir():
        raise ConfigError(f"--out is {out}; give the name of a file that ends in .npz")
    if out.exists() and out.samefile(source):
        raise ConfigError(f"the clip would replace its source, {out}; give another name with --out")
    if out.exists() and not args.force:
        raise ConfigError(f"{out} exists; choose another name with --out, or add --force")
    skeleton = Skeleton(EntityPlan("robot", Path(absolute(("--robot",), args.robot, Path.cwd()))))
    joints = [name for word in args.joints for name in word.replace(",", " ").split()]
    if source.suffix.lower() == ".npz":
        if args.fps:
            raise ConfigError("an NPZ file has its own frame rate; --out-fps sets the clip's")
        clip = read_npz(source, skeleton, joints, args.quat_order)
    else:
        clip = read_csv(source, skeleton, args.fps or _USUAL_FPS, joints, args.quat_order)
        if not args.fps:
            _log.info(f"The frame rate is taken as {_USUAL_FPS:g} fps; --fps states another.")
    clip = (clip.cut(*args.frames) if args.frames else clip).resampled(args.out_fps)
    lowest = skeleton.body_poses(clip.qpos[:: 1 + len(clip.qpos) // 500].numpy())[..., 2].min(1)
    if (share := (lowest < -_SUNK_M).mean()) > 0.1:
        _log.warning(
            f"the robot is under the floor in {share:.0%} of the frames, by up to "
            f"{-100 * lowest.min():.0f} cm, where no policy can follow it; raise the root's z"
        )
    with replacing(out) as scratch:
        write_npz(scratch, clip, skeleton)
    print(f"Wrote {out}: {len(clip.qpos)} frames at {clip.fps:g} fps, {clip.duration_s:.2f} s")
    if args.robot == _G1:
        choice = shlex.quote(f"env.commands.motion.params.motion_file={out}")
        _log.info(f"Train on it: unilab train task=g1_track {choice}")
