"""Runs any case on a build, and says whether what came of it is news."""

from __future__ import annotations

import shlex
from collections.abc import Mapping
from functools import partial
from typing import TypeVar

from msgspec.structs import replace

from rnnbench.catalogue.cases import Benchmark, Case, FaultCase, fault_cases
from rnnbench.catalogue.sweeps import Sweep
from rnnbench.checking import record
from rnnbench.checking.faults import check_fault
from rnnbench.checking.known import Baseline, KnownFaults
from rnnbench.checking.steps import Evidence, check_steps
from rnnbench.checking.sweep import check_sweep, explain_failure
from rnnbench.records.build import BuildRecord
from rnnbench.records.outcome import Outcome
from rnnbench.records.settings import Settings
from rnnbench.records.verdict import Verdict
from rnnbench.support.progress import log
from rnnbench.targets.build import Build
from rnnbench.targets.options import as_options
from rnnbench.targets.releases import release_name
from rnnbench.targets.worker import Failure

_Result = TypeVar("_Result", bound=Outcome)


def _rerun(build: Build, case: Case, dims: Mapping[str, int]) -> str:
    own_dims = {name: value for name, value in build.settings.dims.items() if name in dims}
    own_dims.update(case.own_dims if isinstance(case, Benchmark) else {})
    settings = replace(build.settings, dims=own_dims, flags=build.spec.flags)
    return shlex.join(["rnnbench", "check", *build.arguments, "-k", case.id, *as_options(settings)])


def _observe(build: Build, case: Case, evidence: Evidence | None = None) -> Outcome:
    try:
        if isinstance(case, FaultCase):
            return check_fault(build, case)
        if isinstance(case, Sweep):
            return check_sweep(build, case)
        implementation = case.implementation
        with build.worker(implementation.framework, kernels=implementation.kernels) as worker:
            return check_steps(worker, case, build.settings, evidence)
    except Failure as failure:
        if isinstance(case, Benchmark) and failure.verdict is Verdict.ERROR:
            case.rotation(build.settings)  # raises if the case's own inputs are to blame
        return failure.outcome


def inputs_of(case: Case, settings: Settings) -> dict[str, int] | None:
    """What a signature's values depend on."""
    if isinstance(case, Sweep):
        return {"plan": case.plan}
    if isinstance(case, Benchmark) and (dims := case.dims(settings)):
        return {**dims, "seed": settings.seed, **({"rotation": 1} if case.workload.batches else {})}
    return None


def _with_inputs(outcome: _Result, build: Build, case: Case) -> _Result:
    inputs = inputs_of(case, build.settings)
    return replace(outcome, id=case.id, signature=replace(outcome.signature, inputs=inputs))


def _on_stock(build: Build, case: Case, own: Outcome, release: str) -> Outcome:
    """The same case, on the same inputs, on the release as it was published."""
    if build.is_published_release and release_name(build.record.version or "0") == release:
        return own
    log.info("  no record has these inputs, so stock %s runs them too", release)
    stock = build.stock(release)
    return _with_inputs(_observe(stock, case), stock, case)


def _named(outcome: _Result, build: Build, case: Case) -> _Result:
    """With the faults that its failure would be put down to. A sweep has found its own."""
    if isinstance(case, Sweep) or not outcome.verdict.faulty:
        return outcome
    if isinstance(case, FaultCase):
        return replace(outcome, faults=(case.fault.name,))
    explaining = (own for own in fault_cases(build.settings) if case.id in own.fault.explains)
    standing = {c.fault.name for c in explaining if record.has_fault(c.id, build.record.version)}
    return replace(outcome, faults=tuple(sorted(standing)))


def conclude(outcome: _Result, build: Build, case: Case, baseline: Baseline | None) -> _Result:
    """Say whose verdict this is, whether it is news, and how to see it again."""
    whose = {"target": build.label, "flags": build.spec.flags}
    outcome = replace(_with_inputs(outcome, build, case), **whose)
    if case.implementation.framework == "paddle":
        known = KnownFaults(build.record, baseline, partial(_on_stock, build, case, outcome))
        outcome = known.annotate(_named(outcome, build, case))
        if isinstance(case, Sweep) and outcome.fails(strict=False):
            explained = explain_failure(build, case, outcome, known.news(outcome))
            outcome = replace(outcome, detail=explained.detail)
    dims = case.dims(build.settings) if isinstance(case, Benchmark) else {}
    return replace(outcome, rerun=_rerun(build, case, dims) if outcome.verdict.faulty else None)


def check(
    build: Build, case: Case, baseline: Baseline | None = None, evidence: Evidence | None = None
) -> Outcome:
    """`evidence` is filled with what a benchmark's steps show."""
    return conclude(_observe(build, case, evidence), build, case, baseline)


def since(base: Build, before: Outcome, new: Build, outcome: Outcome, case: Case) -> Outcome:
    """`outcome`, which is a failure if `new` has lost an API that the case ran on `base`."""
    # Between two builds of one release, no removal on record can be the reason.
    described = BuildRecord() if base.record.version == new.record.version else new.record
    lost = KnownFaults(described, [before], lambda release: outcome).if_lost(outcome)
    return conclude(lost, new, case, None) if lost else outcome
