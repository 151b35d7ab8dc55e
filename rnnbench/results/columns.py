"""Stored results, arranged by build and by machine."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

from rnnbench.records.build import BuildRecord, Machine, with_flags
from rnnbench.records.case_id import CaseId
from rnnbench.records.comparison import Comparison
from rnnbench.records.measurement import Measurement
from rnnbench.records.outcome import Outcome
from rnnbench.records.place import History, Place
from rnnbench.records.settings import Conditions
from rnnbench.records.verdict import Verdict
from rnnbench.results.places import conditions_name

_Result = TypeVar("_Result", bound=Outcome)


class Packaging(NamedTuple):
    """What can differ between two releases besides Paddle's source."""

    wheel: str
    python: str


@dataclass
class Column(Generic[_Result]):
    """One build's verdicts, or its measurements."""

    place: Place
    on_gpu: bool = False
    build: BuildRecord = field(default_factory=BuildRecord)
    results: dict[CaseId, _Result] = field(default_factory=dict)

    @property
    def label(self) -> str:
        return f"{self.place.label} on GPU" if self.on_gpu else self.place.label

    @property
    def short_label(self) -> str:
        """For an axis. A wheel's name differs from the next one's only in its version."""
        return (self.place.version if self.label.endswith(".whl") else self.label)[-17:]

    @property
    def packaging(self) -> Packaging:
        python = ".".join((self.build.python or "?").split(".")[:2])
        return Packaging(self.build.flavour or "?", python)

    def verdict(self, case_id: CaseId) -> Verdict:
        return self.results[case_id].verdict if case_id in self.results else Verdict.UNSUPPORTED


def ordered(columns: Iterable[Column[_Result]]) -> list[Column[_Result]]:
    return sorted(columns, key=lambda column: (column.place.order, column.on_gpu))


class Step(NamedTuple):
    """From one build to another, on one benchmark."""

    base: str
    new: str
    id: CaseId


@dataclass
class Series:
    """Builds measured on one machine under the same conditions. Only these share a line."""

    history: History
    machine: Machine
    settings: Conditions
    reference: str | None
    paddle: str  # the build that our own commits ran on
    flags: str
    columns: dict[str, Column[Measurement]] = field(default_factory=dict)
    newest: str = ""  # the label that was measured last
    comparisons: dict[Step, Comparison] = field(default_factory=dict)

    @classmethod
    def of(
        cls, place: Place, machine: Machine, settings: Conditions, reference: str | None
    ) -> Series:
        paddle = place.version if place.history is History.SUITE else ""
        return cls(place.history, machine, settings, reference, paddle, with_flags("", place.flags))

    @property
    def key(self) -> tuple[str | None, ...]:
        where = self.machine.machine, conditions_name(self.machine, self.settings)
        return self.history, *where, self.reference, self.paddle, self.flags

    @property
    def title(self) -> str:
        s = self.settings
        dims = "".join(f", {name} {value}" for name, value in s.dims.items())
        paddle = f"Paddle {self.paddle}, " if self.paddle else ""
        return f"{paddle}size {s.size}{dims}, {s.device}, threads {s.threads}{self.flags}"

    @property
    def cudnn(self) -> str:
        """Words to follow the title. Each release may have loaded another."""
        loaded = (f"{c.build.cudnn} on {c.label}" for c in self.ordered() if c.build.cudnn)
        return f", cuDNN {', '.join(loaded)}" if self.settings.device.gpu else ""

    @property
    def dates(self) -> list[str]:
        return sorted(r.date or "" for c in self.columns.values() for r in c.results.values())

    def ordered(self) -> list[Column[Measurement]]:
        return ordered(self.columns.values())

    def comparison(
        self, before: Column[Measurement], after: Column[Measurement], case_id: CaseId
    ) -> Comparison | None:
        """The stored one of these two builds, if it is of the work that they were timed on."""
        found = self.comparisons.get(Step(before.label, after.label, case_id))
        timed = after.results.get(case_id)
        return found if found and timed and found.definition == timed.definition else None
