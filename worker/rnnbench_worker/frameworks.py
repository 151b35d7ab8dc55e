"""Setting up, describing and synchronising each framework."""

from __future__ import annotations

import ctypes
import glob
import importlib
import os
import platform
import re
import sys
from typing import Any

from rnnbench_worker import cuda, proof
from rnnbench_workloads import paddle_api

RESULT_VARIABLES = re.compile(r"FLAGS_.*|OPENBLAS_CORETYPE|MKL_(?!NUM_THREADS).*|RNNBENCH_KERNELS")
_FLAG = re.compile(RESULT_VARIABLES.pattern + r"|.*_NUM_THREADS|NVIDIA_TF32_OVERRIDE")


def installed_packages() -> dict[str, str]:
    """Read the folder names: Python 3.7 has no `importlib.metadata`."""
    found: dict[str, str] = {}
    for folder in sys.path:
        for path in glob.glob(os.path.join(glob.escape(folder), "*-*.*-info")):
            name, version = os.path.basename(path).rpartition(".")[0].split("-")[:2]
            found.setdefault(re.sub(r"[_.]", "-", name).lower(), version)
    return dict(sorted(found.items()))


def _cudnn_name(number: int) -> str:
    major, rest = divmod(number, 10000 if number >= 90000 else 1000)
    return f"{major}.{rest // 100}.{rest % 100}"


class Framework:
    name = "numpy"

    def __init__(self, threads: int) -> None:
        self.module: Any = importlib.import_module(self.name)
        self.threads = threads
        self.gpu = paddle_api.on_gpu()

    def describe(self) -> dict[str, Any]:
        return {
            "framework": self.name,
            "version": str(self.module.__version__),
            "commit": None,
            "flavour": self.name,
            "cuda": None,
            "cudnn": None,
            "tf32": "off" if self.gpu else None,
            "python": platform.python_version(),
            "packages": installed_packages(),
            "flags": {k: v for k, v in sorted(os.environ.items()) if _FLAG.fullmatch(k)},
            "gpu": cuda.identify() if self.gpu else None,
            **self.details(),
        }

    def details(self) -> dict[str, Any]:
        return {}

    def prepare(self, seed: int) -> None:
        """Choose the device and seed it."""

    def gpu_problem(self) -> str:
        """Why it cannot compute on the card, if it cannot."""
        return ""

    def open_device(self) -> None:
        """Make CUDA's context, which takes some hundred MiB of the card."""

    def synchronize(self) -> None:
        """Wait until the device is idle."""

    def allocator_peak(self) -> int | None:
        return None


class _OnCpu(Framework):
    def gpu_problem(self) -> str:
        return "it is run on the CPU only"


class OnnxRuntime(_OnCpu):
    name = "onnxruntime"


class Jax(_OnCpu):
    name = "jax"

    def prepare(self, seed: int) -> None:
        """XLA starts a thread for each core that the worker is pinned to."""
        self.module.config.update("jax_platforms", "cpu")
        self.module.config.update("jax_cpu_enable_async_dispatch", False)


class Paddle(Framework):
    name = "paddle"

    def __init__(self, threads: int) -> None:
        super().__init__(threads)
        self.core = paddle_api.core()
        self.core.set_num_threads(threads)

    def details(self) -> dict[str, Any]:
        version = importlib.import_module("paddle.version")
        with_cuda = self.core.is_compiled_with_cuda()
        flavours = [name for name in installed_packages() if name.startswith("paddlepaddle")]
        found = {
            "commit": version.commit,
            "flavour": flavours[0] if flavours else "source build",
            "mkl": getattr(version, "with_mkl", None) == "ON",
            "cuda": getattr(version, "cuda_version", "unknown") if with_cuda else None,
            "cudnn": getattr(version, "cudnn_version", "unknown") if with_cuda else None,
        }
        if self.gpu and not with_cuda:
            found["gpu"] = {"problem": "this Paddle was built without CUDA"}
        elif self.gpu:
            found["cudnn"] = self._loaded_cudnn()
        return found

    def _loaded_cudnn(self) -> str | None:
        try:
            if hasattr(self.core, "cudnn_version"):
                number = self.core.cudnn_version()
            else:
                number = ctypes.CDLL("libcudnn.so").cudnnGetVersion()
        except (OSError, RuntimeError, ValueError):
            return None
        return _cudnn_name(number) if number > 0 else None

    def gpu_problem(self) -> str:
        if not self._loaded_cudnn():
            return "it cannot load cuDNN (libcudnn.so)"
        return proof.problem(proof.on_paddle())

    def open_device(self) -> None:
        next(proof.on_paddle())
        if paddle_api.find("to_tensor"):
            self.module.disable_static()

    def prepare(self, seed: int) -> None:
        # After a fork OpenMP starts again, with a setenv. Left to an executor's thread, that can
        # crash another which is in MKL's getenv.
        self.core.set_num_threads(self.threads)
        if paddle_api.find("set_device"):
            self.module.set_device("gpu:0" if self.gpu else "cpu")
        if paddle_api.find("seed"):
            self.module.seed(seed)

    def synchronize(self) -> None:
        if self.gpu:
            paddle_api.synchronize()

    def allocator_peak(self) -> int | None:
        peak = paddle_api.find("device.cuda.max_memory_allocated")
        return int(peak()) if self.gpu and peak else None


class Torch(Framework):
    name = "torch"

    def details(self) -> dict[str, Any]:
        torch = self.module
        found = {"commit": torch.version.git_version, "cuda": torch.version.cuda}
        if torch.version.cuda and self.gpu:
            found["cudnn"] = _cudnn_name(torch.backends.cudnn.version() or 0)
        elif self.gpu:
            found["gpu"] = {"problem": "this PyTorch was built without CUDA"}
        return found

    def gpu_problem(self) -> str:
        return proof.problem(proof.on_torch())

    def open_device(self) -> None:
        next(proof.on_torch())

    def prepare(self, seed: int) -> None:
        torch = self.module
        torch.manual_seed(seed)
        torch.set_num_threads(self.threads)
        if self.gpu:
            torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False

    def synchronize(self) -> None:
        if self.gpu:
            self.module.cuda.synchronize()

    def allocator_peak(self) -> int | None:
        return int(self.module.cuda.max_memory_allocated()) if self.gpu else None


FRAMEWORKS = {kind.name: kind for kind in (Framework, Jax, OnnxRuntime, Paddle, Torch)}
