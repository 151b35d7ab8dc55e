"""Puts watchers around Paddle's functions, and decides which calls are worth a check.

A watcher is a generator that takes the function's arguments. It yields once, for the script's own
call, and is sent the result. If it returns before that, the call is left alone. Calls that a
watcher makes itself are not watched. Nor are those inside the script's, if it yields `WHOLE`.
"""

from __future__ import annotations

import contextlib
import functools
import threading
from collections import defaultdict
from typing import Any, Callable, Generator, Hashable, Iterator, Sequence

from rnnbench_worker.audit import calls
from rnnbench_worker.audit.calls import Call

Watching = Generator[Any, Any, None]
Watcher = Callable[..., Watching]

WHOLE = True
FIRST_CALLS = 3  # of one kind at one place. Then the 10th, the 100th and so on
_MOST_SHAPES = 8  # that each earn a check of their own
_VALUES_TO_A_CALL = 5000  # as many cost as much again as the check of a tiny call
_effort_left = 25_000.0  # checks of tiny calls: some ten seconds


class _Thread(threading.local):
    muted = False


_thread = _Thread()
_patches: list[tuple[Any, str, Any, Any]] = []


@contextlib.contextmanager
def muted(on: bool = True) -> Iterator[None]:
    before, _thread.muted = _thread.muted, on
    try:
        yield
    finally:
        _thread.muted = before


def is_muted() -> bool:
    return _thread.muted


_ENDED = object()


def _advance(step: Callable[[Any], Any], given: Any, name: str) -> Any:
    _thread.muted = True
    try:
        return step(given)
    except StopIteration:
        return _ENDED
    except Exception as error:
        if error is not given:
            with Call("other", name).checking():
                raise
        return _ENDED


def watched(original: Any, watcher: Watcher) -> Any:
    name = getattr(original, "__name__", "a call")

    @functools.wraps(original)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if _thread.muted:
            return original(*args, **kwargs)
        try:
            watching = watcher(*args, **kwargs)
        except TypeError:  # the arguments do not fit, which Paddle will say
            return original(*args, **kwargs)
        try:
            asked = _advance(watching.send, None, name)
            _thread.muted = asked is WHOLE
            try:
                result = original(*args, **kwargs)
            except BaseException as error:
                trace = error.__traceback__
                if asked is not _ENDED:
                    _advance(watching.throw, error, name)
                error.__traceback__ = trace and trace.tb_next  # as if we were not here
                raise
            if asked is not _ENDED:
                _advance(watching.send, result, name)
            return result
        finally:
            _thread.muted = False

    return wrapper


def replace(owner: Any, name: str, new: Any) -> None:
    _patches.append((owner, name, vars(owner).get(name), new))
    setattr(owner, name, new)


def patch(owner: Any, name: str, watcher: Watcher) -> None:
    replace(owner, name, watched(getattr(owner, name), watcher))


@contextlib.contextmanager
def unpatched() -> Iterator[None]:
    """`to_static` reads and traces whatever it calls, and must find Paddle as it was."""
    ours = [p for p in _patches if vars(p[0]).get(p[1]) is p[3]]
    for owner, name, original, _ in ours:
        delattr(owner, name) if original is None else setattr(owner, name, original)
    try:
        yield
    finally:
        for owner, name, _, wrapper in ours:
            setattr(owner, name, wrapper)


def has_time() -> bool:
    """Until this ends every call is checked, since a fault may hang on one batch's data."""
    return _effort_left > 0


def spend(calls_checked: float, operands: Sequence[Any] = ()) -> None:
    """Effort is counted, and not timed, so that two audits of a script check the same calls."""
    global _effort_left
    _effort_left -= (
        calls_checked
        + sum(own.size for own in operands if own._is_initialized()) / _VALUES_TO_A_CALL
    )


def is_round(count: int) -> bool:
    return str(count).rstrip("0") == "1"


class Sampler:
    """Picks among the calls of one kind at one place."""

    def __init__(self, first: int = FIRST_CALLS) -> None:
        self._first, self._count = first, 0
        self._shapes: set[Hashable] = set()

    def due(self, shapes: Hashable = None, while_there_is_time: bool = False) -> bool:
        self._count += 1
        if len(self._shapes) < _MOST_SHAPES and shapes not in self._shapes:
            self._shapes.add(shapes)
            return True
        sampled = self._count <= self._first or (self._count % 10 == 0 and is_round(self._count))
        return sampled or (while_there_is_time and has_time())


_samplers: dict[Hashable, Sampler] = defaultdict(Sampler)


def due(kind: Hashable, shapes: Hashable = None, while_there_is_time: bool = False) -> bool:
    """Whether to check a call of this kind, from the place where the script now is."""
    return _samplers[kind, calls.stack()].due(shapes, while_there_is_time)
