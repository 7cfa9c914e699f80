"""What a run hands back."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, Self

from oversmooth_cli.figures import Figure
from oversmooth_cli.report import Finding, Row, Table, plain, restore_row


@dataclass(frozen=True)
class Outcome:
    status: Literal["ok", "diverged", "failed"]
    # The scores, the epochs and their time, and the last hidden layer's metrics.
    summary: Row = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    error: str | None = None

    # Only for a run that is reported alone.
    layers: Table | None = None
    notes: list[str] = field(default_factory=list)
    conclusion: str = ""

    # Never stored.
    checkpoint: bytes | None = None
    figures: list[Figure] = field(default_factory=list)

    @classmethod
    def failure(cls, error: str) -> Self:
        return cls("failed", error=error)

    def to_stored(self) -> dict[str, Any]:
        return {
            "status": self.status,
            "summary": plain(self.summary),
            "findings": [plain(asdict(finding)) for finding in self.findings],
            "layers": self.layers and plain(vars(self.layers)),
            "notes": self.notes,
            "conclusion": self.conclusion,
        }

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> Self:
        layers = stored["layers"]
        return cls(
            status=stored["status"],
            summary=restore_row(stored["summary"]),
            findings=[Finding(**finding) for finding in stored["findings"]],
            layers=layers and Table(**layers | {"rows": list(map(restore_row, layers["rows"]))}),
            notes=stored["notes"],
            conclusion=stored["conclusion"],
        )
