"""Bayesian personalised ranking: the loss, and a whole training step."""

from __future__ import annotations

from typing import Any

import paddle

from rnnbench_kernels._adam import SparseAdam
from rnnbench_kernels._checks import column, integers, require_tensor, type_name
from rnnbench_kernels._dynamic import choose
from rnnbench_kernels._gradients import may_be_row_sparse
from rnnbench_kernels._paddle import is_plain, lookup_options, opaque, parameters_by_name
from rnnbench_kernels._path import took, tuned, tuned_for
from rnnbench_kernels._sparse import SparseEmbedding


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
    bare = all(
        is_plain(own, SparseEmbedding) and lookup_options(own) == (None, {}) for own in tables
    )
    if optimizer is None and bare:
        table, other = (parameters_by_name(own).get("weight") for own in tables)
        if table is not None and tuned_for(table):
            scored = tuned("scoring").quick_scores(table, other, user_ids, item_ids)
            if scored:
                return scored  # type: ignore[no-any-return]
    ours = isinstance(optimizer, SparseAdam)
    trained = [optimizer._of(own.weight) for own in tables] if optimizer and ours else []
    if optimizer is not None and not (trained and all(trained)):
        raise ValueError("optimizer must be a SparseAdam that was given both tables")
    if optimizer is not None and paddle.distributed.get_world_size() > 1:
        raise RuntimeError(
            "bpr_step cannot share its gradients with other ranks: "
            "compute bpr_loss inside the model that DataParallel wraps, and step as usual"
        )
    user_table, item_table = users.weight, items.weight
    require_tensor("the item table", item_table, [-1, user_table.shape[1]], user_table)
    item_ids = integers("item_ids", item_ids, [-1, -1], item_table.shape[0] - 1)
    count, columns = item_ids.shape
    if count < 1 or columns < 2:
        raise ValueError(f"item_ids is {count} by {columns}: it needs a row, and a negative in it")
    user_ids = column("user_ids", user_ids, count, user_table.shape[0] - 1)
    if weights is None:
        weights = paddle.full([count, 1], 1 / count, user_table.dtype)
    require_tensor("weights", weights, [count, 1], like=user_table)

    plain = bare and user_table is not item_table
    if optimizer is not None:
        free = all(may_be_row_sparse(w) and not w.stop_gradient for w in (user_table, item_table))
        plain = plain and free and optimizer._can_be_fused()
    if plain and tuned_for(user_table):
        updates = [optimizer._advance(own) for own in trained if own] if optimizer else []
        fused = tuned("rows").bpr_step
        return fused(user_table, item_table, user_ids, item_ids, weights, updates)  # type: ignore[no-any-return]

    if not plain:
        took("ops (a shared, padded, hooked or frozen table, clipping, or earlier gradients)")
    with paddle.set_grad_enabled(optimizer is not None):
        scores = (users(user_ids) * items(item_ids)).sum(2)
        loss = bpr_loss(scores, paddle.zeros([count, 1], "int64"))
        if optimizer is not None:
            (loss * weights.detach()).sum().backward()
            optimizer.step()
            optimizer.clear_grad()
    return scores.detach(), loss.detach()
