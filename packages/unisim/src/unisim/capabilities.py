"""What a backend declares that it can vary and sense. Whatever it leaves out, it cannot do."""

from dataclasses import dataclass

from unisim.reset import ResetTerm


@dataclass(frozen=True)
class DomainRandomizationCapabilities:
    supports_fixed_variants: bool = False
    reset_terms: frozenset[ResetTerm] = frozenset({ResetTerm.QPOS, ResetTerm.QVEL})
    casts_rays: bool = False


EVERYTHING = DomainRandomizationCapabilities(
    supports_fixed_variants=True, reset_terms=frozenset(ResetTerm), casts_rays=True
)
"""What both of our backends declare."""
