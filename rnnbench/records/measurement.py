"""Times and memory. Seconds and bytes throughout; what was not measured is None, never zero."""

from __future__ import annotations

from typing import NamedTuple, TypeVar

from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from rnnbench.records.base import Bounds, Count, Figure, Positive, Record
from rnnbench.records.outcome import Outcome
from rnnbench.records.verdict import Method

_Own = TypeVar("_Own", bound="Measurement")

# Release 6a7df48 stored a hash of a workload's source where its declared version now stands.
RELEASED_HASHES = {
    ("bilstm", "1"): "fb97ae25700fe69f",
    ("dynamic_rnn", "1"): "186287fbf396df57",
    ("sparse_bpr", "1"): "406ef4ecb7c7a7fe",
}


class Definition(NamedTuple):
    """What a time depends on besides the build. Times compare only where this is equal."""

    version: str
    kernels: str | None  # a digest, for an implementation that runs on them

    @classmethod
    def stored_as(cls, version: str, kernels: str | None) -> Definition:
        declared = {source_hash: own for (_, own), source_hash in RELEASED_HASHES.items()}
        return cls(declared.get(version, version), kernels)


class Memory(Record, frozen=True, kw_only=True):
    host_before: Count | None = None  # the framework imported, no model yet
    host_peak: Count | None = None
    host_growth_per_step: Figure | None = None
    host_note: str = "not measured: did not run"
    gpu_before: Count | None = None  # CUDA's context, and no model yet
    gpu_peak: Count | None = None
    gpu_allocator_peak: Count | None = None
    gpu_growth_per_step: Figure | None = None
    gpu_note: str = ""
    steps: Count = 0


class Measurement(Outcome, frozen=True, kw_only=True):
    version: str = ""
    kernels: str | None = None
    seconds: Positive | None = None  # of the mean step, by its ratio to those timed beside it
    quartiles: Bounds | None = None
    samples: Count = 0
    step_seconds: tuple[Figure, ...] = ()
    settled: bool | None = None
    build_seconds: Figure | None = None
    first_step_seconds: Figure | None = None
    reference: str | None = None  # the build that it was timed beside
    reference_ratio: Positive | None = None
    reference_interval: Bounds | None = None  # 95%
    reference_ratios: tuple[Positive, ...] = ()  # one for each round
    reference_method: Method | None = None
    reference_quartiles: Bounds | UnsetType | None = UNSET  # only in what 0.1 stored
    reference_step_seconds: tuple[Figure, ...] = ()
    reference_note: str = ""  # why there is no ratio
    memory: Memory = Memory()

    def __post_init__(self) -> None:
        if self.seconds and not self.quartiles:
            raise ValueError("a time needs its quartiles")

    @property
    def definition(self) -> Definition:
        return Definition.stored_as(self.version, self.kernels)

    @property
    def pace(self) -> float | None:
        """The yardstick's seconds that `seconds` is a multiple of."""
        return (
            self.seconds / self.reference_ratio if self.seconds and self.reference_ratio else None
        )

    def with_ratio_of(self: _Own, other: Measurement) -> _Own:
        names = (name for name in Measurement.__struct_fields__ if name.startswith("reference"))
        return replace(self, **{name: getattr(other, name) for name in names})

    def at_pace(self, pace: float | None) -> Measurement:
        """As if the machine had run at that pace. Two such times differ as their ratios do."""
        if not (pace and self.pace and self.seconds and self.quartiles):
            return self
        factor, (low, high) = pace / self.pace, self.quartiles
        return replace(self, seconds=self.seconds * factor, quartiles=(low * factor, high * factor))


class Ranking(Outcome, frozen=True, kw_only=True):
    """One implementation, timed beside the others that do the same work."""

    group: str = ""
    seconds: Positive | None = None
    ratio: Positive | None = None  # over the workload's unit implementation
    interval: Bounds | None = None
    items_per_second: Positive | None = None
    unit: str | None = None
    gflops: Positive | None = None
    floor_seconds: Positive | None = None
    floor_ratio: Positive | None = None
    rounds: Count = 0
    method: Method | None = None
    step_seconds: tuple[tuple[Figure, ...], ...] = ()  # by round
