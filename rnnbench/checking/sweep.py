"""The verdict on a sweep: one entry in its signature for each trial that fails."""

from __future__ import annotations

import json
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from rnnbench.catalogue.sweeps import Sweep, kept_apart, triggers
from rnnbench.checking import record
from rnnbench.checking.faults import verdict_on
from rnnbench.checking.trials import Trials, plainer_values, without
from rnnbench.records.outcome import Fingerprint, Outcome, Signature
from rnnbench.records.verdict import Verdict
from rnnbench.targets.build import Build
from rnnbench_workloads.families import FAMILIES
from rnnbench_workloads.models.family import Spec

_BLOCKED = "blocked"
_STOPPED = Verdict.ERROR, Verdict.CRASH
_ONLY_ONCE = "they stopped once after other models, and not in a second run"


class _Model(NamedTuple):
    outcome: Outcome
    absent: set[str]  # the APIs that it had to do without
    alone: bool  # it was the first of its process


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


def _faults_met(trials: Trials, name: str, spec: Spec) -> dict[str, bool]:
    """Those that stand on the build, and for each whether it leaves anything to compare.

    One that is new on this build is not among them, so that it can hide no model.
    """
    build, options, found = trials.build, FAMILIES[name].complete(spec), {}
    for case_id, trigger in triggers(name):
        if trials.ours or not trigger.meets(options):
            continue
        if build.is_published_release or record.has_fault(case_id, build.record.version):
            verdict = verdict_on(build, case_id, trials.restart)
            if verdict.faulty:
                found[case_id.subject] = verdict is Verdict.WRONG and not trigger.unsteady
    return found


def attempts(trials: Trials, name: str, spec: Spec) -> Iterator[tuple[Spec, Outcome]]:
    """A build that lacks one option is tried again without it, so that the rest are not lost."""
    family = FAMILIES[name]
    spared = [own for own in kept_apart(name) if not own.meets(family.complete(spec))]
    for option in (None, *family.recent):
        smaller = without(spec, option or "")
        if option and (smaller == spec or not trials.takes(name, smaller)):
            continue
        if any(trigger.meets(family.complete(smaller)) for trigger in spared):
            continue
        spec, met = smaller, _faults_met(trials, name, smaller)
        if blocking := [fault for fault, comparable in met.items() if not comparable]:
            reason, signature = f"they meet {blocking[0]}", Signature(cause=_BLOCKED)
            yield spec, Outcome(verdict=Verdict.UNSUPPORTED, detail=reason, signature=signature)
            return
        outcome = trials.run(name, spec)
        yield spec, replace(outcome, faults=tuple(met)) if outcome.verdict.ran else outcome
        if outcome.verdict.supported:
            return


def _run_models(build: Build, case: Sweep, fresh: bool = False) -> Iterator[_Model]:
    """As far as the first that does not end."""
    with Trials(build, case.implementation.kernels, fresh) as trials:
        for spec in case.trials:
            tried = [outcome for _, outcome in attempts(trials, case.family, spec)]
            absent = {o.detail for o in tried if not (o.verdict.supported or o.signature.cause)}
            yield _Model(tried[-1], absent, trials.alone)
            if tried[-1].verdict is Verdict.TIMEOUT:
                return


def _confirmed(build: Build, case: Sweep, models: list[_Model]) -> list[_Model]:
    """If just one model stops, and after others, all run again. Every other failure counts.

    What earlier models leave behind can crash a later one by luck: stock 3.3.1 does so in about 1
    run in 70 of control_flow/to_static.
    """
    stopped = [n for n, model in enumerate(models) if model.outcome.verdict in _STOPPED]
    if len(stopped) != 1 or models[stopped[0]].alone:
        return models
    again = list(_run_models(build, case, fresh=True))
    if len(again) != len(models):
        return models
    unconfirmed = Outcome(verdict=Verdict.UNSUPPORTED, detail=_ONLY_ONCE)
    rest = (m._replace(outcome=unconfirmed) if n in stopped else m for n, m in enumerate(models))
    return [
        second if second.outcome.verdict.faulty and not first.outcome.verdict.faulty else first
        for first, second in zip(rest, again, strict=True)
    ]


def check_sweep(build: Build, case: Sweep) -> Outcome:
    models = _confirmed(build, case, list(_run_models(build, case)))
    outcomes = [model.outcome for model in models]
    failed = {entry(number): o for number, o in enumerate(outcomes) if o.verdict.faulty}
    right = sum(o.verdict is Verdict.PASS for o in outcomes)
    absent = {reason for model in models for reason in model.absent}
    not_checked = Counter(o.detail for o in outcomes if not o.verdict.supported)
    not_checked["one before them did not end"] = len(case.trials) - len(models)
    not_checked = +not_checked
    counted = Outcome(verdict=Verdict.UNSUPPORTED, not_checked=dict(not_checked))
    if not (right or failed):
        cause = "" if set(not_checked) <= absent else _BLOCKED
        return replace(counted, detail=min(not_checked), signature=Signature(cause=cause))
    verdicts, named = [o.verdict for o in failed.values()], [o.faults for o in failed.values()]
    return replace(
        counted,
        verdict=max(verdicts, key=lambda verdict: verdict.meaning.level, default=Verdict.PASS),
        faults=tuple(sorted({name for own in named for name in own})) if all(named) else (),
        detail=f"{right} of {len(case.trials)} models right",
        signature=Signature(
            tensors={name: _fingerprint(outcome) for name, outcome in failed.items()},
            absent=tuple(sorted(absent)),
        ),
    )


def smallest_failure(build: Build, case: Sweep, name: str) -> tuple[Spec, Outcome]:
    """The trial of that name alone, made as small as it can be without meeting another fault."""
    spec = next(spec for number, spec in enumerate(case.trials) if entry(number) == name)
    with Trials(build, case.implementation.kernels) as trials:
        *_, (spec, alone) = attempts(trials, case.family, spec)

        met = _faults_met(trials, case.family, spec)

        def with_the_same_faults(family: str, larger: Spec) -> Iterator[Spec]:
            valid = (own for own in plainer_values(family, larger) if trials.takes(family, own))
            return (own for own in valid if _faults_met(trials, family, own) == met)

        if alone.verdict.faulty and alone.verdict is not Verdict.TIMEOUT:
            smallest = trials.shrink(case.family, spec, alone.verdict, with_the_same_faults)
            trials.restart()
            if (again := trials.run(case.family, smallest)).verdict.faulty:
                return smallest, again
    return spec, alone


def explain_failure(build: Build, case: Sweep, outcome: Outcome, news: Sequence[str]) -> Outcome:
    """Put the first of the trials `news` at the head of the detail."""
    if not news:
        return outcome
    spec, alone = smallest_failure(build, case, news[0])
    shown = alone.detail if alone.verdict.faulty else "it fails only after the models before it"
    count = f"{len(news)} models fail in a way that is not on record; {outcome.detail}"
    script = shlex.join(["rnnbench", "repro", case.id, "--options", json.dumps(spec)])
    return replace(outcome, detail=f"with {spec}\n{shown}\n{count}\nfor a script: {script}")
