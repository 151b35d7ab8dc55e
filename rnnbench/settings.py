"""The options that every measurement shares."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from rnnbench.errors import UsageError

SIZES = ("tiny", "standard", "large")


def usable_cores() -> list[int]:
    if hasattr(os, "sched_getaffinity"):
        return sorted(os.sched_getaffinity(0))
    return list(range(os.cpu_count() or 1))


@dataclass(frozen=True)
class Settings:
    size: str = "standard"
    dims: Mapping[str, int] = field(default_factory=dict)
    device: str = "cpu"
    threads: int = 1
    timeout: float = 300.0
    seed: int = 0
    plugins: Sequence[str] = ()
    index_url: str | None = None
    peers: bool = False

    def __post_init__(self) -> None:
        cores = len(usable_cores())
        for valid, message in (
            (self.size in SIZES, f"--size {self.size!r} is unknown: use {', '.join(SIZES)}"),
            (
                re.fullmatch(r"cpu|gpu(:\d+)?", self.device),
                f"--device {self.device!r} is unknown: use cpu, gpu or gpu:N",
            ),
            (1 <= self.threads <= cores, f"--threads must be from 1 to {cores}, the cores here"),
            (0 < self.timeout <= 10**6, "--timeout must be above 0 and at most 1000000 seconds"),
            (0 <= self.seed < 2**32, "--seed must be from 0 to 4294967295"),
        ):
            if not valid:
                raise UsageError(message)

    @property
    def gpu(self) -> bool:
        return self.device != "cpu"

    @property
    def cores(self) -> list[int]:
        """Where timed steps run: the last cores, as the first one takes most interrupts."""
        return usable_cores()[-self.threads :]

    def options(self) -> list[str]:
        """The command-line options that give these settings again."""
        words = ["--size", self.size]
        for name, value in self.dims.items():
            words += ["--dim", f"{name}={value}"]
        for name in ("device", "threads", "timeout", "seed"):
            if getattr(self, name) != getattr(Settings, name):
                words += [f"--{name}", str(getattr(self, name))]
        for plugin in self.plugins:
            words += ["--plugin", plugin]
        if self.index_url:
            words += ["--index-url", without_password(self.index_url)]
        return words + ["--peers"] * self.peers

    def record(self) -> dict[str, object]:
        names = ("size", "device", "threads", "seed")
        return {**{name: getattr(self, name) for name in names}, "dims": dict(self.dims)}

    @classmethod
    def from_environment(cls) -> Settings:
        """For asv and pytest, which have no room for our options."""
        get = os.environ.get
        if not get("RNNBENCH_THREADS", "1").isdecimal():
            raise UsageError("RNNBENCH_THREADS must be a whole number")
        return cls(
            size=get("RNNBENCH_SIZE", cls.size),
            device=get("RNNBENCH_DEVICE", cls.device),
            threads=int(get("RNNBENCH_THREADS", "1")),
            plugins=tuple(filter(None, get("RNNBENCH_PLUGINS", "").split(os.pathsep))),
        )


def without_password(text: str) -> str:
    return re.sub(r"(?<=://)[^/@\s]+@", "", text)


def parse_dims(assignments: Sequence[str]) -> dict[str, int]:
    dims = {}
    for assignment in assignments:
        match = re.fullmatch(r"\s*(\w+)\s*=\s*([0-9]{1,15})\s*", assignment)
        if not match or not int(match[2]):
            raise UsageError(f"--dim {assignment!r}: write NAME=N with N from 1, as in batch=64")
        dims[match[1]] = int(match[2])
    return dims
