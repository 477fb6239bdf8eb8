"""What `explain` returns."""

from dataclasses import asdict, dataclass
from typing import Any

from gapbatch.views.terminal import explanation_text


@dataclass(frozen=True)
class Explanation:
    """Print it for the story, or read its fields."""

    instrument: str
    start: str
    end: str
    timezone: str
    classification: str
    decisive_layer: str
    reason: str
    repair: str
    hint: str | None
    warnings: list[str]
    # Each step of the ladder: its layer, the states it looks at, and passed, decides or not
    # reached.
    rungs: list[dict[str, Any]]
    evidence: list[dict[str, Any]]
    would_settle: list[str]
    anomalies: list[dict[str, Any]]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __repr__(self) -> str:
        return explanation_text(self.to_dict())
