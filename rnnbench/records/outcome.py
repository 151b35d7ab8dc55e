"""A verdict on one case and one build."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from rnnbench.records.base import Count, Date, Figure, Positive, Record
from rnnbench.records.build import with_flags
from rnnbench.records.case_id import CaseId
from rnnbench.records.settings import Flags
from rnnbench.records.verdict import Status, Verdict

# Tells one way of being wrong from another: a name, or the norms of a tensor and of its error.
Fingerprint = tuple[Figure, Figure] | str
UNDEFINED = "undefined behaviour"  # the cause of any death of a case that reads stray memory


class Signature(Record, frozen=True, kw_only=True, omit_defaults=True):
    """The way in which a case fails, and on which inputs."""

    verdict: Verdict | None = None  # only in a control's signature
    tensors: Mapping[str, Fingerprint] = {}
    cause: str = ""  # of an error, crash or timeout
    control: Signature | None = None  # present if the control fails too
    inputs: Mapping[str, Count] | None = None  # a workload's dimensions and seed
    absent: tuple[str, ...] = ()  # why some of a sweep's trials could not run


class Outcome(Record, frozen=True, kw_only=True, tag_field="record", tag=str.lower):
    target: str = ""
    flags: Flags = {}
    id: CaseId = CaseId()
    verdict: Verdict
    known: bool = False
    faults: tuple[str, ...] = ()  # the names of those that a known failure is put down to
    known_from: str = ""  # the release whose record has it, or `baseline`
    not_checked: Mapping[str, Count] = {}  # how many of a sweep's models were not run, by reason
    detail: str = ""
    newly_fixed: bool = False
    path: str | None = None
    rerun: str | None = None
    signature: Signature = Signature()
    key: str = ""  # of what made it
    date: Date | None = None  # these two are set in a history
    timeout: Positive | None = None
    later_timeout: Date | None = None  # when another attempt timed out, which did not replace this

    @property
    def build_name(self) -> str:
        return with_flags(self.target, self.flags)

    def fails(self, strict: bool) -> bool:
        return self.verdict.faulty and (strict or not self.known)


def status_of(outcomes: Sequence[Outcome], strict: bool) -> Status:
    if any(outcome.fails(strict) for outcome in outcomes):
        return Status.FOUND
    return Status.WELL if any(o.verdict.supported for o in outcomes) else Status.UNMEASURED
