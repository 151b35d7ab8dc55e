"""The program of a step's backward pass."""

from __future__ import annotations

import math
from collections import Counter
from typing import Sequence

from rnnbench_kernels._step import program as p
from rnnbench_kernels._step.program import HALF, MINUS_ONE, ZERO, Instruction, Program, View

_COMPARISONS = p.ABOVE, p.AT_LEAST, p.EQUAL
_SLOPES = {p.TANH: p.TANH_SLOPE, p.SIGMOID: p.SIGMOID_SLOPE, p.EXP: p.MUL}  # from the result


class Backward(Program):
    def __init__(
        self, buffers: Sequence[p.Buffer], code: Sequence[Instruction], states: Sequence[int]
    ) -> None:
        super().__init__(buffers)
        self._learning = {n for n, own in enumerate(buffers) if own.learns} | set(states)
        for own in code:
            if own.operator not in _COMPARISONS and any(map(self._learns, own.given)):
                self._learning.add(own.out.buffer)
        self._readers = Counter(view.buffer for own in code for view in own.given)
        self.gradient_of: dict[int, int] = {}  # buffers
        # A matrix's gradient is left to one product after the loop: of its input and this gradient.
        self.products: list[tuple[View, View, View]] = []
        self._unwritten = set(states)  # what they held has been read, and is to be replaced
        for own in reversed(code):
            outside = buffers[own.out.buffer].kind != p.LOCAL
            if own.out.buffer in (self._learning if outside else self.gradient_of):
                self._differentiate(own, self._gradient(own.out))
        for state in sorted(self._unwritten):
            self._clear(state)

    def _learns(self, view: View) -> bool:
        return view.live and view.buffer in self._learning

    def _gradient(self, view: View) -> View:
        if view.buffer not in self.gradient_of:
            self.gradient_of[view.buffer] = len(self.buffers)
            self.buffers.append(self.buffers[view.buffer])
            if self.buffers[-1].kind == p.LOCAL or (
                self.buffers[-1].kind == p.PADDED and self.buffers[-1].learns
            ):
                self._unwritten.add(view.buffer)
        return view._replace(buffer=self.gradient_of[view.buffer])

    def _clear(self, buffer: int) -> None:
        self.write(self._gradient(p.whole(buffer, (self.buffers[buffer].width,))), p.COPY, ZERO)

    def _covers(self, view: View) -> bool:
        return math.prod(view.shape) == self.buffers[view.buffer].width and not view.is_broadcast

    def _target(self, view: View) -> tuple[View, bool]:
        """Its gradient, and whether that holds something to add to."""
        gradient = self._gradient(view)
        if view.buffer in self._unwritten:
            self._unwritten.remove(view.buffer)
            if self._covers(view):
                return gradient, False
            self._clear(view.buffer)
        return gradient, True

    def _add(self, view: View, operator: int, *given: View) -> None:
        if self._learns(view):
            if view.is_broadcast and operator not in (p.COPY, p.MUL):  # only those two can sum
                operator, given = p.COPY, (self.compute(operator, *given),)
            gradient, adds = self._target(view)
            self.write(gradient, operator, *given, adds=adds)

    def _pass_on(self, view: View, d: View) -> None:
        """Where a whole value has no other reader, its gradient is the very same buffer."""
        local = self.buffers[view.buffer].kind == self.buffers[d.buffer].kind == p.LOCAL
        alike = view[1:4] == d[1:4] and self._covers(view) and self._covers(d)
        if local and alike and self._learns(view) and self._readers[view.buffer] == 1:
            self.gradient_of[view.buffer] = d.buffer
        else:
            self._add(view, p.COPY, d)

    def _multiplied(self, left: View, matrix: View, d: View) -> None:
        if self._learns(left):
            gradient, adds = self._target(left)
            self.code.append(Instruction(p.MATMUL, gradient, (d, matrix.arranged([1, 0])), adds))
        if self._learns(matrix):
            self.products.append((self._gradient(matrix), left, d))

    def _differentiate(self, instruction: Instruction, d: View) -> None:
        operator, y, (a, *others), _ = instruction
        if operator in (p.COPY, p.ADD):
            for view in (a, *others):
                self._pass_on(view, d)
        elif operator == p.MATMUL:
            self._multiplied(a, others[0], d)
        elif operator == p.SUB:
            self._pass_on(a, d)
            self._add(others[0], p.MUL, d, MINUS_ONE)
        elif operator == p.MUL:
            self._add(a, p.MUL, d, others[0])
            self._add(others[0], p.MUL, d, a)
        elif operator == p.DIV:
            share = self.compute(p.DIV, d, others[0])
            self._add(a, p.COPY, share)
            self._add(others[0], p.MUL, self.compute(p.MUL, share, y), MINUS_ONE)
        elif operator in _SLOPES:
            self._add(a, _SLOPES[operator], d, y)
        elif operator == p.LOG:
            self._add(a, p.DIV, d, a)
        elif operator == p.SQRT:
            self._add(a, p.MUL, self.compute(p.DIV, d, y), HALF)
        elif operator == p.SELECT:
            self._add(others[0], p.SELECT, a, d, ZERO)
            self._add(others[1], p.SELECT, a, ZERO, d)
        elif operator == p.LARGEST:
            self._add(a, p.MUL, self.compute(p.EQUAL, a, y), d)
