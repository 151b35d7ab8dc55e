"""Tells interpreters, environments, wheels, releases and requirements apart."""

from __future__ import annotations

import importlib.util
import os
import re
import shutil
import sys
from contextlib import ExitStack
from pathlib import Path

from rnnbench.records.settings import Settings
from rnnbench.support.errors import CannotRun, UsageError
from rnnbench.support.files import expanded
from rnnbench.targets import cuda_builds, overlay, patches, pythons, releases
from rnnbench.targets.cards import card_of
from rnnbench.targets.environment import paddle_of
from rnnbench.targets.install import Target, install_release, install_wheel
from rnnbench.targets.patches import Change


def names_release(spec: str) -> bool:
    """A bare version is a release even beside a folder of that name; write ./3.3.1 for that."""
    if "/" in spec or spec.endswith(".whl"):
        return False
    return bool(
        re.fullmatch(r"(?i)v?\d[\w.+*]*|latest|paddlepaddle([-_]\w+)?\s*([<>=!~].*)?", spec)
    )


def _identify(spec: str, settings: Settings) -> releases.Release | Path:
    """A release, or the path of a wheel or an interpreter."""
    spec = spec.strip()
    if names_release(spec):
        card = None if settings.index_url else card_of(settings.device)
        if card:
            return cuda_builds.choose(spec, card)
        return releases.choose(spec, settings.device.gpu, settings.index_url)
    # Not resolved: a virtual environment's python is a link, and is only itself by that name.
    path = expanded(spec)
    if spec.endswith(".whl") and path.is_file():
        return path
    if spec and path.is_dir():
        path = path / "bin" / "python"
    elif not path.exists() and (found := shutil.which(spec)):
        path = Path(found)
    if not (path.is_file() and os.access(path, os.X_OK) and pythons.version_of(path)):
        raise UsageError(
            f"{spec!r} is no target. Name a release (3.3.1), a requirement "
            "(paddlepaddle-gpu==2.6.2), a wheel file, a virtual environment or its python"
        )
    if os.environ.get("PYTHONPATH"):
        imported, own = (paddle_of(Target(path), python_path) for python_path in (True, False))
        if own and imported != own:
            raise UsageError(
                f"{spec} has a Paddle of its own, but would import the one in {imported}, from "
                "PYTHONPATH. Unset that for its own, or name an environment that has none"
            )
    return path


def change_of(spec: str | Change | None, settings: Settings) -> Change | None:
    if not isinstance(spec, str):
        return spec
    return None if names_release(spec) else patches.read(spec, settings.onto, settings.since)


def is_same(one: object, other: object, settings: Settings) -> bool:
    named = isinstance(one, str) and isinstance(other, str)
    return named and _identify(str(one), settings) == _identify(str(other), settings)


def validate(spec: str | Change | None, settings: Settings) -> None:
    """Refuse a mistyped target before any other is installed."""
    try:
        spec = settings.onto if change_of(spec, settings) else spec
    except CannotRun:  # a change that cannot be laid over costs only its own verdicts
        return
    if isinstance(spec, str):
        _identify(spec, settings)


def resolve(spec: str | Change | None, settings: Settings, leases: ExitStack) -> Target:
    """`leases` keeps cached builds from being evicted until it is closed."""
    if isinstance(spec, Change):
        return overlay.laid_over(resolve(settings.onto, settings, leases), spec, leases)
    if spec is None and settings.onto:
        raise UsageError("name the diff or the checkout that is to be laid over --onto")
    if spec is None and importlib.util.find_spec("paddle"):
        return Target(Path(sys.executable), here=True)
    found = _identify("latest" if spec is None else spec, settings)
    if isinstance(found, releases.Release):
        target = install_release(found, settings.index_url or found.index, leases)
        if settings.device.gpu and not settings.index_url:
            folder = cuda_builds.libraries(found, leases)
            target.search_paths.update({"LD_LIBRARY_PATH": [str(folder)]} if folder else {})
        return target
    if found.suffix == ".whl":
        return install_wheel(found, settings.index_url, leases)
    return Target(found)
