"""How the entities of a scene differ from their files, as plain MuJoCo takes those."""

from dataclasses import dataclass
from typing import Literal

Verdict = Literal["asked", "known", "unexplained"]


@dataclass(frozen=True)
class Difference:
    """One `quantity` in which some `parts` of an entity, all of one `kind`, are not the file's.

    It was `asked` for by the task, has a `known` cause in how we read files, or is `unexplained`.
    """

    entity: str
    kind: str
    parts: tuple[str, ...]
    quantity: str
    verdict: Verdict
    cause: str

    def __str__(self) -> str:
        more = f" and {len(self.parts) - 3} more" if self.parts[3:] else ""
        parts = f"{self.kind} {', '.join(self.parts[:3])}{more}".strip()
        return f"{self.entity}, {parts}: {self.quantity}. {self.cause[:1].upper()}{self.cause[1:]}."
