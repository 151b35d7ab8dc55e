"""The records that declare a workload or a fault case."""

from __future__ import annotations

import importlib
import zlib
from dataclasses import dataclass, field
from typing import Any, Callable, Dict, Mapping, NamedTuple, Sequence

Arrays = Dict[str, Any]
Dims = Mapping[str, int]

PHASES = ("forward", "train", "export")


class Unsupported(Exception):
    """The build lacks the API. Never raise it for an API that is present and fails."""


class Misdeclared(Exception):
    """A workload or fault case broke the contract below. That is no verdict on the build."""


class Expect(NamedTuple):
    """A reference value that needs more than the default comparison."""

    value: Any
    slack: Any = 0.0  # absolute error per element that the maths itself leaves open
    may_refuse: bool = False  # the model is a user's mistake, so an exception is right too
    dtype: str | None = None  # of a floating result; by default the implementation's precision


# What an implementation returns in place of a tensor that Paddle refused to compute.
REFUSED = "refused"


class Model:
    """One implementation of a workload, built and holding its inputs."""

    path = "ops"  # which kernel or operator does the work
    declared: Mapping[str, Sequence[int]] = {}  # shapes promised before running; -1 is open

    def step(self) -> None:
        """Do the timed work once."""
        raise NotImplementedError

    def results(self) -> Arrays:
        """Return what the last step computed, under the reference's names."""
        raise NotImplementedError

    def rewind(self) -> None:
        """Undo what steps have changed. Only a model that updates parameters needs this."""

    def feed(self, inputs: Arrays) -> None:
        """Take the batch for the next step. Only a workload that has `batches` needs this."""
        raise Misdeclared("its workload has batches, so its models need a feed() method")

    @property
    def learns(self) -> bool:
        """Its steps change it, so only the first has a reference."""
        return type(self).rewind is not Model.rewind

    def digest(self) -> str:
        """A cheap summary of the last step, which is equal for two steps that are equally right.

        A model that learns may say here what it sees to be wrong.
        """
        return "" if self.learns else checksum(self.results())


def checksum(results: Any) -> str:
    total = 0
    for name, value in results.items() if isinstance(results, Mapping) else ():
        about = repr((name, getattr(value, "shape", value), getattr(value, "dtype", None)))
        total = zlib.crc32(about.encode(), total)
        total = zlib.crc32(value.tobytes() if hasattr(value, "tobytes") else b"", total)
    return str(total)


Builder = Callable[[Arrays, bool], Model]


@dataclass(frozen=True)
class Implementation:
    """One way to compute a workload or a fault case, and what the harness must know of it."""

    run: Callable[..., Any]  # a workload's `Builder`, or a fault case's function of `control`
    framework: str = "paddle"  # what its worker imports: or torch, jax, onnxruntime or numpy
    phases: Sequence[str] = ("forward", "train")  # of a workload, besides `export`
    precision: str = "float32"  # of its floating results, which sets the tolerance: or float64
    kernels: bool = False  # it runs on rnnbench_kernels, so a fault in it is ours
    export: Callable[[Arrays], Model] | None = None  # builds the phase `export`
    gpu_only: bool = False  # on a CPU it is not even listed

    @property
    def all_phases(self) -> list[str]:
        return [*self.phases, "export"] if self.export else list(self.phases)

    def __call__(self, *arguments: Any) -> Any:
        return self.run(*arguments)


def on_kernels(run: Callable[..., Any]) -> Implementation:
    return Implementation(run, kernels=True)


class Work(NamedTuple):
    """How much one step does, for throughput."""

    items: int
    unit: str
    flops: int = 0


@dataclass(frozen=True)
class Workload:
    name: str
    summary: str
    sizes: Mapping[str, Dims]
    inputs: Callable[[Dims, str, Any], Arrays]  # (dims, variant, RandomState)
    reference: Callable[[Arrays, bool], Arrays]  # (inputs, train), in float64
    implementations: Mapping[str, Builder]
    variants: Sequence[str] = ("",)
    footprint: Callable[[Dims], int] | None = None  # bytes for the reference and a worker
    work: Callable[[Arrays, bool], Work] | None = None
    floor: Builder | None = None  # the unavoidable work alone, in NumPy
    version: str = ""  # raise it when the work changes. By default a digest of the declaring file
    unit: str = "eager"  # the implementation that the others' times are divided by
    # (dims, variant, RandomState): the inputs that change, for each batch after the first
    batches: Callable[[Dims, str, Any], Sequence[Arrays]] | None = None
    grows: str = ""  # a dimension that `compare` also tries four times as large

    def rotation(self, dims: Dims, variant: str, rng: Any) -> list[Arrays]:
        """The whole inputs of each batch. Steps take them in turn."""
        first = self.inputs(dims, variant, rng)
        later = self.batches(dims, variant, rng) if self.batches else ()
        return [first, *({**first, **changed} for changed in later)]


class Remedy(NamedTuple):
    """A way around a fault, as code that is both shown to the reader and run."""

    code: Callable[..., Any]  # short, and written to be copied
    trial: Callable[[Callable[..., Any]], Arrays]  # runs the case with `code` in it
    as_control: bool = False  # it changes the model, so the control's answer is the right one
    since: str = "0"  # the first release that it works on, if the fault is older


class Trigger(NamedTuple):
    """Which of the sweep's models meet a fault. Only those may fail for it."""

    family: str
    meets: Callable[[Arrays], object]  # is given a model's options
    apart: bool = False  # the sweep keeps such options out of its other models. That replans it
    unsteady: bool = False  # they are wrong in another way each time, so they cannot be checked
    case: str = ""  # the implementation whose verdict says if the fault stands. Default: the first


class Sign(NamedTuple):
    """How a fault shows in a script, so that the audit can name it."""

    kinds: str  # of call
    traits: str = ""  # the call has all of these. The sign that fits with the most is taken
    shows: str = ".*"  # matches each wrong tensor's name, or else is found in the error
    loud: bool = False  # it raises, crashes or hangs
    decisive: bool = False  # it is taken before any with more traits


class Cause(NamedTuple):
    """Where a fault is in Paddle's source, and why it happens."""

    operator: str
    file: str
    function: str
    why: str
    proven: bool = False  # a repair of that function, laid over the wheel, made the case pass

    @property
    def where(self) -> str:
        return f"{self.operator}: {self.function}, in {self.file}"

    @property
    def account(self) -> str:
        how = "A repair there makes the case pass" if self.proven else "This was read, not proven"
        return f"{self.why} {how}."


@dataclass(frozen=True)
class Fault:
    """A known way to be wrong. Each callable takes `control`: true drops the one bad ingredient."""

    name: str
    guards: str
    symptom: str
    remedy: str  # in words. Empty where there is no way around
    control: str
    expected: Callable[[bool], Arrays]
    implementations: Mapping[str, Callable[[bool], Arrays]]
    reports: Sequence[str] = ()
    varies: bool = False  # the outcome can differ between processes
    undefined: bool = False  # it reads stray memory: its case dies in ways that vary
    remedies: Mapping[str, Remedy] = field(default_factory=dict)  # by implementation
    hangs_after: float | None = None  # for a fault that is a hang: the seconds that prove it
    hits: str = ""  # who meets it, in a few words
    harm: str = ""  # what it does where it is silent, in a few words
    explains: Sequence[str] = ()  # the ids of the benchmarks that it makes fail
    triggers: Sequence[Trigger] = ()
    signs: Sequence[Sign] = ()
    cause: Cause | None = None


def upstream(*numbers: int) -> tuple[str, ...]:
    return tuple(f"https://github.com/PaddlePaddle/Paddle/issues/{n}" for n in numbers)


@dataclass(frozen=True)
class Deferred:
    """A function of `module`, which is not imported, nor its framework, until it is called."""

    module: str
    name: str = "build"

    def __call__(self, *arguments: Any) -> Any:
        return getattr(importlib.import_module(self.module), self.name)(*arguments)


def exportable(module: str, kernels: bool = False) -> Implementation:
    return Implementation(Deferred(module), kernels=kernels, export=Deferred(module, "export"))


def modules(package: str, *names: str) -> dict[str, Builder]:
    """Name the `build` of each module in `package`."""
    return {name: Deferred(f"{package}.{name}") for name in names}


def implementations_of(declared: Workload | Fault) -> dict[str, Implementation]:
    """With each bare function made an `Implementation`."""
    given = declared.implementations.items()
    return {k: own if isinstance(own, Implementation) else Implementation(own) for k, own in given}
