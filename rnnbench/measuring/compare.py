"""Two builds on one benchmark: checked, then timed in lockstep until the answer is clear."""

from __future__ import annotations

import math
import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from rnnbench.catalogue.cases import Benchmark, Case
from rnnbench.catalogue.definitions import definition_of
from rnnbench.checking.check import check, conclude, since
from rnnbench.checking.known import same_fault
from rnnbench.checking.steps import Evidence
from rnnbench.measuring import memory_rise
from rnnbench.measuring import statistics as stats
from rnnbench.measuring.lockstep import TimedCase, run_round
from rnnbench.measuring.timing import method_for
from rnnbench.records.comparison import Comparison, Pair
from rnnbench.records.outcome import Outcome
from rnnbench.records.verdict import Judgement
from rnnbench.support.errors import UsageError
from rnnbench.support.text import duration
from rnnbench.targets.build import Build
from rnnbench.targets.worker import Failure

_START_RATIO, _START_SECONDS = 1.25, 0.2


@dataclass(frozen=True)
class Rule:
    threshold: float = stats.DEFAULT_THRESHOLD
    budget: float = 180.0  # seconds of one core for each benchmark, checks included
    alpha: float = stats.FALSE_ALARM_RATE  # for each benchmark
    memory_threshold: float = 0.1

    def __post_init__(self) -> None:
        if not 0 < self.threshold < 1:
            raise UsageError("--threshold must lie between 0 and 100%: write 0.03 or 3%")
        if not 0 < self.memory_threshold <= 1000:
            raise UsageError("--memory-threshold must be above 0: write 0.1 or 10%")
        if not 0 < self.budget <= 10**6:
            raise UsageError("--budget must be above 0 and at most 1000000 seconds")


def newly_faulty(base: Outcome, new: Outcome) -> bool:
    if not new.verdict.faulty or (new.known and not base.verdict.supported):
        return False
    if new.id.is_sweep:  # its trials are independent: one that was right before must still be
        excused = new.known and new.signature.tensors.keys() <= base.signature.tensors.keys()
    else:
        excused = new.known
    return not (same_fault(base, new) or (base.known and excused))


def verdict_change(base: Outcome, new: Outcome) -> str:
    """Empty if the two builds behave alike."""
    if same_fault(base, new) or (base.verdict is new.verdict and not new.verdict.faulty):
        return ""
    way = " in another way" if base.verdict is new.verdict else ""
    return f"was {base.verdict}, is now {new.verdict}{way}{' (known)' if new.known else ''}"


def compare_verdicts(
    base: Build, new: Build, case: Case, evidence: Sequence[Evidence | None] = (None, None)
) -> Comparison:
    before = check(base, case, None, evidence[0])
    after = since(base, before, new, check(new, case, None, evidence[1]), case)
    result, sides = Comparison(id=case.id, base=before, new=after), {"base": before, "new": after}
    if newly_faulty(before, after):
        detail = f"{after.verdict}: {after.detail}"
        return replace(result, verdict=Judgement.INCORRECT, detail=detail)
    stuck = [f"{side} is {o.verdict}: {o.detail}" for side, o in sides.items() if not o.verdict.ran]
    if stuck:
        return replace(result, comparable=False, detail=stuck[-1])
    if wrong := [side for side, outcome in sides.items() if outcome.verdict.faulty]:
        detail = f"WRONG results on {' and '.join(wrong)}"
        if len(wrong) == 2 and not same_fault(before, after):
            detail += ", from two different known faults"
        return replace(result, wrong=True, detail=detail)
    return result


def time_pair(sides: Sequence[TimedCase], number: int, core: int | None = None) -> Pair:
    start = time.monotonic()
    base, new = run_round(sides, number, core)
    return Pair(
        seconds=(base.mean, new.mean),
        tails=(stats.tail(base.times), stats.tail(new.times)),
        peaks=(base.peak, new.peak),
        growths=(base.growth, new.growth),
        imports=(base.import_seconds, new.import_seconds),
        starts=(
            base.build_seconds + sum(base.first_steps),
            new.build_seconds + sum(new.first_steps),
        ),
        steps=min(len(base.times), len(new.times)),
        cost=time.monotonic() - start,
    )


def log_ratios(pairs: Sequence[Pair]) -> list[float]:
    return [math.log(pair.seconds[1] / pair.seconds[0]) for pair in pairs]


def slower_starts(pairs: Sequence[Pair], alpha: float) -> dict[str, bool]:
    """Those that look far slower, in words, each with whether that is beyond doubt.

    A start is not timed in lockstep. Noise only adds to it, so the fastest of each side are
    compared. But noise can strike one side several times running, so only the interval decides.
    """
    found = {}
    for what, both in (
        ("the import takes", [pair.imports for pair in pairs]),
        ("building and the first steps take", [pair.starts for pair in pairs]),
    ):
        base, new = (min((times[side] for times in both), default=0) for side in (0, 1))
        if new > _START_RATIO * base + _START_SECONDS:
            logs = [math.log((b + _START_SECONDS) / (a + _START_SECONDS)) for a, b in both]
            interval = stats.anytime_interval(logs, alpha)
            words = f"{what} {duration(new)}, from {duration(base)}"
            found[words] = interval is not None and interval[0] > 1
    return found


class OpenComparison:
    """One benchmark on two builds: `check` it, then add a `pair` at a time while it is `open`."""

    def __init__(self, case: Benchmark, rule: Rule, condition: str = "") -> None:
        self.case, self.rule, self.condition = case, rule, condition
        self.checked: Comparison | None = None
        self.pairs: list[Pair] = []
        self.cost = 0.0  # in seconds, so far
        self._evidence = Evidence(), Evidence()

    def check(self, base: Build, new: Build) -> Comparison:
        version, kernels = definition_of(self.case, new.settings, new.spec.kernels)
        found = compare_verdicts(base, new, self.case, self._evidence)
        return replace(found, condition=self.condition, version=version, kernels=kernels)

    def pair(self, base: Build, new: Build, core: int | None = None) -> Pair | Comparison:
        """A comparison, in place of the checked one, if a build failed."""
        assert self.checked
        outcomes = self.checked.base, self.checked.new
        each = zip((base, new), outcomes, self._evidence, strict=True)
        try:
            sides = [TimedCase(build, self.case, outcome, own) for build, outcome, own in each]
            return time_pair(sides, len(self.pairs), core)
        except Failure as failure:
            side, build = ("new", new) if failure.culprit else ("base", base)
            return replace(
                self.checked,
                verdict=Judgement.INCORRECT if failure.culprit else Judgement.INCONCLUSIVE,
                detail=f"{side} failed while it was timed: {failure}",
                method=method_for(build.settings),
                **{side: conclude(failure.outcome, build, self.case, None)},
            )

    def add(self, found: Pair | Comparison) -> None:
        if isinstance(found, Pair):
            self.pairs.append(found)
            self.cost += found.cost
        else:
            self.checked, self.pairs = found, []

    @property
    def _timeable(self) -> bool:
        checked = self.checked
        ended = not checked or checked.method or checked.verdict is Judgement.INCORRECT
        return bool(checked and checked.comparable and not ended)

    @property
    def _verdict(self) -> Judgement:
        starts = slower_starts(self.pairs, self.rule.alpha)
        steps = stats.decide(log_ratios(self.pairs), self.rule.threshold, self.rule.alpha)
        if steps is Judgement.SLOWER or any(starts.values()):
            return Judgement.SLOWER
        return Judgement.INCONCLUSIVE if starts else steps

    @property
    def open(self) -> bool:
        return self._timeable and self._verdict is Judgement.INCONCLUSIVE

    @property
    def next_cost(self) -> float:
        return min((pair.cost for pair in self.pairs[-2:]), default=0.0)

    def _advice(self) -> str:
        needed = stats.pairs_needed(log_ratios(self.pairs), self.rule.threshold, self.rule.alpha)
        remedy = "raise --budget or --threshold"
        if needed:
            spent = sum(pair.cost for pair in self.pairs)
            more = (needed - len(self.pairs)) * self.next_cost
            enough = max(1.5 * (spent + more), 2 * self.rule.budget)
            remedy = f"about --budget {enough:.0f} would settle it"
        return f"undecided after {len(self.pairs)} process pairs: {remedy}"

    def result(self, base: Build, new: Build, memory: bool = True) -> Comparison:
        """This may measure memory again, to confirm a rise."""
        assert self.checked
        if not self._timeable:
            return self.checked
        result, logs, verdict = self.checked, log_ratios(self.pairs), self._verdict
        starts = slower_starts(self.pairs, self.rule.alpha)
        shown = (words if sure else f"perhaps {words}" for words, sure in starts.items())
        notes = [result.detail, *shown, self._advice() if self.open else ""]
        if logs:
            alpha = stats.MISS_RATE if verdict is Judgement.SAME else self.rule.alpha
            ratio = math.exp(statistics.fmean(logs))
            base_seconds = statistics.median(pair.seconds[0] for pair in self.pairs)
            result = replace(
                result,
                ratio=ratio,
                interval=stats.anytime_interval(logs, alpha),
                tail_ratio=statistics.median(pair.tails[1] / pair.tails[0] for pair in self.pairs),
                method=method_for(new.settings),
                pairs=len(logs),
                pair_ratios=tuple(map(math.exp, logs)),
                base_seconds=base_seconds,
                new_seconds=base_seconds * ratio,
            )
        if logs and memory:
            weighed = memory_rise.weigh(
                base, new, self.case, self.pairs, self.rule.memory_threshold
            )
            result = replace(result, memory=weighed)
            if rise := memory_rise.rise(weighed, self.rule.memory_threshold):
                notes.append(rise)
                verdict = verdict if verdict is Judgement.SLOWER else Judgement.HEAVIER
        return replace(result, verdict=verdict, detail="; ".join(filter(None, notes)))


def compare(
    base: Build, new: Build, case: Benchmark, rule: Rule, memory: bool = True
) -> Comparison:
    for build in (base, new):
        build.describe()  # installing is no part of the budget
    end, comparison = time.monotonic() + rule.budget, OpenComparison(case, rule)
    comparison.add(comparison.check(base, new))
    while comparison.open and time.monotonic() + comparison.next_cost < end:
        comparison.add(comparison.pair(base, new))
    return comparison.result(base, new, memory)
