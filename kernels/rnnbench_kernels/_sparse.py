"""An embedding table whose backward pass costs as much as the rows that were looked up."""

from __future__ import annotations

from typing import Any

import paddle

from rnnbench_kernels import _gradients, _paddle
from rnnbench_kernels._checks import integers
from rnnbench_kernels._dynamic import choose
from rnnbench_kernels._optimisers import wrap_optimisers


class SparseEmbedding(paddle.nn.Embedding):  # type: ignore[misc]
    """`paddle.nn.Embedding`, with the same arguments. Its gradient reads as a dense one."""

    _lazy = False

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._take_over()

    def _take_over(self) -> None:
        # With `_sparse`, DataParallel would insist on a row-sparse gradient.
        self._lazy, self._sparse = getattr(self, "_sparse", False), False
        self._mark_weight()

    def _mark_weight(self) -> None:
        _gradients.wrap_readers()
        wrap_optimisers()
        _gradients.mark_as_table(_paddle.parameters_by_name(self).get("weight"), self._lazy)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._mark_weight()  # a parameter's copy has none of its marks

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if name == "weight" and "_lazy" in vars(self):
            self._mark_weight()

    def forward(self, x: Any = None, **alias: Any) -> Any:
        """As in Paddle, `input` is another name for `x`."""
        return _look_up(self, x, **alias)


@_paddle.opaque
def _look_up(table: SparseEmbedding, x: Any, input: Any = None) -> Any:
    weight = _paddle.parameters_by_name(table).get("weight")
    weight = table.weight if weight is None else weight  # under `weight_norm`
    ids, (padding, options) = input if x is None else x, _paddle.lookup_options(table)
    by_row = paddle.in_dynamic_mode() and _gradients.may_be_row_sparse(weight)
    if by_row and padding is None and not options and _paddle.can_check(ids):
        return _paddle.row_sparse_lookup(ids, weight)
    ids = integers("ids", ids, None, weight.shape[0] - 1)
    sparse = by_row and "scale_grad_by_freq" not in options
    # Paddle's own padding_idx lets a row-sparse gradient reach the padding row.
    rows = paddle.nn.functional.embedding(ids, weight, sparse=sparse, **options)
    return rows if padding is None else choose(ids != int(padding % weight.shape[0]), rows)
