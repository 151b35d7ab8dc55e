"""Lays a change over an installed Paddle: links to its files, beside the changed ones."""

from __future__ import annotations

import dataclasses
from contextlib import ExitStack
from pathlib import Path

from rnnbench.support.errors import CannotRun, UsageError
from rnnbench.support.progress import log
from rnnbench.support.stamps import stamp
from rnnbench.support.text import digest
from rnnbench.targets import cache, compiler, patches
from rnnbench.targets.environment import paddle_of
from rnnbench.targets.install import Target
from rnnbench.targets.patches import PYTHON, Change

_INIT, _LIBRARY = PYTHON + "__init__.py", "changed_kernels.so"
# It loads Paddle's own libraries, so their calls find ours first.
_LOAD = f"import ctypes; ctypes.CDLL(__path__[0] + '/{_LIBRARY}'); del ctypes\n"


def _link_to(source: Path, copy: Path, changed: set[Path]) -> None:
    """Only the folders that hold a change are made. They keep their own bytecode."""
    copy.mkdir(parents=True)
    for entry in source.iterdir():
        if any(entry in file.parents for file in changed):
            _link_to(entry, copy / entry.name, changed)
        elif entry not in changed and entry.name != "__pycache__":
            (copy / entry.name).symlink_to(entry)


def _make(change: Change, paddle: Path, wheel: str, package: Path) -> None:
    stock = {path: paddle / path.removeprefix(PYTHON) for path in (*change.python, _INIT)}
    before = {path: file.read_text() for path, file in stock.items() if file.is_file()}
    try:
        after = dict(patches.applied(change.patch, change.python, before))
    except CannotRun as error:
        raise CannotRun(
            f"{change.label} does not apply to this wheel: {str(error).partition(': ')[2]}. "
            "The wheel may have the change already, or be too far from it: try another for --onto"
        ) from None
    after.setdefault(_INIT, before[_INIT])
    _link_to(paddle, package, set(stock.values()))
    if change.kernels:
        compiler.link(change.kernels, paddle, wheel, package / _LIBRARY)
        after[_INIT] = _LOAD + after[_INIT]
    for path, text in after.items():
        file = package / path.removeprefix(PYTHON)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)


def installed(base: Target) -> tuple[Path, str]:
    """Its package `paddle`, and a digest that changes if that does."""
    if not (paddle := paddle_of(base)):
        raise UsageError("--onto names an environment that has no Paddle: name a release, as 3.3.1")
    return paddle, stamp([paddle])


def laid_over(base: Target, change: Change, leases: ExitStack) -> Target:
    paddle, wheel = installed(base)
    own = change.patch, sorted(change.kernels.items()), change.kernels and compiler.identity()

    def make(folder: Path) -> None:
        counts = len(change.python), len(change.kernels), len(change.passed_over)
        log.warning("%s: %d Python files, %d kernel files, %d passed over", change.label, *counts)
        _make(change, paddle, wheel, folder / "site-packages" / "paddle")

    folder = cache.obtain(f"change-{digest(wheel, own)}", make, leases, room=0)
    paths = {**base.search_paths, "PYTHONPATH": [str(folder / "site-packages")]}
    return dataclasses.replace(base, search_paths=paths)
