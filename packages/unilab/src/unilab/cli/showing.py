"""What `play` and `demo` share: a stage goes to the browser, or with --video into a file."""

import logging
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING

from unilab.base.errors import ConfigError
from unilab.cli.arguments import between

if TYPE_CHECKING:
    from unilab.viewing.stages import EnvCount, Stage


def add_show_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--envs",
        type=between(1, 64),
        help="envs side by side (default: 1; with variants 16, or 6 in a video)",
    )
    add = parser.add_argument_group("in the browser").add_argument
    add("--port", type=between(1, 65535), help="(default: the first free one from 8080)")
    add("--public", action="store_true", help="listen on every interface, without a password")
    add("--no-browser", action="store_true", help="only print the address")
    add = parser.add_argument_group("as a video, which needs no screen").add_argument
    add("--video", type=Path, metavar="FILE", help=".mp4, .mov, .webm or .gif")
    add("--seconds", type=between(0.01, 3600.0), help="its length (default: 6)")
    add("--width", type=between(64, 4096), help="in pixels (default: 720)")


def present(
    args: Namespace, opening: Callable[["EnvCount"], AbstractContextManager["Stage"]]
) -> None:
    from unilab.viewing.stages import EnvCount
    from unilab.viewing.video import film
    from unilab.viewing.watching import open_player

    if args.video is None:
        if args.seconds or args.width:
            raise ConfigError("--seconds and --width are for a video; add --video FILE")
        with (
            opening(EnvCount(args.envs, variants=16)) as stage,
            open_player(stage, args.port, args.public, not args.no_browser) as player,
        ):
            print(player.viewer.url, flush=True)
            logging.getLogger("unilab").info("Open that address in a browser. Ctrl-C ends it.")
            player.play()
    else:
        if args.port or args.public:
            raise ConfigError("--port and --public are for the browser; leave them or --video out")
        staging = opening(EnvCount(args.envs, variants=6))
        print(film(staging, args.video, args.seconds or 6.0, args.width or 720))
