"""Makes an environment whose Paddle is patched as it is imported."""

from __future__ import annotations

import functools
import importlib
import importlib.abc
import importlib.util
import site
import sys
import venv
from collections.abc import Callable
from pathlib import Path
from typing import Any


def wrap(owner: Any, name: str, replacement: Callable[..., Any]) -> None:
    """`replacement` is given the original, and then its arguments."""
    original = getattr(owner, name)

    @functools.wraps(original)
    def wrapped(*args: Any, **kwargs: Any) -> Any:
        return replacement(original, *args, **kwargs)

    setattr(owner, name, wrapped)


@functools.cache  # a .pth file is read twice where lib64 links to lib
def after_import(*changes: Callable[[Any], None]) -> None:
    """Each is a function of the module `paddle`."""

    class Finder(importlib.abc.MetaPathFinder):
        def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
            if name != "paddle" or self not in sys.meta_path:
                return None
            place = sys.meta_path.index(self)
            del sys.meta_path[place]
            spec: Any = importlib.util.find_spec(name)
            sys.meta_path.insert(place, self)
            execute = spec.loader.exec_module

            def execute_and_change(module: Any) -> None:
                execute(module)
                for change in changes:
                    change(module)

            spec.loader.exec_module = execute_and_change
            return spec

    sys.meta_path.insert(0, Finder())


def environment_with(folder: Path, *lines: str) -> str:
    """A virtual environment with this one's packages, which runs `lines` as a .pth file."""
    venv.create(folder, symlinks=True)
    (packages,) = folder.glob("lib/*/site-packages")
    own = [f"import site; site.addsitedir({path!r})" for path in site.getsitepackages()]
    (packages / "planted.pth").write_text("\n".join([*own, str(Path(__file__).parents[1]), *lines]))
    return str(folder)
