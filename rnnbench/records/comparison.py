"""A new build beside its base, on one case."""

from __future__ import annotations

from msgspec import UNSET, UnsetType

from rnnbench.records.base import Bounds, Count, Date, Figure, Positive, Record
from rnnbench.records.case_id import CaseId
from rnnbench.records.measurement import Definition, Memory
from rnnbench.records.outcome import Outcome
from rnnbench.records.verdict import Judgement, Method, Status


class MemoryComparison(Record, frozen=True, kw_only=True, omit_defaults=True):
    """Stored as `{}` where memory was not compared."""

    base: Memory | None = None
    new: Memory | None = None
    host_peak_ratio: Positive | UnsetType | None = UNSET
    gpu_peak_ratio: Positive | UnsetType | None = UNSET
    note: str = ""


class OperatorTimes(Record, frozen=True, kw_only=True):
    name: str
    base_seconds: Figure | None
    new_seconds: Figure | None


class Profile(Record, frozen=True, kw_only=True):
    operators: tuple[OperatorTimes, ...] = ()
    note: str = ""


class Pair(Record, frozen=True, kw_only=True):
    """What one process of each build showed, the base's first."""

    seconds: tuple[Positive, Positive]  # of the mean step
    tails: tuple[Positive, Positive]
    peaks: tuple[Count | None, Count | None]
    growths: tuple[Figure | None, Figure | None]
    imports: tuple[Figure, Figure]  # seconds
    starts: tuple[Figure, Figure]  # of building the model, and of a first step on each shape
    steps: Count
    cost: Figure  # the seconds that it took to measure


class Comparison(Record, frozen=True, kw_only=True):
    id: CaseId
    condition: str = ""  # how it was run, if not as the report's settings say
    base: Outcome
    new: Outcome
    verdict: Judgement = Judgement.INCONCLUSIVE
    ratio: Positive | None = None
    interval: Bounds | None = None
    tail_ratio: Positive | None = None  # of the times that 19 steps in 20 stay within
    method: Method | None = None
    detail: str = ""
    comparable: bool = True  # false where a side cannot run the benchmark at all
    wrong: bool = False  # a time of a wrong result is in the ratio
    base_seconds: Positive | None = None
    new_seconds: Positive | None = None
    pairs: Count = 0
    pair_ratios: tuple[Positive, ...] = ()  # one for each pair of processes
    memory: MemoryComparison = MemoryComparison()
    profile: Profile | None = None
    version: str = ""
    kernels: str | None = None
    key: str = ""  # these two are set in a history
    date: Date | None = None

    @property
    def name(self) -> str:
        return f"{self.id}, {self.condition}" if self.condition else self.id

    def fails(self, strict: bool) -> bool:
        return self.verdict.status is Status.FOUND or (strict and self.new.verdict.faulty)

    @property
    def definition(self) -> Definition:
        return Definition.stored_as(self.version, self.kernels)


class ComparedFault(Outcome, frozen=True, kw_only=True):
    """The new build's outcome on a fault case that does not fail the comparison."""

    change: str = ""  # empty if the two builds behave alike
