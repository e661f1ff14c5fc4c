"""Progress bars, on standard error. In a log file they write a line now and then."""

import sys
from typing import NoReturn

from tqdm import tqdm


def progress_bar(
    description: str, total: int, done: int = 0, unit: str = "steps", keep: bool = False
) -> "tqdm[NoReturn]":
    live = sys.stderr.isatty()
    return tqdm(
        desc=description,
        total=total,
        initial=done,
        unit=f" {unit}",
        unit_scale=True,
        bar_format="{desc} {percentage:3.0f}%|{bar}| {rate_noinv_fmt}, {remaining} left{postfix}",
        mininterval=0.2 if live else 10,
        maxinterval=30,
        dynamic_ncols=live,
        leave=keep,
        disable=not (live or keep),
    )
