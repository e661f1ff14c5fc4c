"""Films a stage: a grid of envs, each with its own variant."""

import logging
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from errno import ENOSPC
from math import ceil, sqrt
from pathlib import Path
from subprocess import PIPE, Popen
from typing import IO

import numpy as np
import torch
from numpy.typing import NDArray

from unilab.base.errors import ConfigError, RunError
from unilab.base.extras import require_extra
from unilab.base.files import replacing
from unilab.base.progress import progress_bar
from unilab.viewing.stages import Stage
from unisim import Picture, Playback

_H264 = "-vcodec libx264 -pix_fmt yuv420p -crf 15"
_CODECS = {
    ".mp4": _H264,
    ".mov": _H264,
    ".webm": "-vcodec libvpx-vp9 -pix_fmt yuv420p",
    ".gif": "-filter_complex split[a][b];[a]palettegen[p];[b][p]paletteuse",
}
_FRAMES_PER_S = 25

_log = logging.getLogger("unilab")


def film(staging: AbstractContextManager[Stage], path: Path, seconds: float, width: int) -> Path:
    if path.suffix.lower() not in _CODECS:
        raise ConfigError(f"cannot write {path}; a video's name ends in {', '.join(_CODECS)}")
    if not (0 < seconds <= 3600 and 64 <= width <= 4096):
        raise ConfigError("a video is up to 3600 seconds long, and from 64 to 4096 pixels wide")
    require_extra("video", "writing a video", "imageio_ffmpeg")
    with staging as stage:
        record_video(stage, path, seconds, width)
    return path


@torch.no_grad()
def record_video(stage: Stage, path: Path, seconds: float, width: int) -> None:
    """`width` is the whole grid's."""
    env, envs = stage.env, stage.env.num_envs
    columns = ceil(sqrt(envs))
    rows = ceil(envs / columns)
    tile_width = max(8, width // columns // 8 * 8)
    tile_height = tile_width * 3 // 4

    with Playback(env.plan, range(envs), tile_width, tile_height, stage.camera) as playback:
        for note in playback.notes:
            _log.warning(note)
        stride = max(1, round(1 / (_FRAMES_PER_S * env.step_dt)))
        frames = max(1, round(seconds / (stride * env.step_dt)))
        size = (columns * tile_width, rows * tile_height)
        with (
            _encoder(path, size, 1 / (stride * env.step_dt)) as encoder,
            progress_bar("Filming", frames, unit="frames") as bar,
        ):
            for _ in range(frames):
                tiles = playback.render(*stage.pose()).copy()
                for tile, pictures in zip(tiles, stage.pictures(), strict=True):
                    _inset(tile, pictures)
                encoder.write(_grid(tiles, rows, columns).data)
                for _ in range(stride):
                    stage.step()
                bar.update()


@contextmanager
def _encoder(path: Path, size: tuple[int, int], frames_per_s: float) -> Iterator[IO[bytes]]:
    """Takes RGB frames. Not imageio's writer, which passes a video that was cut off as whole."""
    from imageio_ffmpeg import get_ffmpeg_exe

    frames = f"-f rawvideo -pix_fmt rgb24 -s {size[0]}x{size[1]} -r {frames_per_s:.2f} -i -"
    options = f"-y -v error -xerror {frames} {_CODECS[path.suffix.lower()]}".split()
    with replacing(path) as scratch:
        command = [get_ffmpeg_exe(), *options, str(scratch.absolute())]
        ffmpeg = Popen(command, stdin=PIPE, stderr=PIPE)
        assert ffmpeg.stdin is not None
        try:
            with suppress(BrokenPipeError):  # its own words say why
                yield ffmpeg.stdin
        finally:
            said = ffmpeg.communicate()[1].decode(errors="replace").strip()
        if (full := os.strerror(ENOSPC)) in said:
            raise OSError(ENOSPC, full)
        if ffmpeg.returncode:
            raise RunError(f"cannot write {path}: ffmpeg ended with {ffmpeg.returncode}. {said}")


def _inset(tile: NDArray[np.uint8], pictures: list[Picture]) -> None:
    """Down the left edge, each within a third of the tile's height."""
    side, top = len(tile) // 3, 0
    for picture in pictures[:3]:
        shape = picture.pixels.shape
        rows, columns = (np.arange(side * n // max(shape)) * max(shape) // side for n in shape)
        greys = 255 * np.nan_to_num(picture.pixels[np.ix_(rows, columns)]).clip(0, 1)
        tile[top : top + len(rows), : len(columns)] = greys[..., None]
        top += len(rows)


def _grid(tiles: NDArray[np.uint8], rows: int, columns: int) -> NDArray[np.uint8]:
    _, height, width, _ = tiles.shape
    padded = np.zeros((rows * columns, height, width, 3), np.uint8)
    padded[: len(tiles)] = tiles
    return padded.reshape(rows, columns, height, width, 3).swapaxes(1, 2).copy()
