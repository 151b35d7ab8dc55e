"""Judging memory. Its passes are stood in for, so that the rate of errors can be counted."""

import random
import subprocess
import sys
from types import SimpleNamespace

import pytest

from rnnbench.measuring import memory_rise
from rnnbench.records.comparison import Pair
from rnnbench.records.measurement import Memory
from rnnbench.records.settings import Settings
from rnnbench_worker import clock

MB = 10**6


def alarms(monkeypatch, base_leak, new_leak, trials=300):
    chance = random.Random(0)
    base, new = (SimpleNamespace(leak=leak, settings=Settings()) for leak in (base_leak, new_leak))

    def reading(build):
        return chance.uniform(*build.leak)

    def measured(build, case, seconds):
        return Memory(host_peak=400 * MB, host_growth_per_step=reading(build), steps=9)

    def pair():
        same = {"seconds": (1.0, 1.0), "tails": (1.0, 1.0), "peaks": (400 * MB, 400 * MB)}
        return Pair(
            **same,
            growths=(reading(base), reading(new)),
            imports=(1, 1),
            starts=(1, 1),
            steps=3,
            cost=1.0,
        )

    monkeypatch.setattr(memory_rise, "measure_memory", measured)
    weighed = (
        memory_rise.weigh(base, new, None, [pair() for _ in "abc"], 0.1) for _ in range(trials)
    )
    return sum(bool(memory_rise.rise(memory, 0.1)) for memory in weighed) / trials


def test_a_leak_that_comes_in_lumps_is_no_worse_than_itself(monkeypatch):
    lumps = (0.7 * MB, 2 * MB)
    assert alarms(monkeypatch, lumps, lumps) == 0


@pytest.mark.parametrize(
    ("base", "new"),
    [((0, 0.01), (0.7, 2)), ((0.7, 2), (2.7, 4)), ((9.9, 10.1), (11.9, 12.1))],
    ids=["new", "on top of lumps", "a steady one grown by a fifth"],
)
def test_a_worse_leak_is_found(monkeypatch, base, new):
    assert alarms(monkeypatch, [MB * size for size in base], [MB * size for size in new]) == 1


_GROWING = """
import resource
from rnnbench_worker import clock
clock.steady_heap()
gained = clock.make_headroom()
before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
block = b"1" * 2**24
print(gained, resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
"""


@pytest.mark.skipif(clock.heap_in_use() is None, reason="needs glibc 2.33")
def test_a_heap_grows_into_its_headroom_without_page_faults():
    gained, faults = map(int, subprocess.check_output([sys.executable, "-c", _GROWING]).split())
    assert 16 * MB < gained < 32 * MB
    assert faults < 100  # of 4096 pages
