"""Films a show: a grid of envs, each with its own variant."""

import logging
from collections.abc import Generator
from math import ceil, sqrt
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from unilab.base.errors import ConfigError, RunError
from unilab.training.files import replacing
from unilab.training.progress import progress_bar
from unilab.training.shows import Show
from unisim import Playback

_CODECS = {
    ".mp4": ("libx264", "yuv420p"),
    ".mov": ("libx264", "yuv420p"),
    ".webm": ("libvpx-vp9", "yuv420p"),
    ".gif": ("gif", "pal8"),
}
_FRAMES_PER_S = 25

_log = logging.getLogger("unilab")


def require_video_name(path: Path) -> None:
    if path.suffix.lower() not in _CODECS:
        raise ConfigError(f"cannot write {path}; a video's name ends in {', '.join(_CODECS)}")


@torch.no_grad()
def record_video(show: Show, path: Path, seconds: float, width: int) -> None:
    """`width` is the whole grid's."""
    env, envs = show.env, show.env.num_envs
    columns = ceil(sqrt(envs))
    rows = ceil(envs / columns)
    tile_width = max(8, width // columns // 8 * 8)
    tile_height = tile_width * 3 // 4

    with Playback(env.plan, range(envs), tile_width, tile_height, show.camera) as playback:
        for note in playback.notes:
            _log.warning(note)
        stride = max(1, round(1 / (_FRAMES_PER_S * env.step_dt)))
        frames = max(1, round(seconds / (stride * env.step_dt)))
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as scratch, progress_bar("Filming", frames, unit="frames") as bar:
            scratch.touch()  # a folder that cannot be written fails here, in plain words
            size = (columns * tile_width, rows * tile_height)
            encoder = _encoder(scratch, size, 1 / (stride * env.step_dt))
            try:
                for _ in range(frames):
                    encoder.send(_grid(playback.render(*show.pose()), rows, columns))
                    for _ in range(stride):
                        show.step()
                    bar.update()
            finally:
                encoder.close()


def _encoder(
    path: Path, size: tuple[int, int], frames_per_s: float
) -> Generator[None, NDArray[np.uint8] | None, None]:
    try:
        import imageio_ffmpeg
    except ImportError as error:
        raise RunError(
            'writing a video needs the extra "video"; in the checkout, run: pip install ".[video]"'
        ) from error
    codec, pixels = _CODECS[path.suffix.lower()]
    palette = ["-filter_complex", "split[a][b];[a]palettegen[p];[b][p]paletteuse"]
    encoder: Generator[None, NDArray[np.uint8] | None, None] = imageio_ffmpeg.write_frames(
        str(path.absolute()),
        size,
        fps=frames_per_s,
        codec=codec,
        pix_fmt_out=pixels,
        quality=7,
        macro_block_size=2,
        ffmpeg_log_level="error",
        output_params=palette if codec == "gif" else [],
    )
    encoder.send(None)
    return encoder


def _grid(tiles: NDArray[np.uint8], rows: int, columns: int) -> NDArray[np.uint8]:
    _, height, width, _ = tiles.shape
    padded = np.zeros((rows * columns, height, width, 3), np.uint8)
    padded[: len(tiles)] = tiles
    return padded.reshape(rows, columns, height, width, 3).swapaxes(1, 2).copy()
