"""The catalog of fixed model variants, and which env gets which (ADR-0010).

unilab only chooses. An entry is a name and a path; no source is opened here.
"""

from collections import Counter
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from unilab.base.errors import ConfigError
from unilab.base.schema import Cfg, Count, Positive, Seed
from unisim import closest

MAX_VARIANTS = 100_000
CATALOG_FORMS = ("variants", "glob", "generate")


class VariantCfg(Cfg):
    #: Its family is the part before the first underscore
    name: Annotated[str, Field(min_length=1)]
    source_model_file: Path  #: MJCF, URDF, OBJ or STL


class GenerateCfg(Cfg):
    kind: Literal["tools", "objects"] = "tools"  #: For `tool_lift`, or for `hand_turn`
    count: Annotated[Count, Field(le=MAX_VARIANTS)] = 600  #: How many
    seed: Seed = 0  #: The same seed gives the same set


class MeshCfg(Cfg):
    scale: Positive = 1.0  #: The metres in one of the file's units
    density: Positive = 600.0  #: In kg/m³


class FixedModelVariantsCfg(Cfg):
    """`variants`, `glob` or `generate` lists the sources. An env is built from `variants`."""

    entity: str  #: The entity that varies. Its own `source` is not used
    #: The catalog, listed
    variants: Annotated[tuple[VariantCfg, ...], Field(max_length=MAX_VARIANTS)] | None = None
    #: Or files such as `tools/*.xml` or `cad/**/*.stl`, in natural order. Each is named by its
    #: stem, with its folder if stems repeat
    glob: str | None = None
    generate: GenerateCfg | None = None  #: Or a generated set
    mesh: MeshCfg = MeshCfg()  #: For bare meshes
    #: One for each env, over all ranks, without patterns. By default env `i` gets `i mod K`
    explicit_variant_names: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _has_one_form_and_unique_names(self) -> Self:
        if sum(bool(getattr(self, form)) for form in CATALOG_FORMS) != 1:
            raise ValueError("a catalog needs exactly one of variants, glob and generate")
        for name, count in Counter(self.names).items():
            if count > 1:
                raise ValueError(
                    f"the variant name {name!r} is used {count} times; rename all but one"
                )
        return self

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(variant.name for variant in self.variants or ())


def family(variant_name: str) -> str:
    return variant_name.partition("_")[0]


def assign_variants(
    catalog: FixedModelVariantsCfg, num_envs: int, rank: int = 0, world_size: int = 1
) -> NDArray[np.int32]:
    """The variant of each of this rank's envs. Env numbers run on from one rank to the next."""
    names, explicit, total = catalog.names, catalog.explicit_variant_names, num_envs * world_size
    if not explicit:
        everyone = np.arange(total) % len(names)
    else:
        key = "env.fixed_model_variants.explicit_variant_names"
        if len(explicit) != total:
            raise ConfigError(
                f"{key} has {len(explicit)} names (the last is {explicit[-1]!r}) for {total} envs; "
                "give one name for each env, or none to take the variants in turn"
            )
        index_of = {name: index for index, name in enumerate(names)}
        for name in explicit:
            if name not in index_of:
                raise ConfigError(f"{key}: there is no variant {name!r}; {closest(name, names)}")
        everyone = np.array([index_of[name] for name in explicit])
    return everyone[rank * num_envs : (rank + 1) * num_envs].astype(np.int32)
