"""The learners that `algo=` can name: ours, and those of the entry points `unilab.learners`."""

from unilab.base.errors import ConfigError
from unilab.base.plugins import LEARNERS, learner_names, load_packaged
from unilab.rl.algos.appo import AppoCfg
from unilab.rl.algos.distill import DistillCfg
from unilab.rl.algos.ppo import PpoCfg
from unilab.rl.algos.sac import SacCfg
from unilab.rl.learner import LearnerCfg
from unisim import closest

BUILT_IN: dict[str, type[LearnerCfg]] = {
    "ppo": PpoCfg,
    "appo": AppoCfg,
    "sac": SacCfg,
    "distill": DistillCfg,
}


def find_learner(name: object) -> type[LearnerCfg]:
    if isinstance(name, str) and name in BUILT_IN:
        return BUILT_IN[name]
    if not isinstance(name, str) or name not in learner_names():
        raise ConfigError(f"there is no learner {name!r}; {closest(str(name), learner_names())}")
    found = load_packaged(LEARNERS, name, "learner")
    if not (isinstance(found, type) and issubclass(found, LearnerCfg)):
        raise ConfigError(
            f"the entry point of {name!r} must name a subclass of unilab.rl.LearnerCfg"
        )
    return found
