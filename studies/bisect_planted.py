"""Bisects a 5% slowdown that is planted in one of 16 commits, each a repacked Paddle 1.8.5.

python -m studies.bisect_planted
"""

from __future__ import annotations

import json
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

COMMITS, CULPRIT = 16, 11

# This runs as Python starts, which is too early to import Paddle, so it waits for the import.
_SLOWDOWN = """
import builtins, sys, time

def slowed(run):
    def slow_run(*args, **kwargs):
        used = time.thread_time()
        result = run(*args, **kwargs)
        end = used + (time.thread_time() - used) * 1.05
        while time.thread_time() < end:
            pass
        return result
    return slow_run

def watch(*args, real=builtins.__import__, **kwargs):
    module = real(*args, **kwargs)
    executor = getattr(sys.modules.get("paddle.fluid.executor"), "Executor", None)
    if executor and builtins.__import__ is watch:
        executor.run, builtins.__import__ = slowed(executor.run), real
    return module

builtins.__import__ = watch
"""


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        download = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "-d", folder]
        subprocess.run([*download, "--python-version=3.7", "paddlepaddle==1.8.5"], check=True)
        (wheel,) = Path(folder).glob("*.whl")
        repo, commits = Path(folder, "repo"), []
        repo.mkdir()
        git = ["git", "-C", str(repo), "-c", "user.name=study", "-c", "user.email=study@invalid"]
        subprocess.run([*git, "init", "-q"], check=True)
        shutil.copy(Path(__file__).parents[1] / "tests" / "support" / "repack.py", repo)
        for n in range(COMMITS):
            (repo / "planted.py").write_text(f"# {n}\n" + _SLOWDOWN * (n >= CULPRIT))
            subprocess.run([*git, "add", "."], check=True)
            subprocess.run([*git, "commit", "-qm", str(n)], check=True)
            commits.append(subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip())

        report = Path(folder, "report.json")
        command = [sys.executable, "-m", "rnnbench", "bisect", commits[0], commits[-1]]
        command += [
            "--repo",
            str(repo),
            "--build",
            shlex.join([sys.executable, "repack.py", str(wheel)]),
        ]
        command += ["--budget", "240"]  # enough for a busy machine
        subprocess.run([*command, "-k", "dynamic_rnn/fluid/forward", "--json", str(report)])
        (result,) = json.loads(report.read_text())["results"]
    found = result["exact"] and result["first_bad"] == commits[CULPRIT]
    print("found the planted commit" if found else "MISSED the planted commit")
    return int(not found)


if __name__ == "__main__":
    sys.exit(main())
