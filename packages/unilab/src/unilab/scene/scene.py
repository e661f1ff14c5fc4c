"""The scene as terms see it: entities and sensors by name, and the ground under them."""

from functools import partial

import torch
from torch import Tensor

from unilab.base.bridge import Bridge
from unilab.base.env_config import SceneCfg, enabled
from unilab.base.errors import ConfigError
from unilab.base.parameters import blaming
from unilab.base.reset_state import ResetTransaction
from unilab.base.state import StateStore
from unilab.scene.contacts import ContactTimes
from unilab.scene.entity import Entity
from unilab.scene.rays import RaySensor
from unilab.scene.terrain import Terrain
from unisim import Reading, closest

POSITIONS = "{}.position"
"""On a terrain, each clearance sensor has a second one of this name, for where its parts are."""


class Scene:
    def __init__(
        self, cfg: SceneCfg, bridge: Bridge, transaction: ResetTransaction, state: StateStore
    ) -> None:
        self._bridge, self._state = bridge, state
        self._contact_times: dict[str, ContactTimes] = {}
        self._sensors = bridge.backend.layout.sensors
        self._sensor_kinds = {name: sensor.kind for name, sensor in enabled(cfg.sensors).items()}
        self.entities = {
            name: Entity(name, entity, bridge, transaction, state)
            for name, entity in enabled(cfg.entities).items()
        }
        self.ray_sensors: dict[str, RaySensor] = {}
        self.terrain: Terrain | None = None
        if cfg.ground and cfg.ground.terrain:
            self.terrain = Terrain(cfg.ground.terrain, self.entities.values(), transaction, state)

    def add_ray_sensors(self, cfg: SceneCfg, rng: torch.Generator, step_dt: float) -> None:
        for name, sensor in enabled(cfg.ray_sensors).items():
            with blaming(key := f"env.scene.ray_sensors.{name}"), self._state.owned_by(key):
                if name in self._sensors:
                    raise ConfigError("another sensor has this name; rename one")
                parts = self[sensor.entity], self._bridge, self._state
                self.ray_sensors[name] = RaySensor(sensor, *parts, rng, step_dt)

    def __getitem__(self, name: str) -> Entity:
        try:
            return self.entities[name]
        except KeyError:
            raise ConfigError(
                f"there is no entity {name!r}; {closest(name, self.entities)}"
            ) from None

    def sensor(self, name: str) -> Tensor:
        """The values of one of the task's sensors, or of a file's own as "entity/name"."""
        if name in self.ray_sensors:
            return self.ray_sensors[name].value
        if name not in self._sensors:
            hint = closest(name, [*self._sensors, *self.ray_sensors])
            raise ConfigError(f"there is no sensor {name!r}; {hint}")
        values = self._bridge.read(Reading.SENSORS)[:, self._sensors[name]]
        if self.terrain is not None and self._sensor_kinds.get(name) == "clearance":
            return values - self._bridge.once_a_step(self._ground_under_sensor, name)
        return values

    def sensor_pos_w(self, name: str) -> Tensor:
        """On a terrain, where a `clearance` sensor's parts are, (num_envs, parts, 3)."""
        return self.sensor(POSITIONS.format(name)).unflatten(1, (-1, 3))

    def root_height(self, entity: str) -> Tensor:
        """How far an entity's root is above the ground right under it, (num_envs,)."""
        body = self[entity]
        if self.terrain is None:
            return body.root_pos_w[:, 2]
        return body.root_pos_w[:, 2] - self._bridge.once_a_step(self._ground_under_root, entity)

    def require_terrain(self) -> Terrain:
        if self.terrain is None:
            raise ConfigError("it needs a terrain; set env.scene.ground.terrain, or remove it")
        return self.terrain

    def clearance(self, name: str) -> Tensor:
        """A `clearance` sensor's heights, (num_envs, parts)."""
        return self._sensor_of_kind(name, "clearance")

    def contact_force_w(self, name: str) -> Tensor:
        """A `contact_force` sensor's forces, (num_envs, parts, 3)."""
        return self._sensor_of_kind(name, "contact_force").unflatten(1, (-1, 3))

    def touches(self, name: str) -> Tensor:
        """Whether each of a `touch` sensor's parts has a contact, (num_envs, parts)."""
        return self._sensor_of_kind(name, "touch") > 0

    def contact_times(self, name: str) -> ContactTimes:
        """A `contact_force` sensor's air and contact times, kept from the first call on."""
        if name not in self._contact_times:
            with self._state.owned_by(f"env.scene.sensors.{name}"):
                forces = partial(self.contact_force_w, name)
                self._contact_times[name] = ContactTimes(forces, self._state)
        return self._contact_times[name]

    def imu(self, name: str) -> Tensor:
        """An `imu` sensor's gyro, accelerometer and quaternion, (num_envs, parts, 10)."""
        return self._sensor_of_kind(name, "imu").unflatten(1, (-1, 10))

    def advance(self, step_dt: float, steps_taken: int) -> None:
        for sensor in self.ray_sensors.values():
            sensor.advance(steps_taken)
        for times in self._contact_times.values():
            times.advance(step_dt)

    def reset(self, mask: Tensor) -> None:
        for times in self._contact_times.values():
            times.reset(mask)

    def _ground_under_sensor(self, name: str) -> Tensor:
        return self.require_terrain().height(*self.sensor_pos_w(name)[..., :2].unbind(-1))

    def _ground_under_root(self, entity: str) -> Tensor:
        return self.require_terrain().height(*self[entity].root_pos_w[:, :2].unbind(-1))

    def _sensor_of_kind(self, name: str, kind: str) -> Tensor:
        values = self.sensor(name)
        if self._sensor_kinds.get(name) != kind:
            raise ConfigError(
                f"sensor {name!r} is not of kind {kind}, which this term needs; "
                "add one under env.scene.sensors"
            )
        return values
