"""The stopping rule, on simulated machines."""

import math
from collections import Counter

import numpy as np
import pytest

from rnnbench.measuring import statistics as stats

MACHINES = {
    "quiet": {},
    "drift": {"drift": 0.01},
    "bursts": {"bursts": 0.15},
    "offsets": {"offset": 0.005},
    "all": {"drift": 0.01, "bursts": 0.1, "offset": 0.004},
}


def one_pair(rng, slowdown, drift=0.0, bursts=0.0, offset=0.0):
    order = np.concatenate(
        [[0, 1, 1, 0] if flip else [1, 0, 0, 1] for flip in rng.random(20) < 0.5]
    )
    logs = np.cumsum(rng.normal(drift, drift, len(order))) + rng.normal(0, 0.02, len(order))
    # On a shared core a burst meets both sides.
    logs += np.repeat(
        (rng.random(len(order) // 4) < bursts) * rng.exponential(0.5, len(order) // 4), 4
    )
    times = np.exp(logs + rng.normal(0, offset, 2)[order]) * (1 + slowdown * order)
    base, new = stats.mean_steps([{0: times[order == side].tolist()} for side in (0, 1)])
    return math.log(new / base)


def verdicts(count, slowdown, machine, threshold=stats.DEFAULT_THRESHOLD):
    rng, found = np.random.default_rng(0), Counter()
    for _ in range(count):
        logs, verdict = [], "inconclusive"
        while verdict == "inconclusive" and len(logs) < 16:
            logs.append(one_pair(rng, slowdown, **machine))
            verdict = stats.decide(logs, threshold, stats.FALSE_ALARM_RATE)
        found[verdict] += 1
    return found


@pytest.mark.parametrize("machine", MACHINES.values(), ids=MACHINES)
def test_false_alarms_and_detection(machine):
    unchanged = verdicts(200, 0.0, machine)
    assert unchanged["slower"] + unchanged["faster"] <= 2
    assert unchanged["same"] >= 180
    assert verdicts(50, 0.03, machine)["slower"] >= 45
    assert verdicts(50, -0.05, machine)["faster"] >= 48


def test_processes_that_are_far_off_give_no_verdict_rather_than_a_wrong_one():
    unchanged = verdicts(200, 0.0, {"offset": 0.04})
    assert unchanged["slower"] + unchanged["faster"] <= 2
    assert verdicts(100, 0.03, {"offset": 0.04})["same"] <= 10


def test_a_change_well_under_the_threshold_is_the_same():
    assert verdicts(50, 0.05, {}, threshold=0.1) == {"same": 50}


def test_the_interval_holds_at_every_look():
    rng, missed = np.random.default_rng(1), 0
    for _ in range(300):
        logs = rng.normal(0.1, 0.02, 25).tolist()
        looks = filter(None, (stats.anytime_interval(logs[:n], 0.2) for n in range(26)))
        missed += any(not low < math.exp(0.1) < high for low, high in looks)
    assert 3 <= missed <= 60


def test_one_or_two_pairs_decide_nothing():
    assert stats.decide([0.7], 0.03, 0.01) == stats.decide([0.7, 0.7], 0.03, 0.01) == "inconclusive"


def test_a_stall_counts_in_full_however_rare():
    steady = {0: [1.0] * 50, 1: [2.0] * 50}
    assert stats.mean_steps([steady, {0: [1, 1, 1, 1, 2] * 10, 1: [2.0] * 7}]) == pytest.approx(
        [1.5, 1.6]
    )
    assert stats.mean_steps([steady, {0: [1.0] * 50, 1: [2.0] * 49 + [52]}]) == [1.5, 2.0]
    assert stats.tail([1, 1, 1, 1, 2] * 10) == 2


def test_an_interval_whose_first_rounds_chose_the_count_holds_as_often_as_it_says():
    rng, held = np.random.RandomState(0), 0
    for _ in range(2000):
        logs = rng.normal(0, 0.03, 15).tolist()
        count = min(max(stats.rounds_needed(logs[:5], 0.025), 5), 15)
        low, high = stats.fixed_interval(logs[:count], 5)
        held += low < 1 < high
    assert 0.935 < held / 2000 < 0.975


def test_the_pairs_that_would_decide_do_decide():
    logs = [0.02, -0.02, 0.015, -0.015]
    needed = stats.pairs_needed(logs, 0.03, 0.01)
    assert stats.decide(logs, 0.03, 0.01) == "inconclusive"
    assert stats.decide((logs * 99)[:needed], 0.03, 0.01) == "same"


def test_growth_ignores_one_late_jump():
    assert stats.slope([5] * 9 + [900]) == 0
    assert stats.slope(range(0, 70, 7)) == 7
