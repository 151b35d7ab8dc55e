"""The kernels as Python functions: compiled in another process, cached on disk, and loaded.

Numba and LLVM would add 130 MiB and a second to every process that runs a layer.
"""

from __future__ import annotations

import contextlib
import ctypes
import functools
import hashlib
import importlib.util
import io
import json
import os
import platform
import re
import struct
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Callable

import numpy as np

from rnnbench_kernels._jit import interface
from rnnbench_kernels._tuned import loader

_SOURCE = Path(interface.__file__).parent
_TARGET_VARIABLES = ("NUMBA_CPU_NAME", "NUMBA_CPU_FEATURES")
# The package is loaded by location: the path may lead to another copy, with other kernels.
_COMPILER = f"""
import sys
family, dtype, output, package, *sys.path[:] = sys.argv[1:]
import importlib.util
try:
    import numba
except ImportError as error:
    print(error, file=sys.stderr)
    sys.exit({interface.NO_NUMBA})
if numba.version_info.short < (0, 62):
    sys.exit(f"Numba {{numba.__version__}} is too old: install 0.62 or later")
spec = importlib.util.spec_from_file_location("rnnbench_kernels", package)
sys.modules[spec.name] = importlib.util.module_from_spec(spec)
importlib.import_module("rnnbench_kernels._jit.export").export(family, dtype, output)
"""


class NoNumba(Exception):
    """It has a message if Numba is installed, but fails on import."""


def _processor() -> Any:
    with contextlib.suppress(OSError), open("/proc/cpuinfo") as file:
        return re.findall(r"^(?:model name|flags|Features|CPU part)\b.*", file.read(4096), re.M)[:2]
    return platform.node()


def _file_name(family: str, dtype: str) -> str:
    """Changes with all that the machine code, or the layout of its archive, depends on."""
    numba = importlib.util.find_spec("numba")
    if numba is None or numba.origin is None:
        raise NoNumba
    files = [*sorted(_SOURCE.glob("*.py")), *Path(numba.origin).parent.glob("_version.py")]
    target = [_processor(), *map(os.environ.get, _TARGET_VARIABLES), object.__basicsize__]
    parts = [file.read_bytes() for file in files] + [repr(target).encode()]
    return f"{family}-{dtype}-{hashlib.sha256(b''.join(parts)).hexdigest()[:16]}.zip"


def _cache_folders() -> list[Path]:
    if os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(os.environ["NUMBA_CACHE_DIR"], "rnnbench_kernels")]
    own = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return [_SOURCE / "__pycache__", Path(own, "rnnbench_kernels")]


def _compile(family: str, dtype: str) -> bytes:
    if getattr(sys, "frozen", False) or not sys.executable:
        raise OSError("there is no Python interpreter to run Numba in")
    # Numba's other settings are for the user's own functions, and could switch the compiler off.
    kept = {k: v for k, v in os.environ.items() if k in _TARGET_VARIABLES or k[:6] != "NUMBA_"}
    with tempfile.TemporaryDirectory() as folder:
        output, package = Path(folder, "kernels.zip"), _SOURCE.parent / "__init__.py"
        paths = [os.path.abspath(path) for path in map(str, [output, package, *sys.path])]
        done = subprocess.run(
            [sys.executable, "-c", _COMPILER, family, dtype, *paths],
            cwd=folder,  # away from the user's .numba_config.yaml
            env={**kept, "NUMBA_DISABLE_INTEL_SVML": "1"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
        said = done.stderr.decode(errors="replace").strip()[-500:]
        if done.returncode == interface.NO_NUMBA:
            raise NoNumba(said)
        if done.returncode:
            raise OSError(f"Numba's process ended with status {done.returncode}: {said}")
        return output.read_bytes()


def _unzip(packed: bytes) -> dict[str, bytes]:
    """Reading checks each member's CRC, so damaged code is never run."""
    with zipfile.ZipFile(io.BytesIO(packed)) as archive:
        entries = json.loads(archive.read("arguments.json"))
        return {
            name: archive.read(name) for name in ["arguments.json", *(f"{e}.o" for e in entries)]
        }


def _obtain(family: str, dtype: str) -> dict[str, bytes]:
    places = [folder / _file_name(family, dtype) for folder in _cache_folders()]
    for place in places:
        with contextlib.suppress(Exception):  # missing, or damaged in any way
            return _unzip(place.read_bytes())
    packed = _compile(family, dtype)
    for place in places:
        with contextlib.suppress(OSError):
            place.parent.mkdir(parents=True, exist_ok=True)
            partial = place.with_suffix(f".{os.getpid()}")
            partial.write_bytes(packed)
            partial.replace(place)
            break
    return _unzip(packed)


def _bind(name: str, address: int, kinds: list[tuple[str, int] | None]) -> Callable[..., int]:
    function = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_char_p)(address)  # releases the GIL
    pack = struct.Struct(f"{len(kinds)}q").pack
    arrays = [(n, np.dtype(kind[0]), kind[1]) for n, kind in enumerate(kinds) if kind]

    def call(*values: Any) -> int:
        words = list(values)
        for n, dtype, rank in arrays:
            array = values[n]
            if array.dtype != dtype or array.ndim != rank or not array.flags.c_contiguous:
                raise TypeError(f"{name}: argument {n} must be C-ordered {dtype} of rank {rank}")
            words[n] = id(array)
        result: int = function(pack(*words))
        if result < 0:
            raise RuntimeError(f"the kernel {name} raised an error")
        return result

    return call


@functools.lru_cache(maxsize=None)
def kernels(family: str, dtype: Any) -> SimpleNamespace:
    """The entries of the module `family` of `_jit`, for float32 or float64."""
    if not isinstance(dtype, str):
        return kernels(family, dtype.name)
    files, bound = _obtain(family, dtype), {}
    for name, declared in json.loads(files["arguments.json"]).items():
        kinds = [interface.array_kind(annotation, dtype) for annotation in declared]
        bound[name] = _bind(name, loader.load(files[name + ".o"], name), kinds)
    return SimpleNamespace(**bound)
