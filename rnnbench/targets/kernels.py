"""Our own kernels, as a commit of this repository has them."""

from __future__ import annotations

import contextlib
from pathlib import Path

from rnnbench.support import tools
from rnnbench.targets import cache

_ROOM = 2**26  # with all that Numba compiles from them


def tree_at(repository: Path, commit: str) -> str:
    """Git's name for their content."""
    where = f"{commit}:kernels/rnnbench_kernels"
    command = ["git", "rev-parse", "--verify", "--end-of-options", where]
    return tools.run(command, cwd=repository).strip()


def kernels_at(repository: Path, commit: str, leases: contextlib.ExitStack) -> Path:
    """A folder for `Build`. It is cached, so that they are compiled once."""
    tree = tree_at(repository, commit)

    def unpack(folder: Path) -> None:
        archive = folder / "kernels.tar"
        tools.run(["git", "archive", "-o", archive, tree], cwd=repository)
        tools.run(["tar", "-xf", archive], cwd=folder)
        archive.unlink()

    return cache.obtain(f"kernels-{tree[:12]}", unpack, leases, "__init__.py", _ROOM)
