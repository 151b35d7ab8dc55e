"""Which GPU wheel suits a card, and the CUDA libraries that it opens but does not bring."""

from __future__ import annotations

import os
import re
import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import msgspec
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from rnnbench.records.base import Record
from rnnbench.support import tools
from rnnbench.support.errors import CannotRun, UsageError
from rnnbench.support.progress import log
from rnnbench.support.text import digest
from rnnbench.targets import cache, releases
from rnnbench.targets.cards import Card
from rnnbench.targets.releases import Release

# Others, such as NCCL's, are left to the system.
_OPENED = re.compile(r"lib(cudnn|cublas|cudart|curand|cusolver|cusparse|nvrtc)[\w-]*\.so[.\d]*")


class CudaBuild(Record, frozen=True, kw_only=True):
    """See releases.toml."""

    versions: str
    cuda: str
    cards: tuple[float, float]
    driver: str
    index: str | None = None
    runtime: str = ""
    wheels: tuple[str, ...] = ()
    conda: tuple[str, ...] = ()

    def has(self, release: Release) -> bool:
        return SpecifierSet(self.versions).contains(release.name, prereleases=True)

    def misfit(self, card: Card) -> str:
        if not self.cards[0] <= card.capability <= self.cards[1]:
            return f"has code for compute capabilities {self.cards[0]} to {self.cards[1]}"
        if Version(card.driver) < Version(self.driver):
            return f"needs driver {self.driver} or later"
        return ""


def _every() -> list[CudaBuild]:
    return msgspec.convert(releases.knowledge()["cuda"], list[CudaBuild])


def choose(spec: str, card: Card) -> Release:
    """The newest release that `spec` allows, from the first kind of build that suits the card."""
    reasons = []
    for build in _every():
        if not releases.may_allow(spec, build.versions):
            continue
        reason = build.misfit(card)
        if not reason:
            try:
                return releases.choose(spec, True, build.index, within=build.versions)
            except (UsageError, CannotRun):
                reason = f"was not found on {build.index or 'your index'}"
        reasons.append(f"the build for CUDA {build.cuda} {reason}")
    raise CannotRun(
        f"no wheel of {spec} suits this card ({card}, compute capability {card.capability}): "
        f"{'; '.join(reasons)}. Name another release, or an --index-url that has one"
    )


def _fetch(build: CudaBuild, folder: Path) -> None:
    log.info("Fetching CUDA %s's libraries and cuDNN into the cache", build.cuda)
    try:
        if build.conda:
            tools.conda_install(folder / "packages", "--no-deps", *build.conda)
        else:
            install = [tools.uv(), "--quiet", "--no-cache", "pip", "install", "--no-deps"]
            place = ["--python", sys.executable, "--target", str(folder / "packages")]
            tools.run([*install, *place, *build.wheels], {"TMPDIR": str(folder)})
    except CannotRun as error:
        raise CannotRun(f"CUDA {build.cuda}'s libraries cannot be fetched: {error}") from None
    (folder / "lib").mkdir()
    for library in sorted((folder / "packages").rglob("lib/*.so*")):
        # Paddle opens them without a version, as a developer's install has them.
        for name in (library.name, library.name.partition(".so")[0] + ".so"):
            if _OPENED.fullmatch(name) and not (folder / "lib" / name).exists():
                (folder / "lib" / name).symlink_to(".." / library.relative_to(folder))


def libraries(release: Release, leases: ExitStack) -> Path | None:
    """None if the wheel brings its own, or the user's LD_LIBRARY_PATH has that very CUDA."""
    build = next((own for own in _every() if own.has(release)), None)
    if release.distribution != releases.GPU or not build or not (build.wheels or build.conda):
        return None
    given = filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep))
    if any(Path(folder, build.runtime).exists() for folder in given):
        return None
    name = f"cuda-{build.cuda}-{digest(build.wheels, build.conda)}"
    return cache.obtain(name, partial(_fetch, build), leases, room=5 * 2**30) / "lib"
