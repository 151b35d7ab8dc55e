"""The fixed layers' training away from `standard`: against stock eager, and against themselves.

python -m studies.generality [TARGET]
"""

from __future__ import annotations

import statistics
import sys
from dataclasses import replace

from rnnbench.catalogue import cases
from rnnbench.catalogue.cases import Benchmark
from rnnbench.checking.check import check
from rnnbench.checking.steps import Evidence
from rnnbench.measuring.lockstep import TimedCase, run_round
from rnnbench.records.settings import Settings
from rnnbench.targets.build import Build

_SIZE_DIMENSION = {"bilstm": "hidden", "dynamic_rnn": "width", "sparse_bpr": "width"}


def time_ratio(*sides: tuple[Build, Benchmark]) -> float:
    """The first side's time over the second's, in lockstep. Their sizes may differ."""
    timed_cases = [TimedCase(build, case, None, Evidence()) for build, case in sides]
    rounds = (run_round(timed_cases, number) for number in range(3))
    return statistics.geometric_mean(first.mean / second.mean for first, second in rounds)


def require_right(build: Build, case: Benchmark) -> None:
    outcome = check(build, case)
    if (outcome.verdict, outcome.path) != ("pass", "tuned"):
        raise SystemExit(f"{case.id} is {outcome.verdict} on {outcome.path}: {outcome.detail}")


def variations(case: Benchmark) -> dict[str, Settings]:
    size = _SIZE_DIMENSION[case.workload.name]
    # Two workers with a million rows of width 512 would need 25 GiB.
    shorter = {"users": 10**5} if case.workload.name == "sparse_bpr" else {}
    return {
        "batch 1": Settings(dims={"batch": 1}),
        f"{size} 67": Settings(dims={size: 67}),
        f"{size} 512": Settings(dims={size: 512, **shorter}),
        "large": Settings(size="large"),
    }


def against_stock(target: str | None, case: Benchmark) -> None:
    for label, settings in variations(case).items():
        with Build(target, settings) as build:
            require_right(build, case)
            gain = time_ratio((build, case.unit or case), (build, case))
        print(f"{case.id}, {label}: {gain:.2f} times as fast as eager", flush=True)


def against_itself(target: str | None, fixed: dict[str, Benchmark]) -> None:
    sparse, full = fixed["sparse_bpr/fixed/train"], fixed["bilstm/fixed/train"]
    ragged, dims = replace(full, variant="ragged"), sparse.dims(Settings())
    tenfold = Settings(dims={table: 10 * dims[table] for table in ("users", "items")})
    with Build(target, Settings()) as standard, Build(target, tenfold) as larger:
        for case in (sparse, full, ragged):
            require_right(standard, case)
        growth = time_ratio((larger, sparse), (standard, sparse))
        print(f"{sparse.id}: tables x10, time x{growth:.2f}", flush=True)
        inputs = ragged.inputs(standard.settings)
        real = inputs["lengths"].mean() / len(inputs["x"])
        share = time_ratio((standard, ragged), (standard, full))
        print(f"{ragged.id}: tokens x{real:.2f}, time x{share:.2f}", flush=True)


def main(target: str | None = None) -> None:
    training = cases.select(cases.benchmarks(Settings()), ["*/fixed/train"])
    fixed = {str(case.id): case for case in training}
    against_itself(target, fixed)
    for case in fixed.values():
        against_stock(target, case)


if __name__ == "__main__":
    main(*sys.argv[1:2])
