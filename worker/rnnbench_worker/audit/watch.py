"""Puts watchers round Paddle's functions, and decides which calls are worth a check.

A watcher is a generator that takes the function's arguments. It yields once, for the script's own
call, and is sent the result. If it returns before that, the call is left alone.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
import os
import threading
from collections import Counter, defaultdict
from typing import Any, Callable, Generator, Hashable, Iterator
from weakref import WeakKeyDictionary

from rnnbench_worker.audit import calls, copies
from rnnbench_worker.audit.calls import Call

Watching = Generator[None, Any, None]
Watcher = Callable[..., Watching]

FIRST_CALLS = 3  # of one object at one place. Then the 10th, the 100th and so on
_QUICK_KINDS = {"layer": 10, "table": 10}  # more of these, for a fault that comes now and then
_MOST_FORMS = 8  # shapes and modes that each earn a check of their own
_MOST_OBJECTS = 32  # at one place

_patches: list[tuple[Any, str, Any, Any]] = []
_process, _muted = os.getpid(), 0
_counts: Counter[Hashable] = Counter()
_forms: dict[Hashable, set[Hashable]] = defaultdict(set)
_objects: dict[Hashable, set[int]] = defaultdict(set)
_serials: WeakKeyDictionary[Any, int] = WeakKeyDictionary()
_next_serial = itertools.count()
_named: WeakKeyDictionary[Any, bool] = WeakKeyDictionary()
_labels: dict[int, str] = {}


def is_ours() -> bool:
    """False in a data loader's process, and in a copy."""
    return os.getpid() == _process and threading.current_thread() is threading.main_thread()


def adopt() -> None:
    """Go on watching in this copy."""
    global _process, _muted
    _process, _muted = os.getpid(), 0


@contextlib.contextmanager
def muted() -> Iterator[None]:
    global _muted
    before, _muted = _muted, 1
    try:
        yield
    finally:
        _muted = before


def _advance(watching: Watching, name: str, step: Callable[[], Any]) -> bool:
    """Whether it yielded."""
    try:
        step()
        return True
    except StopIteration:
        return False
    except Exception as error:
        with copies.reporting(Call("other", name)):
            raise error
    return False


def watched(original: Any, watcher: Watcher, always: bool = False) -> Any:
    """With `always`, it also sees muted calls, and those in a copy."""

    @functools.wraps(original)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if not always and (_muted or not is_ours()):
            return original(*args, **kwargs)
        name = getattr(original, "__name__", "a call")
        try:
            watching = watcher(*args, **kwargs)
        except TypeError:  # the arguments do not fit, which Paddle will say
            return original(*args, **kwargs)
        if not _advance(watching, name, lambda: next(watching)):
            return original(*args, **kwargs)
        try:
            result = original(*args, **kwargs)
        except BaseException as error:
            trace = error.__traceback__
            with contextlib.suppress(BaseException):
                watching.throw(error)
            error.__traceback__ = trace
            raise
        _advance(watching, name, lambda: watching.send(result))
        return result

    return wrapper


def replace(owner: Any, name: str, new: Any) -> None:
    _patches.append((owner, name, getattr(owner, name), new))
    setattr(owner, name, new)


def patch(owner: Any, name: str, watcher: Watcher, always: bool = False) -> None:
    replace(owner, name, watched(getattr(owner, name), watcher, always))


@contextlib.contextmanager
def unpatched() -> Iterator[None]:
    """`to_static` reads and traces whatever it calls, and must find Paddle as it was."""
    ours = [p for p in _patches if getattr(p[0], p[1]) is p[3]]
    for owner, name, original, _ in ours:
        setattr(owner, name, original)
    try:
        yield
    finally:
        for owner, name, _, wrapper in ours:
            setattr(owner, name, wrapper)


def due(kind: str, owner: Any = None, form: Hashable = None) -> bool:
    """Whether to check this call, which `owner` gets from the place where the script now is."""
    place = kind, calls.stack()
    serial = -1 if owner is None else _serials.setdefault(owner, next(_next_serial))
    if serial not in _objects[place] and len(_objects[place]) >= _MOST_OBJECTS:
        return False
    _objects[place].add(serial)
    _counts[place, serial] += 1
    count, forms = _counts[place, serial], _forms[place, serial]
    if form not in forms and len(forms) < _MOST_FORMS:
        forms.add(form)
        return True
    return count <= _QUICK_KINDS.get(kind, FIRST_CALLS) or str(count).rstrip("0") == "1"


def learn_names(model: Any) -> None:
    """Of an outermost layer's parts."""
    if model not in _named:
        prefix = type(model).__name__
        for name, part in (*model.named_sublayers(), *model.named_parameters()):
            _labels[id(part)] = f"{prefix}.{name}"
        _named.update(dict.fromkeys(model.sublayers(include_self=True), True))
        _labels[id(model)] = prefix


def label(part: Any) -> str:
    """Of a layer or a parameter."""
    return _labels.get(id(part)) or getattr(part, "name", None) or type(part).__name__
