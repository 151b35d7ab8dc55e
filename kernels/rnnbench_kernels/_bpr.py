"""Bayesian personalised ranking: the loss, and a whole training step."""

from __future__ import annotations

import functools
from typing import Any, Callable

import paddle

from rnnbench_kernels._checks import column, integers, require_tensor, type_name
from rnnbench_kernels._dynamic import choose
from rnnbench_kernels._path import opaque, took, tuned_for
from rnnbench_kernels._sparse import SparseAdam, SparseEmbedding


@opaque
def bpr_loss(input: Any, label: Any) -> Any:
    """Per row, the mean of softplus(score - labelled score) over the other columns: (N, 1)."""
    require_tensor("input", input, [-1, -1])
    count, columns = input.shape
    if columns < 2 or "float" not in type_name(input):
        raise ValueError(
            "input must hold floating-point scores in a known number of columns, from 2"
        )
    label = column("label", label, count, columns - 1)
    own = label == paddle.arange(columns, dtype="int64")
    gaps = choose(~own, input - choose(own, input).sum(1, keepdim=True))
    # Written out, as Paddle's softplus cuts its tails off. Neither exponent is ever positive.
    above = gaps > 0
    softplus = choose(above, gaps) + paddle.log1p(paddle.exp(choose(above, -gaps, gaps)))
    return choose(~own, softplus).sum(1, keepdim=True) / (columns - 1)


@functools.lru_cache(maxsize=None)
def _scoring() -> Callable[..., tuple[Any, Any] | None]:
    from rnnbench_kernels._tuned.scoring import quick_scores

    return quick_scores


@opaque
def bpr_step(
    users: SparseEmbedding,
    items: SparseEmbedding,
    user_ids: Any,
    item_ids: Any,
    optimizer: SparseAdam | None = None,
    weights: Any = None,
) -> tuple[Any, Any]:
    """Score each user against `item_ids`, (N, C) with the positive first; return scores and loss.

    With an optimiser, also take one step on `sum(weights * loss)`, by default the mean loss, and
    clear the gradients. The results carry no gradient. Without one, `weights` are not used.
    """
    tables = (users, items)
    if not (isinstance(users, SparseEmbedding) and isinstance(items, SparseEmbedding)):
        raise TypeError("users and items must be SparseEmbedding layers")
    if optimizer is None and max(users.padding_row, items.padding_row) < 0:
        table = users._parameters.get("weight")  # far quicker than `users.weight`
        if table is not None and tuned_for(table, "rows"):
            scored = _scoring()(table, items._parameters.get("weight"), user_ids, item_ids)
            if scored:
                return scored
    if optimizer is not None and not all(t in getattr(optimizer, "_tables", ()) for t in tables):
        raise ValueError("optimizer must be a SparseAdam that was given both tables")
    user_table, item_table = users.weight, items.weight
    require_tensor("the item table", item_table, [-1, user_table.shape[1]], user_table)
    item_ids = integers("item_ids", item_ids, [-1, -1], 0, item_table.shape[0] - 1)
    count, columns = item_ids.shape
    if count < 1 or columns < 2:
        raise ValueError(f"item_ids is {count} by {columns}: it needs a row, and a negative in it")
    user_ids = column("user_ids", user_ids, count, user_table.shape[0] - 1)
    if weights is None:
        weights = paddle.full([count, 1], 1 / count, user_table.dtype)
    require_tensor("weights", weights, [count, 1], like=user_table)

    plain = users is not items and all(t.padding_row < 0 for t in tables)
    if optimizer is not None:
        plain = plain and not (user_table.stop_gradient or item_table.stop_gradient)
        plain = plain and not any(map(optimizer._pending, optimizer._tables))
    if plain and tuned_for(user_table, "rows"):
        from rnnbench_kernels._tuned import rows as tuned

        updates = [] if optimizer is None else [optimizer._advance(table) for table in tables]
        return tuned.bpr_step(user_table, item_table, user_ids, item_ids, weights, updates)

    if not plain:
        took("ops (a shared, padded or frozen table, or earlier gradients)")
    with paddle.set_grad_enabled(optimizer is not None):
        scores = (users(user_ids) * items(item_ids)).sum(2)
        loss = bpr_loss(scores, paddle.zeros([count, 1], "int64"))
        if optimizer is not None:
            (loss * weights.detach()).sum().backward()
            optimizer.step()
            optimizer.clear_grad()
    return scores.detach(), loss.detach()
