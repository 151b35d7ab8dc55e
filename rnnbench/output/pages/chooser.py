"""The data from which static/chooser.js answers "what is wrong in mine, and should I move?"."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from rnnbench.catalogue.cases import FaultCase
from rnnbench.catalogue.sweeps import SUBJECTS
from rnnbench.output.pages import findings, moves, uses
from rnnbench.records.case_id import CaseId
from rnnbench.records.outcome import Outcome
from rnnbench.records.verdict import Verdict
from rnnbench.results.changes import NOTABLE
from rnnbench.results.columns import Column, Series
from rnnbench_workloads.declare import implementations_of


def _described(case_id: CaseId, faults: Mapping[CaseId, FaultCase]) -> dict[str, Any]:
    found = {"id": case_id, "link": findings.link(case_id), "uses": uses.of_other(case_id)}
    if case_id.is_sweep:
        subject = SUBJECTS.get(case_id.subject)
        return {**found, "swept": subject.about if subject else case_id.subject}
    if not case_id.is_fault:
        return {**found, "benchmark": uses.in_words(case_id)}
    if not (case := faults.get(case_id)):
        return {**found, "hits": case_id.subject}
    return {
        **found,
        "uses": uses.of_fault(case),
        "hits": case.fault.hits or case_id.subject,
        "harm": case.fault.harm,
        "remedy": case.name in case.fault.remedies,
        "cured": any(way.kernels for way in implementations_of(case.fault).values()),
    }


def _build(
    column: Column[Outcome], ids: Sequence[CaseId], faults: Mapping[CaseId, FaultCase]
) -> dict[str, Any]:
    ran = {i: column.results[i] for i in ids if column.verdict(i).supported}
    return {
        "label": column.label,
        "final": findings.is_final_release(column),
        "verdicts": {i: result.verdict for i, result in ran.items()},
        "modes": sorted({mode for i in ran for mode in uses.of_other(i)["mode"]}),
        "paths": {i: result.path for i, result in ran.items() if result.path},
        "causes": {i: own for i in ran if (own := findings.causes(column, i, faults.values()))},
    }


def _speeds(every: Sequence[Series], ids: Sequence[CaseId]) -> dict[str, Any] | None:
    if not (series := moves.most_complete(every)):
        return None
    suffix = " on GPU" if series.settings.device.gpu else ""
    return {
        "where": series.machine.processor,
        "notable": f"{NOTABLE:.0%}",
        "builds": [
            {"label": c.label + suffix, "name": c.label, "packaging": c.packaging}
            for c in series.ordered()
        ],
        "moves": list(moves.moves(series, ids)),
    }


def data(
    columns: Sequence[Column[Outcome]],
    series: Sequence[Series],
    ids: Sequence[CaseId],
    faults: Mapping[CaseId, FaultCase],
) -> dict[str, Any]:
    """The cases are in order, the most common first."""
    common = {i: uses.commonness(faults[i].fault) for i in ids if i in faults}
    ranked = sorted(ids, key=lambda i: common.get(i, (False, 0, 0)), reverse=True)
    return {
        "cases": [_described(i, faults) for i in ranked],
        "builds": [_build(column, ids, faults) for column in columns],
        "words": {verdict.value: verdict.meaning.words for verdict in Verdict},
        "modes": uses.MODES,
        "speeds": _speeds(series, ids),
    }
