"""How often asv's and pytest-benchmark's documented gates are right, beside a busy neighbour.

python -m studies.front_ends LOG           run the missing trials; stop and start at will
python -m studies.front_ends LOG --shared  the same, where other jobs keep the machine busy

The fixed LSTM is timed because it has no code in common with eager mode, so that noise has the
best chance to move its ratio to that.
"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from rnnbench.support import tools
from rnnbench.targets import cache
from studies.calibrate import RELEASE, append, neighbour, read, show

TRIALS = 10
_PLANT = """
import time

_sound = LSTM.forward


def _forward(*arguments, **options):
    start = time.thread_time()
    outputs = _sound(*arguments, **options)
    end = start + {factor} * (time.thread_time() - start)
    while time.thread_time() < end:
        pass
    return outputs


LSTM.forward = _forward
"""


def _git(clone: Path, *words: str) -> None:
    tools.run(["git", "-c", "user.name=study", "-c", "user.email=study@", *words], cwd=clone)


def _clone(folder: Path) -> Path:
    """With the tags `base`, and `0.0` and `0.1` for so much more work than that."""
    clone = folder / "clone"
    _git(folder, "clone", str(Path(__file__).parents[1]), str(clone))
    layers = clone / "kernels" / "rnnbench_kernels" / "nn.py"
    sound = layers.read_text()
    for tag, factor in {"base": 1.0, "0.0": 1.0, "0.1": 1.1}.items():
        layers.write_text(sound + _PLANT.format(factor=factor))
        _git(clone, "commit", "--all", "--allow-empty", "--message", tag)
        _git(clone, "tag", tag)
    return clone


def _run(clone: Path, *words: str) -> subprocess.CompletedProcess[str]:
    own = {
        "HOME": str(clone.parent),  # where asv keeps its machine file
        "RNNBENCH_CACHE": str(cache.root()),
        "RNNBENCH_TARGET": RELEASE,
        "PYTHONPATH": str(clone / "kernels") if words[0] == "pytest" else "",
    }
    command, env = [sys.executable, "-m", *words], {**os.environ, **own}
    return subprocess.run(command, cwd=clone, env=env, capture_output=True, text=True)


def _verdict(done: subprocess.CompletedProcess[str], signs: dict[str, str]) -> str:
    said = done.stdout + done.stderr
    for sign, verdict in signs.items():
        if sign in said:
            return verdict
    sys.exit(f"The gate gave no verdict:\n{said}")


def _asv(clone: Path, tag: str) -> str:
    _run(clone, "asv", "machine", "--yes")
    chosen = r"bilstm.track_time\('fixed/forward'"
    done = _run(clone, "asv", "continuous", "--factor", "1.05", "-b", chosen, "base", tag)
    signs = {"DECREASED": "slower", "INCREASED": "faster", "NOT SIGNIFICANTLY CHANGED": "same"}
    return _verdict(done, {} if "failed" in done.stdout else signs)


def _pytest(clone: Path, tag: str) -> str:
    chosen = "benchmarks/test_workloads.py::test_step[bilstm/fixed/forward]"
    _git(clone, "checkout", "base")
    _verdict(_run(clone, "pytest", chosen, "--benchmark-autosave"), {"1 passed": "saved"})
    _git(clone, "checkout", tag)
    done = _run(clone, "pytest", chosen, "--benchmark-compare", "--benchmark-compare-fail=mean:5%")
    return _verdict(done, {"Performance has regressed": "slower", "1 passed": "same"})


GATES = {"asv": _asv, "pytest": _pytest}


def run(log: Path, shared: bool, gates: list[str]) -> None:
    done = {(row["tool"], row["slowdown"], row["trial"]) for row in read(log)}
    trials = ((gate, more, n) for n in range(TRIALS) for gate in gates for more in (0.0, 0.1))
    with tempfile.TemporaryDirectory() as folder, neighbour(not shared):
        clone = _clone(Path(folder))
        for gate, slowdown, trial in (own for own in trials if own not in done):
            start = time.monotonic()
            verdict = GATES[gate](clone, str(slowdown))
            machine = "shared" if shared else "busy"
            append(log, gate, slowdown, "bilstm", trial, machine, start, verdict=verdict)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log", type=Path)
    parser.add_argument("--shared", action="store_true")
    parser.add_argument("--only", nargs="+", choices=GATES, default=list(GATES))
    arguments = parser.parse_args()
    run(arguments.log, arguments.shared, arguments.only)
    show(arguments.log)
