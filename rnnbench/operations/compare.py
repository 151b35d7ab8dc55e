"""`compare`: is a new build as right and as fast as its base?"""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from rnnbench.catalogue import cases
from rnnbench.measuring import compare as comparing
from rnnbench.measuring import differences
from rnnbench.measuring.compare import Rule
from rnnbench.measuring.statistics import FALSE_ALARM_RATE
from rnnbench.operations.conditions import conditions
from rnnbench.operations.gate import Gate, Job
from rnnbench.operations.lanes import in_lanes, lane_cores
from rnnbench.operations.problems import Problems
from rnnbench.records.base import extended
from rnnbench.records.build import BuildRecord
from rnnbench.records.comparison import ComparedFault, Comparison
from rnnbench.records.report import CompareReport
from rnnbench.records.settings import Flags, Settings
from rnnbench.records.verdict import Judgement, Status
from rnnbench.results.journal import Journal
from rnnbench.results.reports import heading
from rnnbench.targets.build import Build
from rnnbench.targets.patches import Change
from rnnbench.targets.resolve import change_of, is_same, validate
from rnnbench.targets.room import require_room

WHOLE_BUDGET = 3600.0  # seconds of one core, at most: only doubt spends it
_QUICK_GLOBS, QUICK_THRESHOLD, QUICK_BUDGET = ("*/eager/forward", "*/eager/train"), 0.1, 30.0


class ComparedBuild(NamedTuple):
    source: str | Change | None
    flags: Flags  # beyond those that both sides have
    kernels: Path | None = None

    def build(self, settings: Settings) -> Build:
        own = replace(settings, flags={**settings.flags, **self.flags})
        return Build(self.source, own, self.kernels)


def _compiled_alike(
    base: ComparedBuild, new: ComparedBuild, settings: Settings
) -> list[ComparedBuild]:
    """A kernel that one side changes is compiled for the other too, as it was before."""
    changes = [change_of(side.source, settings) for side in (base, new)]
    before = {k: text for own in changes if own for k, text in own.kernels_before.items()}
    sides = []
    for side, change in zip((base, new), changes, strict=True):
        if before and not change and is_same(side.source, settings.onto, settings):
            change = Change(str(side.source))
        sides.append(side._replace(source=change.also_compiling(before)) if change else side)
    return sides


def _status(results: Sequence[Comparison], faults: Sequence[ComparedFault], strict: bool) -> Status:
    if any(result.fails(strict) for result in results):
        return Status.FOUND
    if not results and any(fault.verdict.supported for fault in faults):
        return Status.WELL
    return max((r.verdict.status for r in results if r.comparable), default=Status.UNMEASURED)


def _rule_for(timed: int, threshold: float, budget: float | None, memory_threshold: float) -> Rule:
    """With no `budget`, a few benchmarks get `Rule.budget` each, and many share `WHOLE_BUDGET`."""
    timed = max(timed, 1)
    each = min(Rule.budget, WHOLE_BUDGET / timed) if budget is None else budget
    return Rule(threshold, each, FALSE_ALARM_RATE / timed, memory_threshold)


def _jobs(
    chosen: Sequence[cases.Case],
    timed: Sequence[cases.Benchmark],
    rule: Rule,
    settings: Settings,
    quick: bool,
) -> list[tuple[Settings, list[Job]]]:
    """In stages, each of which needs processes that were started under its own settings."""
    stages = [(settings, [Job(case, rule if case in timed else None) for case in chosen])]
    for name, case, own, threshold in () if quick else conditions(timed, settings):
        if own not in (stage for stage, _ in stages):
            stages.append((own, []))
        coarser = dataclasses.replace(rule, threshold=max(threshold, rule.threshold))
        next(jobs for stage, jobs in stages if stage == own).insert(0, Job(case, coarser, name))
    return stages


def _run_stage(
    gate: Gate,
    base: ComparedBuild,
    new: ComparedBuild,
    settings: Settings,
    cores: Sequence[int],
    problems: Problems,
) -> list[BuildRecord]:
    def work(first: Build, second: Build, core: int) -> None:
        with problems.on_target(f"{first.label} or {second.label}"):
            gate.work(first, second, core)

    def lane(core: int) -> None:
        with base.build(settings) as first, new.build(settings) as second:
            work(first, second, core)

    with base.build(settings) as first, new.build(settings) as second:
        for build in (first, second):
            build.describe()
        in_lanes(cores, partial(work, first, second), lane)
    return [first.record, second.record]


def compare(
    settings: Settings,
    journal: Journal,
    base: ComparedBuild,
    new: ComparedBuild,
    globs: Sequence[str] = (),
    threshold: float = Rule.threshold,
    budget: float | None = None,
    profile: bool = False,
    strict: bool = False,
    memory_threshold: float = Rule.memory_threshold,
    quick: bool = False,
) -> CompareReport:
    """If `quick`, all that is chosen is checked, but without `globs` only some of it is timed."""
    chosen = cases.select(cases.on_paddle(cases.everything(settings)), globs)
    timed = [case for case in chosen if isinstance(case, cases.Benchmark)]
    timed = cases.select(timed, _QUICK_GLOBS if quick and not globs else ())
    rule = _rule_for(len(timed), threshold, budget, memory_threshold)
    require_room(chosen, settings, workers=2)
    for side in (base, new):
        validate(side.source, settings)
    journal.open(settings, "compare", base, new, globs, rule, profile, quick)
    base, new = _compiled_alike(base, new, settings)

    problems, builds = Problems(), []
    found: dict[str, Comparison] = {}
    for own, jobs in _jobs(chosen, timed, rule, settings, quick):
        gate = Gate(jobs, profile, journal, problems)
        cores = lane_cores([job.case for job in jobs], own, workers=2)
        builds.append(_run_stage(gate, base, new, own, cores, problems))
        found.update(gate.results)

    results, faults = [], []
    for case, result in ((c, found[c.id]) for c in chosen if c.id in found):
        if case in timed:
            results.append(result)
        elif result.fails(strict):
            results.append(replace(result, verdict=Judgement.INCORRECT, comparable=True))
        elif result.base.verdict.supported or result.new.verdict.supported:
            change = comparing.verdict_change(result.base, result.new)
            faults.append(extended(result.new, ComparedFault, change=change))
    others = sorted((own for own in found.values() if own.condition), key=lambda own: own.name)
    return CompareReport(
        **heading(settings, builds[0]),
        under_conditions=tuple(others),
        results=tuple(results),
        threshold=rule.threshold,
        memory_threshold=rule.memory_threshold,
        differences=differences.environment(*builds[0]) if profile else {},
        fault_cases=tuple(faults),
        status=problems.status(_status([*results, *others], faults, strict)),
        strict=strict,
        unavailable=problems.unavailable,
        unchecked=problems.unchecked,
    )
