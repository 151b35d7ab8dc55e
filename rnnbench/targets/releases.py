"""Which releases exist, and which one a name means."""

from __future__ import annotations

import bisect
import functools
import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec.structs import replace
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from rnnbench.records.place import History, Place
from rnnbench.support import tools
from rnnbench.support.errors import CannotRun, UsageError
from rnnbench.support.progress import log

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

CPU, GPU = "paddlepaddle", "paddlepaddle-gpu"


@functools.cache
def knowledge() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("releases.toml").read_text())


def release_name(version: Version | str) -> str:
    """Without the `.post107` or `+cpu`, which name a CUDA version and not a release."""
    try:
        whole = Version(str(version))
    except InvalidVersion:
        return str(version)
    return str(whole) if is_dated(str(whole)) else re.sub(r"\.post\d+", "", whole.public)


def is_dated(version: str) -> bool:
    """`3.3.1.postDATE+HASH` is a build of a release's branch, and `.devDATE` one of develop."""
    return bool(re.search(r"\.(post|dev)\d{8}", version))


def place_of(name: str) -> Place:
    own = Place.of_release(name)
    return replace(own, history=History.BUILDS) if is_dated(name) else own


@dataclass(frozen=True)
class Release:
    distribution: str
    version: Version
    index: str | None = None  # where it was found, if not on the user's own

    @property
    def name(self) -> str:
        return release_name(self.version)

    @property
    def is_final(self) -> bool:
        return not (self.version.is_prerelease or is_dated(self.name))

    @property
    def _entry(self) -> dict[str, Any]:
        return dict(knowledge()["wheels"].get(self.distribution, {}).get(str(self.version), {}))

    @property
    def date(self) -> str | None:
        return self._entry.get("date")

    def _rules(self) -> list[dict[str, Any]]:
        rules = knowledge()["rule"]
        return [r for r in rules if SpecifierSet(r["versions"]).contains(self.version, True)]

    def needs(self) -> list[str]:
        return [need for rule in self._rules() for need in rule.get("needs", [])]

    def pythons(self) -> list[str]:
        """The Pythons to try, best first."""
        minors = [int(text[2:]) for text in self._entry.get("pythons", ["3.7", "3.20"])]
        best = int([rule["python"] for rule in self._rules() if "python" in rule][-1][2:])
        ordered = sorted(range(minors[0], minors[1] + 1), key=lambda n: (abs(n - best), -n))
        return [f"3.{minor}" for minor in ordered]


def recorded(distribution: str) -> list[Release]:
    return [Release(distribution, Version(v)) for v in knowledge()["wheels"].get(distribution, {})]


@functools.cache
def on_index(distribution: str, index_url: str | None) -> list[Release]:
    """Asked through pip, which knows the user's index, proxy and certificates."""
    versions: set[str] = set()
    for python in {
        "{}.{}".format(*sys.version_info),
        "3.13",
        *["3.7"] * (not recorded(distribution)),
    }:
        command = [sys.executable, "-m", "pip", "--no-input", "index", "versions", distribution]
        command += ["--pre", "--only-binary=:all:", f"--python-version={python}"]
        command += ["--retries=1", "--timeout=15", *[f"--index-url={index_url}"] * bool(index_url)]
        try:
            listed = re.search(r"Available versions: (.*)", tools.run(command))
        except CannotRun:
            continue  # offline, or nothing for this Python: the recorded releases remain
        versions.update(listed[1].split(", ") if listed else ())
    return [Release(distribution, Version(version), index_url) for version in versions]


def one_each(releases: list[Release]) -> list[Release]:
    """In version order, one wheel a release: the first distribution's, for the newest CUDA."""
    chosen: dict[str, Release] = {}
    for release in releases:
        rival = chosen.setdefault(release.name, release)
        if rival.distribution == release.distribution and release.version > rival.version:
            chosen[release.name] = release
    return sorted(chosen.values(), key=lambda release: Version(release.name))


def offered(gpu: bool = False, online: bool = False, index_url: str | None = None) -> list[Release]:
    """The wheels that a bare version can mean. GPU wheels also run on a CPU."""
    return _offered([GPU] if gpu else [CPU, GPU], online, index_url)


def _offered(distributions: list[str], online: bool, index_url: str | None) -> list[Release]:
    found = []
    for distribution in distributions:
        found += [] if index_url else recorded(distribution)
        found += on_index(distribution, index_url) if online or index_url else []
    if online and not index_url and CPU in distributions:
        newest = max(release.version for release in found)
        found += [release for release in _on_paddles_index() if release.version > newest]
    return found


@functools.cache
def _on_paddles_index() -> list[Release]:
    """The newest release may be nowhere else."""
    index = os.environ.get("RNNBENCH_PADDLE_INDEX", knowledge()["index"])
    found = on_index(CPU, index) if index else []
    if index and not found:
        log.warning("Paddle's own index cannot be reached, and may have a newer release: %s", index)
    return found


def _parse(spec: str, gpu: bool) -> tuple[list[str], SpecifierSet]:
    text = "" if spec.lower() == "latest" else spec
    if bare := re.fullmatch(r"[vV]?(\d.*)", text):
        text = "==" + bare[1] + (".*" if re.fullmatch(r"\d+(\.\d+)?", bare[1]) else "")
    try:
        wanted = Requirement(text if text[:1].isalpha() else CPU + text)
    except InvalidRequirement:
        raise UsageError(f"{spec!r} is no version: write one like 3.3.1 or 3.3") from None
    if text[:1].isalpha():
        return [canonicalize_name(wanted.name)], wanted.specifier
    return [GPU] if gpu else [CPU, GPU], wanted.specifier


def may_allow(spec: str, versions: str) -> bool:
    """False if `spec` names a release outside `versions`."""
    named = (s.version.removesuffix(".*") for s in _parse(spec, True)[1] if s.operator == "==")
    return all(SpecifierSet(versions).contains(release_name(name), True) for name in named)


def choose(spec: str, gpu: bool = False, index_url: str | None = None, within: str = "") -> Release:
    distributions, wanted = _parse(spec, gpu)
    if distributions[0] not in (CPU, GPU, "paddlepaddle-tiny"):
        raise UsageError(f"{spec!r} is not Paddle: name {CPU} or {GPU}, or give a wheel file")
    exact = any(s.operator == "==" and "*" not in s.version for s in wanted)
    for online in (False, True) if exact else (True,):
        every = _offered(distributions, online, index_url)
        wheels = [wheel for wheel in every if SpecifierSet(within).contains(wheel.name, True)]
        fitting = one_each(
            [r for r in wheels if wanted.contains(r.version, True) or wanted.contains(r.name, True)]
        )
        if fitting:
            return ([r for r in fitting if r.is_final] or fitting)[-1]
    names = [Version(release.name) for release in one_each(wheels)]
    if not names:
        raise CannotRun(
            f"the index offers no {distributions[0]}: check --index-url and the network"
        )
    asked = next((s.version.rstrip(".*") for s in wanted), "0")
    at = bisect.bisect(names, Version(asked))
    nearest = ", ".join(map(str, names[max(0, at - 2) : at + 2]))
    hint = " GPU builds of 3.x are on Paddle's own index: pass --index-url." if gpu else ""
    raise UsageError(f"no release matches {spec!r}. The nearest are {nearest}.{hint}")
