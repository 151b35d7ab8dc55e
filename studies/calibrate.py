"""How often `compare` raises a false alarm, and how often it finds a planted slowdown.

python -m studies.calibrate LOG           run the missing trials; stop and start at will
python -m studies.calibrate LOG --shared  the same, where other jobs keep the machine busy
python -m studies.calibrate LOG --show    print the table
"""

from __future__ import annotations

import argparse
import contextlib
import json
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rnnbench.catalogue import cases
from rnnbench.measuring.compare import Rule, compare
from rnnbench.records.settings import Settings
from rnnbench.targets.build import Build
from rnnbench.targets.resolve import resolve

PLUGIN = Path(__file__).with_name("planted.py")
RELEASE, WORKLOADS = "3.3.1", ("bilstm", "dynamic_rnn", "sparse_bpr")
# By what is planted: a share of each step, or a word that `studies.planted` knows. Trials take the
# workloads in turn, and every other one has a busy neighbour.
TRIALS: dict[float | str, int] = {0.0: 300, 0.03: 60, 0.01: 30, "sleep": 3, "stall": 3, "leak": 3}
_LOGGED = "verdict", "ratio", "pairs", "method", "detail"
_FINE = Rule(threshold=0.01, budget=3600)  # for the change of 1%
# Free to run on any core, in bursts, and heavy on memory: another user's job.
_NEIGHBOUR = """
import os, random, time, numpy
parent, data = os.getppid(), numpy.ones(2**23)
while os.getppid() == parent:
    end = time.monotonic() + random.uniform(0.1, 2)
    while time.monotonic() < end:
        data *= 1.0
    time.sleep(random.uniform(0, 0.5))
"""


@contextlib.contextmanager
def neighbour(busy: bool) -> Iterator[None]:
    process = subprocess.Popen([sys.executable, "-c", _NEIGHBOUR if busy else ""])
    try:
        yield
    finally:
        process.kill()
        process.wait()


def _slowed_python(path: Path, python: Path, slowdown: float | str) -> str:
    path.write_text(
        f'#!/bin/sh\nPLANTED_SLOWDOWN={slowdown} exec {shlex.quote(str(python))} "$@"\n'
    )
    path.chmod(0o755)
    return str(path)


def read(log: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []


def append(
    log: Path,
    tool: str,
    slowdown: float | str,
    workload: str,
    trial: int,
    machine: str,
    start: float,
    **found: object,
) -> None:
    """`start` is when the trial began, by `time.monotonic`."""
    row = {"schema": 1, "tool": tool, "release": RELEASE, "slowdown": slowdown}
    row.update(workload=workload, trial=trial, machine=machine, **found)
    with log.open("a") as file:
        print(json.dumps({**row, "seconds": round(time.monotonic() - start, 1)}), file=file)


def _trial(base: Build, new: Build, workload: str, rule: Rule) -> dict[str, Any]:
    (case,) = cases.select(cases.benchmarks(new.settings), [f"planted_{workload}/eager/train"])
    result = compare(base, new, case, rule)
    return {name: getattr(result, name) for name in _LOGGED}


def run(log: Path, shared: bool, only: list[str]) -> None:
    settings, size = Settings(plugins=(str(PLUGIN),)), len(WORKLOADS)
    # As in a whole `compare`, one pair of builds serves a trial of each workload.
    groups = [
        (kind, range(first, min(first + size, count)))
        for kind, count in TRIALS.items()
        for first in range(0, count, size)
        if not only or str(kind) in only
    ]
    # Mixed, so that every kind of trial meets every mood of the machine.
    groups.sort(key=lambda group: group[1].start / TRIALS[group[0]])
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        python = resolve(RELEASE, settings, stack).python
        for planted, trials in groups:
            own = (row for row in read(log) if row["tool"] == "compare" and "workload" in row)
            done = {(row["slowdown"], row["trial"]) for row in own}
            base, new = (
                Build(_slowed_python(Path(folder, side), python, change), settings)
                for side, change in (("base", 0.0), ("new", planted))
            )
            with base, new:
                for trial in (n for n in trials if (planted, n) not in done):
                    workload, busy = WORKLOADS[trial % size], bool(trial % 2)
                    machine = "shared" if shared else "busy" if busy else "quiet"
                    with neighbour(machine == "busy"):
                        start = time.monotonic()
                        found = _trial(base, new, workload, _FINE if planted == 0.01 else Rule())
                    append(log, "compare", planted, workload, trial, machine, start, **found)


def show(log: Path) -> None:
    groups: dict[str, list[dict[str, Any]]] = {}
    for row in read(log):
        planted = row["slowdown"] if isinstance(row["slowdown"], str) else f"+{row['slowdown']:.1%}"
        name = f"{row['tool']:8} {row['release']} {planted} {row['machine']:6}"
        groups.setdefault(f"{name} {row.get('workload', '')}".strip(), []).append(row)
    for name, rows in sorted(groups.items()):
        verdicts = dict(Counter(row["verdict"] for row in rows))
        seconds = [row["seconds"] for row in rows]
        print(
            f"{name} {len(rows):3} trials, "
            f"median {statistics.median(seconds):.0f} s, longest {max(seconds):.0f} s: {verdicts}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log", type=Path)
    parser.add_argument("--shared", action="store_true")
    parser.add_argument("--only", nargs="+", default=[], help="of what is planted")
    parser.add_argument("--show", action="store_true")
    arguments = parser.parse_args()
    if not arguments.show:
        run(arguments.log, arguments.shared, arguments.only)
    show(arguments.log)
