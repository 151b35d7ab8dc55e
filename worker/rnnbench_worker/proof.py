"""Whether a framework can compute on the card at all.

Paddle without code for a card only warns, and returns zeros. Those must not become verdicts.
"""

from __future__ import annotations

import importlib
from typing import Any, Callable, Iterator

import numpy as np

from rnnbench_workloads import paddle_api
from rnnbench_workloads.runners.graph import Graph

_A = np.array([[1, 2], [3, 4]], np.float32)
_SEQUENCES = np.ones((3, 2, 2), np.float32)


def _in_a_graph(compute: Callable[[Graph], Any]) -> Any:
    inputs = {"a": _A, "x": _SEQUENCES, "h0": _SEQUENCES[:1]}
    graph = Graph(inputs, train=False, legacy=not paddle_api.find("to_tensor"))
    with graph.building():
        graph.fetch(result=compute(graph))
    return graph.run()["result"]


def on_paddle() -> Iterator[Any]:
    """In graphs, which every release has."""
    maths = paddle_api.modern() if paddle_api.find("to_tensor") else paddle_api.fluid().layers

    def lstm(graph: Graph) -> Any:
        x, h0 = graph.data("x"), graph.data("h0")
        if hasattr(maths, "lstm"):
            return maths.lstm(x, h0, h0, 3, 2, 1, is_test=True)[0]
        return maths.nn.LSTM(2, 2, time_major=True)(x, (h0, h0))[0]

    def with_itself(operation: Any) -> Any:
        return _in_a_graph(lambda graph: operation(*[graph.data("a")] * 2))

    yield with_itself(lambda a, b: a + b)
    yield with_itself(maths.matmul)
    yield _in_a_graph(lstm)


def on_torch() -> Iterator[Any]:
    peer = importlib.import_module("rnnbench_workloads.runners.peer")  # only PyTorch's worker can
    torch, array, tensor = peer.torch, peer.array, peer.tensor
    yield array(tensor(_A) + tensor(_A))
    yield array(tensor(_A) @ tensor(_A))
    yield array(torch.nn.LSTM(2, 2).to(peer.DEVICE)(tensor(_SEQUENCES))[0])


def problem(results: Iterator[Any]) -> str:
    """Empty if all three are sound. Whether the LSTM is exactly right is for the cases to say."""
    tasks: dict[str, Callable[[Any], Any]] = {
        "add two matrices": lambda got: np.array_equal(got, _A + _A),
        "multiply two matrices": lambda got: np.array_equal(got, _A @ _A),
        "run a tiny LSTM": lambda got: got.any() and (abs(got) <= 1).all(),
    }
    for task, is_sound in tasks.items():
        try:
            got = next(results)
        except Exception as error:
            return f"it cannot {task} on the card: {' '.join(str(error).split())[-300:]}"
        if not is_sound(got):
            return f"it cannot {task} on the card, and gives {np.ravel(got)[:4].tolist()}"
    return ""
