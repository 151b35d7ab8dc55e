"""From step times to a ratio, its interval and a verdict. Everything is in logarithms."""

from __future__ import annotations

import itertools
import math
import statistics
from collections.abc import Mapping, Sequence

from rnnbench.records.verdict import Judgement

FALSE_ALARM_RATE = 0.01  # for a whole run, shared equally among its benchmarks
# Two-sided, so a change as large as the threshold is called `same` at most 1 time in 10. It is not
# shared out, since only the benchmark that changed can be missed.
MISS_RATE = 0.2
DEFAULT_THRESHOLD = 0.03
# A change of exactly the threshold is estimated below it half the time, so the bar sits lower.
_SHARE_OF_THRESHOLD = 2 / 3
# The mixture's precision, c² below. Any value is valid; this one makes the interval narrowest
# for shifts of about three standard deviations, which a 3% change is here.
_PRECISION = 0.1

Interval = tuple[float, float]
ByBatch = Mapping[int, Sequence[float]]  # step times


def mean_steps(sides: Sequence[ByBatch]) -> list[float]:
    """Each side's mean step, over the batches that all have run. A stall counts in full."""
    shared = set.intersection(*(set(side) for side in sides))
    return [statistics.fmean(statistics.fmean(side[batch]) for batch in shared) for side in sides]


def tail(times: Sequence[float]) -> float:
    """The time that 19 steps in 20 stay within."""
    return sorted(times)[math.ceil(0.95 * len(times)) - 1]


def quartiles(values: Sequence[float]) -> Interval:
    low, _, high = statistics.quantiles(values, method="inclusive")
    return low, high


def stored(times: Sequence[float]) -> tuple[float, ...]:
    """Raw times, without the digits that no clock has."""
    return tuple(round(seconds, 9) for seconds in times)


def anytime_interval(logs: Sequence[float], alpha: float) -> Interval | None:
    """An interval for the mean that holds however often it is looked at; None while unbounded.

    It inverts the scale-invariant t-test martingale with a normal mixture (Wang and Ramdas,
    "Anytime-valid t-tests and confidence sequences for Gaussian means with unknown variance").
    """
    n = len(logs)
    if n < 2:
        return None
    weight = n + _PRECISION
    q = (alpha**2 * _PRECISION / weight) ** (1 / n)
    if q * weight <= _PRECISION:
        return None
    radius = statistics.pstdev(logs) * math.sqrt((1 - q) * weight / (q * weight - _PRECISION))
    return _around(logs, radius)


def _student(logs: Sequence[float]) -> float:
    """The radius of a 95% interval, times the root of the count."""
    from scipy.special import stdtrit  # slow to import

    return float(stdtrit(len(logs) - 1, 0.975)) * statistics.stdev(logs)


def rounds_needed(first: Sequence[float], radius: float) -> int:
    """In all, for `fixed_interval` to be that narrow."""
    return math.ceil((_student(first) / radius) ** 2)


def fixed_interval(logs: Sequence[float], first: int | None = None) -> Interval | None:
    """Student's 95% interval. If the `first` few chose the count, they alone give the spread.

    That is Stein's two-stage method, which keeps the 95% exact.
    """
    return _around(logs, _student(logs[:first]) / math.sqrt(len(logs))) if len(logs) > 1 else None


def _around(logs: Sequence[float], radius: float) -> Interval:
    middle = statistics.fmean(logs)
    return math.exp(middle - min(radius, 50)), math.exp(middle + min(radius, 50))


def decide(logs: Sequence[float], threshold: float, alpha: float) -> Judgement:
    """`same` rules out a change of `threshold`; a change is certain in sign, and large enough."""
    limit = 1 + threshold
    large = len(logs) > 1 and abs(statistics.fmean(logs)) >= _SHARE_OF_THRESHOLD * math.log(limit)
    low, high = anytime_interval(logs, alpha if large else MISS_RATE) or (0, math.inf)
    if large and (low > 1 or high < 1):
        return Judgement.SLOWER if low > 1 else Judgement.FASTER
    if not large and 1 / limit < low and high < limit:
        return Judgement.SAME
    return Judgement.INCONCLUSIVE


def pairs_needed(logs: Sequence[float], threshold: float, alpha: float) -> int | None:
    """How many in all would decide, if the rest went like these. None if no number would."""
    if len(logs) < 2:
        return None
    counts = (math.ceil(len(logs) * 1.25**n) for n in range(1, 25))
    return next(
        (
            count
            for count in counts
            if decide(list(itertools.islice(itertools.cycle(logs), count)), threshold, alpha)
            is not Judgement.INCONCLUSIVE
        ),
        None,
    )


def slope(values: Sequence[float]) -> float:
    """Theil and Sen's median slope, which one jump of an allocator does not tilt much."""
    return statistics.median(
        (values[j] - values[i]) / (j - i) for j in range(len(values)) for i in range(j)
    )
