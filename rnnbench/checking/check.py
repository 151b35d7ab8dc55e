"""Runs a case in a worker and judges what comes back."""

from __future__ import annotations

import shlex
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from rnnbench.build import Build
from rnnbench.cases import Benchmark, Case, FaultCase
from rnnbench.checking.known import KnownFaults, shipped
from rnnbench.checking.outcome import Outcome
from rnnbench.checking.tensors import Mismatch, mismatches, same_fingerprint
from rnnbench.errors import UsageError
from rnnbench.settings import Settings
from rnnbench.worker import Failure, Worker
from rnnbench_workloads.declare import Arrays

# A case that varies must pass this often to be a pass: a fault that shows in half of all
# processes then slips through once in 256 checks.
PASSES_TO_TRUST = 8
# A fault is a fault either way, so this only bounds the search for a run that passes.
FAILURES_TO_TRUST = 12

_Result = TypeVar("_Result", bound=Outcome)
_last_reference: dict[str, Arrays] = {}


def _declared_answer(name: str, compute: Callable[[], Arrays]) -> Arrays:
    try:
        answer = dict(compute())
    except Exception as error:
        raise UsageError(
            f"the reference of {name} raised {error!r}: mend its declaration"
        ) from error
    if not answer:
        raise UsageError(f"the reference of {name} is empty: return the tensors to compare")
    return answer


def inputs_of(case: Benchmark, settings: Settings) -> Arrays:
    rng = np.random.RandomState(settings.seed)
    return case.workload.inputs(case.dims(settings), case.variant, rng)


def reference(case: Benchmark, settings: Settings) -> Arrays:
    """The last one is kept, as implementations of the same work come one after another."""
    key = repr((id(case.workload), case.group, case.dims(settings), settings.seed))
    if key not in _last_reference:
        _last_reference.clear()
        _last_reference[key] = _declared_answer(
            case.group, lambda: case.workload.reference(inputs_of(case, settings), case.train)
        )
    return _last_reference[key]


def load(worker: Worker, case: Benchmark, settings: Settings) -> float:
    worker.allow(settings.timeout)
    seconds: float = worker.ask(
        "load",
        workload=case.workload.name,
        implementation=case.implementation,
        variant=case.variant,
        train=case.train,
        dims=case.dims(settings),
        seed=settings.seed,
    )
    return seconds


def _compare(worker: Worker, case: Benchmark, settings: Settings) -> tuple[list[Mismatch], str]:
    expected, answer = reference(case, settings), worker.ask("results")
    return mismatches(answer["tensors"], expected, answer["declared"]), answer["path"]


def later_mismatches(
    worker: Worker, case: Benchmark, settings: Settings, seen: Outcome
) -> list[Mismatch]:
    """Check one more step, after whatever ran before. Return what is wrong in a new way."""
    worker.allow(settings.timeout)
    worker.ask("rewind")
    worker.ask("step")
    before, news = seen.signature.get("tensors", {}), []
    for found in _compare(worker, case, settings)[0]:
        names = (found.tensor, f"{found.tensor} (on a later step)")
        if not any(same_fingerprint(before.get(name, ""), found.fingerprint) for name in names):
            news.append(replace(found, tensor=names[1]))
    return news


class CheckedModel:
    """A model in a worker, whose first step has been compared with the reference."""

    def __init__(self, worker: Worker, case: Benchmark, settings: Settings) -> None:
        self.worker, self.case, self.settings = worker, case, settings
        reference(case, settings)  # now, so that it takes none of the worker's time limit
        self.build_seconds = load(worker, case, settings)
        self.first_step_seconds: float = worker.ask("step")
        self._found, self.path = _compare(worker, case, settings)

    def confirm(self) -> Outcome:
        """The verdict on the first step and on one more."""
        later = later_mismatches(self.worker, self.case, self.settings, Outcome.of(self._found))
        return replace(Outcome.of(self._found + later), path=self.path)


def _run_fault(build: Build, case: FaultCase, control: bool, fresh: bool = False) -> Outcome:
    expected = _declared_answer(case.id, lambda: case.fault.expected(control))
    arguments: dict[str, Any] = {"implementation": case.implementation, "control": control}
    try:
        with build.worker(fresh=fresh) as worker:
            got = worker.ask("fault", name=case.fault.name, **arguments)
    except Failure as failure:
        if case.fault.undefined and not control and failure.verdict in ("error", "crash"):
            failure.cause = "undefined behaviour"
        return Outcome.failed(failure)
    return Outcome.of(mismatches(got, expected))


def _repeat(build: Build, case: FaultCase, first: Outcome) -> Outcome:
    outcomes, enough = [first], FAILURES_TO_TRUST if first.faulty else PASSES_TO_TRUST
    while len(outcomes) < enough and outcomes[-1].faulty == first.faulty:
        if outcomes[-1].verdict == "timeout":
            break
        outcomes.append(_run_fault(build, case, control=False, fresh=True))
    faulty = [outcome for outcome in outcomes if outcome.faulty]
    count = f"in {len(faulty) or len(outcomes)} of {len(outcomes)} fresh processes"
    if not faulty:
        return replace(first, detail=f"right {count}")
    verdict = faulty[0].verdict if len(faulty) == len(outcomes) else "flaky"
    return replace(
        faulty[0], verdict=verdict, detail=f"{faulty[0].verdict} {count}\n{faulty[0].detail}"
    )


def _check_fault(build: Build, case: FaultCase) -> Outcome:
    outcome = _run_fault(build, case, control=False)
    if outcome.verdict == "unsupported":
        return outcome
    if case.fault.varies:
        outcome = _repeat(build, case, outcome)
    control = _run_fault(build, case, control=True)
    if not control.faulty:
        return outcome
    note = f"the control ({case.fault.control}) fails"
    signature = {**outcome.signature, "control": {"verdict": control.verdict, **control.signature}}
    if outcome.faulty:
        detail = f"{outcome.detail}\n{note} too, so there may be another cause: {control.detail}"
        return replace(outcome, detail=detail, signature=signature)
    return replace(control, detail=f"only {note}: {control.detail}", signature=signature)


def conclude(outcome: _Result, build: Build, case: Case, known: KnownFaults | None) -> _Result:
    """Say whose verdict this is, whether it is news, and how to see it again."""
    outcome = replace(outcome, target=build.label, id=case.id)
    settings = build.settings
    dims = case.dims(settings) if isinstance(case, Benchmark) else {}
    if dims:
        outcome.signature = {**outcome.signature, "inputs": {**dims, "seed": settings.seed}}
    if outcome.faulty:
        words = ["rnnbench", "check", *filter(None, [build.spec]), "-k", case.id]
        own = {name: value for name, value in settings.dims.items() if name in dims}
        outcome.rerun = shlex.join([*words, *replace(settings, dims=own).options()])
    if outcome.verdict != "unsupported" and case.framework == "paddle":
        (shipped(build) if known is None else known).annotate(outcome)
    return outcome


def check(build: Build, case: Case, known: KnownFaults | None = None) -> Outcome:
    try:
        if isinstance(case, FaultCase):
            outcome = _check_fault(build, case)
        else:
            with build.worker(case.framework) as worker:
                outcome = CheckedModel(worker, case, build.settings).confirm()
    except Failure as failure:
        outcome = Outcome.failed(failure)
    return conclude(outcome, build, case, known)
