from __future__ import annotations

from rnnbench_workloads import paddle_api
from rnnbench_workloads.declare import Arrays, Model
from rnnbench_workloads.runners.lod import LodGraph


def build(inputs: Arrays, train: bool) -> Model:
    layers = paddle_api.fluid().layers
    graph = LodGraph(inputs, train, sequences=("x", "d_out", "out", "grad x"))
    graph.path = "DynamicRNN"
    with graph.building():
        x = graph.leaf("x", free=0, lengths=graph.lengths)
        first_memory = graph.leaf("memory", free=0)
        w, u, b = (graph.parameter(name) for name in "wub")

        rnn = layers.DynamicRNN()
        with rnn.block():
            x_t = rnn.step_input(x)
            memory = rnn.memory(init=first_memory, need_reorder=True)
            out = layers.elementwise_add(layers.mul(x_t, w) + layers.mul(memory, u), b)
            rnn.update_memory(memory, memory * out)
            # Emitting the new memory instead would hide the fault that this workload is for.
            rnn.output(out, memory)
        outs, memories = rnn()
        final = layers.sequence_last_step(memories) * layers.sequence_last_step(outs)
        graph.differentiate(out=outs, final=final)
    return graph
