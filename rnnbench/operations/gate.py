"""Shares the cases of `compare` among the cores, and its budget among the doubts."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from rnnbench.catalogue import cases
from rnnbench.measuring import differences
from rnnbench.measuring.compare import OpenComparison, Rule, compare_verdicts
from rnnbench.operations.problems import Problems
from rnnbench.records.comparison import Comparison, Pair
from rnnbench.results.journal import Journal
from rnnbench.support.progress import Step, log
from rnnbench.targets.build import Build

_FIRST_PAIRS = 3  # the fewest that can decide
_Task = Callable[[Build, Build, int], None]


class Job(NamedTuple):
    case: cases.Case
    rule: Rule | None = None  # without one, it is checked and not timed
    condition: str = ""

    @property
    def name(self) -> str:
        return f"{self.case.id}, {self.condition}" if self.condition else self.case.id


def _timed(check: Callable[[], Comparison]) -> tuple[Comparison, float]:
    began = time.monotonic()
    return check(), time.monotonic() - began


class Gate:
    """Each lane has a core and its own two builds, and takes one task after another.

    First every case is checked, and every benchmark gets a few pairs. What is then left of the
    whole budget goes to the open benchmarks in turn, so that each new import serves them all.
    """

    def __init__(
        self,
        jobs: Sequence[Job],
        profile: bool,
        journal: Journal,
        problems: Problems,
    ) -> None:
        self.results: dict[str, Comparison] = {}
        self._profile, self._journal, self._problems = profile, journal, problems
        self._total, self._unstarted = len(jobs), list(jobs)
        self._waiting: list[OpenComparison] = []
        self._left = sum(job.rule.budget for job in jobs if job.rule)
        self._lanes, self._lock = 0, threading.Lock()

    def _announce(self, name: str) -> None:
        left = f", at most {self._left / self._lanes / 60:.0f} min of timing left"
        done = min(len(self.results), self._total - 1)
        log.info(Step(f"{name}{left if self._left > 30 else ''}", done, self._total))

    def _key(self, base: Build, new: Build, job: Job | OpenComparison, *parts: object) -> object:
        return base.key(job.case), new.key(job.case), job.condition, parts

    def _spend(self, seconds: float) -> None:
        with self._lock:
            self._left -= seconds

    def _add_pair(self, comparison: OpenComparison, base: Build, new: Build, core: int) -> None:
        def measure() -> tuple[Pair | None, Comparison | None]:
            found = comparison.pair(base, new, core)
            return (found, None) if isinstance(found, Pair) else (None, found)

        key = self._key(base, new, comparison, len(comparison.pairs))
        pair, failed = self._journal.recall(key, tuple[Pair | None, Comparison | None], measure)
        found = pair or failed
        assert found
        comparison.add(found)
        self._spend(pair.cost if pair else 0)

    def _finish(self, comparison: OpenComparison, base: Build, new: Build, core: int) -> None:
        def conclude() -> Comparison:
            result = comparison.result(base, new)
            if self._profile and result.ratio:
                return replace(result, profile=differences.operators(base, new, comparison.case))
            return result

        key = self._key(base, new, comparison, "result", len(comparison.pairs), comparison.checked)
        result = self._journal.recall(key, Comparison, conclude)
        self.results[result.name] = result
        if result.ratio:
            self._announce(f"{result.name}: {result.verdict} ({result.ratio:.3f})")

    def _affordable(self, comparison: OpenComparison) -> bool:
        """Its first pairs come out of its own share, whatever the others have spent."""
        own = (
            comparison.rule.budget - comparison.cost if len(comparison.pairs) < _FIRST_PAIRS else 0
        )
        return comparison.open and comparison.next_cost < max(own, self._left)

    def _continue(
        self, comparison: OpenComparison, until: int, base: Build, new: Build, core: int
    ) -> None:
        with self._problems.on_case(comparison.case.id):
            while self._affordable(comparison) and len(comparison.pairs) < until:
                self._add_pair(comparison, base, new, core)
            if self._affordable(comparison):
                with self._lock:
                    self._waiting.append(comparison)
            else:
                self._finish(comparison, base, new, core)

    def _start(self, job: Job, base: Build, new: Build, core: int) -> None:
        case, rule, condition = job
        self._announce(job.name)
        with self._problems.on_case(case.id):
            key = self._key(base, new, job, bool(rule))
            if rule and isinstance(case, cases.Benchmark):
                comparison = OpenComparison(case, rule, condition)
                check = partial(_timed, partial(comparison.check, base, new))
                checked, comparison.cost = self._journal.recall(
                    key, tuple[Comparison, float], check
                )
                comparison.add(checked)
                self._spend(min(comparison.cost, rule.budget))  # a hang starves no other
                self._continue(comparison, _FIRST_PAIRS, base, new, core)
            else:
                measure = partial(compare_verdicts, base, new, case)
                self.results[case.id] = self._journal.recall(key, Comparison, measure)

    def _next_task(self) -> _Task | None:
        with self._lock:
            if self._unstarted:
                return partial(self._start, self._unstarted.pop(0))
            if not self._waiting:
                return None
            comparison = min(self._waiting, key=lambda own: len(own.pairs))
            self._waiting.remove(comparison)
            return partial(self._continue, comparison, len(comparison.pairs) + 1)

    def work(self, base: Build, new: Build, core: int) -> None:
        self._lanes += 1
        while task := self._next_task():
            task(base, new, core)
