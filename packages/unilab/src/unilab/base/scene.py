"""The scene as terms see it: entities and sensors by name."""

from torch import Tensor

from unilab.base.bridge import Bridge
from unilab.base.entity import Entity
from unilab.base.env_config import SceneCfg, enabled
from unilab.base.errors import ConfigError
from unilab.base.reset_state import ResetTransaction
from unilab.base.state import StateStore
from unisim import Reading, closest


class Scene:
    def __init__(
        self, cfg: SceneCfg, bridge: Bridge, transaction: ResetTransaction, state: StateStore
    ) -> None:
        self._bridge = bridge
        self._sensors = bridge.backend.layout.sensors
        self._sensor_kinds = {name: sensor.kind for name, sensor in enabled(cfg.sensors).items()}
        self.entities = {
            name: Entity(name, entity.joint_pos, bridge, transaction, state)
            for name, entity in enabled(cfg.entities).items()
        }

    def __getitem__(self, name: str) -> Entity:
        try:
            return self.entities[name]
        except KeyError:
            raise ConfigError(
                f"there is no entity {name!r}; {closest(name, self.entities)}"
            ) from None

    def sensor(self, name: str) -> Tensor:
        """The values of one of the task's sensors, or of a file's own as "entity/name"."""
        if name not in self._sensors:
            raise ConfigError(f"there is no sensor {name!r}; {closest(name, self._sensors)}")
        return self._bridge.read(Reading.SENSORS)[:, self._sensors[name]]

    def clearance(self, name: str) -> Tensor:
        """A `clearance` sensor's heights, (num_envs, parts)."""
        return self._sensor_of_kind(name, "clearance")

    def contact_force_w(self, name: str) -> Tensor:
        """A `contact_force` sensor's forces, (num_envs, parts, 3)."""
        return self._sensor_of_kind(name, "contact_force").unflatten(1, (-1, 3))

    def _sensor_of_kind(self, name: str, kind: str) -> Tensor:
        values = self.sensor(name)
        if self._sensor_kinds.get(name) != kind:
            raise ConfigError(f"sensor {name!r} is not of kind {kind}, which this term needs")
        return values
