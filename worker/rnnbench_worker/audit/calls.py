"""A call that the script made, its place there, and the log in which the harness reads of it."""

from __future__ import annotations

import contextlib
import functools
import json
import os
import sys
import sysconfig
import threading
from types import FrameType
from typing import Any, Iterable, Iterator, Sequence, Tuple

LOG, STACK, STOPPED = "log.jsonl", "stack.txt", "stopped"
folder = ""  # the harness's, for those files and for scratch
keeps_data = False  # the user asked for inputs and weights to be captured
steps = 0  # that this process has finished
in_a_copy = False  # whose death is no verdict on the call that it was in
_held: list[dict[str, Any]] | None = None

Place = Tuple[str, int]

_OURS = tuple(f"{os.sep}rnnbench_{name}{os.sep}" for name in ("worker", "workloads"))
_STANDARD = sysconfig.get_paths()["stdlib"] + os.sep
_PACKAGES = "/site-packages/", "/dist-packages/"
_PADDLE, _KERNELS = "/paddle/", "/rnnbench_kernels/"


class Unchecked(Exception):
    """The reason why a call cannot be checked."""


@functools.lru_cache(None)
def is_scaffolding(file: str) -> bool:
    return any(folder in file for folder in _OURS) or file.endswith(("runpy.py", "<frozen runpy>"))


def _is_installed(file: str) -> bool:
    return any(folder in file for folder in _PACKAGES)


@functools.lru_cache(None)
def is_users(file: str) -> bool:
    made = file.startswith(("<", _STANDARD)) or "to_static_tmp" in file
    return not (made or is_scaffolding(file) or _is_installed(file) or _KERNELS in file)


def users_places(stack: Iterable[Place]) -> list[Place]:
    """Those in the user's own files, or failing that in any package but Paddle."""
    every = [place for place in stack if not is_scaffolding(place[0])]
    installed = [place for place in every if _is_installed(place[0]) and _PADDLE not in place[0]]
    return [place for place in every if is_users(place[0])] or installed or every


def frames() -> Iterator[FrameType]:
    """From the inside out."""
    frame: FrameType | None = sys._getframe(1)
    while frame:
        yield frame
        frame = frame.f_back


def stack() -> tuple[Place, ...]:
    return tuple((frame.f_code.co_filename, frame.f_lineno) for frame in frames())


@contextlib.contextmanager
def held_back() -> Iterator[list[dict[str, Any]]]:
    """What would have been written meanwhile."""
    global _held
    _held = []
    try:
        yield _held
    finally:
        _held = None


def write(event: str, **fields: Any) -> None:
    if _held is not None:
        return _held.append(fields)
    if in_a_copy and event in ("enter", "check", "leave"):
        return
    who = {"process": os.getpid(), "thread": threading.get_ident(), "step": steps + 1}
    fields["rank"] = os.environ.get("PADDLE_TRAINER_ID", "")
    with open(os.path.join(folder, LOG), "ab", buffering=0) as log:
        log.write(json.dumps({"event": event, **who, **fields}).encode() + b"\n")


class Call:
    def __init__(
        self,
        kind: str,
        subject: str,
        places: Sequence[Place] | None = None,
        made_at: Place | None = None,
    ) -> None:
        self.kind, self.subject, self.made_at = kind, subject, made_at
        self.places = list(users_places(stack()) if places is None else places)
        self.traits: set[str] = set()  # what the catalogue may know a fault by
        self.replay: dict[str, Any] | None = None  # what `--capture` needs
        self.found_fault = False

    def write(self, event: str, **fields: Any) -> None:
        names = "kind", "subject", "places", "made_at", "replay"
        write(event, traits=sorted(self.traits), **{k: getattr(self, k) for k in names}, **fields)

    def report(self, verdict: str, detail: str, tensors: Sequence[str] = (), **more: Any) -> None:
        """`more` may have a `remedy`, and the `error` as a share of the right value."""
        self.found_fault |= verdict not in ("pass", "unsupported")
        self.write("result", verdict=verdict, detail=detail, tensors=list(tensors), **more)

    def unchecked(self, reason: str) -> None:
        self.report("unsupported", reason)

    def judge(self, mismatches: Sequence[Any], if_right: str) -> None:
        if not mismatches:
            return self.report("pass", if_right)
        if any(mismatch.fingerprint == "not finite" for mismatch in mismatches):
            self.traits.add("not finite")
        detail, names = "\n".join(map(str, mismatches)), [own.tensor for own in mismatches]
        return self.report("wrong", detail, names, error=max(own.share for own in mismatches))

    @contextlib.contextmanager
    def running(self, suspicion: str = "") -> Iterator[None]:
        """Around the script's own call, so that the harness can name it if it never returns."""
        self.write("enter", detail=suspicion)
        try:
            yield
        except Exception as error:
            self.write("raised", detail=f"{type(error).__name__}: {error}")
            raise
        finally:
            write("leave")

    @contextlib.contextmanager
    def checking(self) -> Iterator[None]:
        """Whatever stops a check becomes its result, and never the script's problem."""
        self.write("check")
        try:
            yield
        except Unchecked as reason:
            self.unchecked(str(reason))
        except Exception as error:
            text = " ".join(str(error).split())[:300]
            self.unchecked(f"the check raised {type(error).__name__}: {text}")
        finally:
            write("leave")
