"""Runs the small models of a family in one worker, and shrinks those that fail."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator

from rnnbench.checking.verdicts import SMALL_PATIENCE, outcome_of
from rnnbench.records.outcome import Outcome
from rnnbench.records.verdict import Verdict
from rnnbench.targets.build import Build
from rnnbench.targets.worker import Failure, Worker
from rnnbench_workloads.comparator import mismatches
from rnnbench_workloads.families import FAMILIES
from rnnbench_workloads.models.family import Spec

Moves = Callable[[str, Spec], Iterator[Spec]]


def without(spec: Spec, *options: str) -> Spec:
    return {option: value for option, value in spec.items() if option not in options}


def fewer_options(family: str, spec: Spec) -> Iterator[Spec]:
    if set(FAMILIES[family].incidental) & set(spec):
        yield without(spec, *FAMILIES[family].incidental)
    yield from (without(spec, option) for option in spec)


def plainer_values(family: str, spec: Spec) -> Iterator[Spec]:
    yield from fewer_options(family, spec)
    for option in without(spec, "seed", *FAMILIES[family].distinct):
        choices = FAMILIES[family].options[option]
        yield from ({**spec, option: value} for value in choices[1 : choices.index(spec[option])])


class Trials(contextlib.AbstractContextManager["Trials"]):
    """`ours`: on our layers, and not Paddle's. `fresh`: in imports of their own."""

    def __init__(self, build: Build, ours: bool, fresh: bool = False) -> None:
        self.build, self.ours, self._fresh = build, ours, fresh
        self.alone = True  # whether the latest model was the first of its process
        self._stack = contextlib.ExitStack()
        self._worker: Worker | None = None

    def __exit__(self, *exception: object) -> None:
        self.restart()

    def restart(self) -> None:
        self._stack.close()
        self._worker = None

    def takes(self, family: str, spec: Spec) -> bool:
        own, options = FAMILIES[family], FAMILIES[family].complete(spec)
        return own.valid(options) and (not self.ours or own.ours(options))

    def run(self, family: str, spec: Spec) -> Outcome:
        if not (spec.get("onednn") or (spec.get("sparse") and spec.get("mode") == "static")):
            return self._run(family, spec)
        # After other graphs have run, oneDNN crashes by the luck of the heap, and before 2.6.2 so
        # does a sparse graph. A user's process has just the one.
        self.restart()
        outcome = self._run(family, spec)
        self.restart()
        return outcome

    def _run(self, family: str, spec: Spec) -> Outcome:
        settings, own = self.build.settings, FAMILIES[family]
        self.alone = self._worker is None
        try:
            self._worker = self._worker or self._stack.enter_context(
                self.build.worker(fresh=self._fresh, kernels=self.ours)
            )
            self._worker.patience = None if self.ours or settings.device.gpu else SMALL_PATIENCE
            self._worker.allow(settings.timeout)
            got = self._worker.ask("trial", family=family, spec=spec, ours=self.ours)
        except Failure as failure:
            if failure.verdict.supported:
                self.restart()  # it may have been left damaged
            return failure.outcome
        return outcome_of(mismatches(got, own.expected(own.complete(spec))))

    def shrink(self, family: str, spec: Spec, verdict: Verdict, simpler: Moves) -> Spec:
        """The smallest spec within reach that still fails, silently or not as `verdict` does."""
        for candidate in simpler(family, spec):
            if self.takes(family, candidate):
                tried = self.run(family, candidate)
                if tried.verdict.faulty and tried.verdict.silent == verdict.silent:
                    return self.shrink(family, candidate, verdict, simpler)
        return spec
