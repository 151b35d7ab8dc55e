"""Judges builds by verdict or by time, and keeps a journal so that a search can resume."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from rnnbench import __version__, plugins
from rnnbench.bisection.search import narrow
from rnnbench.build import Build
from rnnbench.cases import Benchmark, Case, definition_version
from rnnbench.checking.check import check
from rnnbench.checking.known import same_fault
from rnnbench.checking.outcome import Outcome
from rnnbench.compare import Rule, compare
from rnnbench.errors import FOUND_SOMETHING, CannotRun, RnnbenchError, UsageError
from rnnbench.settings import Settings
from rnnbench.storage.files import SCHEMA, read_json, write_json
from rnnbench.storage.reports import build_record
from rnnbench.targets import cache
from rnnbench.targets.install import file_digest
from rnnbench.targets.series import Point
from rnnbench.targets.tools import log


@dataclass
class Bisection:
    id: str
    last_good: str | None = None
    first_bad: str | None = None
    change: str = "none"  # or verdict, slower, faster, inconclusive
    exact: bool = False  # false if the change may lie in any of `suspects`
    suspects: list[str] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    detail: str = ""
    status: int = 0


def _alike(a: Outcome, b: Outcome) -> bool:
    return a.verdict == b.verdict or (a.faulty and b.faulty and "flaky" in (a.verdict, b.verdict))


def _identical(a: Outcome, b: Outcome) -> bool:
    return _alike(a, b) and (not a.faulty or same_fault(vars(a), b.verdict, b.signature))


class _Journal:
    def __init__(self, *identity: object) -> None:
        self.path = cache.root() / "bisections" / f"{cache.digest(*identity)}.json"
        self._entries: dict[str, Any] = {}
        with contextlib.suppress(UsageError, KeyError, TypeError):
            stored = read_json(self.path)
            self._entries = stored["entries"] if stored["schema"] == SCHEMA else {}
            log.warning("Resuming, with %d earlier measurements", len(self._entries))

    def recall(self, key: str, measure: Callable[[], Any]) -> Any:
        if key not in self._entries:
            self._entries[key] = measure()
            write_json(self.path, {"schema": SCHEMA, "entries": self._entries})
        return self._entries[key]

    def discard(self) -> None:
        self.path.unlink(missing_ok=True)


class Bisector:
    def __init__(self, points: Sequence[Point], case: Case, settings: Settings, rule: Rule) -> None:
        self.points, self.case, self.settings, self.rule = points, case, settings, rule
        version = definition_version(case.workload, settings) if isinstance(case, Benchmark) else ""
        own = [file_digest(Path(file)) for _, file in plugins.locate(tuple(settings.plugins))]
        work = (__version__, case.id, version, own)
        self._journal = _Journal([p.identity for p in points], work, settings, rule)
        self._shift = 0.0  # the log of the ends' time ratio; zero when it is a verdict that changed
        self.builds: dict[int, dict[str, Any]] = {}

    @contextlib.contextmanager
    def _build(self, index: int) -> Iterator[Build]:
        point = self.points[index]
        with contextlib.ExitStack() as stack:
            build = stack.enter_context(Build(point.target(stack), self.settings))
            build.describe()
            self.builds[index] = {**build_record(build), "target": point.label}
            yield build

    def _outcome(self, index: int, again: bool = False) -> Outcome:
        def measure() -> dict[str, Any]:
            log.info("Checking %s", self.points[index].label)
            with self._build(index) as build:
                return asdict(check(build, self.case))

        outcome = Outcome(**self._journal.recall(f"check {index} {again}", measure))
        log.warning("%s: %s", self.points[index].label, outcome.verdict)
        return outcome

    def _timed(self, base: int, new: int, rule: Rule, again: bool = False) -> dict[str, Any]:
        labels = self.points[new].label, self.points[base].label

        def measure() -> dict[str, Any]:
            log.info("Timing %s against %s", *labels)
            assert isinstance(self.case, Benchmark)
            with self._build(base) as first, self._build(new) as second:
                result = compare(first, second, self.case, rule, memory=False)
            return {name: getattr(result, name) for name in ("verdict", "ratio", "detail")}

        found: dict[str, Any] = self._journal.recall(f"time {base} {new} {again}", measure)
        ratio = f" ({found['ratio']:.3f}×)" if found["ratio"] else ""
        log.warning("%s against %s: %s%s", *labels, found["verdict"], ratio)
        return found

    def _place(self, outcome: Outcome) -> str:
        matches = _identical if _alike(*self._ends) else _alike
        for name, end in zip(("good", "bad"), self._ends, strict=True):
            if matches(end, outcome):
                return name
        return f"{outcome.verdict}, unlike either end: {outcome.detail}"

    @property
    def _search_rule(self) -> Rule:
        # `compare` then sets its bar halfway between the two ends.
        return replace(self.rule, threshold=min(math.expm1(0.75 * abs(self._shift)), 0.99))

    def side(self, index: int) -> str:
        try:
            if not self._shift:
                return self._place(self._outcome(index))
            timed = self._timed(0, index, self._search_rule)
        except RnnbenchError as error:
            log.warning("%s: skipped, as %s", self.points[index].label, error)
            return str(error)
        if timed["ratio"] is None:
            return str(timed["detail"])
        return "bad" if math.log(timed["ratio"]) / self._shift > 0.5 else "good"

    def confirm(self, good: int, bad: int) -> bool:
        if not self._shift:
            return [self._place(self._outcome(i, again=True)) for i in (good, bad)] == [
                "good",
                "bad",
            ]
        verdict = self._timed(good, bad, self._search_rule, again=True)["verdict"]
        return bool(verdict == ("slower" if self._shift > 0 else "faster"))

    def _what_changed(self) -> Bisection:
        result, last = Bisection(self.case.id), len(self.points) - 1
        good, bad = self._ends = self._outcome(0), self._outcome(last)
        if "unsupported" in (good.verdict, bad.verdict):
            self._journal.discard()
            reason = good.detail if good.verdict == "unsupported" else bad.detail
            raise CannotRun(f"an end cannot run {self.case.id}: {reason}. Choose closer ends")
        if not _identical(good, bad):
            detail = f"from {good.verdict} to {bad.verdict}" + " in another way" * _alike(good, bad)
            return replace(
                result, change="verdict", detail=detail, status=FOUND_SOMETHING * bad.faulty
            )
        if not (isinstance(self.case, Benchmark) and good.ran):
            return replace(result, detail=f"no change: {good.verdict} at both ends")
        timed = self._timed(0, last, self.rule)
        if timed["verdict"] == "same":
            return replace(
                result, detail=f"no change: the times are within {self.rule.threshold:.0%}"
            )
        if timed["verdict"] not in ("slower", "faster"):
            return replace(
                result, change="inconclusive", detail=timed["detail"], status=CannotRun.status
            )
        self._shift = math.log(timed["ratio"])
        detail = (
            f"{timed['ratio']:.3f}× the time, from end to end" + ", of WRONG results" * bad.faulty
        )
        return replace(
            result,
            change=timed["verdict"],
            detail=detail,
            status=FOUND_SOMETHING * (self._shift > 0),
        )

    def _located(self, result: Bisection) -> Bisection:
        found, labels = narrow(len(self.points), self), [point.label for point in self.points]
        if found is None:
            detail = f"{result.detail}, but not when the ends were measured again"
            return replace(result, change="inconclusive", detail=detail, status=CannotRun.status)
        result.last_good, result.first_bad = labels[found.good], labels[found.bad]
        result.suspects = labels[found.good + 1 : found.bad + 1]
        result.exact = len(result.suspects) == 1
        result.skipped = {labels[index]: why for index, why in sorted(found.skipped.items())}
        return result

    def run(self) -> Bisection:
        result = self._what_changed()
        if result.change not in ("none", "inconclusive"):
            result = self._located(result)
        self._journal.discard()
        return result
