"""Writing files whole or not at all, and reading our own back."""

from __future__ import annotations

import contextlib
import json
import os
import tempfile
from pathlib import Path
from typing import Any

from rnnbench.errors import UsageError

SCHEMA = 1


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
    if path is None or _is_stream(path):
        return
    if path.is_dir():
        raise UsageError(f"{option} {path} is a folder: name a file")
    require_writable(path.parent, option)


def _is_stream(path: Path) -> bool:
    return (path.parts[:2] == ("/", "dev") and path.parent.name != "shm") or path.is_fifo()


def write_text(path: Path, text: str) -> None:
    if _is_stream(path):
        path.write_text(text, encoding="utf-8")
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        partial.write_text(text, encoding="utf-8")
        partial.replace(path)
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def write_json(path: Path, data: Any, indent: int | None = 1, allow_nan: bool = False) -> None:
    write_text(path, json.dumps(data, indent=indent, allow_nan=allow_nan) + "\n")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())  # from bytes, so that any UTF encoding opens
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, RecursionError):
        raise UsageError(f"{path} is not whole JSON: it may have been cut short") from None


def read_report(path: Path) -> dict[str, Any]:
    report = read_json(path)
    schema = report.get("schema") if isinstance(report, dict) else None
    if isinstance(schema, int) and schema > SCHEMA:
        raise UsageError(f"{path} has the newer format {schema}: upgrade rnnbench to read it")
    results = report.get("results") if schema == SCHEMA else None
    if not isinstance(results, list) or not all(
        isinstance(r, dict) and isinstance(r.get("id"), str) for r in results
    ):
        raise UsageError(f"{path} was not written by rnnbench's --json")
    return dict(report)
