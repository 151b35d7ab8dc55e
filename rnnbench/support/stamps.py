"""Telling whether files have changed."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from rnnbench.support.text import digest

_LARGEST_SCRIPT = 2**20


def _files_under(path: str | Path) -> Iterator[str]:
    if not os.path.isdir(path):
        yield str(path)
    for folder, inner, names in os.walk(path, followlinks=True):
        inner[:] = sorted(name for name in inner if name != "__pycache__")
        yield from (os.path.join(folder, name) for name in sorted(names))


def stamp(paths: Iterable[str | Path]) -> str:
    """Of files and folders, by sizes and times, since a build is too large to read."""
    found = []
    for file in (file for path in paths for file in _files_under(path)):
        with contextlib.suppress(OSError):
            status = os.stat(file)
            found.append((file, status.st_size, status.st_mtime_ns))
    return digest(found)


def _named_in(text: str, folder: Path | None) -> Iterator[Path]:
    """Not what it redirects its output to. `folder` is that of the script that `text` is."""
    for word in re.findall(r"[\w./~${}+@-]+", re.sub(r">\s*\S+", "", text)):
        path = Path(os.path.expanduser(os.path.expandvars(word)))
        if path.is_absolute():
            yield path
        yield folder / path.name if folder else Path(shutil.which(word) or os.devnull).absolute()
    quoted = re.findall(r"""(?<![>\w])["'](/[^"'\n]+)["']""", re.sub(r">\s*", ">", text))
    yield from map(Path, quoted)


def command_digest(command: str) -> str:
    """Of a shell command, the files that it names, and those that such scripts name in turn."""
    found: dict[Path, object] = {}
    waiting = list(_named_in(command, None))
    while waiting:
        path = waiting.pop()
        with contextlib.suppress(OSError, ValueError):
            if path in found or not path.is_file() or path.parts[1] in ("proc", "sys"):
                continue
            small = path.stat().st_size < _LARGEST_SCRIPT
            found[path] = data = path.read_bytes() if small else stamp([path])
            if isinstance(data, bytes) and b"\0" not in data:
                waiting += _named_in(data.decode(errors="replace"), path.parent)
    return digest(command, *found.values())
