"""The verdict on a case of the fault catalogue, with its control, and on its remedy."""

from __future__ import annotations

from collections.abc import Callable
from weakref import WeakKeyDictionary

from msgspec.structs import replace

from rnnbench.catalogue import cases
from rnnbench.catalogue.cases import FaultCase
from rnnbench.checking import answers, record
from rnnbench.checking.advice import printed
from rnnbench.checking.verdicts import judged, outcome_of, patience_for
from rnnbench.records.outcome import UNDEFINED, Outcome
from rnnbench.records.verdict import Verdict
from rnnbench.targets.build import Build
from rnnbench.targets.worker import Failure

# A case that varies must pass this often to be a pass: a fault that shows in half of all
# processes then slips through once in 256 checks.
PASSES_TO_TRUST = 8
# A fault is a fault either way, so this only bounds the search for a run that passes.
FAILURES_TO_TRUST = 12
# A case that dies of stray memory survives now and then. One that always survives is another fault.
_SECOND_CHANCES = 2

_verdicts: WeakKeyDictionary[Build, dict[str, Verdict]] = WeakKeyDictionary()


def _run_fault(build: Build, case: FaultCase, control: bool, fresh: bool = False) -> Outcome:
    expected = answers.of_fault(case, control)
    try:
        with build.worker(
            case.implementation.framework, fresh, case.implementation.kernels
        ) as worker:
            worker.patience = patience_for(case, build.settings)
            got = worker.ask(
                "fault", name=case.fault.name, implementation=case.name, control=control
            )
    except Failure as failure:
        died = failure.verdict in (Verdict.ERROR, Verdict.CRASH)
        if case.fault.undefined and not control and died:
            failure.cause = UNDEFINED
        return failure.outcome
    found = judged(case, got, expected)
    if any(trigger.unsteady for trigger in case.fault.triggers):  # only the tensors stay the same
        found = [mismatch._replace(fingerprint="stray values") for mismatch in found]
    return outcome_of(found)


def _repeat(build: Build, case: FaultCase, first: Outcome) -> Outcome:
    outcomes, enough = [first], FAILURES_TO_TRUST if first.verdict.faulty else PASSES_TO_TRUST
    while len(outcomes) < enough and outcomes[-1].verdict.faulty == first.verdict.faulty:
        if outcomes[-1].verdict is Verdict.TIMEOUT:
            break
        outcomes.append(_run_fault(build, case, control=False, fresh=True))
    faulty = [outcome for outcome in outcomes if outcome.verdict.faulty]
    count = f"in {len(faulty) or len(outcomes)} of {len(outcomes)} fresh processes"
    if not faulty:
        return replace(first, detail=f"right {count}")
    verdict = faulty[0].verdict if len(faulty) == len(outcomes) else Verdict.FLAKY
    return replace(
        faulty[0], verdict=verdict, detail=f"{faulty[0].verdict} {count}\n{faulty[0].detail}"
    )


def _on_record(build: Build, case: FaultCase, first: Outcome) -> bool:
    """The search for a run that passes has been made on this release, and found none."""
    own = (r for r in record.results() if r.id == case.id and build.record.version in r.releases)
    return first.verdict.faulty and any(recorded.verdict is first.verdict for recorded in own)


def check_fault(build: Build, case: FaultCase) -> Outcome:
    outcome = _run_fault(build, case, control=False)
    _verdicts.setdefault(build, {})[case.id] = outcome.verdict
    if not outcome.verdict.supported:
        return outcome
    if case.fault.undefined and outcome.verdict is Verdict.WRONG:
        again = (_run_fault(build, case, control=False, fresh=True) for _ in range(_SECOND_CHANCES))
        outcome = next((own for own in again if own.signature.cause == UNDEFINED), outcome)
    # What varies is Paddle's own loop, which our layers do not use.
    if case.fault.varies and not (case.implementation.kernels or _on_record(build, case, outcome)):
        outcome = _repeat(build, case, outcome)
    control = _run_fault(build, case, control=True)
    if not control.verdict.faulty:
        return outcome
    note = f"the control ({case.fault.control}) fails"
    signature = replace(
        outcome.signature, control=replace(control.signature, verdict=control.verdict)
    )
    if outcome.verdict.faulty:
        detail = f"{outcome.detail}\n{note} too, so there may be another cause: {control.detail}"
        return replace(outcome, detail=detail, signature=signature)
    return replace(control, detail=f"only {note}: {control.detail}", signature=signature)


def verdict_on(
    build: Build, case_id: str, free_worker: Callable[[], None] = lambda: None
) -> Verdict:
    """The case is run at most once on a build for this."""
    own = _verdicts.setdefault(build, {})
    if case_id not in own:
        free_worker()
        (case,) = (case for case in cases.fault_cases(build.settings) if case.id == case_id)
        own[case_id] = _run_fault(build, case, control=False).verdict
    return own[case_id]


def check_remedy(build: Build, case: FaultCase) -> Outcome:
    """Of its text, as it is printed."""
    remedy = case.fault.remedies[case.name]
    expected, text = answers.of_fault(case, remedy.as_control), printed(remedy.code)
    try:
        with build.worker(case.implementation.framework, fresh=case.fault.varies) as worker:
            got = worker.ask("remedy", name=case.fault.name, implementation=case.name, text=text)
    except Failure as failure:
        return failure.outcome
    return outcome_of(judged(case, got, expected))
