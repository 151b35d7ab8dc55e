"""The options that every measurement shares."""

from __future__ import annotations

import re
from collections.abc import Mapping

from rnnbench.records.base import Count, Record, Text

SIZES = ("tiny", "standard", "large")

Flags = Mapping[str, str]  # Paddle's, by name without the `FLAGS_`


class Device(Text):
    """`cpu`, `gpu` or `gpu:N`."""

    def validate(self) -> None:
        if not re.fullmatch(r"cpu|gpu(:[0-9]+)?", self):
            raise ValueError(f"--device {self!r} is unknown: use cpu, gpu or gpu:N")

    @property
    def gpu(self) -> bool:
        return self != "cpu"

    @property
    def number(self) -> int:
        return int(self.partition(":")[2] or 0)


CPU = Device("cpu")


class Conditions(Record, frozen=True, kw_only=True):
    """The settings that change a result, and so are stored with it."""

    size: str = "standard"
    device: Device = CPU
    threads: Count = 1
    seed: Count = 0
    dims: Mapping[str, Count] = {}

    def __post_init__(self) -> None:
        if self.size not in SIZES:
            raise ValueError(f"--size {self.size!r} is unknown: use {', '.join(SIZES)}")


class Settings(Conditions, frozen=True, kw_only=True):
    timeout: float = 300.0
    plugins: tuple[str, ...] = ()
    index_url: str | None = None
    onto: str | None = None  # the build that a change to Paddle's source is laid over
    since: str | None = None  # the revision from which a checkout's change counts
    peers: bool = False
    steady_heap: bool = True  # in lockstep. Users' processes have glibc's own, which is noisier
    flags: Flags = {}  # those given as options; a build also inherits the environment's

    @property
    def conditions(self) -> Conditions:
        return Conditions(**{name: getattr(self, name) for name in Conditions.__struct_fields__})


DEFAULTS = Settings()
