"""A worker's resident memory, as its steps go by."""

from __future__ import annotations

import contextlib
import re
import statistics
from collections import defaultdict
from pathlib import Path

import psutil

from rnnbench.checking.steps import LoadedModel
from rnnbench.measuring.statistics import slope
from rnnbench.targets.memory_limits import available_memory

GROWTH_SHARE = 0.1  # of the free memory: a worker that has grown by this much takes no more steps
_ENOUGH_STEPS = 12  # for the resident size to show a trend, where batches differ in shape


class Footprint:
    def __init__(self, pid: int) -> None:
        self.pid = pid
        self.readings: list[int] = []
        self._held: dict[int, list[tuple[int, int]]] = defaultdict(list)  # by batch: step, bytes
        self._ceiling = self.resident() + GROWTH_SHARE * available_memory()

    def resident(self) -> int:
        try:
            return int(psutil.Process(self.pid).memory_info().rss)
        except psutil.Error:
            return 0  # it has died, which the next request will report

    def peak(self) -> int | None:
        with contextlib.suppress(OSError):
            status = Path(f"/proc/{self.pid}/status").read_text()
            if found := re.search(r"VmHWM:\s*(\d+) kB", status):
                return 1024 * int(found[1])
        return None

    def forget_peak(self) -> bool:
        try:
            Path(f"/proc/{self.pid}/clear_refs").write_text("5")
        except OSError:
            return False
        return True

    def read(self, model: LoadedModel) -> None:
        if (held := model.worker.ask("heap_in_use")) is not None:
            self._held[model.batch].append((len(self.readings), held))
        self.readings.append(self.resident())

    @property
    def overgrown(self) -> bool:
        return bool(self.readings) and self.readings[-1] > self._ceiling

    @property
    def growth(self) -> float | None:
        """Per step: of the heap in use between steps on one batch, or of the resident size."""
        ends = ((own[len(own) // 3], own[-1]) for own in self._held.values() if len(own) > 1)
        rises = [(after - before) / (last - first) for (first, before), (last, after) in ends]
        found = [statistics.median(rises)] if rises else []
        later = self.readings[len(self.readings) // 3 :]  # allocators first fill their pools
        if len(later) >= (_ENOUGH_STEPS if found else 2):
            stride = len(later) // 60 + 1
            found.append(slope(later[::stride]) / stride)
        return max(found, default=None)
