"""Warms models up and times their steps: alone, in turn, or all at once on one core."""

from __future__ import annotations

import bisect
import contextlib
import os
import random
import signal
import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import wait
from functools import partial
from pathlib import Path

from rnnbench.checking.steps import LoadedModel
from rnnbench.measuring.footprint import Footprint
from rnnbench.records.settings import Settings
from rnnbench.records.verdict import Method
from rnnbench.support.background import in_background
from rnnbench.targets.host import timing_cores, usable_cores
from rnnbench.targets.worker import blamed_on

_MOST_SAMPLES = 500  # they are all stored, and more would not sharpen a median
_LONGEST_PAUSE = 0.03  # in seconds. What a step leaves in the caches is gone by then


class Sample:
    """One model's timed steps."""

    def __init__(self, model: LoadedModel) -> None:
        self.model, self.memory = model, Footprint(model.worker.pid)
        self.times: list[float] = []
        self._batches: list[int] = []
        self._middles: list[float] = []  # of each step, on the wall clock
        self.ended = 0.0
        self.memory.forget_peak()
        self.memory.read(model)

    def step(self, sharing: bool = False) -> None:
        began = time.monotonic()
        self.times.append(self.model.step(len(self.times), sharing))
        self.ended = time.monotonic()
        self._batches.append(self.model.batch)
        self._middles.append((began + self.ended) / 2)
        self.memory.read(self.model)

    def drop_after(self, moment: float, least: int) -> None:
        """Forget the steps that were mostly taken later, but for the first few."""
        kept = max(least, bisect.bisect(self._middles, moment))
        del self.times[kept:], self._batches[kept:], self._middles[kept:]

    @property
    def by_batch(self) -> dict[int, list[float]]:
        found = defaultdict(list)
        for batch, seconds in zip(self._batches, self.times, strict=True):
            found[batch].append(seconds)
        return found

    @property
    def overgrown(self) -> bool:
        return self.memory.overgrown and len(self.times) > 1


def method_for(settings: Settings) -> Method:
    """Several threads and a GPU cannot share a core, and only Linux tells who waited for it."""
    alone = settings.threads > 1 or settings.device.gpu or os.environ.get("RNNBENCH_IN_TURN")
    return Method.IN_TURN if alone or not Path("/proc/self/schedstat").exists() else Method.SHARED


@contextlib.contextmanager
def beside(cores: Sequence[int]) -> Iterator[None]:
    """Wait on the worker's own cores. Left idle between steps, they sleep, and wake slowly."""
    move, home = getattr(os, "sched_setaffinity", lambda *_: None), usable_cores()
    move(0, cores)
    try:
        yield
    finally:
        move(0, home)


def in_turn(models: Sequence[LoadedModel], seconds: float, least: int = 4) -> list[Sample]:
    """Each block is a random order and then its mirror image, so a steady drift cancels.

    Idle workers are stopped, because their OpenMP threads would otherwise spin on the same cores.
    """
    samples, cores = [Sample(model) for model in models], timing_cores(models[0].settings)
    order, shuffler = list(range(len(models))), random.SystemRandom()
    idle = signal.SIGSTOP if len(models) > 1 else 0
    with contextlib.ExitStack() as stack:
        for model in models:
            model.worker.pin(cores)
            stack.callback(model.worker.signal, signal.SIGCONT)
            model.worker.signal(idle)
        stack.enter_context(beside(cores))
        deadline, times = time.monotonic() + seconds, samples[0].times
        while len(times) < least or (time.monotonic() < deadline and len(times) < _MOST_SAMPLES):
            shuffler.shuffle(order)
            for index in [*order, *reversed(order)]:
                models[index].worker.signal(signal.SIGCONT)
                with blamed_on(index):
                    samples[index].step()
                models[index].worker.signal(idle)
            if any(sample.overgrown for sample in samples):
                break
    return samples


def at_once(
    models: Sequence[LoadedModel], seconds: float, core: int, least: int = 3
) -> list[Sample]:
    """All step freely on one core, which passes between them every few milliseconds.

    So each meets the same noise, however long its steps are. One that runs just behind another
    finds their common code in the cache, and gains up to 3%: enough for a slower one to keep pace.
    A random pause after each step gives all of them that place equally often.
    """
    samples, over = [Sample(model) for model in models], threading.Event()
    deadline = time.monotonic() + seconds

    def enough() -> bool:
        if any(sample.overgrown for sample in samples):
            return all(sample.times for sample in samples)
        return time.monotonic() > deadline and all(len(s.times) >= least for s in samples)

    def keep_stepping(index: int) -> None:
        try:
            with blamed_on(index), beside([core]):
                while not (over.is_set() or enough() or samples[index].overgrown):
                    began = time.monotonic()
                    samples[index].step(sharing=True)
                    longest = min((samples[index].ended - began) / 3, _LONGEST_PAUSE)
                    time.sleep(random.SystemRandom().uniform(0, longest))
        except BaseException:
            over.set()
            raise

    for model in models:
        model.worker.pin([core])
    running = [in_background(partial(keep_stepping, index)) for index in range(len(models))]
    try:
        wait(running)
    finally:
        over.set()
    for future in running:
        future.result()
    # A step that began just before the end met other noise than the rest. Among four, that is 6%.
    together = min(sample.ended for sample in samples)
    for sample in samples:
        sample.drop_after(together, least)
    return samples
