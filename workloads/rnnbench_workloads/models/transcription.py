"""From scores to labels: the losses of sequences, and decoding. The features are the classes."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from rnnbench_workloads.models.snippet import STEPS, Snippet
from rnnbench_workloads.reference import decoding, losses

_F = "paddle.nn.functional."
_TAGS = [[0, 3, 1, 1, 2, 0], [2, 1, 3, 0, 0, 1], [3, 3, 2, 1, 0, 2]]
_LABELS = [[1, 2, 0, 0], [2, 2, 1, 0], [1, 0, 0, 0]]
_CLASS_WEIGHTS = [0.5, 2.0, 1.0, 3.0]
_WEIGHTS = f"paddle.to_tensor({_CLASS_WEIGHTS})"
_SHARES = np.eye(4, dtype=np.float32)[np.array(_TAGS)] / 2 + np.float32(1 / 8)


def _ctc(
    reduction: str = "none", blank: int = 0, labels: Any = _LABELS, sizes: Any = None, lead: int = 0
) -> Snippet:
    """`lead` is by how much the blank's score stands above the rest."""
    leads = [lead * float(n == blank) for n in range(4)]

    def answer(x: Any, labels: Any, lengths: Any, sizes: Any) -> Any:
        return losses.ctc((x + leads).transpose(1, 0, 2), labels, lengths, sizes, blank, reduction)

    scores = f"(x + paddle.to_tensor({leads}))" if lead else "x"
    text = f"{scores}.transpose([1, 0, 2]), labels, lengths, sizes, {blank}, {reduction!r}"
    given = {"labels": np.array(labels, np.int32), "sizes": sizes or np.count_nonzero(labels, 1)}
    return Snippet(f"{_F}ctc_loss({text})", answer, given=given)


def _cross_entropy(reduction: str, weighted: bool, ignored: int, smoothing: float = 0) -> Snippet:
    def answer(x: Any, tags: Any) -> Any:
        weight = np.array(_CLASS_WEIGHTS) if weighted else None
        return losses.cross_entropy(x, tags, weight, ignored, reduction, smoothing)

    options = f"ignore_index={ignored}, reduction={reduction!r}"
    options += f", weight={_WEIGHTS}" * weighted
    options += f", label_smoothing={smoothing}" * bool(smoothing)
    return Snippet(f"{_F}cross_entropy(x, tags, {options})", answer, given={"tags": _TAGS})


def _viterbi(framed: bool, part: int) -> Snippet:
    def answer(x: Any, y: Any, lengths: Any) -> Any:
        found = decoding.viterbi(x, y[0, :4], lengths, framed)[part]
        return found if part else np.rint(100 * found).astype(np.int64)  # it has no gradient

    found = f"paddle.text.ViterbiDecoder(y[0, :4], {framed})(x, lengths)[{part}]"
    return Snippet(found if part else f"(100 * {found}).round().astype('int64')", answer)


_WIDE = "paddle.set_default_dtype('float64')\nx, y = x.astype('float64'), y.astype('float64')\n"
_BEAM_SEARCH = """
def cell(token, state):
    state = paddle.tanh(state + token)
    return {scale}state, state
decoder = paddle.nn.BeamSearchDecoder(
    cell, 0, {end}, {width}, lambda token: {F}embedding(token, y[0]){head}
)
found = paddle.nn.dynamic_decode(decoder, x[:, 0], {steps}, {options})[0]
return found{order}"""


def _beam_search(width: int, end: int, plain: bool = False, **options: bool) -> Snippet:
    """If `plain`, it is in float64, and the cell gives the scores itself."""

    def step(table: Any, token: int, state: Any) -> Any:
        return 3 * np.tanh(state + table[token]), np.tanh(state + table[token])

    def answer(x: Any, y: Any) -> Any:
        return decoding.beam_search(partial(step, y[0]), x[:, 0], width, end, STEPS)

    text = _BEAM_SEARCH.format(
        **{"F": _F, "end": end, "width": width, "steps": STEPS - 1},  # Paddle takes one more
        scale="3 * " * plain,
        head=", lambda out: 3 * out" * (not plain),
        options=", ".join(f"{name}={value}" for name, value in options.items()),
        order=".transpose([1, 0, 2])" * options.get("output_time_major", False),
    )
    return Snippet(_WIDE * plain + text.strip(), answer, ("eager", "static"))


SNIPPETS = {
    **{f"ctc, {reduction}": _ctc(reduction) for reduction in ("none", "mean", "sum")},
    "ctc, last class blank": _ctc(blank=3),
    "ctc, label that just fits": _ctc(labels=[[1, 1, 2, 0], [3, 3, 3, 1], [1, 2, 3, 1]]),
    "ctc, label too long": _ctc(labels=[[1, 0, 0, 0], [3, 3, 3, 3], [1, 0, 0, 0]]),
    "ctc, empty label": _ctc(sizes=[2, 0, 1]),
    "ctc, mean with an empty label": _ctc("mean", sizes=[2, 0, 1]),
    "ctc, labels of width 0": _ctc(labels=[[], [], []], sizes=[0, 0, 0]),
    "ctc, blank ahead": _ctc(lead=15),
    "ctc, blank far ahead": _ctc(lead=120),
    **{
        f"cross_entropy, {reduction}{', weighted' * weighted}{', ignoring' * (ignored == 0)}": (
            _cross_entropy(reduction, weighted, ignored)
        )
        for reduction in ("none", "mean", "sum")
        for weighted in (False, True)
        for ignored in (-100, 0)
    },
    "cross_entropy, smoothed": _cross_entropy("mean", False, -100, 0.1),
    "cross_entropy, smoothed, ignoring": _cross_entropy("mean", False, 0, 0.1),
    "cross_entropy, classes second": Snippet(
        f"{_F}cross_entropy(x.transpose([0, 2, 1]), tags.unsqueeze(1), axis=1)",
        lambda x, tags: losses.cross_entropy(x, tags, None, -100, "mean"),
        given={"tags": _TAGS},
    ),
    "cross_entropy, of probabilities": Snippet(
        f"{_F}cross_entropy({_F}softmax(x), tags, use_softmax=False)",
        lambda x, tags: losses.cross_entropy(x, tags, None, -100, "mean"),
        given={"tags": _TAGS},
    ),
    "cross_entropy, soft": Snippet(
        f"{_F}cross_entropy(x, shares, soft_label=True, reduction='sum')",
        lambda x, shares: -(losses.log_softmax(x) * shares).sum(),
        given={"shares": _SHARES},
    ),
    "cross_entropy, classes second, weighted": Snippet(
        f"{_F}cross_entropy(x.transpose([0, 2, 1]), tags.unsqueeze(1), {_WEIGHTS}, axis=1)",
        lambda x, tags: losses.cross_entropy(x, tags, np.array(_CLASS_WEIGHTS), -100, "mean"),
        given={"tags": _TAGS},
    ),
    "cross_entropy, of one step, weighted": Snippet(
        f"{_F}cross_entropy(x[0], tags[0], {_WEIGHTS})",
        lambda x, tags: losses.cross_entropy(x[0], tags[0], np.array(_CLASS_WEIGHTS), -100, "mean"),
        given={"tags": _TAGS},
    ),
    **{
        f"cross_entropy, of one column, ignoring {ignored}{', weighted' * weighted}": Snippet(
            f"{_F}cross_entropy(x[0], tags[0, :, None], {_WEIGHTS if weighted else None}, "
            f"{ignored}, 'mean')",
            lambda x, tags, ignored=ignored, weighted=weighted: losses.cross_entropy(
                x[0], tags[0], np.array(_CLASS_WEIGHTS) if weighted else None, ignored, "mean"
            ),
            given={"tags": _TAGS},
            views=False,
        )
        for ignored in (-1, 1)
        for weighted in (False, True)
    },
    "cross_entropy, of one sample, weighted": Snippet(
        f"{_F}cross_entropy(x[0, :1], tags[0, :1], {_WEIGHTS}, reduction='none')",
        lambda x, tags: losses.cross_entropy(
            x[0, :1], tags[0, :1], np.array(_CLASS_WEIGHTS), -100, "none"
        ),
        given={"tags": _TAGS},
        views=False,
    ),
    "cross_entropy, of 300 classes, weighted": Snippet(
        f"{_F}cross_entropy(paddle.tile(x, [1, 1, 75]), tags, paddle.tile({_WEIGHTS}, [75]))",
        lambda x, tags: losses.cross_entropy(
            np.tile(x, 75), tags, np.tile(_CLASS_WEIGHTS, 75), -100, "mean"
        ),
        given={"tags": _TAGS},
        views=False,
    ),
    "cross_entropy, soft, weighted": Snippet(
        f"{_F}cross_entropy(x, shares, {_WEIGHTS}, soft_label=True, reduction='sum')",
        lambda x, shares: (
            -((losses.log_softmax(x) * shares).sum(2) * (shares @ _CLASS_WEIGHTS)).sum()
        ),
        given={"shares": _SHARES},
    ),
    "cross_entropy, soft, smoothed": Snippet(
        f"{_F}cross_entropy(x, shares, soft_label=True, reduction='sum', label_smoothing=0.2)",
        lambda x, shares: -(losses.log_softmax(x) * (0.8 * shares + 0.05)).sum(),
        given={"shares": _SHARES},
    ),
    # Paddle's softmax is vectorised by eights and sixteens.
    **{
        f"log_softmax, of {count} classes": Snippet(
            f"{_F}log_softmax(paddle.tile(x, [1, 1, 130])[:, :, :{count}])[:, :, -2:]",
            lambda x, count=count: losses.log_softmax(np.tile(x, 130)[:, :, :count])[:, :, -2:],
            views=False,
        )
        for count in (7, 16, 17, 513)
    },
    **{
        f"viterbi, {name}{', framed' * framed}": _viterbi(framed, part)
        for part, name in enumerate(("scores", "paths"))
        for framed in (False, True)
    },
    "beam search, in float64, on the cell's own output": _beam_search(2, 3, plain=True),
    "greedy search": _beam_search(1, 3),
    "beam search": _beam_search(3, 3),
    "beam search, ended states kept": _beam_search(3, 1, impute_finished=True),
    "beam search, time-major": _beam_search(2, 1, output_time_major=True, return_length=True),
}
