"""Where a report belongs in a history, and the conditions under which it can join a line."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packaging.version import InvalidVersion, Version

from rnnbench.targets.releases import release_name
from rnnbench.targets.resolve import names_release

RELEASES, BUILDS, SUITE = "paddle", "builds", "suite"  # each also names a folder of asv results


@dataclass(frozen=True)
class Place:
    history: str
    label: str
    version: str = ""
    position: int = 0  # among builds of one version
    title: str = ""  # a commit's subject

    @property
    def order(self) -> tuple[Version, int, str]:
        try:
            return Version(self.version), self.position, self.label
        except InvalidVersion:
            return Version("9999"), self.position, self.label


def release_place(name: str) -> Place:
    return Place(RELEASES, name, name)


def place_of(report: Mapping[str, Any]) -> Place:
    """A stock release goes by its name; a build of the user's must not be mistaken for it."""
    if "place" in report:
        return Place(**{name: report["place"][name] for name in Place.__dataclass_fields__})
    build = report["build"]
    name = release_name(build.get("version", "no Paddle"))
    from_source = name == "0.0.0"
    if names_release(build["target"]) or build["target"] in ("default", build.get("version")):
        if "version" in build and not from_source:
            return release_place(name)
        where = []
    else:
        where = ["/".join(Path(build["target"]).parts[-3:])]
    where += [str(build.get("commit"))[:8]] * from_source
    return Place(BUILDS, f"{name} ({', '.join(where)})" if where else name, name)


def conditions(machine: Mapping[str, Any], settings: Mapping[str, Any]) -> str:
    """A file name part. It covers the hardware, since two machines can have one name."""
    identity = [[machine.get(name) for name in ("arch", "cpu", "num_cpu")], settings]
    digest = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()
    return f"{settings['size']}-{digest[:6]}"
