"""A recurrent layer's names for the weights of its cells, such as `weight_hh_l0_reverse`."""

from __future__ import annotations

import copy
from typing import Any, NamedTuple

import paddle

from rnnbench_kernels._paddle import parameters_by_name, parts_by_name

ROLES = ("weight_ih", "weight_hh", "bias_ih", "bias_hh", "weight_ho")


class Place(NamedTuple):
    depth: int
    direction: int
    role: str

    @property
    def name(self) -> str:
        return f"{self.role}_l{self.depth}" + "_reverse" * self.direction


def cells(layer: Any, depth: int) -> list[Any]:
    """By direction."""
    return list(parts_by_name(layer[depth]).values())


def _places(layer: Any) -> list[Place]:
    return [
        Place(depth, direction, role)
        for depth in range(layer.num_layers)
        for direction, cell in enumerate(cells(layer, depth))
        for role in ROLES
        if getattr(cell, role, None) is not None
    ]


def paddles_names(layer: Any) -> dict[str, Place]:
    """Paddle deals its names out in turn, so they slip at each weight that it has no name for."""
    places = _places(layer)
    named = [place.name for place in places if hasattr(layer, place.name)]
    return dict(zip(named, places))


class Aliased:
    """Each weight is registered twice, on its cell and on the layer. This keeps the two as one."""

    _aliases: dict[str, Place]
    _saved_as: dict[str, str]  # Paddle's name for a weight, and ours, if any of them differ

    def _link_names(self: Any) -> None:
        given, own = paddles_names(self), parameters_by_name(self)
        self._aliases = {place.name: place for place in _places(self)}
        slipped = list(given) != list(self._aliases)
        self._saved_as = {name: place.name for name, place in given.items() if slipped}
        for name, place in self._aliases.items():
            weight = parameters_by_name(self._cell(place)).get(place.role)
            if weight is not None and (name in own or name not in given):
                own.pop(name, None)  # so that they stay in the cells' order
                own[name] = weight

    def _cell(self, place: Place) -> Any:
        return cells(self, place.depth)[place.direction]

    def _place_of(self, name: str) -> Place | None:
        """None also once the weight is computed from others, by `weight_norm` for one."""
        place: Place | None = vars(self).get("_aliases", {}).get(name)
        return place if place and name in parameters_by_name(self) else None

    def __getattr__(self: Any, name: str) -> Any:
        place = self._place_of(name)
        if place and place.role in parameters_by_name(self._cell(place)):
            return getattr(self._cell(place), place.role)
        return paddle.nn.Layer.__getattr__(self, name)

    def __setattr__(self: Any, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if place := self._place_of(name):
            setattr(self._cell(place), place.role, value)

    def _state_dict_impl(self: Any, *arguments: Any, **options: Any) -> Any:
        """A checkpoint has Paddle's names, slipped or not, so that it loads both ways."""
        layer, own = self, parameters_by_name(self)
        if vars(self).get("_saved_as"):
            saved = {theirs: own[ours] for theirs, ours in self._saved_as.items() if ours in own}
            saved.update((name, own[name]) for name in own if name not in self._aliases)
            layer = copy.copy(self)
            vars(layer)["_parameters"] = saved
        return paddle.nn.Layer._state_dict_impl(layer, *arguments, **options)
