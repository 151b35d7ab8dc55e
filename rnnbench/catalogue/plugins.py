"""Users' own workloads and cases, from files and entry points."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import importlib.util
import sys
from collections.abc import Iterator
from importlib.metadata import entry_points
from pathlib import Path

from rnnbench.catalogue.validation import validate
from rnnbench.support.errors import BadDeclaration, UsageError
from rnnbench.support.files import expanded
from rnnbench.support.text import digest
from rnnbench_workloads.registry import Registry, load_plugin

ENTRY_POINTS = "rnnbench.plugins"
imported_by_plugins: set[Path] = set()


@contextlib.contextmanager
def declared_code(what: str, remedy: str = "Mend its declaration") -> Iterator[None]:
    """Around every call into a declaration, which may raise anything, or even exit."""
    try:
        yield
    except (UsageError, MemoryError):
        raise
    except (Exception, SystemExit) as error:
        raise BadDeclaration(f"{what} failed: {type(error).__name__}: {error}. {remedy}") from error


@functools.cache
def locate(files: tuple[str, ...]) -> list[tuple[str, str]]:
    """Each plug-in as a module name and its top-level file, so that any worker can load it."""
    found = {}
    for file in files:
        path = expanded(file).resolve()
        path = path / "__init__.py" if path.is_dir() else path
        if not path.is_file():
            raise UsageError(f"--plugin {file}: no such file or package. Check the path")
        found["rnnbench_plugin_" + hashlib.sha256(bytes(path)).hexdigest()[:12]] = str(path)
    for entry in entry_points(group=ENTRY_POINTS):
        spec = importlib.util.find_spec(entry.module.partition(".")[0])
        if spec is None or spec.origin is None:
            raise UsageError(f"the plug-in {entry.value} is registered but absent: reinstall it")
        found[entry.module] = spec.origin
    return list(found.items())


@functools.cache
def registry(files: tuple[str, ...] = ()) -> Registry:
    declared, before = Registry(), set(sys.modules)
    for module, location in locate(files):
        remedy = "Its top level must only declare, and import only NumPy and rnnbench_workloads"
        with declared_code(f"loading the plug-in {location}", remedy):
            count = declared.add(load_plugin(module, location))
        if not count:
            raise UsageError(f"{location} declares nothing: add a Workload or a Fault to it")
    loaded = (getattr(sys.modules[name], "__file__", None) for name in set(sys.modules) - before)
    imported_by_plugins.update(Path(file) for file in loaded if isinstance(file, str))
    for declaration in declared.declarations():
        validate(declaration)
    return declared


def sources(top_file: str) -> list[Path]:
    """A module, or all the modules of a package."""
    path = Path(top_file)
    return sorted(path.parent.rglob("*.py")) if path.name == "__init__.py" else [path]


def source_digest(top_file: str) -> str:
    return digest(*(file.read_bytes() for file in sources(top_file)))
