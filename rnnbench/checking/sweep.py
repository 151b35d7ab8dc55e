"""The verdict on a sweep: one entry in its signature for each trial that fails."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from msgspec.structs import replace

from rnnbench.catalogue.sweeps import Sweep, Trial
from rnnbench.checking.faults import verdict_on
from rnnbench.checking.trials import Trials, fewer_options, without
from rnnbench.records.outcome import Fingerprint, Outcome, Signature
from rnnbench.records.verdict import Verdict
from rnnbench.targets.build import Build
from rnnbench.targets.worker import HANG
from rnnbench_workloads.families import FAMILIES
from rnnbench_workloads.families.family import Spec


def entry(number: int) -> str:
    return f"trial {number}"


def _fingerprint(outcome: Outcome) -> Fingerprint:
    """One for the whole trial, which keeps the record small."""
    tensors = outcome.signature.tensors.values()
    norms = [both for both in tensors if not isinstance(both, str)]
    if not tensors or len(norms) < len(tensors):
        return outcome.signature.cause or f"{len(tensors)} tensors, {len(norms)} of them finite"
    size, error = (float(f"{sum(column):.7g}") for column in zip(*norms, strict=True))
    return size, error


def _blocked_by(build: Build, trial: Trial) -> list[str]:
    return [t.case for t in trial.traps if t.fatal and verdict_on(build, t.case).faulty]


def _attempts(trials: Trials, name: str, spec: Spec) -> Iterator[tuple[Spec, Outcome]]:
    """A build that lacks one option is tried again without it, so that the rest are not lost."""
    family, outcome = FAMILIES[name], trials.run(name, spec)
    spared = [trap for trap in family.traps if not trap.meets(family.complete(spec))]
    yield spec, outcome
    for option in family.recent:
        smaller = without(spec, option)
        if outcome.verdict.supported or smaller == spec or not trials.takes(name, smaller):
            continue
        if not any(trap.meets(family.complete(smaller)) for trap in spared):
            spec, outcome = smaller, trials.run(name, smaller)
            yield spec, outcome


def check_sweep(build: Build, case: Sweep) -> Outcome:
    failed: dict[str, Outcome] = {}
    absent, blockers, right, hung = set(), set(), 0, False
    blocked = [_blocked_by(build, trial) for trial in case.trials]  # before a worker is taken
    with Trials(build, case.implementation.kernels) as trials:
        for number, trial in enumerate(case.trials):
            if blocked[number]:
                blockers.update(blocked[number])
                continue
            for _, outcome in _attempts(trials, case.family, trial.spec):
                absent.update([] if outcome.verdict.supported else [outcome.detail])
            right += outcome.verdict is Verdict.PASS
            if outcome.verdict.faulty:
                failed[entry(number)] = outcome
            if outcome.verdict is Verdict.TIMEOUT:
                # One hang may be on record, so the other trials must still be run.
                if hung or outcome.signature.cause != HANG:
                    failed["the rest"] = replace(outcome, signature=Signature(cause="not run"))
                    break
                hung = True
    notes = [f"{right} of {len(case.trials)} models right"]
    notes += [f"some not run, because of {', '.join(sorted(blockers))}"] if blockers else []
    if absent and not (right or failed):
        return Outcome(verdict=Verdict.UNSUPPORTED, detail=min(absent))
    verdicts = [outcome.verdict for outcome in failed.values()]
    if not (right or failed):
        return Outcome(
            verdict=Verdict.UNSUPPORTED, detail=notes[-1], signature=Signature(cause="blocked")
        )
    return Outcome(
        verdict=max(verdicts, key=lambda verdict: verdict.meaning.level, default=Verdict.PASS),
        detail="; ".join(notes),
        signature=Signature(
            tensors={name: _fingerprint(outcome) for name, outcome in failed.items()},
            absent=tuple(sorted(absent)),
        ),
    )


def explain_failure(build: Build, case: Sweep, outcome: Outcome, news: Collection[str]) -> Outcome:
    """Put the first trial among `news` at the head of the detail, made as small as it can be."""
    chosen = [trial for number, trial in enumerate(case.trials) if entry(number) in news]
    if not chosen or outcome.verdict is Verdict.TIMEOUT:
        specs = "".join(f"with {trial.spec}\n" for trial in chosen[-1:])
        return replace(outcome, detail=specs + outcome.detail)
    family, (spec, traps) = FAMILIES[case.family], chosen[0]

    def no_nearer_to_a_trap(name: str, larger: Spec) -> Iterator[Spec]:
        for smaller in fewer_options(name, larger):
            if traps or not any(trap.meets(family.complete(smaller)) for trap in family.traps):
                yield smaller

    with Trials(build, case.implementation.kernels) as trials:
        *_, (spec, alone) = _attempts(trials, case.family, spec)
        if alone.verdict.faulty and not traps:
            trials.restart()
            smallest = trials.shrink(case.family, spec, alone.verdict, no_nearer_to_a_trap)
            if (again := trials.run(case.family, smallest)).verdict.faulty:
                spec, alone = smallest, again
    shown = alone.detail if alone.verdict.faulty else "it fails only after the models before it"
    count = f"{len(chosen)} models fail in a way that is not on record; {outcome.detail}"
    return replace(outcome, detail=f"with {spec}\n{shown}\n{count}")
