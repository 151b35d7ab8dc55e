from __future__ import annotations

from typing import Any

import numpy as np

from rnnbench_workloads import paddle_api
from rnnbench_workloads.declare import Arrays, Fault, Remedy, on_kernels, upstream
from rnnbench_workloads.modes.graph import FluidGraph, Graph
from rnnbench_workloads.modes.helpers import differentiate, tensors
from rnnbench_workloads.paddle_api import fixed, paddle
from rnnbench_workloads.reference.arrays import finite_differences, random_inputs

BATCH, STEPS, WIDTH = 3, 5, 10
# `x` and `out` hold one sequence after another, as a LoD tensor does.
INPUTS = random_inputs(
    0.3,
    x=(BATCH * STEPS, WIDTH),
    memory=(BATCH, WIDTH),
    w=(WIDTH, WIDTH),
    u=(WIDTH, WIDTH),
    d_out=(BATCH * STEPS, WIDTH),
)


def cell(matmul: Any, x: Any, memory: Any, v: Arrays, control: bool) -> tuple[Any, Any]:
    out = matmul(x, v["w"]) + matmul(memory, v["u"])
    return out, out if control else memory * out


def loop(library: Any, v: Arrays, control: bool) -> Arrays:
    x, memory, outs = library.reshape(v["x"], [BATCH, STEPS, WIDTH]), v["memory"], []
    for t in range(STEPS):
        out, memory = cell(library.matmul, x[:, t], memory, v, control)
        outs.append(out)
    return {"out": library.reshape(library.stack(outs, 1), [-1, WIDTH])}


def expected(control: bool) -> Arrays:
    return finite_differences(lambda v: loop(np, v, control), INPUTS, ["w", "u"])


def emit_output(rnn: Any, out: Any, next_memory: Any) -> None:
    rnn.output(out)


def in_fluid(control: bool, emit: Any = emit_output) -> Arrays:
    layers, graph = paddle.fluid.layers, FluidGraph(INPUTS)
    with graph.building():
        x = graph.sequences("x", [STEPS] * BATCH)
        first, weights = graph.leaf("memory", free=0), {k: graph.parameter(k) for k in "wu"}
        rnn = layers.DynamicRNN()
        with rnn.block():
            x_t, memory = rnn.step_input(x), rnn.memory(init=first, need_reorder=True)
            out, next_memory = cell(layers.mul, x_t, memory, weights, control)
            rnn.update_memory(memory, next_memory)
            emit(rnn, out, next_memory)
        outputs = rnn()
        if isinstance(outputs, list):
            outputs = outputs[0] + 0 * outputs[1]
        graph.differentiate(out=outputs)
    return graph.run()


def in_static(control: bool) -> Arrays:
    graph, arrays = Graph(INPUTS), paddle_api.tensor_arrays()
    with graph.building():
        x = paddle.reshape(graph.leaf("x"), [BATCH, STEPS, WIDTH])
        weights = {name: graph.parameter(name) for name in "wu"}
        memories = arrays.array_write(graph.leaf("memory"), paddle.zeros([1], "int64"))
        outs = arrays.create_array("float32")

        def step(t: Any) -> list[Any]:
            x_t = paddle.gather(paddle.transpose(x, [1, 0, 2]), t)[0]
            out, memory = cell(paddle.matmul, x_t, arrays.array_read(memories, t), weights, control)
            arrays.array_write(out, t, outs)
            arrays.array_write(memory, t + 1, memories)
            return [t + 1]

        paddle.static.nn.while_loop(lambda t: t < STEPS, step, [paddle.zeros([1], "int64")])
        out = paddle.transpose(arrays.stack(outs), [1, 0, 2])
        graph.differentiate(out=paddle.reshape(out, [-1, WIDTH]))
    return graph.run()


def in_eager(control: bool) -> Arrays:
    v = tensors(INPUTS, "x", "memory", "w", "u")
    return differentiate(loop(paddle, v, control), v, INPUTS)


def in_fixed(control: bool) -> Arrays:
    v = tensors(INPUTS, "x", "memory", "w", "u")
    x = v["x"].reshape([BATCH, STEPS, WIDTH])
    out, _ = fixed.dynamic_rnn(
        lambda x_t, m: cell(paddle.matmul, x_t, m, v, control), x, v["memory"]
    )
    return differentiate({"out": out.reshape([-1, WIDTH])}, v, INPUTS)


def emit_memory_too(rnn: Any, out: Any, next_memory: Any) -> None:
    rnn.output(out, next_memory)  # then: outs, memories = rnn(); outs = outs + 0 * memories


def unrolled(step: Any, x: Any, memory: Any) -> Any:
    """`x` is batch-major, and padded to a fixed length."""
    import paddle

    outs = []
    for x_t in paddle.unstack(x, 1):
        out, memory = step(x_t, memory)
        outs.append(out)
    return paddle.stack(outs, 1)


def graph_with_loop(run: Any) -> Arrays:
    graph = Graph(INPUTS)
    with graph.building():
        x = paddle.reshape(graph.leaf("x"), [BATCH, STEPS, WIDTH])
        v = {name: graph.parameter(name) for name in "wu"}
        out = run(lambda x_t, m: cell(paddle.matmul, x_t, m, v, False), x, graph.leaf("memory"))
        graph.differentiate(out=paddle.reshape(out, [-1, WIDTH]))
    return graph.run()


FAULT = Fault(
    name="output_dependent_memory",
    hits="A DynamicRNN or while_loop whose memory is computed from its output",
    harm="the gradients miss the path through the memory",
    explains=["dynamic_rnn/fluid/train"],
    guards="A loop whose next memory is computed from the emitted output has right gradients.",
    symptom="The loss is right, and the weights' gradients lack the path through the memory.",
    remedy="In a DynamicRNN, also emit the new memory, and let it reach the loss. In place of a "
    "while_loop, unroll the loop.",
    control="the output itself as the next memory",
    reports=upstream(21891),
    expected=expected,
    implementations={
        "fluid": in_fluid,
        "static": in_static,
        "eager": in_eager,
        "fixed": on_kernels(in_fixed),
    },
    remedies={
        "fluid": Remedy(emit_memory_too, lambda code: in_fluid(False, code)),
        "static": Remedy(unrolled, graph_with_loop),
    },
)
