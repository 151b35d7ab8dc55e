"""`asv continuous` on the work of `calibrate`, into the same log.

python -m studies.asv_continuous LOG [--shared]
"""

from __future__ import annotations

import json
import re
import site
import subprocess
import sys
import tempfile
import time
from importlib.metadata import version
from pathlib import Path

from studies.calibrate import BUSY_EVERY, neighbour, show

TRIALS = 20
FACTOR = "1.02"  # the bar that `compare` sets for its estimate, at the default threshold

_SUITE = """
import os, pathlib, sys
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
sys.path += {paths!r}
import numpy, paddle
from studies.planted import WORKLOAD, Slowed

class Step:
    params = [[0.0, 0.03, 0.05], list(range({trials}))]

    def setup(self, slowdown, trial):
        inputs = WORKLOAD.inputs(WORKLOAD.sizes["standard"], "", numpy.random.RandomState(0))
        self.model = Slowed(inputs, False)
        self.model.extra = slowdown * int(pathlib.Path(sys.prefix, "planted").read_text())

    def time_step(self, slowdown, trial):
        self.model.step()
"""


def _project(folder: Path, trials: int) -> None:
    """Two commits, of which the second switches the slowdowns on."""
    (folder / "benchmarks").mkdir()
    (folder / "benchmarks" / "__init__.py").write_text("")
    root = Path(__file__).parents[1]
    paths = [*site.getsitepackages(), str(root), str(root / "workloads")]
    (folder / "benchmarks" / "suite.py").write_text(_SUITE.format(trials=trials, paths=paths))
    configuration = {
        "version": 1,
        "project": "planted",
        "repo": ".",
        "branches": ["main"],
        "environment_type": "virtualenv",
        "launch_method": "forkserver",
        "build_command": [],
        "uninstall_command": [],
        "install_command": ["python -c \"import shutil; shutil.copy('planted', '{env_dir}')\""],
    }
    (folder / "asv.conf.json").write_text(json.dumps(configuration))
    git = ["git", "-C", str(folder), "-c", "user.name=study", "-c", "user.email=study@invalid"]
    subprocess.run([*git, "init", "-qb", "main"], check=True)
    for switch in "01":
        (folder / "planted").write_text(switch)
        subprocess.run([*git, "add", "planted"], check=True)
        subprocess.run([*git, "commit", "-qm", switch], check=True)


def run(log: Path, trials: int, machine: str) -> None:
    asv = [sys.executable, "-m", "asv"]
    with tempfile.TemporaryDirectory() as folder:
        _project(Path(folder), trials)
        subprocess.run([*asv, "machine", "--yes"], cwd=folder, check=True, capture_output=True)
        start = time.monotonic()
        with neighbour(machine == "busy"):
            command = [
                *asv,
                "continuous",
                "-e",
                "--factor",
                FACTOR,
                "--no-only-changed",
                "main~",
                "main",
            ]
            said = subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout
        seconds = round((time.monotonic() - start) / (3 * trials), 1)
    rows = re.findall(r"(?m)^\| ([-+ ]) .*\| +~?([\d.]+) +\|.*time_step\(([\d.]+), (\d+)\)", said)
    if len(rows) != 3 * trials:
        sys.exit(f"asv did not report every benchmark:\n{said}")
    with log.open("a") as file:
        for mark, ratio, slowdown, trial in rows:
            row = {"schema": 1, "tool": "asv", "slowdown": float(slowdown), "trial": int(trial)}
            verdict = {"+": "slower", "-": "faster", " ": "same"}[mark]
            row.update(
                release=version("paddlepaddle"),
                machine=machine,
                verdict=verdict,
                ratio=float(ratio),
            )
            print(json.dumps({**row, "seconds": seconds}), file=file)


if __name__ == "__main__":
    busy = TRIALS // BUSY_EVERY
    plan = {"shared": TRIALS} if "--shared" in sys.argv else {"quiet": TRIALS - busy, "busy": busy}
    for condition, count in plan.items():
        run(Path(sys.argv[1]), count, condition)
    show(Path(sys.argv[1]))
