"""Steps a workload's model through its batches, and checks every step outside the clock."""

from __future__ import annotations

from collections import defaultdict

from msgspec.structs import replace

from rnnbench.catalogue.cases import Benchmark
from rnnbench.checking import answers
from rnnbench.checking.verdicts import judged, outcome_of, patience_for
from rnnbench.records.outcome import Outcome
from rnnbench.records.settings import Settings
from rnnbench.targets.worker import Worker
from rnnbench_workloads.comparator import Mismatch, same_fingerprint

_LATER = " (on a later step)"
_SHAPES = 3  # the most that a workload of ours has. They come first among its batches
_TINY_STEPS = 60  # in a check. They are cheap, and a fault may come only now and then


class Evidence:
    """What a model's steps have shown. Processes that run the same model may share one."""

    def __init__(self) -> None:
        self.digests: dict[int, set[str]] = defaultdict(set)  # by batch: those already judged
        self.path: str | None = None
        self._first: dict[int, list[Mismatch]] = {}
        self._later: dict[str, Mismatch] = {}

    def add(self, batch: int, found: list[Mismatch]) -> None:
        """After a batch's first step, only what is wrong in a new way counts."""
        first = {m.tensor: m.fingerprint for m in self._first.setdefault(batch, found)}
        for mismatch in found:
            if not same_fingerprint(first.get(mismatch.tensor, ""), mismatch.fingerprint):
                self.add_later(mismatch)

    def add_later(self, mismatch: Mismatch) -> None:
        self._later.setdefault(mismatch.tensor, mismatch._replace(tensor=mismatch.tensor + _LATER))

    @property
    def later(self) -> list[Mismatch]:
        return list(self._later.values())

    @property
    def outcome(self) -> Outcome:
        found = [
            mismatch._replace(tensor=f"{mismatch.tensor} (batch {batch + 1})")
            if batch
            else mismatch
            for batch in sorted(self._first)
            for mismatch in self._first[batch]
        ]
        return replace(outcome_of(found + self.later), path=self.path)


class LoadedModel:
    """A model in a worker. A step is `feed`, then the timed work, then `verify`."""

    def __init__(self, worker: Worker, case: Benchmark, settings: Settings) -> None:
        self.worker, self.case, self.settings = worker, case, settings
        worker.patience = patience_for(case, settings)
        worker.tiny = settings.size == "tiny" and not settings.dims
        worker.allow(settings.timeout)
        loaded = worker.ask(
            "load",
            workload=case.workload.name,
            implementation=case.name,
            variant=case.variant,
            phase=case.phase,
            dims=case.dims(settings),
            seed=settings.seed,
        )
        self.build_seconds: float = loaded["seconds"]
        self.import_seconds: float = loaded["import_seconds"]
        self.batches: int = loaded["batches"]
        self.learns: bool = loaded["learns"]
        self.batch = -1
        self.shapes = min(self.batches, _SHAPES)  # so many steps meet every shape

    def meet_every_shape(self) -> None:
        """These steps may compile, so they are no part of a step's time or needs."""
        self.first_steps = [self.step(sharing=True) for _ in range(self.shapes)]

    def feed(self, batch: int | None = None) -> None:
        self.batch = (self.batch + 1 if batch is None else batch) % self.batches
        self.worker.allow(self.settings.timeout)
        if self.batches > 1:
            self.worker.ask("feed", batch=self.batch)

    def verify(self) -> None:
        """For a subclass. This one serves what reports no time or verdict, such as memory."""

    def step(self, batch: int | None = None, sharing: bool = False) -> float:
        """If it is `sharing` its core, its waits for that are left out of the time."""
        self.feed(batch)
        seconds: float = self.worker.ask("shared_step" if sharing else "step")
        self.verify()
        return seconds


class CheckedModel(LoadedModel):
    """One that has met every shape once, and whose every step is judged."""

    def __init__(
        self, worker: Worker, case: Benchmark, settings: Settings, evidence: Evidence | None = None
    ) -> None:
        self.evidence = evidence or Evidence()
        super().__init__(worker, case, settings)
        # A model that learns has a reference only for a step from its first state. That is costly
        # to compare, so of the processes that share `evidence` only the first does.
        self._at_first_state = not self.evidence.digests
        self.meet_every_shape()

    def _compare(self) -> None:
        expected = answers.of_benchmark(self.case, self.settings, self.batch)
        self.worker.allow(self.settings.timeout)
        answer = self.worker.ask("results")
        self.evidence.path = answer["path"]
        found = judged(self.case, answer["tensors"], expected, answer["declared"])
        self.evidence.add(self.batch, found)

    def verify(self) -> None:
        digest = self.worker.ask("digest")
        seen = self.evidence.digests[0 if self.learns else self.batch]
        if self.learns and not self._at_first_state:
            if digest not in seen:
                self.evidence.add_later(Mismatch("training", digest or "changed", "drifts"))
        elif self.learns or digest not in seen:
            self._compare()
            seen.add(digest)
        self._at_first_state = False

    def confirm(self) -> Outcome:
        """The verdict on all steps so far, and on one more from the first state."""
        for batch in sorted(set(range(self.batches)) - set(self.evidence.digests)):
            self.step(batch)
        if self.learns:
            self.worker.allow(self.settings.timeout)
            self.worker.ask("rewind")
            self._at_first_state = True
        self.step(1)
        return self.evidence.outcome


def check_steps(
    worker: Worker, case: Benchmark, settings: Settings, evidence: Evidence | None = None
) -> Outcome:
    model = CheckedModel(worker, case, settings, evidence)
    if settings.size == "tiny" and not settings.dims and case.built_in:
        for _ in range(_TINY_STEPS):
            model.step()
    return model.confirm()
