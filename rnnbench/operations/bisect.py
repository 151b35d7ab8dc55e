"""`bisect`: the first build at which one case's verdict, or else its time, changed."""

from __future__ import annotations

import contextlib
import dataclasses
import math
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from rnnbench.catalogue import cases
from rnnbench.checking.check import check
from rnnbench.checking.known import same_fault
from rnnbench.measuring import differences
from rnnbench.measuring.compare import Rule, compare
from rnnbench.operations.search import Side, narrow
from rnnbench.records.build import BuildRecord
from rnnbench.records.comparison import Comparison, Profile
from rnnbench.records.outcome import Outcome
from rnnbench.records.report import BisectReport
from rnnbench.records.searches import Bisection, ChangeKind
from rnnbench.records.settings import Settings
from rnnbench.records.verdict import Judgement, Status, Verdict
from rnnbench.results.journal import Journal
from rnnbench.results.reports import heading
from rnnbench.support.errors import BadDeclaration, CannotRun, RnnbenchError, UsageError
from rnnbench.support.progress import log
from rnnbench.targets import series
from rnnbench.targets.build import Build
from rnnbench.targets.room import require_room


def _alike(a: Outcome, b: Outcome) -> bool:
    by_luck = a.verdict.faulty and b.verdict.faulty and Verdict.FLAKY in (a.verdict, b.verdict)
    return a.verdict is b.verdict or by_luck


def _identical(a: Outcome, b: Outcome) -> bool:
    return _alike(a, b) and (not a.verdict.faulty or same_fault(a, b))


def _undecided(result: Bisection, detail: str) -> Bisection:
    return replace(result, change=ChangeKind.INCONCLUSIVE, detail=detail, status=Status.UNMEASURED)


class Bisector:
    def __init__(
        self,
        points: Sequence[series.Point],
        case: cases.Case,
        settings: Settings,
        rule: Rule,
        journal: Journal,
    ) -> None:
        self.points, self.case, self.settings, self.rule = points, case, settings, rule
        self._journal = journal
        journal.open(settings, "bisect", [point.key(case, settings) for point in points], rule)
        self._shift = 0.0  # the log of the ends' time ratio; zero when it is a verdict that changed
        self.builds: dict[int, BuildRecord] = {}

    @contextlib.contextmanager
    def _build(self, index: int) -> Iterator[Build]:
        with contextlib.ExitStack() as stack:
            build = stack.enter_context(Build(self.points[index].target(stack), self.settings))
            build.describe()
            yield build

    def _outcome(self, index: int, again: bool = False) -> Outcome:
        label = self.points[index].label

        def measure() -> tuple[Outcome, BuildRecord]:
            log.info("Checking %s", label)
            with self._build(index) as build:
                return check(build, self.case), build.record

        outcome, build = self._journal.recall((index, again), tuple[Outcome, BuildRecord], measure)
        self.builds[index] = replace(build, target=label)
        log.warning("%s: %s", label, outcome.verdict)
        return outcome

    def _timed(self, base: int, new: int, rule: Rule, again: bool = False) -> Comparison:
        labels = self.points[new].label, self.points[base].label

        def measure() -> tuple[Comparison, BuildRecord]:
            log.info("Timing %s against %s", *labels)
            assert isinstance(self.case, cases.Benchmark)
            with self._build(base) as first, self._build(new) as second:
                return compare(first, second, self.case, rule, memory=False), second.record

        key = base, new, again
        found, build = self._journal.recall(key, tuple[Comparison, BuildRecord], measure)
        self.builds[new] = replace(build, target=labels[0])
        ratio = f" ({found.ratio:.3f}×)" if found.ratio else ""
        log.warning("%s against %s: %s%s", *labels, found.verdict, ratio)
        return found

    def _profile(self, good: int, bad: int) -> Profile:
        def measure() -> Profile:
            assert isinstance(self.case, cases.Benchmark)
            with self._build(good) as first, self._build(bad) as second:
                return differences.operators(first, second, self.case)

        return self._journal.recall(("profile", good, bad), Profile, measure)

    def _place(self, outcome: Outcome) -> Side | str:
        matches = _identical if _alike(*self._ends) else _alike
        for side, end in zip(Side, self._ends, strict=True):
            if matches(end, outcome):
                return side
        return f"{outcome.verdict}, unlike either end: {outcome.detail}"

    @property
    def _search_rule(self) -> Rule:
        # `compare` then sets its bar halfway between the two ends.
        threshold = min(math.expm1(0.75 * abs(self._shift)), 0.99)
        return dataclasses.replace(self.rule, threshold=threshold)

    def side(self, index: int) -> Side | str:
        try:
            if not self._shift:
                return self._place(self._outcome(index))
            timed = self._timed(0, index, self._search_rule)
        except BadDeclaration:
            raise
        except RnnbenchError as error:
            log.warning("%s: skipped, as %s", self.points[index].label, error)
            return str(error)
        if timed.ratio is None:
            return timed.detail
        return Side.BAD if math.log(timed.ratio) / self._shift > 0.5 else Side.GOOD

    def confirm(self, good: int, bad: int) -> bool:
        if not self._shift:
            return [self._place(self._outcome(i, again=True)) for i in (good, bad)] == list(Side)
        verdict = self._timed(good, bad, self._search_rule, again=True).verdict
        return verdict is (Judgement.SLOWER if self._shift > 0 else Judgement.FASTER)

    def _what_changed(self) -> Bisection:
        result, last = Bisection(id=self.case.id), len(self.points) - 1
        good, bad = self._ends = self._outcome(0), self._outcome(last)
        for end in (end for end in self._ends if not end.verdict.supported):
            self._journal.discard()
            raise CannotRun(f"an end cannot run {self.case.id}: {end.detail}. Choose closer ends")
        if not _identical(good, bad):
            way = " in another way" if _alike(good, bad) else ""
            return replace(
                result,
                change=ChangeKind.VERDICT,
                detail=f"from {good.verdict} to {bad.verdict}{way}",
                status=Status.FOUND if bad.verdict.faulty else Status.WELL,
            )
        if not (isinstance(self.case, cases.Benchmark) and good.verdict.ran):
            return replace(result, detail=f"no change: {good.verdict} at both ends")
        timed = self._timed(0, last, self.rule)
        if timed.verdict is Judgement.SAME:
            return replace(
                result, detail=f"no change: the times are within {self.rule.threshold:.0%}"
            )
        if timed.verdict is Judgement.INCONCLUSIVE or not timed.ratio:
            return _undecided(result, timed.detail)
        self._shift = math.log(timed.ratio)
        wrong = ", of WRONG results" if bad.verdict.faulty else ""
        return replace(
            result,
            change=ChangeKind.SLOWER if self._shift > 0 else ChangeKind.FASTER,
            detail=f"{timed.ratio:.3f}× the time, from end to end{wrong}",
            status=timed.verdict.status,
        )

    def run(self) -> Bisection:
        result = self._what_changed()
        if result.change in (ChangeKind.NONE, ChangeKind.INCONCLUSIVE):
            return result
        found, labels = narrow(len(self.points), self), [point.label for point in self.points]
        if found is None:
            return _undecided(result, f"{result.detail}, but not when the ends were measured again")
        # Nothing orders an index's builds of one day, so each is as suspect as its fellows.
        ranks = [point.place.order[:2] for point in self.points]
        days = ranks[found.good : found.bad + 1]
        suspects = [labels[n] for n, rank in enumerate(ranks) if rank in days and n != found.good]
        return replace(
            result,
            last_good=labels[found.good],
            first_bad=labels[found.bad],
            suspects=tuple(suspects),
            exact=len(suspects) == 1,
            skipped={labels[index]: why for index, why in sorted(found.skipped.items())},
            profile=self._profile(found.good, found.bad) if self._shift else None,
        )


def bisect(
    settings: Settings,
    journal: Journal,
    good: str,
    bad: str,
    globs: Sequence[str],
    source: series.Source,
    rule: Rule,
) -> BisectReport:
    chosen = cases.select(cases.on_paddle(cases.everything(settings)), globs)
    if len(chosen) != 1:
        raise UsageError(f"bisect follows one id, and {len(chosen)} match: try -k {chosen[0].id}")
    require_room(chosen, settings, workers=2)
    points = series.between(good, bad, settings, source)
    if len(points) < 2:
        raise UsageError("GOOD and BAD are the same build: name two different ones")
    bisector = Bisector(points, chosen[0], settings, rule, journal)
    result = bisector.run()
    builds = [build for _, build in sorted(bisector.builds.items())]
    return BisectReport(**heading(settings, builds), results=(result,), status=result.status)
