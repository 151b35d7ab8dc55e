"""Whether a new build leaks, or needs more memory than its base."""

from __future__ import annotations

import itertools
import statistics
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from rnnbench.catalogue.cases import Benchmark
from rnnbench.measuring.memory import measure_memory
from rnnbench.records.comparison import MemoryComparison, Pair
from rnnbench.records.measurement import Memory
from rnnbench.support.text import amount
from rnnbench.targets.build import Build
from rnnbench.targets.worker import Failure

_SETTLING = 2**20  # the bytes by which a sound process may grow while it is watched
_SMALLEST_LEAK, _SURE_LEAK = 1024, 64 * 1024  # bytes a step
_LEAK_SECONDS = 3.0  # of steps, to confirm one
# A leak may come in lumps: that of bilstm/to_static/train on 3.3.1 reads from 0.7 to 2 MB a step.
# Five readings of one such leak all lie above five others 1 time in 252.
_PASSES, _PASSES_WHERE_THE_BASE_LEAKS = 2, 5


def least_leak(memory: Memory) -> float:
    """In bytes a step. The more steps were watched, the smaller a leak they show."""
    return min(max(_SETTLING / max(memory.steps, 1), _SMALLEST_LEAK), _SURE_LEAK)


def _beyond_the_context(memory: Memory) -> int | None:
    """A model may fit in what is already set aside, so less than a MiB counts as one."""
    return memory.gpu_peak and max(memory.gpu_peak - (memory.gpu_before or 0), 2**20)


def _compared(base: Memory, new: Memory) -> MemoryComparison:
    def ratio(old: int | None, now: int | None) -> float | None:
        return now / old if old and now else None

    return MemoryComparison(
        base=base,
        new=new,
        host_peak_ratio=ratio(base.host_peak, new.host_peak),
        gpu_peak_ratio=ratio(_beyond_the_context(base), _beyond_the_context(new)),
    )


def _median(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return statistics.median(known) if known else None


def _while_timed(pairs: Sequence[Pair], side: int) -> Memory:
    peak = _median(pair.peaks[side] for pair in pairs)
    return Memory(
        host_peak=int(peak) if peak else None,
        host_growth_per_step=_median(pair.growths[side] for pair in pairs),
        host_note="peak resident size, while it was timed" if peak else "not measured: no /proc",
        gpu_note="not measured: it ran on the CPU",
        steps=min(pair.steps for pair in pairs),
    )


def rise(memory: MemoryComparison, threshold: float) -> str:
    """In words. Empty if there is none."""
    if not (memory.base and memory.new):
        return ""
    base, new, found, least = memory.base, memory.new, [], least_leak(memory.new)
    for place, peak, before, now in (
        ("host", memory.host_peak_ratio, base.host_growth_per_step, new.host_growth_per_step),
        ("GPU", memory.gpu_peak_ratio, base.gpu_growth_per_step, new.gpu_growth_per_step),
    ):
        before = max(before or 0, 0)
        if now and now > (1 + threshold) * before + least:
            found.append(f"{place} memory grows by {amount(now)} a step, from {amount(before)}")
        # Where both leak, a peak says only how many steps were run.
        elif peak and peak > 1 + threshold and min(before, now or 0) < _SURE_LEAK:
            found.append(f"peak {place} memory is {peak - 1:.0%} higher")
    return "; ".join(found)


def leaks(memory: Memory) -> bool:
    return max(memory.host_growth_per_step or 0, memory.gpu_growth_per_step or 0) > least_leak(
        memory
    )


def weigh(
    base: Build, new: Build, case: Benchmark, pairs: Sequence[Pair], threshold: float
) -> MemoryComparison:
    """The timed processes give a first reading. A rise must then hold in passes of its own:
    between each of the base's and each of the new build's.
    """
    first = _while_timed(pairs, 0)
    seen = _compared(first, _while_timed(pairs, 1))
    if not (rise(seen, threshold) or new.settings.device.gpu):
        return seen
    before: list[Memory] = []
    after: list[Memory] = []
    try:
        while len(before) < (
            _PASSES_WHERE_THE_BASE_LEAKS if any(map(leaks, [first, *before])) else _PASSES
        ):
            before.append(measure_memory(base, case, _LEAK_SECONDS))
            after.append(measure_memory(new, case, _LEAK_SECONDS))
            for old, now in itertools.product(before, after):
                seen = _compared(old, now)
                if not rise(seen, threshold):
                    return seen
    except Failure as failure:
        # The leak itself may have killed the pass, so the last reading stands.
        return replace(seen, note=f"not measured again: {failure}")
    return seen
