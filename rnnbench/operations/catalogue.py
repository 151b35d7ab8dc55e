"""The operations on the catalogue: `list`, `explain` and `repro`."""

from __future__ import annotations

import json
from collections.abc import Sequence

from rnnbench.catalogue import cases
from rnnbench.catalogue.sweeps import Sweep
from rnnbench.checking import record, repro
from rnnbench.checking.advice import advice, remedy_code, whom_in_words
from rnnbench.checking.check import check
from rnnbench.checking.known import KnownFaults
from rnnbench.checking.sweep import smallest_failure
from rnnbench.records.catalogue import Explanation, Kind, Listed, ReleaseFault, ReleaseFaults
from rnnbench.records.report import ListReport
from rnnbench.records.settings import Settings
from rnnbench.records.verdict import Status, Verdict
from rnnbench.results.reports import heading
from rnnbench.support.errors import UsageError
from rnnbench.support.progress import log
from rnnbench.targets import releases
from rnnbench.targets.build import Build
from rnnbench.targets.resolve import names_release
from rnnbench.targets.room import require_room
from rnnbench_workloads.families import FAMILIES


def _listed(case: cases.Case, settings: Settings) -> Listed:
    if isinstance(case, cases.FaultCase):
        return Listed(id=case.id, kind=Kind.CASES, about=case.fault.guards)
    if isinstance(case, Sweep):
        return Listed(id=case.id, kind=Kind.CASES, about=case.about)
    dims = " ".join(f"{name}={size}" for name, size in case.dims(settings).items())
    return Listed(id=case.id, kind=Kind.BENCHMARKS, about=dims)


def list_all(settings: Settings, kind: str | None, globs: Sequence[str]) -> ListReport:
    if kind not in (None, *Kind):
        raise UsageError(f"cannot list {kind!r}: use {', '.join(Kind)}")
    listed = [_listed(case, settings) for case in cases.select(cases.everything(settings), globs)]
    if not globs:
        offered = releases.offered(online=kind == Kind.RELEASES, index_url=settings.index_url)
        listed += [
            Listed(
                id=r.name, kind=Kind.RELEASES, about=f"{r.date or ''} {r.distribution}=={r.version}"
            )
            for r in releases.one_each(offered)
        ]
    results = tuple(entry for entry in listed if kind in (None, entry.kind))
    return ListReport(**heading(settings), results=results, status=Status.WELL)


def _matching(name: str, settings: Settings) -> list[cases.Case]:
    bare = any(case.fault.name == name.partition("/")[0] for case in cases.fault_cases(settings))
    return cases.select(cases.everything(settings), [f"faults/{name}" if bare else name])


def _faults_among(group: Sequence[cases.Case]) -> list[cases.FaultCase]:
    return [case for case in group if isinstance(case, cases.FaultCase)]


def _facts(group: Sequence[cases.Case]) -> dict[str, str]:
    case = group[0]
    if isinstance(case, Sweep):
        return {"The sweep": f"a fixed list of small models that covers {case.about}."}
    if isinstance(case, cases.Benchmark):
        hint = "`rnnbench check` shows which fault cases fail beside it."
        return {"The workload": f"{case.workload.summary}. {hint}"}
    cause = case.fault.cause
    return {
        **({"It hits": hit} if (hit := whom_in_words(case.fault.name)) else {}),
        "Should hold": case.fault.guards,
        "Goes wrong": case.fault.symptom,
        **({"Where": cause.where, "Cause": cause.account} if cause else {}),
        "Avoid it": advice(_faults_among(group)),
        "Control": case.fault.control,
        "Upstream": " ".join(case.fault.reports) or "no report found",
    }


def explain(settings: Settings, name: str) -> list[Explanation]:
    groups: dict[str, list[cases.Case]] = {}
    for case in _matching(name, settings):
        groups.setdefault(case.id.subject, []).append(case)
    return [
        Explanation(
            name=subject,
            facts=_facts(group),
            remedies=remedy_code(_faults_among(group)),
            spans=tuple(span for case in group for span in record.spans(case.id)),
        )
        for subject, group in groups.items()
    ]


def explain_release(settings: Settings, name: str) -> ReleaseFaults | None:
    """None if `name` is no release's."""
    if not names_release(name):
        return None
    asked, known = name.rpartition("==")[2].lower().removeprefix("v"), record.releases()
    release = known[-1] if asked == "latest" else asked
    if release not in known:
        raise UsageError(
            f"nothing is on record for {name}; the record runs from {known[0]} to {known[-1]}. "
            f"`rnnbench check {name}` measures it, and `rnnbench list releases` gives the names"
        )
    verdicts = {r.id: r.verdict for r in record.results() if release in r.releases}
    groups: dict[tuple[str, Verdict], list[cases.FaultCase]] = {}
    for case in cases.fault_cases(settings):
        if case.id in verdicts and verdicts[case.id].faulty:
            groups.setdefault((case.fault.name, verdicts[case.id]), []).append(case)
    faults = (
        ReleaseFault(
            name=fault,
            modes=tuple(case.name for case in own),
            verdict=verdict,
            guards=own[0].fault.guards,
            symptom=own[0].fault.symptom,
            advice=advice(own),
        )
        for (fault, verdict), own in groups.items()
    )
    return ReleaseFaults(
        release=release,
        faults=tuple(sorted(faults, key=lambda fault: (not fault.verdict.silent, fault.name))),
        right=sum(verdict is Verdict.PASS for verdict in verdicts.values()),
    )


def _of_sweep(case: Sweep, settings: Settings, target: str | None, options: str | None) -> str:
    ours, family = case.implementation.kernels, FAMILIES[case.family]
    if options is not None:
        try:
            spec = dict(json.loads(options))
            valid = all(value in family.options[name] for name, value in spec.items())
        except (ValueError, TypeError, KeyError):
            valid = False
        if not (valid and family.valid(family.complete(spec))):
            raise UsageError(f"--options {options} is no model of {case.id}: copy it from `check`")
        return repro.of_spec(case.id, case.family, spec, ours)
    with Build(target, settings) as build:
        outcome = check(build, case)
        news = KnownFaults(build.record, None, lambda _: outcome).news(outcome)
        if not (failed := [*news, *outcome.signature.tensors]):
            log.warning(
                "No model of %s fails on %s, so this is one that passes", case.id, build.name
            )
            story, smallest = f"{case.id}\nRight on {build.name}.", min(case.trials, key=len)
            return repro.of_spec(story, case.family, smallest, ours)
        spec, alone = smallest_failure(build, case, failed[0])
    story = f"{case.id}\nOn Paddle {build.record.version}, {alone.verdict}: {alone.detail}"
    return repro.of_spec(story, case.family, spec, ours, alone.signature.tensors)


def repro_script(
    settings: Settings,
    name: str,
    remedy: bool = False,
    control: bool = False,
    target: str | None = None,
    options: str | None = None,
) -> str:
    found = _matching(name, settings)
    found = [case for case in found if not case.implementation.kernels] or found
    if len(found) != 1:
        choices = ", ".join(case.id for case in found[:6])
        raise UsageError(f"repro needs one case, and {name!r} matches {len(found)}: {choices}")
    (case,) = found
    if (remedy or control) and not isinstance(case, cases.FaultCase):
        raise UsageError(f"only a fault has a remedy and a control, and {case.id} is none")
    if options is not None and not isinstance(case, Sweep):
        raise UsageError(f"--options names a model of a sweep, and {case.id} is none")
    if isinstance(case, Sweep):
        return _of_sweep(case, settings, target, options)
    if isinstance(case, cases.Benchmark):
        require_room([case], settings)
        return repro.of_benchmark(case, settings)
    if remedy and case.name not in case.fault.remedies:
        raise UsageError(f"{case.id} has no remedy as code. {advice([case])}")
    return repro.of_case(case, control, remedy)
