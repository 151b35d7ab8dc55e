"""How often `compare` raises a false alarm, and how often it finds a planted slowdown.

python -m studies.calibrate LOG           run the missing trials; stop and start at will
python -m studies.calibrate LOG --shared  the same, when other jobs are the neighbours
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

from rnnbench import cases, targets
from rnnbench.build import Build
from rnnbench.compare import Rule, compare
from rnnbench.settings import Settings

PLUGIN = Path(__file__).with_name("planted.py")
PLANTED, OLD = "planted/eager/forward", "planted/fluid/forward"
RELEASES = {PLANTED: "3.3.1", OLD: "1.7.0"}  # the old one starts faster, so it has more trials
TRIALS = {
    (PLANTED, 0.0): 12,
    (PLANTED, 0.03): 12,
    (PLANTED, 0.05): 4,
    (OLD, 0.0): 88,
    (OLD, 0.03): 16,
    (OLD, 0.05): 16,
}
BUSY_EVERY = 4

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


def _slowed_python(path: Path, python: Path, slowdown: float) -> str:
    path.write_text(
        f'#!/bin/sh\nPLANTED_SLOWDOWN={slowdown} exec {shlex.quote(str(python))} "$@"\n'
    )
    path.chmod(0o755)
    return str(path)


def read(log: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []


def run(log: Path, shared: bool) -> None:
    settings = Settings(plugins=(str(PLUGIN),))
    done = {(r["work"], r["slowdown"], r["trial"]) for r in read(log) if r["tool"] == "compare"}
    # Mixed, so that every kind of trial meets every mood of the machine.
    plan = sorted((n / count, *kind, n) for kind, count in TRIALS.items() for n in range(count))
    for _, work, slowdown, trial in plan:
        if (work, slowdown, trial) in done:
            continue
        busy = not shared and trial % BUSY_EVERY == 1
        (case,) = cases.select(cases.benchmarks(settings), [work])
        with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
            python = targets.resolve(RELEASES[work], settings, stack).python
            specs = [
                _slowed_python(Path(folder, str(n)), python, s) for n, s in enumerate((0, slowdown))
            ]
            base, new = (stack.enter_context(Build(spec, settings)) for spec in specs)
            for build in (base, new):
                build.describe()
            with neighbour(busy):
                start = time.monotonic()
                result = compare(base, new, case, Rule())
                seconds = round(time.monotonic() - start, 1)
        row = {"schema": 1, "tool": "compare", "work": work, "slowdown": slowdown, "trial": trial}
        row["machine"] = "shared" if shared else "busy" if busy else "quiet"
        row.update({name: getattr(result, name) for name in ("verdict", "ratio", "pairs")})
        with log.open("a") as file:
            print(json.dumps({**row, "seconds": seconds}), file=file)


def show(log: Path) -> None:
    groups: dict[tuple[str, str, float, str], list[dict[str, Any]]] = {}
    for row in read(log):
        groups.setdefault((row["tool"], row["work"], row["slowdown"], row["machine"]), []).append(
            row
        )
    for (tool, work, slowdown, machine), rows in sorted(groups.items()):
        verdicts = dict(Counter(row["verdict"] for row in rows))
        seconds = [row["seconds"] for row in rows]
        print(
            f"{tool:8} {work:26} +{slowdown:.0%} {machine:6} {len(rows):3} trials, "
            f"median {statistics.median(seconds):.0f} s, longest {max(seconds):.0f} s: {verdicts}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log", type=Path)
    parser.add_argument("--shared", action="store_true")
    parser.add_argument("--show", action="store_true")
    arguments = parser.parse_args()
    if not arguments.show:
        run(arguments.log, arguments.shared)
    show(arguments.log)
