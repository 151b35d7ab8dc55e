"""Ends a script's processes, and puts its files back. As a program: once the harness has died."""

from __future__ import annotations

import contextlib
import shutil
import sys

import psutil

from rnnbench_worker.audit import originals

MARK = "RNNBENCH_AUDIT"  # a variable that each process of the script inherits


def processes(folder: str) -> list[psutil.Process]:
    every = psutil.process_iter(["environ"])
    marked = [own for own in every if (own.info["environ"] or {}).get(MARK) == folder]
    found = set(marked)
    for process in marked:
        with contextlib.suppress(psutil.Error):
            found.update(process.children(recursive=True))
    return list(found)


def cut_short(folder: str) -> list[str]:
    """Return the files that were put back."""
    while found := processes(folder):
        # All are stopped first, so that none reacts to another's death.
        for act in (psutil.Process.suspend, psutil.Process.kill):
            for process in found:
                with contextlib.suppress(psutil.Error):
                    act(process)
    return originals.restore(folder)


if __name__ == "__main__" and not sys.stdin.read():
    cut_short(sys.argv[1])
    shutil.rmtree(sys.argv[1], ignore_errors=True)
