"""Which of several results for one case stands. A later one never wins by saying less."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TypeVar

from msgspec.structs import replace

from rnnbench.records.case_id import CaseId
from rnnbench.records.comparison import Comparison
from rnnbench.records.measurement import Measurement
from rnnbench.records.outcome import Outcome
from rnnbench.records.report import Verdicts
from rnnbench.records.verdict import Judgement, Verdict

_Result = TypeVar("_Result", bound=Outcome)


def _keeping_ratio(earlier: Measurement, later: _Result) -> _Result:
    if not (isinstance(later, Measurement) and later.seconds):
        return later
    if (
        later.reference_ratio
        or not earlier.reference_ratio
        or earlier.definition != later.definition
    ):
        return later
    return later.with_ratio_of(earlier)


def _standing(earlier: _Result, later: _Result) -> _Result:
    # A peer may just be absent this time. That a fault now blocks the case is news.
    if earlier.verdict.supported and not (later.verdict.supported or later.signature.cause):
        return earlier
    if earlier.verdict.ran and later.verdict is Verdict.TIMEOUT and earlier.key == later.key:
        return replace(earlier, later_timeout=later.date)  # perhaps the machine's doing
    if earlier.verdict is not later.verdict or not isinstance(earlier, Measurement):
        return later
    return _keeping_ratio(earlier, later) if isinstance(later, Measurement) else earlier


def dated(report: Verdicts) -> list[Outcome]:
    return [replace(result, date=result.date or report.date) for result in report.results]


def standing(results: Iterable[_Result]) -> dict[CaseId, _Result]:
    """Of results with equal dates, the one that is given last is taken as the later."""
    found: dict[CaseId, _Result] = {}
    for result in sorted(results, key=lambda result: result.date or ""):
        found[result.id] = _standing(found[result.id], result) if result.id in found else result
    return dict(sorted(found.items()))


def standing_comparisons(results: Iterable[Comparison]) -> dict[CaseId, Comparison]:
    found: dict[CaseId, Comparison] = {}
    for later in sorted(results, key=lambda result: result.date or ""):
        earlier = found.get(later.id, later)
        undecided = later.verdict is Judgement.INCONCLUSIVE and earlier.verdict is not later.verdict
        same_work = (earlier.definition, earlier.key) == (later.definition, later.key)
        found[later.id] = earlier if undecided and same_work else later
    return dict(sorted(found.items()))
