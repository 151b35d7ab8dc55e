"""Writing files whole or not at all, and reading JSON back."""

from __future__ import annotations

import contextlib
import json
import os
import tempfile
from pathlib import Path
from typing import Any

from rnnbench.support.errors import CannotRun, UsageError


def expanded(path: str | Path) -> Path:
    """Absolute, with `~` expanded. An unknown `~user` stays as it is, as in a shell."""
    return Path(os.path.expanduser(path)).absolute()


def require_writable(folder: Path, option: str) -> None:
    """Find out before the work that its results can be kept."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise UsageError(
            f"cannot write in {folder}: {error.strerror}. Choose another place with {option}"
        ) from None


def require_writable_file(path: Path | None, option: str) -> None:
    if path is None or is_stream(path):
        return
    if path.is_dir():
        raise UsageError(f"{option} {path} is a folder: name a file")
    require_writable(path.parent, option)


def _own_descriptor(path: Path) -> int | None:
    """Standard output or error, if that is where `path` leads."""
    for descriptor in (1, 2):
        with contextlib.suppress(OSError):
            if os.path.samestat(path.stat(), os.fstat(descriptor)):
                return descriptor
    return None


def is_stream(path: Path) -> bool:
    """Something to add to, which must never be emptied or replaced."""
    by_descriptor = path.parent.name == "fd" and path.parts[1] in ("dev", "proc")
    special = path.exists() and not (path.is_file() or path.is_dir())
    return by_descriptor or special or _own_descriptor(path) is not None


def _replace(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        partial.write_text(text, encoding="utf-8")
        partial.replace(path)
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def write_text(path: Path, text: str) -> None:
    try:
        if not is_stream(path):
            return _replace(path.resolve(), text)
        # A second opening of our own output would have a position of its own, and be overwritten.
        own = _own_descriptor(path)
        with open(own or path, "a", encoding="utf-8", closefd=not own) as stream:
            stream.write(text)
    except OSError as error:
        raise CannotRun(
            f"cannot write {path}: {error.strerror}. Check the free space and the permissions"
        ) from None


def write_json(path: Path, data: Any, indent: int | None = 1, allow_nan: bool = False) -> None:
    write_text(path, json.dumps(data, indent=indent, allow_nan=allow_nan) + "\n")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())  # from bytes, so that any UTF encoding opens
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, RecursionError):
        raise UsageError(f"{path} is not whole JSON: it may have been cut short") from None
