"""What a command found. Every operation returns one of these, and every output takes one."""

from __future__ import annotations

from collections.abc import Mapping

from msgspec.structs import replace

from rnnbench.records.audit import Audited, Move
from rnnbench.records.base import SCHEMA, Count, Date, Positive, Record
from rnnbench.records.build import BuildRecord, Machine
from rnnbench.records.case_id import CaseId
from rnnbench.records.catalogue import Listed
from rnnbench.records.comparison import ComparedFault, Comparison
from rnnbench.records.measurement import Measurement, Ranking
from rnnbench.records.outcome import Outcome
from rnnbench.records.place import Place
from rnnbench.records.searches import Bisection, Finding
from rnnbench.records.settings import Conditions
from rnnbench.records.verdict import Status


class Heading(Record, frozen=True, kw_only=True, tag_field="command"):
    schema: int = SCHEMA
    rnnbench: str = ""
    date: Date
    machine: Machine
    settings: Conditions
    status: Status | None = None  # None in a file that grows, and in those of release 6a7df48
    strict: bool = False
    build: BuildRecord | None = None  # the last of `builds`
    builds: tuple[BuildRecord, ...] = ()
    place: Place | None = None
    unavailable: Mapping[str, str] = {}  # targets that could not run, with the reason
    unchecked: Mapping[str, str] = {}  # cases whose declaration is broken, with the reason


class Verdicts(Heading, frozen=True, kw_only=True):
    results: tuple[Outcome | Measurement, ...]
    # With a baseline: its new faults, which it does not excuse in turn, and what the baseline had
    # for those and for the cases that got no verdict.
    unaccepted: tuple[CaseId, ...] = ()
    earlier_results: tuple[Outcome | Measurement | Ranking, ...] = ()


class CheckReport(Verdicts, frozen=True, kw_only=True, tag="check"):
    pass


class RunReport(Verdicts, frozen=True, kw_only=True, tag="run"):
    pass


class Confirmation(Record, frozen=True, kw_only=True):
    """A speed change between neighbours in a history, put to `compare`."""

    base: str
    new: str
    recorded_ratio: Positive
    comparison: Comparison


class HistoryReport(Verdicts, frozen=True, kw_only=True, tag="history"):
    labels: Mapping[str, str] = {}  # each target's label in the history
    confirmations: tuple[Confirmation, ...] = ()


class CompareReport(Heading, frozen=True, kw_only=True, tag="compare"):
    results: tuple[Comparison, ...]
    threshold: Positive | None = None
    memory_threshold: Positive | None = None
    differences: Mapping[str, tuple[str | bool | None, str | bool | None]] = {}
    fault_cases: tuple[ComparedFault, ...] = ()
    under_conditions: tuple[Comparison, ...] = ()  # some benchmarks again, run in other ways
    base: Place | None = None


class RankReport(Heading, frozen=True, kw_only=True, tag="rank"):
    results: tuple[Ranking, ...]


class BisectReport(Heading, frozen=True, kw_only=True, tag="bisect"):
    results: tuple[Bisection, ...]


class FuzzReport(Heading, frozen=True, kw_only=True, tag="fuzz"):
    results: tuple[Finding, ...]
    trials: Count
    unsupported: Count
    implementation: str


class AuditReport(Heading, frozen=True, kw_only=True, tag="audit"):
    results: tuple[Audited, ...]
    script: str
    script_status: int  # its own exit status, or minus the signal that ended it
    stopped_after: Count | None = None  # steps, if `--steps` ended it
    restored: tuple[str, ...] = ()  # the files that were then put back
    earlier_results: tuple[
        Audited, ...
    ] = ()  # what the baseline accepts, and this run did not meet
    against: str | None = None
    moves: tuple[Move, ...] = ()

    def with_status(self) -> AuditReport:
        left = [result.verdict for result in self.results if result.is_open]
        whole = any(result.verdict.supported for result in self.results) and not (
            left or self.script_status
        )
        status = Status.WELL if whole else Status.UNMEASURED
        return replace(self, status=Status.FOUND if any(own.faulty for own in left) else status)


class ListReport(Heading, frozen=True, kw_only=True, tag="list"):
    results: tuple[Listed, ...]


Report = (
    CheckReport
    | RunReport
    | HistoryReport
    | CompareReport
    | RankReport
    | BisectReport
    | FuzzReport
    | AuditReport
    | ListReport
)
