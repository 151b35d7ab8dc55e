"""Where a report belongs in a history, and the conditions under which it can join a line."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from packaging.version import InvalidVersion, Version

from rnnbench.checking import known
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
    source: str = field(default="", compare=False)  # changes if the build behind the label does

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
        given = report["place"]
        return Place(**{name: given[name] for name in Place.__dataclass_fields__ if name in given})
    build = report["build"]
    name, commit = release_name(build.get("version", "no Paddle")), str(build.get("commit"))
    altered = name == "0.0.0" or known.stock_commit(name, build.get("flavour")) not in (
        None,
        commit,
    )
    named = names_release(build["target"]) or build["target"] in ("default", build.get("version"))
    if named and "version" in build and not altered:
        return release_place(name)
    where = ["/".join(Path(build["target"]).parts[-3:])] * (not named) + [commit[:8]] * altered
    return Place(BUILDS, f"{name} ({', '.join(where)})" if where else name, name)


def conditions(machine: Mapping[str, Any], settings: Mapping[str, Any]) -> str:
    """A file name part. It covers the hardware, since two machines can have one name."""
    identity = [[machine.get(name) for name in ("arch", "cpu", "num_cpu")], settings]
    digest = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()
    return f"{settings['size']}-{digest[:6]}"
