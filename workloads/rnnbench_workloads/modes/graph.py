"""Builds and runs a small static graph. Repro scripts carry the methods that they use."""

from __future__ import annotations

import contextlib
import os
from typing import Any, Iterator, Mapping, Sequence

import numpy as np

from rnnbench_workloads.declare import Arrays
from rnnbench_workloads.paddle_api import paddle


class Graph:
    """`inputs["d_NAME"]` is the cotangent of the output NAME. `open_axes` are sized at run time."""

    def __init__(
        self, inputs: Arrays, open_axes: Mapping[str, Sequence[int]] | None = None
    ) -> None:
        self.inputs, self.open_axes = dict(inputs), open_axes or {}
        self.start()
        self.main, self.startup, self.scope = (
            self.api.Program(),
            self.api.Program(),
            self.api.Scope(),
        )
        self.feeds: Arrays = {}
        self.parameters: Arrays = {}
        self.wrt: Arrays = {}
        self.fetches: Arrays = {}

    def start(self) -> None:
        paddle.enable_static()
        self.api, self.total, self.executor = paddle.static, paddle.sum, paddle.static.Executor()
        self.create, self.backward = paddle.create_parameter, paddle.static.append_backward

    @contextlib.contextmanager
    def building(self) -> Iterator[None]:
        with self.api.program_guard(self.main, self.startup):
            yield
        self.executor.run(self.startup, scope=self.scope)
        for name in self.parameters:
            self.stored(self.parameters[name]).set(self.inputs[name], self.executor.place)

    def stored(self, variable: Any) -> Any:
        return self.scope.find_var(variable.name).get_tensor()

    def data(self, name: str, free: int | None = None) -> Any:
        array = self.feeds[name] = self.inputs[name]
        axes = self.open_axes.get(name, [free])
        shape = [-1 if axis in axes else size for axis, size in enumerate(array.shape)]
        return self.api.data(name, shape, array.dtype.name)

    def leaf(self, name: str, free: int | None = None) -> Any:
        self.wrt[name] = self.data(name, free)
        self.wrt[name].stop_gradient = False
        return self.wrt[name]

    def parameter(self, name: str, variable: Any = None) -> Any:
        if variable is None:
            variable = self.create(list(self.inputs[name].shape), "float32")
        self.wrt[name] = self.parameters[name] = variable
        return variable

    def loss(self, outputs: Arrays) -> Any:
        used = [name for name in outputs if "d_" + name in self.inputs]
        terms = [self.total(outputs[name] * self.data("d_" + name, 0)) for name in used]
        return sum(terms[1:], terms[0])

    def differentiate(self, **outputs: Any) -> None:
        loss = self.loss(outputs)
        if hasattr(loss.block, "has_var"):  # a program of before 3.0
            self.backward(loss)
            found = [loss.block.vars.get(own.name + "@GRAD") for own in self.wrt.values()]
        else:
            found = self.api.gradients([loss], list(self.wrt.values()))
        self.fetches.update(outputs)
        self.fetches.update({"grad " + k: g for k, g in zip(self.wrt, found) if g is not None})

    def run(self, **batch: Any) -> Arrays:
        feed = {name: batch.get(name, array) for name, array in self.feeds.items()}
        with self.api.scope_guard(self.scope):
            found = self.executor.run(
                self.main,
                feed,
                [*self.fetches.values()],
                return_numpy=False,
                use_program_cache=True,
            )
        return {name: np.array(tensor) for name, tensor in zip(self.fetches, found)}


class FluidGraph(Graph):
    def start(self) -> None:
        fluid = self.api = paddle.fluid
        getattr(paddle, "enable_static", int)()
        self.total, self.create = fluid.layers.reduce_sum, fluid.layers.create_parameter
        self.backward, on_gpu = (
            fluid.backward.append_backward,
            os.getenv("RNNBENCH_DEVICE") == "gpu",
        )
        self.executor = fluid.Executor(fluid.CUDAPlace(0) if on_gpu else fluid.CPUPlace())

    def sequences(self, name: str, lengths: list[int]) -> Any:
        """A leaf that holds one sequence after another."""
        array = self.inputs[name]
        self.feeds[name] = self.api.create_lod_tensor(array, [lengths], self.executor.place)
        self.wrt[name] = self.api.data(name, [-1, *array.shape[1:]], array.dtype.name, lod_level=1)
        self.wrt[name].stop_gradient = False
        return self.wrt[name]
