"""What a training loop does to a layer over several calls.

Each function drives the writer of a program, or the reference. Batches 0 and 1 have one shape, and
2 and 3 have others.
"""

from __future__ import annotations

from collections import Counter
from typing import Any, Callable


class Turns:
    """Names what a sequence shows. A name that comes again gets the number of its turn."""

    def __init__(self) -> None:
        self._seen: Counter[str] = Counter()

    def turn(self, name: str) -> str:
        self._seen[name] += 1
        return name if self._seen[name] == 1 else f"{name} #{self._seen[name]}"


def once(layer: Any) -> None:
    layer.train(0)
    layer.collect()


def repeated(layer: Any) -> None:
    for batch in (0, 1, 0):
        layer.train(batch)
        layer.collect()


def changing_shapes(layer: Any) -> None:
    for batch in (0, 2, 3, 1):
        layer.train(batch)
        layer.collect()


def accumulated(layer: Any) -> None:
    layer.train(0)
    layer.train(1)
    layer.collect()


def accumulated_over_shapes(layer: Any) -> None:
    for batch in (0, 2, 3):
        layer.train(batch)
    layer.collect()


def shared(layer: Any) -> None:
    layer.train(0, 1)  # two forward passes, then one backward
    layer.collect()


def new_weights(layer: Any) -> None:
    once(layer)
    for route in ("set_value", "set_state_dict", "in place"):
        layer.scale_weights(0.8, route)
        once(layer)


def optimiser_steps(layer: Any) -> None:
    for batch in (0, 1, 0):
        layer.train(batch)
        layer.descend()
    layer.infer(1)


def train_then_eval(layer: Any) -> None:
    layer.train(0)
    layer.descend()
    layer.infer(1)
    once(layer)


def save_then_load(layer: Any) -> None:
    layer.train(0)
    layer.descend()
    layer.reload()
    once(layer)


def copied(layer: Any) -> None:
    layer.become_a_copy()
    optimiser_steps(layer)


def streaming(layer: Any) -> None:
    layer.infer(0)
    layer.infer(1, from_last_state=True)


SEQUENCES: dict[str, Callable[[Any], None]] = {
    "once": once,
    "repeated": repeated,
    "changing shapes": changing_shapes,
    "new weights": new_weights,
    "accumulated": accumulated,
    "accumulated over shapes": accumulated_over_shapes,
    "shared": shared,
    "optimiser steps": optimiser_steps,
    "train then eval": train_then_eval,
    "save then load": save_then_load,
    "copied": copied,
    "streaming": streaming,
}
RATE = 0.02  # of `descend`
