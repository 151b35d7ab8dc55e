"""What surrounds a recurrent layer: picking steps, windows, masks, and writes in place."""

from __future__ import annotations

from rnnbench_workloads.models.snippet import Snippet

_F = "paddle.nn.functional."
_ROWS = "paddle.arange(x.shape[0])"
_LAST = "x[np.arange(len(x)), lengths - 1]"


def _write(line: str, start: str = "x.clone()", result: str = "z") -> Snippet:
    """A static graph has functions of its own for this, which return a new tensor."""
    return Snippet(f"z = {start}\n{line}\nreturn {result}", modes=("eager", "to_static"))


SNIPPETS = {
    "last step": Snippet("x[:, -1]"),
    "every other step": Snippet("x[:, 1::2]"),
    "steps backwards": Snippet("x[:, ::-1]"),
    "ellipsis and new axis": Snippet("x[..., None, 1:3]"),
    "slice to a length": Snippet("x[0, : lengths[0]]"),
    "list of sequences": Snippet("x[[2, 0, 2]]"),
    "list of steps": Snippet("x[:, [0, 3]]"),
    "tensor of steps": Snippet("x[:, ids]"),
    "steps from the end": Snippet("x[:, -1 - ids]"),
    "last real step": Snippet(f"x[{_ROWS}, lengths - 1]"),
    "sequences, backwards": Snippet("x[ids // 2, ::-1]"),
    "mask": Snippet("x[keep]"),
    "gather": Snippet("paddle.gather(x, ids, 1)", "x[:, ids]"),
    "gather_nd": Snippet(f"paddle.gather_nd(x, paddle.stack([{_ROWS}, lengths - 1], 1))", _LAST),
    "index_select": Snippet("paddle.index_select(x, ids, 1)", "x[:, ids]"),
    "index_sample": Snippet(
        "paddle.index_sample(x[:, :, 0], lengths.unsqueeze(1) - 1)", _LAST + "[:, :1]"
    ),
    "take_along_axis": Snippet(
        "paddle.take_along_axis(x, (lengths - 1).reshape([-1, 1, 1]), 1)", _LAST + "[:, None]"
    ),
    "masked_select": Snippet("paddle.masked_select(x[:, :, 0], keep)", "x[keep][:, 0]"),
    "where": Snippet("paddle.where(keep[:, :, None], x, y)"),
    "masked_fill": Snippet(
        "paddle.masked_fill(x, ~keep.unsqueeze(2), -9.0)", "np.where(keep[:, :, None], x, -9)"
    ),
    "sequence_mask": Snippet(
        f"x * {_F}sequence_mask(lengths, x.shape[1], 'float32').unsqueeze(2)",
        "x * (np.arange(x.shape[1]) < lengths[:, None])[:, :, None]",
    ),
    "max over steps": Snippet("x.max(1)"),
    "best steps": Snippet("paddle.topk(x, 2, 1)[0]", "-np.sort(-x, 1)[:, :2]"),
    # Where a row is over 64 times as long as k, topk sorts only a part of it.
    "best of many": Snippet("paddle.topk(x.flatten(), 1)[0]", "x.max()[None]"),
    "cumsum": Snippet("x.cumsum(1)"),
    "flip": Snippet("paddle.flip(x, [1])"),
    "roll": Snippet("paddle.roll(x, 2, 1)"),
    "tile": Snippet("paddle.tile(x[:, :1], [1, 3, 1])"),
    "repeat_interleave": Snippet("paddle.repeat_interleave(x, 2, 0)", "np.repeat(x, 2, 0)"),
    "pad": Snippet(f"{_F}pad(x, [2, 1], data_format='NLC')", "np.pad(x, [(0, 0), (2, 1), (0, 0)])"),
    "reshape": Snippet("x.reshape([-1, x.shape[2]])"),
    "directions joined": Snippet("paddle.concat([x[:, -1, :2], x[:, 0, 2:]], 1)"),
    "split": Snippet("a, b = paddle.split(x, 2, 2)\nreturn a * b"),
    "unstack": Snippet(
        "paddle.stack(paddle.unstack(x, 1)[::-1])", "x[:, ::-1].transpose([1, 0, 2])"
    ),
    "attention": Snippet("x @ y.transpose([0, 2, 1])"),
    "einsum": Snippet("paddle.einsum('btf,bsf->bts', x, y)"),
    "windows": Snippet(
        "x.unfold(1, 3, 1)", "np.stack([x[:, n : n + 4] for n in range(3)], 3)", ("eager",)
    ),
    "windows side by side": Snippet(
        "x.unfold(1, 3, 3)", "np.stack([x[:, n::3] for n in range(3)], 3)", ("eager",)
    ),
    "write a slice": _write("z[1, 2:] = 0"),
    "write a tensor": _write("z[:, 0] = y[:, 1]"),
    "write one row to many": _write("z[:, 1:3] = y[0, 0]"),
    "write by a mask": _write("z[~keep] = 0"),
    "write by index": _write("z[:, [0, 3]] = y[:, :2]"),
    "add in place": _write("z[:, 1:] += y[:, :-1]"),
    "fill a buffer": _write("z[1, :3] = x[1, :3]", "paddle.zeros_like(x)", "z + y"),
    "write through a view": _write("z[1][2:] = 0"),
    "fill a buffer through a view": _write("z[1][:3] = x[1, :3]", "paddle.zeros_like(x)", "z + y"),
    "write to the base of a view": _write("view = z[:, 0]\nz[1] = y[1]", result="view * 1"),
    "index_add": Snippet(
        "paddle.index_add(x, ids, 1, y[:, :3])",
        "np.add.at(x, (slice(None), ids), y[:, :3])\nreturn x",
    ),
    "scatter, adding": Snippet(
        "paddle.scatter(x[0], ids, y[0, :3], overwrite=False)",
        "x[0, ids] = 0\nnp.add.at(x[0], ids, y[0, :3])\nreturn x[0]",
    ),
    "scatter, overwriting": Snippet(
        "paddle.scatter(x[0], ids, y[0, :3])", "x[0, ids] = y[0, :3]\nreturn x[0]"
    ),
}
