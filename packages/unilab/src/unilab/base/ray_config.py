"""A depth camera's or a lidar's keys. A `#:` comment is a key's meaning in docs/keys.md."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from unilab.base.schema import Cfg, Count, Delay, NonNegative, Positive, Share, Vec3

MAX_RAYS = 65_536
MAX_RANGE_M = 1000
OPTICS = ("pattern", "resolution", "fov_deg", "size", "range")
"""What a trained policy needs to stay the same. The mount and the faults may vary."""

_Metres = Annotated[float, Field(ge=0, le=MAX_RANGE_M)]
_Degrees = Annotated[float, Field(ge=0, le=360)]


class RaySensorCfg(Cfg):
    #: A depth camera; parallel rays; or a lidar's fan about z. Each looks along x, with z up
    pattern: Literal["pinhole", "grid", "spinning"]
    resolution: tuple[Count, Count]  #: Rows, from the top, and columns, from the left
    entity: str = "robot"  #: What carries it
    site: str | None = None  #: Where it is mounted; by default on the root body
    pos: Vec3 = (0.0, 0.0, 0.0)  #: Its place in that frame, m
    #: Its roll, pitch and yaw in that frame. A pitch of 90 looks straight down
    rpy_deg: Vec3 = (0.0, 0.0, 0.0)
    level: bool = False  #: It follows only the heading of its mount, as on a gimbal
    #: Its angles of view, up and across. By default 58 and 87 for `pinhole`, and 30 and 360 for
    #: `spinning`
    fov_deg: tuple[_Degrees, _Degrees] | None = None
    size: tuple[_Metres, _Metres] | None = None  #: A `grid`'s height and width, m; by default 1
    #: What is nearer than the first is not seen, and what is beyond the second reads as that, m
    range: tuple[_Metres, _Metres] = (0.05, 5.0)
    noise_std: NonNegative = 0.0  #: Gaussian noise on each reading, m
    dropout: Share = 0.0  #: The share of rays that read 0
    rate_hz: Positive | None = None  #: Captures a second; by default one at each step
    delay_s: Delay | None = None  #: Until a capture is seen: one number, or a range

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        if self.resolution[0] * self.resolution[1] > MAX_RAYS:
            raise ValueError(f"the limit is {MAX_RAYS:,} rays; lower the resolution")
        if not self.range[0] < self.range[1]:
            raise ValueError("its range is [nearest, farthest], with the nearest first")
        unused = "fov_deg" if self.pattern == "grid" else "size"
        if getattr(self, unused) is not None:
            raise ValueError(f"a {self.pattern} pattern has no {unused}; leave it out")
        up, across = self.fov_deg or (1, 1)
        if self.pattern == "pinhole" and not (0 < up <= 170 and 0 < across <= 170):
            raise ValueError("a pinhole sees up to 170°, and more than 0; or use spinning")
        if up > 180:
            raise ValueError("fov_deg is [up, across], and up is at most 180")
        return self
