"""An embedding whose gradient is a few rows, and the Adam that updates only those."""

from __future__ import annotations

import weakref
from typing import Any, Iterable

import paddle

from rnnbench_kernels._checks import integers, require_tensor
from rnnbench_kernels._dynamic import choose
from rnnbench_kernels._path import opaque, tuned_for

_STATE_VERSION = 1

# For each table that a SparseAdam looks after, the (ids, gradient) of its backward passes.
# Kept outside the layer, so that copies and pickles of a layer start unattached.
_gradients: weakref.WeakKeyDictionary[Any, _Gradients] = weakref.WeakKeyDictionary()


class _Gradients:
    def __init__(self, optimizer: SparseAdam) -> None:
        self.optimizer = weakref.ref(optimizer)
        self.parts: list[tuple[Any, Any]] = []


class SparseEmbedding(paddle.nn.Embedding):  # type: ignore[misc]
    """`paddle.nn.Embedding`, sparse under `SparseAdam`. Other optimisers get a dense gradient."""

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        weight_attr: Any = None,
    ) -> None:
        super().__init__(num_embeddings, embedding_dim, padding_idx, weight_attr=weight_attr)
        self.padding_row = -1 if padding_idx is None else padding_idx % num_embeddings

    def forward(self, x: Any) -> Any:
        return _look_up(self, x)


@opaque
def _look_up(table: SparseEmbedding, ids: Any) -> Any:
    weight = table.weight
    ids = integers("ids", ids, None, 0, weight.shape[0] - 1)
    kept = _gradients.get(table) if paddle.in_dynamic_mode() else None
    if kept and kept.optimizer() and paddle.is_grad_enabled() and not weight.stop_gradient:
        rows, flat = paddle.nn.functional.embedding(ids, weight.detach()), ids.flatten().clone()
        rows.stop_gradient = False
        rows.register_hook(
            lambda g: kept.parts.append((flat, g.reshape([-1, weight.shape[1]]).clone()))
        )
        rows = rows.clone()  # not a leaf, so that it can be changed in place
    else:
        rows = paddle.nn.functional.embedding(ids, weight)
    return rows if table.padding_row < 0 else choose(ids != table.padding_row, rows)


def _zero_moments(weight: Any) -> list[Any]:
    if not tuned_for(weight, "rows"):
        return [paddle.zeros_like(weight), paddle.zeros_like(weight)]
    from rnnbench_kernels._tuned import rows as tuned

    return tuned.zero_moments(weight)


class SparseAdam:
    """Lazy Adam: only rows that were looked up move, decay, or have their moments updated.

    `weight_decay` is added to the gradient (L2), or with `decoupled` taken off the row (AdamW).
    `learning_rate` is a number or one of Paddle's schedulers.
    """

    def __init__(
        self,
        embeddings: Iterable[SparseEmbedding],
        learning_rate: Any = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        weight_decay: float = 0.0,
        decoupled: bool = False,
    ) -> None:
        given = [embeddings] if isinstance(embeddings, SparseEmbedding) else list(embeddings)
        if not given or not all(isinstance(table, SparseEmbedding) for table in given):
            raise TypeError("SparseAdam takes SparseEmbedding layers, not their parameters")
        if not (0 <= beta1 < 1 and 0 <= beta2 < 1 and epsilon > 0 and weight_decay >= 0):
            raise ValueError("the betas must lie in [0, 1), epsilon above 0, weight_decay from 0")
        self._tables = list(dict.fromkeys(given))
        if len({id(table.weight) for table in self._tables}) < len(self._tables):
            raise ValueError("two tables share one weight: use one SparseEmbedding in both places")
        self._rate, self._betas, self._epsilon = learning_rate, (beta1, beta2), epsilon
        self._decay, self._decoupled = weight_decay, decoupled
        self._steps = [0] * len(self._tables)
        self._moments: dict[int, list[Any]] = {}
        for table in self._tables:
            _gradients[table] = _Gradients(self)

    def get_lr(self) -> float:
        return float(self._rate() if callable(self._rate) else self._rate)

    def set_lr(self, value: float) -> None:
        self._rate = value

    def clear_grad(self) -> None:
        for table in self._tables:
            _gradients[table].parts.clear()
            table.weight.clear_gradient(False)

    def _pending(self, table: SparseEmbedding) -> list[tuple[Any, Any]]:
        parts, dense = list(_gradients[table].parts), table.weight.grad
        if dense is not None:  # from a graph, or from another use of the weight
            rows = paddle.nonzero((dense != 0).any(axis=1)).flatten()
            parts += [(rows, paddle.gather(dense, rows))] if rows.shape[0] else []
        return parts

    def step(self) -> None:
        with paddle.no_grad():
            for table in self._tables:
                parts = self._pending(table)
                if parts:
                    self._update(table, *(paddle.concat(list(each)) for each in zip(*parts)))
                # Used up, since `Layer.clear_gradients` cannot reach them.
                _gradients[table].parts.clear()

    def _moments_of(self, index: int) -> list[Any]:
        weight = self._tables[index].weight
        if index not in self._moments:
            self._moments[index] = _zero_moments(weight)
        for moment in self._moments[index]:
            require_tensor("Adam's state", moment, weight.shape, like=weight)
        return self._moments[index]

    def _advance(self, table: SparseEmbedding) -> tuple[list[Any], tuple[float, ...]]:
        """Count a step; return the table with its moments, and the constants of the update."""
        index = self._tables.index(table)
        state = [table.weight, *self._moments_of(index)]
        self._steps[index] += 1
        (beta1, beta2), rate, step = self._betas, self.get_lr(), self._steps[index]
        l2, keep = (0.0, 1 - rate * self._decay) if self._decoupled else (self._decay, 1.0)
        corrections = (rate / (1 - beta1**step), 1 / (1 - beta2**step))
        return state, (beta1, beta2, *corrections, self._epsilon, l2, keep)

    def _update(self, table: SparseEmbedding, ids: Any, gradient: Any) -> None:
        integers("ids", ids, None, 0, table.weight.shape[0] - 1)
        require_tensor(
            "the gradient", gradient, [ids.shape[0], table.weight.shape[1]], table.weight
        )
        state, constants = self._advance(table)
        if tuned_for(table.weight, "rows"):
            from rnnbench_kernels._tuned import rows as tuned

            return tuned.adam_step(state, ids, gradient, table.padding_row, constants)
        beta1, beta2, rate, unbias, epsilon, l2, keep = constants
        rows, slot = paddle.unique(ids, return_inverse=True)
        old = [paddle.gather(tensor, rows) for tensor in state]
        g = paddle.scatter_nd_add(l2 * old[0], slot.unsqueeze(1), gradient)
        first, second = beta1 * old[1] + (1 - beta1) * g, beta2 * old[2] + (1 - beta2) * g * g
        moved = keep * old[0] - rate * first / (paddle.sqrt(unbias * second) + epsilon)
        for tensor, before, after in zip(state, old, (moved, first, second)):
            paddle.scatter_(tensor.detach(), rows, choose(rows != table.padding_row, after, before))
        return None

    def state_dict(self) -> dict[str, Any]:
        """For `paddle.save`. Tables are numbered in the order they were given."""
        state: dict[str, Any] = {"version": _STATE_VERSION}
        for index, step in enumerate(self._steps):
            first, second = self._moments_of(index)
            state.update(
                {f"{index}.step": step, f"{index}.moment1": first, f"{index}.moment2": second}
            )
        if hasattr(self._rate, "state_dict"):
            state["scheduler"] = self._rate.state_dict()
        return state

    def set_state_dict(self, state: dict[str, Any]) -> None:
        if state.get("version") != _STATE_VERSION:
            raise ValueError(f"this is no SparseAdam state of version {_STATE_VERSION}")
        if sum(key.endswith(".step") for key in state) != len(self._tables):
            raise ValueError(f"this state is not for {len(self._tables)} tables")
        moments = {}
        for index, table in enumerate(self._tables):
            saved = (state[f"{index}.moment{n}"] for n in (1, 2))
            moments[index] = [
                paddle.to_tensor(each, place=table.weight.place).clone() for each in saved
            ]
            for moment in moments[index]:
                require_tensor(
                    f"the state of table {index}", moment, table.weight.shape, table.weight
                )
        self._moments = moments
        self._steps = [int(state[f"{index}.step"]) for index in moments]
        if "scheduler" in state and hasattr(self._rate, "set_state_dict"):
            self._rate.set_state_dict(state["scheduler"])
