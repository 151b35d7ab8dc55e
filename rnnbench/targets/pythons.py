"""Finding, or fetching, a Python of a given version."""

from __future__ import annotations

import contextlib
import glob
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from rnnbench.support import tools
from rnnbench.support.errors import CannotRun


def version_of(python: Path) -> str | None:
    """None for anything that does not run as Python, such as an inactive pyenv shim."""
    try:
        said = tools.run([python, "-c", "import sys; print(sys.version_info[:2])"], timeout=30)
    except CannotRun:
        return None
    return said.strip("()\n").replace(", ", ".") if said.startswith("(") else None


def _places(version: str) -> Iterator[str]:
    """uv itself looks only among its own Pythons and on the path."""
    home = os.path.expanduser("~")
    get = os.environ.get
    yield os.path.dirname(os.path.realpath(sys.executable))
    yield from (folder for folder in os.get_exec_path() if not folder.endswith("shims"))
    for pattern in (
        f"{get('PYENV_ROOT', home + '/.pyenv')}/versions/{version}*/bin",
        f"{get('MAMBA_ROOT_PREFIX', home + '/micromamba')}/envs/*/bin",
        f"{home}/.conda/envs/*/bin",
        f"{home}/m*[ae]3/envs/*/bin",  # miniconda3, miniforge3
    ):
        yield from sorted(glob.glob(pattern), reverse=True)


def installed(versions: Sequence[str]) -> Iterator[Path]:
    """One interpreter for each of `versions` that this machine has, in their order."""
    for version in versions:
        find = [tools.uv(), "python", "find", "--system", "--no-project", "--no-config", version]
        with contextlib.suppress(CannotRun):
            yield Path(tools.run(find, {"PATH": os.pathsep.join(_places(version))}).strip())


def fetch(version: str, folder: Path) -> Path:
    prefix = folder / "python"
    try:
        tools.run(
            [tools.uv(), "python", "install", "--no-bin", "--no-cache", "-i", prefix, version]
        )
        return next(prefix.glob(f"*/bin/python{version}"))
    except CannotRun:
        prefix = folder / "conda-python"
    try:
        tools.conda_install(prefix, f"python={version}")
    except CannotRun as error:
        raise CannotRun(
            f"it needs Python {version}, which is not here and which uv could not download, and "
            f"{error}. Put python{version} on the path, or install micromamba"
        ) from None
    return prefix / "bin" / "python"
