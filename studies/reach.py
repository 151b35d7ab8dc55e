"""Reports how many branches of Paddle's code on our path a default `check` runs.

python -m studies.reach [--missed]    with --missed, also the functions that it has not run whole
"""

from __future__ import annotations

import importlib.metadata
import json
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

import coverage

from studies.plants.patching import environment_with, wrap

PADDLE = Path(str(importlib.metadata.distribution("paddlepaddle").locate_file("paddle")))
_OPTIMISERS = ("optimizer", "adam", "adamw", "sgd", "momentum", "adagrad", "rmsprop", "lamb")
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
LEFT_OUT = {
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
        own.switch_context(Path(folder, "case").read_text())
        own.save()
        return original(*arguments)

    wrap(importlib.import_module("rnnbench_worker.channel").Channel, "send", send)


class Reach(NamedTuple):
    functions: dict[str, dict[str, Any]]  # by file and name, as coverage.py reports them
    cases: dict[str, dict[str, list[str]]]  # by file and line: those that run it
    seconds: dict[str, float]  # by case


def _check_each_case(folder: str) -> dict[str, float]:
    # Not at the top, since workers import this module and have no use for the harness.
    from rnnbench.catalogue import cases
    from rnnbench.checking.check import check
    from rnnbench.records.settings import Settings
    from rnnbench.targets.build import Build

    start = f"lambda _: __import__('studies.reach').reach.measure_into({folder!r})"
    hook = f"import studies.plants.patching as p; p.after_import({start})"
    settings, seconds = Settings(size="tiny"), {}
    with Build(environment_with(Path(folder, "build"), hook), settings) as build:
        for case in cases.about_paddle(settings, ()):
            if not case.implementation.kernels:  # what our own layers run is no check of Paddle's
                Path(folder, "case").write_text(case.id)
                began = time.monotonic()
                check(build, case)
                seconds[str(case.id)] = time.monotonic() - began
    return seconds


def measure() -> Reach:
    with tempfile.TemporaryDirectory() as folder:
        found, own = Reach({}, {}, _check_each_case(folder)), _measurer(folder)
        for pattern in LEFT_OUT.values():
            own.exclude(pattern)
        own.combine()
        own.json_report([str(PADDLE / name) for name in PATH], outfile=f"{folder}/report.json")
        files = json.loads(Path(folder, "report.json").read_text())["files"]
        for name, chosen in PATH.items():
            every = next(own for k, own in files.items() if k.endswith("/" + name))["functions"]
            found.functions[name] = {
                k: v for k, v in every.items() if k and (not chosen or k.split(".")[0] in chosen)
            }
            by_line = own.get_data().contexts_by_lineno(str(PADDLE / name))
            found.cases[name] = {str(line): ids for line, ids in by_line.items()}
    return found


def show(reach: Reach, missed: bool = False) -> None:
    ran = every = 0
    for name, functions in reach.functions.items():
        counts = {
            function: (own["summary"]["covered_branches"], own["summary"]["num_branches"])
            for function, own in functions.items()
        }
        own_ran, own_every = map(sum, zip(*counts.values(), strict=True))
        ran, every = ran + own_ran, every + own_every
        print(f"{name:40}{own_ran:5} of {own_every}")
        if missed:
            print("   ", *(f"{k} {a}/{b}," for k, (a, b) in counts.items() if a < b))
    print(f"{ran} of {every} branches: {ran / every:.0%}")


if __name__ == "__main__":
    show(measure(), "--missed" in sys.argv)
