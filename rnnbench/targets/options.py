"""Settings from the words that a user types, and back into such words."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

from rnnbench.records.build import FLAG_PREFIX
from rnnbench.records.settings import DEFAULTS, Device, Flags, Settings
from rnnbench.support.errors import UsageError
from rnnbench.support.text import without_password
from rnnbench.targets.host import usable_cores


def _parse_dims(assignments: Sequence[str]) -> dict[str, int]:
    dims = {}
    for assignment in assignments:
        match = re.fullmatch(r"\s*(\w+)\s*=\s*([0-9]{1,15})\s*", assignment)
        if not match or not int(match[2]):
            raise UsageError(f"--dim {assignment!r}: write NAME=N with N from 1, as in batch=64")
        dims[match[1]] = int(match[2])
    return dims


def parse_flags(assignments: Sequence[str], option: str = "--flag") -> Flags:
    flags = {}
    for assignment in assignments:
        match = re.fullmatch(rf"\s*(?:{FLAG_PREFIX})?(\w+)\s*=(.*)", assignment, re.ASCII)
        if not match:
            raise UsageError(f"{option} {assignment!r}: write NAME=VALUE, as in use_mkldnn=1")
        flags[match[1]] = match[2].strip()
    return flags


def parse_settings(
    size: str = DEFAULTS.size,
    dim: Sequence[str] | None = None,
    device: str = DEFAULTS.device,
    threads: int = DEFAULTS.threads,
    timeout: float = DEFAULTS.timeout,
    seed: int = DEFAULTS.seed,
    plugin: Sequence[str] | None = None,
    index_url: str | None = None,
    onto: str | None = None,
    since: str | None = None,
    peers: bool = False,
    flag: Sequence[str] | None = None,
) -> Settings:
    cores = len(usable_cores())
    if not 1 <= threads <= cores:
        raise UsageError(f"--threads must be from 1 to {cores}, the cores here")
    if not 0 < timeout <= 10**6:
        raise UsageError("--timeout must be above 0 and at most 1000000 seconds")
    if not 0 <= seed < 2**32:
        raise UsageError("--seed must be from 0 to 4294967295")
    try:
        Device(device).validate()
        return Settings(
            size=size,
            dims=_parse_dims(dim or ()),
            device=Device(device),
            threads=threads,
            timeout=timeout,
            seed=seed,
            plugins=tuple(plugin or ()),
            index_url=index_url,
            onto=onto,
            since=since,
            peers=peers,
            flags=parse_flags(flag or ()),
        )
    except ValueError as error:
        raise UsageError(str(error)) from None


def settings_from_environment() -> Settings:
    """For asv and pytest, which have no room for our options."""
    get = os.environ.get
    if not get("RNNBENCH_THREADS", "1").isdecimal():
        raise UsageError("RNNBENCH_THREADS must be a whole number")
    return parse_settings(
        size=get("RNNBENCH_SIZE", DEFAULTS.size),
        device=get("RNNBENCH_DEVICE", DEFAULTS.device),
        threads=int(get("RNNBENCH_THREADS", "1")),
        plugin=list(filter(None, get("RNNBENCH_PLUGINS", "").split(os.pathsep))),
    )


def as_options(settings: Settings) -> list[str]:
    """The command-line options that give these settings again."""
    words = ["--size", settings.size]
    for name, size in settings.dims.items():
        words += ["--dim", f"{name}={size}"]
    for name, value in settings.flags.items():
        words += ["--flag", f"{name}={value}"]
    for name in ("device", "threads", "timeout", "seed"):
        if getattr(settings, name) != getattr(DEFAULTS, name):
            words += [f"--{name}", str(getattr(settings, name))]
    for plugin in settings.plugins:
        words += ["--plugin", plugin]
    if settings.index_url:
        words += ["--index-url", without_password(settings.index_url)]
    return [*words, "--peers"] if settings.peers else words
