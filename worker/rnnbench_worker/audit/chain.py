"""Works a step out again from the tape: one call at a time, joined by our own chain rule."""

from __future__ import annotations

from collections import defaultdict
from typing import Any, Iterator, NamedTuple, Sequence

import numpy as np
import paddle

from rnnbench_worker.audit import tape, tensors
from rnnbench_worker.audit.operation import filled
from rnnbench_worker.audit.tape import Leaf, Node, Output
from rnnbench_worker.audit.tensors import Gradient

_LOOKUPS = "embedding", "embedding_with_scaled_gradient"


class Link(NamedTuple):
    """One call's part in the backward pass."""

    node: Node
    values: list[Any]
    learning: list[bool]
    outputs: list[Any]
    cotangents: list[Any]  # None for an output that got none
    gradients: list[Any]


def _rows_looked_up(node: Node, values: list[Any], above: Any) -> Gradient:
    """A table's gradient, in NumPy, and at the cost of its rows."""
    assert node.operation
    ids, _, padding, *_ = filled(node.operation.template, values)[0]
    rows = ids.numpy().ravel().astype(np.int64)
    sums = above.numpy().reshape(len(rows), -1)
    if node.operation.function.__name__ != "embedding":
        _, slots, counts = np.unique(rows, return_inverse=True, return_counts=True)
        sums = sums / counts[slots, None].astype(sums.dtype)
    return Gradient(rows[rows != padding], sums[rows != padding])


class Chain:
    """With `nudge`, whatever is made from a weight is off by that share, as if by rounding."""

    def __init__(self, graph: tape.Graph, nudge: float = 0.0) -> None:
        self._graph = graph
        self._results: dict[Node, list[Any]] = {}
        self._sums: dict[Any, Any] = {}  # by Output, or by a leaf's id
        self._rows: dict[int, list[Gradient]] = defaultdict(list)
        self.unseen: list[Node] = []  # those that a gradient reached
        self.current: Node | None = None
        rng = np.random.default_rng(0)
        for node in graph.nodes:
            values, learning = self.operands(node)
            found = node.operation.forward(values, learning)[1] if node.operation else values
            found = [own.detach() if own._is_initialized() else own for own in found]
            if nudge and Leaf in map(type, node.inputs) and found[0].dtype in tensors.REALS:
                scale = 1 - nudge * abs(tensors.noise(found[0].shape, rng))
                found[0] = found[0] * tensors.like(scale, found[0])
            self._results[node] = found

    def value(self, source: Any) -> Any:
        if type(source) is Output:
            return self._results[source.node][source.number]
        return source.tensor if type(source) is Leaf else source

    def operands(self, node: Node) -> tuple[list[Any], list[bool]]:
        return list(map(self.value, node.inputs)), [type(s) in (Output, Leaf) for s in node.inputs]

    def _add(self, source: Any, gradient: Any) -> None:
        key = id(source.tensor) if type(source) is Leaf else source
        self._sums[key] = self._sums[key] + gradient if key in self._sums else gradient

    def backward(self, roots: Sequence[Any], cotangents: Sequence[Any]) -> Iterator[Link]:
        for root, above in zip(roots, cotangents):
            self._add(root, paddle.ones_like(self.value(root)) if above is None else above.detach())
        for node in reversed(self._graph.nodes):
            self.current, outputs = node, self._results.pop(node)
            above = [
                node.forced.get(n, self._sums.pop(Output(node, n), None))
                for n in range(len(outputs))
            ]
            if all(own is None for own in above):
                continue
            if not node.operation:
                self.unseen.append(node)
                continue
            values, learning = self.operands(node)
            if node.operation.function.__name__ in _LOOKUPS and type(node.inputs[1]) is Leaf:
                self._rows[id(values[1])].append(_rows_looked_up(node, values, above[0]))
                continue
            gradients = node.operation.backward(values, learning, above)
            for source, gradient in zip(node.inputs, gradients):
                if gradient is not None:
                    self._add(source, gradient)
            yield Link(node, values, learning, outputs, above, gradients)

    def reaches(self, leaf: Any) -> bool:
        return id(leaf) in self._sums or bool(self._rows[id(leaf)])

    def gradient(self, leaf: Any) -> list[Gradient]:
        """The terms of its sum."""
        dense = self._sums.get(id(leaf))
        return [*([] if dense is None else [Gradient(None, dense.numpy())]), *self._rows[id(leaf)]]
