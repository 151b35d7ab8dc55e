"""Two builds on one benchmark: checked, then timed in lockstep until the answer is clear."""

from __future__ import annotations

import math
import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from rnnbench.build import Build
from rnnbench.cases import Benchmark, Case
from rnnbench.checking.check import check, conclude
from rnnbench.checking.known import same_fault
from rnnbench.checking.outcome import Outcome
from rnnbench.errors import FOUND_SOMETHING, CannotRun, UsageError
from rnnbench.measuring import statistics as stats
from rnnbench.measuring.lockstep import Contender, run_round
from rnnbench.measuring.memory import measure_memory
from rnnbench.worker import Failure


@dataclass(frozen=True)
class Rule:
    threshold: float = stats.DEFAULT_THRESHOLD
    budget: float = 60.0  # seconds for each benchmark, checks included
    alpha: float = stats.FALSE_ALARM_RATE  # for each benchmark

    def __post_init__(self) -> None:
        if not 0 < self.threshold < 1:
            raise UsageError("--threshold must lie between 0 and 100%: write 0.03 or 3%")
        if not 0 < self.budget <= 10**6:
            raise UsageError("--budget must be above 0 and at most 1000000 seconds")


@dataclass
class Comparison:
    id: str
    base: Outcome
    new: Outcome
    verdict: str = "inconclusive"
    ratio: float | None = None
    interval: list[float] | None = None
    detail: str = ""
    comparable: bool = True  # false where a side cannot run the benchmark at all
    wrong: bool = False  # a time of a wrong result is in the ratio
    base_seconds: float | None = None
    new_seconds: float | None = None
    pairs: int = 0
    memory: dict[str, Any] = field(default_factory=dict)
    profile: dict[str, Any] | None = None

    def fails(self, strict: bool) -> bool:
        return self.verdict in ("slower", "incorrect") or (strict and self.new.faulty)

    @property
    def change(self) -> str:
        bounds = " ({:.3f} to {:.3f})".format(*self.interval) if self.interval else ""
        return f"{self.ratio:.3f}{bounds}" if self.ratio else ""

    @property
    def memory_change(self) -> str:
        ratios = {
            "host": self.memory.get("host_peak_ratio"),
            "GPU": self.memory.get("gpu_peak_ratio"),
        }
        return ", ".join(f"{name} {ratio:.2f}×" for name, ratio in ratios.items() if ratio)


def _shared_fault(base: Outcome, new: Outcome) -> bool:
    return same_fault(vars(base), new.verdict, new.signature)


def newly_faulty(base: Outcome, new: Outcome) -> bool:
    if not new.faulty or (new.known and base.verdict == "unsupported"):
        return False
    return not (_shared_fault(base, new) or (base.known and new.known))


def verdict_change(base: Outcome, new: Outcome) -> str:
    """Empty if the two builds behave alike."""
    if _shared_fault(base, new) or (base.verdict == new.verdict and not new.faulty):
        return ""
    way = " in another way" * (base.verdict == new.verdict)
    return f"was {base.verdict}, is now {new.verdict}{way}" + " (known)" * new.known


def compare_verdicts(base: Build, new: Build, case: Case) -> Comparison:
    result = Comparison(case.id, check(base, case), check(new, case))
    sides = {"base": result.base, "new": result.new}
    if newly_faulty(result.base, result.new):
        result.verdict, result.detail = "incorrect", f"{result.new.verdict}: {result.new.detail}"
    elif stuck := [f"{name} is {o.verdict}: {o.detail}" for name, o in sides.items() if not o.ran]:
        result.comparable, result.detail = False, stuck[-1]
    elif wrong := [name for name, outcome in sides.items() if outcome.faulty]:
        result.wrong, result.detail = True, f"WRONG results on {' and '.join(wrong)}"
        if len(wrong) == 2 and not _shared_fault(result.base, result.new):
            result.detail += ", from two different known faults"
    return result


def _compare_memory(base: Build, new: Build, case: Benchmark) -> dict[str, Any]:
    try:
        before, after = (vars(measure_memory(build, case, 0)) for build in (base, new))
    except Failure as failure:
        return {"note": f"not measured: {failure}"}
    ratios = {
        f"{name}_ratio": after[name] / before[name] if before[name] and after[name] else None
        for name in ("host_peak", "gpu_peak")
    }
    return {"base": before, "new": after, **ratios}


def _sample(result: Comparison, sides: Sequence[Contender], rule: Rule, deadline: float) -> None:
    logs: list[float] = []
    base_times: list[float] = []
    longest = 0.0
    while result.verdict == "inconclusive" and time.monotonic() + 1.1 * longest < deadline:
        start = time.monotonic()
        base, new = run_round(sides)
        longest = max(longest, time.monotonic() - start)
        logs.append(stats.log_ratio(new, base))
        base_times += base
        result.verdict = stats.decide(logs, rule.threshold, rule.alpha)
    result.pairs = len(logs)
    if logs:
        result.ratio = math.exp(statistics.fmean(logs))
        result.interval = list(stats.anytime_interval(logs, rule.alpha) or ()) or None
        result.base_seconds = statistics.median(base_times)
        result.new_seconds = result.base_seconds * result.ratio
    if result.verdict == "inconclusive":
        advice = f"undecided after {len(logs)} process pairs: raise --budget or --threshold"
        result.detail = "; ".join(filter(None, [result.detail, advice]))


def compare(
    base: Build, new: Build, case: Benchmark, rule: Rule, memory: bool = True
) -> Comparison:
    for build in (base, new):
        build.describe()  # installing is no part of the budget
    deadline = time.monotonic() + rule.budget
    result = compare_verdicts(base, new, case)
    if result.verdict == "incorrect" or not result.comparable:
        return result
    if memory:
        result.memory = _compare_memory(base, new, case)
    try:
        sides = [Contender(base, case, result.base), Contender(new, case, result.new)]
        _sample(result, sides, rule, deadline)
    except Failure as failure:
        side = "new" if failure.culprit else "base"
        build = new if failure.culprit else base
        setattr(result, side, conclude(Outcome.failed(failure), build, case, None))
        result.verdict = "incorrect" if failure.culprit else "inconclusive"
        result.detail = f"{side} failed while it was timed: {failure}"
    return result


def exit_status(results: Sequence[Comparison], strict: bool) -> int:
    if any(result.fails(strict) for result in results):
        return FOUND_SOMETHING
    verdicts = {result.verdict for result in results if result.comparable}
    return CannotRun.status if not verdicts or "inconclusive" in verdicts else 0
