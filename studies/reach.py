"""Reports how many branches of Paddle's code on our path a default `check` runs.

python -m studies.reach [--missed]    with --missed, also the functions that it has not run whole
"""

from __future__ import annotations

import importlib
import json
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

import coverage

from studies.plants.patching import environment_with, wrap

PADDLE = Path(sysconfig.get_paths()["purelib"], "paddle")
_OPTIMISERS = [
    "optimizer",
    "adam",
    "adamw",
    "sgd",
    "momentum",
    "adagrad",
    "adadelta",
    "adamax",
    "rmsprop",
    "lamb",
]
# By file: the functions and classes that are our path, or none for all of them.
PATH: dict[str, tuple[str, ...]] = {
    "nn/layer/rnn.py": (),
    "nn/decode.py": (),
    "text/viterbi_decode.py": (),
    "static/nn/control_flow.py": (),
    "jit/dy2static/convert_operators.py": (),
    "nn/functional/input.py": ("embedding", "embedding_renorm_"),
    "nn/functional/loss.py": ("ctc_loss", "cross_entropy"),
    "nn/clip.py": (),
    "nn/utils/clip_grad_norm_.py": (),
    **{f"optimizer/{name}.py": () for name in _OPTIMISERS},
    "framework/io.py": (),
    "jit/api.py": ("save",),
}
_LEFT_OUT = {
    "it refuses bad input": r"^\s*(raise |assert |warnings\.warn)",
    "it needs another device": r"^\s*(el)?if .*is_compiled_with_(cuda|rocm|xpu|custom_device)",
    "it is for type checkers": r"^\s*(if TYPE_CHECKING|@overload)",
}


def _measurer(folder: str, **more: Any) -> coverage.Coverage:
    files = [str(PADDLE / name) for name in PATH]
    return coverage.Coverage(f"{folder}/data", branch=True, include=files, **more)


def measure_into(folder: str) -> None:
    """In a worker, which saves before each answer, as it is killed when it is done with."""
    own = _measurer(folder, data_suffix=True)
    own.start()

    def send(original: Any, *arguments: Any) -> Any:
        own.save()
        return original(*arguments)

    wrap(importlib.import_module("rnnbench_worker.channel").Channel, "send", send)


def _report(folder: str) -> dict[str, Any]:
    start = f"lambda _: __import__('studies.reach').reach.measure_into({folder!r})"
    hook = f"import studies.plants.patching as p; p.after_import({start})"
    build = environment_with(Path(folder, "build"), hook)
    subprocess.run([sys.executable, "-m", "rnnbench", "check", build], capture_output=True)
    own = _measurer(folder)
    for pattern in _LEFT_OUT.values():
        own.exclude(pattern)
    own.combine()
    own.json_report([str(PADDLE / name) for name in PATH], outfile=f"{folder}/report.json")
    return dict(json.loads(Path(folder, "report.json").read_text())["files"])


def main(missed: bool) -> None:
    with tempfile.TemporaryDirectory() as folder:
        files = _report(folder)
    ran = every = 0
    for name, chosen in PATH.items():
        functions = next(own for k, own in files.items() if k.endswith("/" + name))["functions"]
        counts = {
            function: (own["summary"]["covered_branches"], own["summary"]["num_branches"])
            for function, own in functions.items()
            if function and (not chosen or function.partition(".")[0] in chosen)
        }
        own_ran, own_every = map(sum, zip(*counts.values(), strict=True))
        ran, every = ran + own_ran, every + own_every
        print(f"{name:40}{own_ran:5} of {own_every}")
        if missed:
            print("   ", *(f"{k} {a}/{b}," for k, (a, b) in counts.items() if a < b))
    print(f"{ran} of {every} branches: {ran / every:.0%}")


if __name__ == "__main__":
    main("--missed" in sys.argv)
