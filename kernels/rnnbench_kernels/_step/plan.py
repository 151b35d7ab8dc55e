"""Lays a step's programs out in memory, as the tables that `_jit.machine` runs."""

from __future__ import annotations

import functools
import math
from collections import defaultdict
from typing import Any, Iterable, Sequence

import numpy as np

from rnnbench_kernels._step import program as p
from rnnbench_kernels._step.gradients import Backward
from rnnbench_kernels._step.program import Buffer, Instruction, Untraceable, View

AXES, OPERANDS = 4, 4  # of an instruction. The last axis is worked on in vectors
_LINE = 16  # numbers to a cache line, or to two


def _needed(code: Sequence[Instruction], wanted: Iterable[int]) -> list[Instruction]:
    kept, read = [], set(wanted)
    for own in reversed(code):
        if own.out.buffer in read:
            kept.append(own)
            read.update(view.buffer for view in own.given)
    return kept[::-1]


def _loops(operator: int, views: Sequence[View]) -> list[tuple[int, ...]]:
    """For each axis, its size and then each view's stride. The last one suits vectors."""
    axes: list[tuple[int, ...]] = []
    for size, *strides in zip(views[0].shape, *(view.strides for view in views)):
        if axes and [stride * size for stride in strides] == list(axes[-1][1:]):
            size *= axes.pop()[0]
        axes += [(size, *strides)] if size > 1 else []

    def suits(axis: tuple[int, ...]) -> bool:
        summing = operator != p.LARGEST and 1 in axis[2:]
        return set(axis[1:]) <= {0, 1} and bool(axis[1] or summing)

    single = (1, *[1] * len(views))
    last = max(filter(suits, axes), default=single)
    if last in axes:
        axes.remove(last)
    if len(axes) >= AXES:
        raise Untraceable("it has a tensor with too many axes")
    return [*[single] * (AXES - 1 - len(axes)), *axes, last]


class Plan:
    """`states` and `outputs` are buffers. Room is counted in numbers for each row."""

    def __init__(
        self,
        buffers: Sequence[Buffer],
        code: Sequence[Instruction],
        states: Sequence[int],
        outputs: Sequence[int],
        training: bool,
    ) -> None:
        forward, backward = _needed(code, [*states, *outputs]), []
        self.gradient_of: dict[int, int] = {}
        self.products: list[tuple[View, View, View]] = []
        taped = set()
        if training:
            made = Backward(buffers, forward, states)
            self.gradient_of, self.products = made.gradient_of, made.products
            taped = {view.buffer for _, *factors in made.products for view in factors}
            outside = (n for n, own in enumerate(made.buffers) if own.kind != p.LOCAL)
            backward = _needed(made.code, [*outside, *taped])
            taped |= {v.buffer for own in backward for v in own.given if v.buffer < len(buffers)}
            buffers = made.buffers
        self.kinds = np.array(
            [
                p.TAPE if own.kind == p.LOCAL and n in taped else own.kind
                for n, own in enumerate(buffers)
            ]
        )
        self.read_backwards = sorted(taped)
        self.strides = np.array([own.width for own in buffers])
        inside = self.kinds >= p.LOCAL
        # An odd number of cache lines keeps a column from landing in one set of the cache.
        self.strides[inside] = (-(-self.strides[inside] // _LINE) | 1) * _LINE
        for _, _, d in self.products:
            if len(d.shape) > 1:  # the product after the loop needs evenly spaced rows
                self.strides[d.buffer] = buffers[d.buffer].width
        self.places = np.zeros(len(buffers), np.int64)  # in the room of its kind
        self.tape_room = self._lay_out_tape()
        self.local_room = max(self._lay_out_locals(forward), self._lay_out_locals(backward))
        self.matrices: list[list[View]] = [[], []]  # that each pass needs packed
        self.forward, self.backward = map(self._table, (forward, backward), self.matrices)
        sizes = self.forward[:, 0]
        products = np.concatenate([sizes, self.backward[:, 0]])
        self.most_rows = int(products[products[:, 0] == p.MATMUL, 2].max(initial=1))  # of a token
        # Any other instruction takes as long for a number as a product does for 16 operations.
        work = np.where(
            sizes[:, 0] == p.MATMUL, 2 * sizes[:, 2:5].prod(1), 16 * sizes[:, 2:].prod(1)
        )
        self.flops = int(work.sum())  # for a token

    def _lay_out_tape(self) -> int:
        taped = self.kinds == p.TAPE
        sizes = -(-self.strides[taped] // _LINE) * _LINE
        self.places[taped] = np.cumsum(sizes) - sizes
        return int(sizes.sum())

    def _lay_out_locals(self, code: Sequence[Instruction]) -> int:
        """A value takes the room of one that is no longer read, which is still in the cache."""
        uses = [
            {v.buffer for v in (own.out, *own.given) if self.kinds[v.buffer] == p.LOCAL}
            for own in code
        ]
        last = {buffer: at for at, used in enumerate(uses) for buffer in used}
        free: dict[int, list[int]] = defaultdict(list)
        placed: set[int] = set()
        room = 0
        for at, used in enumerate(uses):
            for buffer in sorted(used - placed):
                placed.add(buffer)
                if spare := free[self.strides[buffer]]:
                    self.places[buffer] = spare.pop()
                else:
                    self.places[buffer], room = room, room + int(self.strides[buffer])
            for buffer in (buffer for buffer in used if last[buffer] == at):
                free[self.strides[buffer]].append(self.places[buffer])
        return room

    def _table(self, code: Sequence[Instruction], matrices: list[View]) -> Any:
        """For each instruction: a row of its operator and sizes, and a row for each view."""
        table = np.zeros((len(code), 1 + OPERANDS, 2 + AXES), np.int64)
        for rows, (operator, out, given, adds) in zip(table, code):
            views = [out, out, *given] if operator == p.LARGEST else [out, *given]
            rows[0, :2] = operator, adds
            if operator == p.MATMUL:
                matrices += [] if given[1] in matrices else [given[1]]
                rows[0, 2:] = math.prod(out.shape[:-1]), *given[1].shape, matrices.index(given[1])
            else:
                rows[: 1 + len(views), 2:] = np.transpose(_loops(operator, views))
            rows[1 : 1 + len(views), :2] = [view[:2] for view in views]
        return table


plan_of = functools.lru_cache(maxsize=256)(Plan)
