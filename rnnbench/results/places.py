"""Where a report belongs in a history, and the names under which it is filed."""

from __future__ import annotations

import hashlib
import json
import re
from pathlib import Path

from rnnbench.checking import record
from rnnbench.records.base import encode
from rnnbench.records.build import BuildRecord, Machine
from rnnbench.records.place import History, Place
from rnnbench.records.report import Heading
from rnnbench.records.settings import Conditions
from rnnbench.targets import releases
from rnnbench.targets.resolve import names_release


def place_of_build(build: BuildRecord) -> Place:
    """A stock release goes by its name; a build of the user's must not be mistaken for it."""
    name, commit = releases.release_name(build.version or "no Paddle"), str(build.commit)
    altered = name == "0.0.0" or record.stock_commit(name, build.flavour) not in (None, commit)
    named = names_release(build.target) or build.target in ("default", build.version)
    if named and build.version and not altered:
        return releases.place_of(name).under(build.paddle_flags)
    where = [] if named else ["/".join(Path(build.target).parts[-3:])]
    where += [commit[:8]] if altered else []
    label = f"{name} ({', '.join(where)})" if where else name
    return Place(history=History.BUILDS, label=label, version=name).under(build.paddle_flags)


def place_of(report: Heading) -> Place:
    return report.place or place_of_build(report.build or BuildRecord())


def tag(place: Place) -> str:
    """The label, made safe for git and for file names, and kept unique if that changed it."""
    safe = ".".join(re.findall(r"[^.]+", re.sub(r"[^\w.+-]+", "-", place.label, flags=re.A)))
    safe = safe[:70].strip(".-").removesuffix(".lock")
    if safe == place.label:
        return safe
    return f"{safe or 'build'}-{hashlib.sha256(ascii(place.label).encode()).hexdigest()[:6]}"


def conditions_name(machine: Machine, conditions: Conditions) -> str:
    """A file name part. It covers the hardware, since two machines can have one name."""
    identity = [[machine.arch, machine.processor, machine.num_cpu], encode(conditions)]
    digest = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()
    return f"{conditions.size}-{digest[:6]}"
