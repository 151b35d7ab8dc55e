"""Asks the CUDA driver which card is behind a number, because NVML numbers them otherwise."""

from __future__ import annotations

import ctypes
import uuid


def identify(number: int = 0) -> dict[str, str]:
    """Return the card's `name`, `uuid` and `pci` address, or the `problem`."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return {"problem": "no NVIDIA driver is installed (libcuda.so.1 was not found)"}
    device = ctypes.c_int()
    status = driver.cuInit(0) or driver.cuDeviceGet(ctypes.byref(device), number)
    if status:
        return {"problem": f"the NVIDIA driver offers no such device (CUDA error {status})"}
    name, raw, pci = (ctypes.create_string_buffer(size) for size in (256, 16, 32))
    driver.cuDeviceGetName(name, len(name), device)
    # Only the second version names a MIG instance; the first names its parent card.
    getattr(driver, "cuDeviceGetUuid_v2", driver.cuDeviceGetUuid)(raw, device)
    driver.cuDeviceGetPCIBusId(pci, len(pci), device)
    return {
        "name": name.value.decode(errors="replace"),
        "uuid": str(uuid.UUID(bytes=raw.raw)),
        "pci": pci.value.decode(),
    }
