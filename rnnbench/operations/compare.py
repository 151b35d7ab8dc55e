"""`compare`: is a new build as right and as fast as its base?"""

from __future__ import annotations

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
from rnnbench.measuring.timing import method_for
from rnnbench.operations.gate import Gate
from rnnbench.operations.problems import Problems
from rnnbench.records.base import extended
from rnnbench.records.comparison import ComparedFault, Comparison
from rnnbench.records.report import CompareReport
from rnnbench.records.settings import Flags, Settings
from rnnbench.records.verdict import Judgement, Method, Status
from rnnbench.results.journal import Journal
from rnnbench.results.reports import heading
from rnnbench.support.background import in_background
from rnnbench.targets.build import Build
from rnnbench.targets.host import usable_cores
from rnnbench.targets.memory_limits import available_memory
from rnnbench.targets.patches import Change
from rnnbench.targets.resolve import change_of, is_same, validate
from rnnbench.targets.room import require_room

WHOLE_BUDGET = 1800.0  # seconds of one core, at most: only doubt spends it
QUICK_GLOBS, QUICK_THRESHOLD, QUICK_BUDGET = ("*/eager/forward", "*/eager/train"), 0.1, 30.0
_MOST_LANES = 4
_LANE_BYTES = 4 * 2**30  # for the imports that it keeps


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


def _cores_for(chosen: Sequence[cases.Case], settings: Settings) -> list[int]:
    """One for each lane. Builds that are timed in turn must have the machine to themselves."""
    largest = max(
        (c.footprint(settings) for c in chosen if isinstance(c, cases.Benchmark)), default=0
    )
    room = available_memory() // (2 * largest + _LANE_BYTES)
    lanes = min(room, len(chosen), _MOST_LANES) if method_for(settings) is Method.SHARED else 1
    return usable_cores()[::-1][: max(lanes, 1)]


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
) -> CompareReport:
    chosen = cases.select(cases.on_paddle(cases.everything(settings)), globs)
    timed = sum(isinstance(case, cases.Benchmark) for case in chosen)
    rule = _rule_for(timed, threshold, budget, memory_threshold)
    require_room(chosen, settings, workers=2)
    for side in (base, new):
        validate(side.source, settings)
    journal.open(settings, "compare", base, new, globs, rule, profile)
    base, new = _compiled_alike(base, new, settings)

    problems, (own_core, *other_cores) = Problems(), _cores_for(chosen, settings)
    gate = Gate(chosen, rule, profile, journal, problems)

    def work(first: Build, second: Build, core: int) -> None:
        with problems.on_target(f"{first.label} or {second.label}"):
            gate.work(first, second, core)

    def lane(core: int) -> None:
        with base.build(settings) as first, new.build(settings) as second:
            work(first, second, core)

    with base.build(settings) as first, new.build(settings) as second:
        for build in (first, second):
            build.describe()
        lanes = [in_background(partial(lane, core)) for core in other_cores]
        work(first, second, own_core)
        for other in lanes:
            other.result()

    results, faults = [], []
    for case, result in ((c, gate.results[c.id]) for c in chosen if c.id in gate.results):
        if isinstance(case, cases.Benchmark):
            results.append(result)
        elif result.fails(strict):
            results.append(replace(result, verdict=Judgement.INCORRECT, comparable=True))
        elif result.base.verdict.supported or result.new.verdict.supported:
            change = comparing.verdict_change(result.base, result.new)
            faults.append(extended(result.new, ComparedFault, change=change))
    return CompareReport(
        **heading(settings, [first.record, second.record]),
        results=tuple(results),
        threshold=rule.threshold,
        memory_threshold=rule.memory_threshold,
        differences=differences.environment(first, second) if profile else {},
        fault_cases=tuple(faults),
        status=problems.status(_status(results, faults, strict)),
        strict=strict,
        unavailable=problems.unavailable,
        unchecked=problems.unchecked,
    )
