"""Whether the 95% interval of a history's ratio holds as often as it claims.

python -m studies.intervals LOG [WORKLOAD ...]  run the missing trials, and count those that hold
"""

from __future__ import annotations

import statistics
import sys
import time
from pathlib import Path

from rnnbench.catalogue import cases
from rnnbench.measuring.measure import PRECISE, REFERENCE, time_together
from rnnbench.records.settings import DEFAULTS
from rnnbench.targets.build import Build
from studies.calibrate import RELEASE, WORKLOADS, append, read

TRIALS = 20


def _trials(log: Path, workload: str) -> list[dict[str, list[float]]]:
    return [row for row in read(log) if (row["tool"], row.get("workload")) == ("history", workload)]


def run(log: Path, workload: str) -> None:
    chosen = cases.select(cases.benchmarks(DEFAULTS), [f"{workload}/eager/train"])
    for trial in range(len(_trials(log, workload)), TRIALS):
        start = time.monotonic()
        with Build(RELEASE, DEFAULTS) as build, Build.yardstick(REFERENCE, DEFAULTS) as yardstick:
            (result,) = time_together(build, chosen, yardstick, PRECISE)
        found = {"ratio": result.reference_ratio, "interval": result.reference_interval}
        append(log, "history", 0.0, workload, trial, "shared", start, verdict="timed", **found)


def show(log: Path, workload: str) -> None:
    intervals = [row["interval"] for row in _trials(log, workload)]
    median = statistics.median(map(statistics.geometric_mean, intervals))
    held = sum(low <= median <= high for low, high in intervals)
    radius = statistics.median((high / low) ** 0.5 - 1 for low, high in intervals)
    print(f"{workload}: {held} of {len(intervals)} hold {median:.3f}, typically ±{radius:.1%}")


if __name__ == "__main__":
    for name in sys.argv[2:] or WORKLOADS:
        run(Path(sys.argv[1]), name)
        show(Path(sys.argv[1]), name)
