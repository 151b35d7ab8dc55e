"""What the script's layers and parameters are called, and where it made them."""

from __future__ import annotations

import inspect
import itertools
from typing import Any, Sequence
from weakref import WeakKeyDictionary, WeakValueDictionary

import paddle

from rnnbench_worker.audit import calls, watch
from rnnbench_worker.audit.calls import Call, Place

every: WeakValueDictionary[int, Any] = WeakValueDictionary()  # layer and parameter, by its id
tick = itertools.count(1).__next__  # tells what was made before what
_made: dict[int, tuple[Place, int]] = {}
_labels: dict[int, str] = {}
_named: WeakKeyDictionary[Any, bool] = WeakKeyDictionary()


def made(part: Any, *args: Any, **kwargs: Any) -> watch.Watching:
    yield
    own = (
        (frame.f_code.co_filename, frame.f_lineno)
        for frame in calls.frames()
        if not (frame.f_code.co_name == "__init__" and frame.f_locals.get("self") is part)
    )
    every[id(part)], _made[id(part)] = part, (calls.users_places(own)[0], tick())
    _labels.pop(id(part), None)


def options_kept(construct: Any, layer: Any, *args: Any, **kwargs: Any) -> watch.Watching:
    """Other checks read a layer's options off it, so they must be those that it was made with."""
    yield
    given = inspect.signature(construct).bind(layer, *args, **kwargs).arguments
    for name, asked in given.items():
        kept = vars(layer).get(name, vars(layer).get("_" + name, asked))
        if name != "name" and isinstance(asked, (str, int, float)) and kept != asked:
            detail = f"it was made with {name}={asked!r}, and has {kept!r}"
            Call("layer", type(layer).__name__).report("wrong", detail)


def _learn_names(model: Any) -> None:
    if model not in _named or any(part not in _named for part in model.children()):
        prefix = _labels.get(id(model), type(model).__name__)
        for name, part in (*model.named_sublayers(), *model.named_parameters()):
            _labels[id(part)] = f"{prefix}.{name}"
        _named.update(dict.fromkeys(model.sublayers(include_self=True), True))
        _labels[id(model)] = prefix


def running(*inner: Any) -> list[Any]:
    """The layers whose `forward` the script is in, from the inside out."""
    selves = (f.f_locals.get("self") for f in calls.frames() if f.f_code.co_name == "forward")
    found = [own for own in (*inner, *selves) if isinstance(own, paddle.nn.Layer)]
    for layer in reversed(found):
        _learn_names(layer)
    return found


def label(part: Any) -> str:
    return _labels.get(id(part)) or getattr(part, "name", None) or type(part).__name__


def listed(names: Sequence[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")


def is_part(layer: Any) -> bool:
    return "." in _labels.get(id(layer), "")


def made_at(part: Any) -> Place | None:
    return _made[id(part)][0] if id(part) in every else None


def born(part: Any) -> int:
    return _made[id(part)][1] if id(part) in every else 0


def call_of(kind: str, layer: Any) -> Call:
    running(layer)
    return Call(kind, label(layer), made_at=made_at(layer))
