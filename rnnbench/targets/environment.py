"""The environment variables of a worker."""

from __future__ import annotations

import os
from importlib.machinery import PathFinder
from pathlib import Path

from rnnbench.records.build import FLAG_PREFIX, STANDARD_FLAGS, flags_in, unusual
from rnnbench.records.settings import Device, Flags, Settings
from rnnbench.support import tools
from rnnbench.support.errors import UsageError
from rnnbench.targets.install import Target

_THREAD_VARIABLES = [f"{pool}_NUM_THREADS" for pool in ("OMP", "MKL", "OPENBLAS", "NUMBA")]


def inherited_flags() -> Flags:
    return {k: v for k, v in flags_in(os.environ).items() if k not in STANDARD_FLAGS}


def flags_of(settings: Settings) -> Flags:
    """All that a build runs under, beyond the standard ones."""
    return unusual({**inherited_flags(), **settings.flags})


def _visible_devices(device: Device) -> str:
    if not device.gpu:
        return ""
    offered = os.environ.get("CUDA_VISIBLE_DEVICES")
    if offered is None:
        return str(device.number)
    if not offered or device.number >= len(offered.split(",")):
        raise UsageError(f"CUDA_VISIBLE_DEVICES={offered} hides {device}: unset it, or use another")
    return offered.split(",")[device.number]


def _without_paddle(python_path: str) -> str:
    """The rest stays, since a plug-in may need it. A Paddle there would hide the target's own."""
    entries = [entry or "." for entry in python_path.split(os.pathsep)] if python_path else []
    return os.pathsep.join(e for e in entries if not PathFinder.find_spec("paddle", [e]))


def paddle_of(target: Target, python_path: bool = True) -> Path | None:
    """The package that its interpreter would import."""
    find = (
        "import importlib.util, sys; del sys.path[0];"
        "print(getattr(importlib.util.find_spec('paddle'), 'origin', None) or '')"
    )
    env = {} if python_path and not target.managed else {"PYTHONPATH": ""}
    origin = tools.run([target.python, "-c", find], env).splitlines()[-1]
    return Path(origin).parent.resolve() if origin else None


def environment(target: Target, settings: Settings, flags: Flags) -> dict[str, str]:
    flags = {**STANDARD_FLAGS, **flags}
    env = {
        **{k: v for k, v in os.environ.items() if not k.startswith(FLAG_PREFIX)},
        **dict.fromkeys(_THREAD_VARIABLES, str(settings.threads)),
        **{FLAG_PREFIX + name: value for name, value in flags.items()},
        "CUDA_VISIBLE_DEVICES": _visible_devices(settings.device),
        "NVIDIA_TF32_OVERRIDE": "0",  # TF32's rounding is far above the tolerances
        "RNNBENCH_DEVICE": "gpu" if settings.device.gpu else "cpu",
    }
    return _for_target(target, {**env, "PYTHONPATH": ""} if target.managed else env)


def script_environment(target: Target, flags: Flags) -> dict[str, str]:
    return _for_target(target, {**os.environ, **{FLAG_PREFIX + k: v for k, v in flags.items()}})


def _for_target(target: Target, env: dict[str, str]) -> dict[str, str]:
    if not target.here:
        env.pop("PYTHONHOME", None)
    if target.managed:
        env["PYTHONPATH"] = _without_paddle(env.get("PYTHONPATH", ""))
        env.pop("PYTHONDONTWRITEBYTECODE", None)
    for name, path in target.search_paths.items():
        env[name] = os.pathsep.join(filter(None, [*path, env.get(name)]))
    return env
