"""A call that the script made, its place there, and the log in which the harness reads of it."""

from __future__ import annotations

import contextlib
import json
import os
import sys
import sysconfig
from types import FrameType
from typing import Any, Iterable, Iterator, Sequence, Tuple

LOG, STACK = "log.jsonl", "stack.txt"
folder = ""  # the harness's, for those two files and for scratch
keeps_data = False  # the user asked for inputs and weights to be captured

Place = Tuple[str, int]

_OURS = tuple(f"{os.sep}rnnbench_{name}{os.sep}" for name in ("worker", "workloads"))
_STANDARD = sysconfig.get_paths()["stdlib"] + os.sep
_PACKAGES, _PADDLE, _KERNELS = (
    ("/site-packages/", "/dist-packages/"),
    "/paddle/",
    "/rnnbench_kernels/",
)


def is_scaffolding(file: str) -> bool:
    return any(folder in file for folder in _OURS) or file.endswith(("runpy.py", "<frozen runpy>"))


def _is_installed(file: str) -> bool:
    return any(folder in file for folder in _PACKAGES)


def is_users(file: str) -> bool:
    made = file.startswith(("<", _STANDARD)) or "to_static_tmp" in file
    return not (made or is_scaffolding(file) or _is_installed(file) or _KERNELS in file)


def users_places(stack: Iterable[Place]) -> list[Place]:
    """Those in the user's own files, or failing that in any package but Paddle."""
    every = [place for place in stack if not is_scaffolding(place[0])]
    installed = [place for place in every if _is_installed(place[0]) and _PADDLE not in place[0]]
    return [place for place in every if is_users(place[0])] or installed or every


def stack() -> tuple[Place, ...]:
    """From the inside out."""
    frame: FrameType | None = sys._getframe(1)
    found = []
    while frame:
        found.append((frame.f_code.co_filename, frame.f_lineno))
        frame = frame.f_back
    return tuple(found)


def write(event: str, **fields: Any) -> None:
    with open(os.path.join(folder, LOG), "ab", buffering=0) as log:
        log.write(json.dumps({"event": event, "process": os.getpid(), **fields}).encode() + b"\n")


class Call:
    def __init__(self, kind: str, subject: str, places: Sequence[Place] | None = None) -> None:
        self.kind, self.subject = kind, subject
        self.places = list(users_places(stack()) if places is None else places)
        self.traits: set[str] = set()  # what the catalogue may know a fault by
        self.replay: dict[str, Any] | None = None  # what `--capture` needs
        self.found_fault = False

    def _write(self, event: str, **fields: Any) -> None:
        own = {name: getattr(self, name) for name in ("kind", "subject", "places", "replay")}
        write(event, traits=sorted(self.traits), **own, **fields)

    def report(self, verdict: str, detail: str, tensors: Sequence[str] = ()) -> None:
        self.found_fault |= verdict not in ("pass", "unsupported")
        self._write("result", verdict=verdict, detail=detail, tensors=list(tensors))

    def unchecked(self, reason: str) -> None:
        self.report("unsupported", reason)

    def judge(self, mismatches: Sequence[Any], if_right: str) -> None:
        if not mismatches:
            return self.report("pass", if_right)
        if any(mismatch.fingerprint == "not finite" for mismatch in mismatches):
            self.traits.add("not finite")
        self.report("wrong", "\n".join(map(str, mismatches)), [m.tensor for m in mismatches])
        return None

    @contextlib.contextmanager
    def running(self, suspicion: str = "") -> Iterator[None]:
        """Round the script's own call, so that the harness can name it if it never returns."""
        self._write("enter", detail=suspicion)
        try:
            yield
        except Exception as error:
            self._write("raised", detail=f"{type(error).__name__}: {error}")
            raise
        finally:
            write("leave")
