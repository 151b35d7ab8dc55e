"""Compiles CPU kernel files against a wheel's headers, into a library that replaces its kernels."""

from __future__ import annotations

import os
from contextlib import ExitStack
from functools import cache as cache_in_memory
from functools import partial
from pathlib import Path

from rnnbench.support import tools
from rnnbench.support.errors import CannotRun
from rnnbench.support.progress import log
from rnnbench.support.text import digest
from rnnbench.targets import cache
from rnnbench.targets.patches import Sources
from rnnbench.targets.releases import knowledge

_FLAGS = ("-std=c++17", "-fPIC", "-w", "-O3", "-mavx", "-fopenmp", "-fmax-errors=1", "-DNDEBUG")
_DEFINED = ("-DPADDLE_NO_PYTHON", "-DPADDLE_WITH_AVX", "-DPADDLE_WITH_MKLML")
# The wheel's kernels call each other by these names, as `mean` calls MeanRawKernel, and must reach
# the new code too. Everything else stays private, so that nothing else of the wheel's is replaced.
_EXPORTS = "{ global: _ZN3phi*KernelI*; local: *; };"
# In the order in which an import loads them. They each have copies of the same templates, and the
# first is used: some of phi_core's need AVX-512.
_LIBRARIES = ("-Wl,--no-as-needed", "-lpaddle", "-lphi_core", "-lcommon", "-liomp5")


def _compiler() -> str:
    return os.environ.get("CXX", "g++")


@cache_in_memory
def identity() -> str:
    return digest(tools.run([_compiler(), "--version"]), _FLAGS, _DEFINED, _EXPORTS, _LIBRARIES)


def _fetch_headers(folder: Path) -> None:
    log.info("Fetching the headers that Paddle's own need, from conda-forge")
    try:
        tools.conda_install(folder / "conda", "--no-deps", *knowledge()["kernels"]["headers"])
    except CannotRun as error:
        raise CannotRun(
            f"the headers for compiling a kernel cannot be fetched: {error}. Install micromamba"
        ) from None


def _compile(path: str, text: str, paddle: Path, headers: Path, folder: Path) -> None:
    log.info("Compiling %s", path)
    (folder / path).parent.mkdir(parents=True)
    (folder / path).write_text(text)
    includes = [f"-I{own}" for own in (paddle / "include", headers, headers / "eigen3")]
    try:
        tools.run([_compiler(), *_FLAGS, *_DEFINED, *includes, "-c", path, "-o", "o"], cwd=folder)
    except CannotRun as error:
        said = str(error).partition("error: ")[2] or error
        raise CannotRun(f"{path} does not compile against this wheel's headers: {said}") from None


def link(kernels: Sources, paddle: Path, wheel: str, library: Path) -> None:
    """`paddle` is the wheel's package, and `wheel` changes if that does."""
    libs = paddle / "libs"
    has = {file.name for file in libs.glob("*.so")}
    if not {"libphi_core.so", "libmklml_intel.so"} <= has or "libphi_gpu.so" in has:
        raise CannotRun("a kernel can be laid only over a CPU wheel of Paddle 3 with MKL, as 3.3.1")
    with ExitStack() as leases:
        name = f"headers-{digest(knowledge()['kernels']['headers'])}"
        headers = cache.obtain(name, _fetch_headers, leases, room=0) / "conda" / "include"
        objects = [
            cache.obtain(
                f"kernel-{digest(text, wheel, identity())}",
                partial(_compile, path, text, paddle, headers),
                leases,
                room=0,
            )
            / "o"
            for path, text in kernels.items()
        ]
        (exports := library.with_suffix(".map")).write_text(_EXPORTS)
        options = ["-shared", "-Wl,-z,defs", f"-Wl,--version-script={exports}"]
        for folder in (paddle / "base", libs):
            options += [f"-L{folder}", f"-Wl,-rpath,{folder}"]
        try:
            tools.run([_compiler(), *objects, *options, *_LIBRARIES, "-o", library])
        except CannotRun as error:
            raise CannotRun(f"{', '.join(kernels)} needs what this wheel lacks: {error}") from None
