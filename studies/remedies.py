"""Runs each remedy on the first and the last release that has its fault, as `repro` writes it.

python -m studies.remedies [FAULT...]
"""

from __future__ import annotations

import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from packaging.version import Version

from rnnbench.catalogue import cases
from rnnbench.checking import record, repro
from rnnbench.records.settings import Settings
from rnnbench.targets.build import Build


def by_release(globs: list[str]) -> dict[str, list[cases.FaultCase]]:
    chosen = defaultdict(list)
    for case in cases.select(cases.fault_cases(Settings()), globs):
        if not (remedy := case.fault.remedies.get(case.name)):
            continue
        # Where the control fails too, the cause is another.
        own = (r for r in record.results() if r.id == case.id and not r.signature.control)
        every = sorted((v for r in own if r.verdict.faulty for v in r.releases), key=Version)
        bad = [release for release in every if Version(release) >= Version(remedy.since)]
        for release in {*bad[:1], *bad[-1:]}:
            chosen[release].append(case)
    return dict(sorted(chosen.items(), key=lambda item: Version(item[0])))


def main(names: list[str]) -> int:
    failures = 0
    for release, chosen in by_release([f"faults/{name}" for name in names]).items():
        with Build(release, Settings()) as build, tempfile.TemporaryDirectory() as folder:
            python, variables = build.interpreter()
            for case in chosen:
                script = Path(folder, "remedy.py")
                script.write_text(repro.of_case(case, remedy=True))
                done = subprocess.run(
                    [python, script], env=variables, capture_output=True, text=True
                )
                said = (
                    (done.stdout or done.stderr).strip().splitlines()[-2:]
                    if done.returncode
                    else []
                )
                print(release, case.id, "FAILS" if done.returncode else "passes", *said, flush=True)
                failures += bool(done.returncode)
    return int(bool(failures))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
