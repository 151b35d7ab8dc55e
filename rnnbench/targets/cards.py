"""The card behind `--device gpu`, as NVML describes it."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import pynvml

from rnnbench.records.build import Gpu
from rnnbench.records.settings import Device
from rnnbench.support.errors import CannotRun
from rnnbench_worker import cuda

# With an old driver, pynvml raises the second, which is no kind of the first.
NVML_ERRORS = (pynvml.NVMLError, pynvml.NVMLLibraryMismatchError)


class NotMeasured(Exception):
    pass


class Card(NamedTuple):
    name: str
    capability: float  # such as 8.6
    driver: str
    free: int | None  # bytes

    def __str__(self) -> str:
        return f"{self.name}, driver {self.driver}"


def _handle(gpu: Gpu) -> Any:
    """Never by index: NVML's order is not CUDA's."""
    for prefix in ("GPU-", "MIG-"):
        with contextlib.suppress(*NVML_ERRORS):
            return pynvml.nvmlDeviceGetHandleByUUID(prefix + gpu.uuid)
    card = pynvml.nvmlDeviceGetHandleByPciBusId(gpu.pci)
    with contextlib.suppress(*NVML_ERRORS):
        if pynvml.nvmlDeviceGetMigMode(card)[0] == pynvml.NVML_DEVICE_MIG_ENABLE:
            raise NotMeasured("the card is split by MIG, and NVML does not know this instance")
    return card


@contextlib.contextmanager
def opened(gpu: Gpu) -> Iterator[Any]:
    """NVML's handle for it."""
    with contextlib.ExitStack() as stack:
        try:
            pynvml.nvmlInit()
            stack.callback(pynvml.nvmlShutdown)
            handle = _handle(gpu)
        except NVML_ERRORS as error:
            raise NotMeasured(f"NVML says: {error}") from None
        yield handle


def _described(gpu: Gpu, handle: Any) -> Card:
    whole = pynvml.nvmlDeviceGetHandleByPciBusId(gpu.pci)  # a MIG instance has no capability
    major, minor = pynvml.nvmlDeviceGetCudaComputeCapability(whole)
    free = None
    with contextlib.suppress(*NVML_ERRORS):
        free = int(pynvml.nvmlDeviceGetMemoryInfo(handle).free)
    return Card(gpu.name, float(f"{major}.{minor}"), pynvml.nvmlSystemGetDriverVersion(), free)


def card_of(device: Device) -> Card | None:
    """None for the CPU, and where NVML cannot tell."""
    if not device.gpu:
        return None
    gpu = Gpu(**cuda.identify(device.number))
    if gpu.problem:
        raise CannotRun(f"--device {device}: {gpu.problem}. Use another device, or --device cpu")
    with contextlib.suppress(NotMeasured, *NVML_ERRORS), opened(gpu) as handle:
        return _described(gpu, handle)
    return None
