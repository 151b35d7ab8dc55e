"""Four small models as people write them, each in Paddle and in NumPy."""

from __future__ import annotations

from typing import Any, Callable, Mapping, NamedTuple, Sequence

import numpy as np

from rnnbench_workloads.declare import Arrays
from rnnbench_workloads.reference import decoding, losses, recurrent
from rnnbench_workloads.reference.arrays import random_inputs

# There are 4 words or tags, and every layer is 2 wide.
BATCH = {
    "words": np.array([[1, 3, 2, 1], [2, 2, 0, 0], [3, 1, 1, 0]]),
    "tags": np.array([[1, 2, 2, 3], [3, 1, 0, 0], [2, 2, 1, 0]]),
    "lengths": np.array([4, 2, 3]),
    **random_inputs(1, image=(3, 1, 2, 5)),
}
_WORDS, _TAGS, _LENGTHS = BATCH["words"], BATCH["tags"], BATCH["lengths"]
_ROWS = np.arange(3)


class Whole(NamedTuple):
    text: str  # of `Model`, whose `loss` and `decode` take the batch, and whose `forward` is served
    weights: Mapping[str, Any]  # their shapes
    fed: Sequence[str]  # what `forward` takes
    served: Callable[[Arrays], Any]  # each of these is given the weights
    loss: Callable[[Arrays], Any]
    decoded: Callable[[Arrays], Any] | None = None


def _cell_shapes(name: str, cell: str, *ends: str) -> Arrays:
    rows = 2 * recurrent.GATES[cell]
    own = {"weight_ih": (rows, 2), "weight_hh": (rows, 2), "bias_ih": (rows,), "bias_hh": (rows,)}
    return {f"{name}.{k}{end}": shape for end in ends for k, shape in own.items()}


def _rnn(w: Arrays, cell: str, x: Any, **more: Any) -> tuple[Any, Any]:
    """Batch-first, and from zeros."""
    own = {k[4:]: v for k, v in w.items() if k.startswith("rnn.")}
    zeros = np.zeros((2, len(x), 2))
    found = recurrent.forward(
        cell, {**own, "x": x.swapaxes(0, 1), "h0": zeros, "c0": zeros, **more}
    )
    return found["out"].swapaxes(0, 1), found["h"][0]


def _head(w: Arrays, x: Any) -> Any:
    return x @ w["head.weight"] + w["head.bias"]


_TAGGER = """
class Model(paddle.nn.Layer):
    def __init__(self):
        super().__init__()
        self.moves, self.words = self.create_parameter([4, 4]), paddle.nn.Embedding(4, 2)
        self.rnn, self.head = paddle.nn.GRU(2, 2, direction='bidirect'), paddle.nn.Linear(4, 4)
    def forward(self, words, lengths):
        return self.head(self.rnn(self.words(words), None, lengths)[0])
    def loss(self, words, tags, lengths, image):
        scores, chosen = self.forward(words, lengths), paddle.nn.functional.one_hot(tags, 4)
        live = paddle.nn.functional.sequence_mask(lengths, 4, 'float32')
        totals = scores[:, 0]
        for t in range(1, 4):
            further = paddle.logsumexp(totals.unsqueeze(2) + self.moves, 1) + scores[:, t]
            totals = totals + live[:, t : t + 1] * (further - totals)
        moved = ((chosen[:, :-1] @ self.moves) * chosen[:, 1:]).sum(2) * live[:, 1:]
        right = ((scores * chosen).sum(2) * live).sum(1) + moved.sum(1)
        return (paddle.logsumexp(totals, 1) - right).mean()
    def decode(self, words, tags, lengths, image):
        scores = self.forward(words, lengths)
        return paddle.text.viterbi_decode(scores, self.moves, lengths, False)[1]
"""


def _tag_scores(w: Arrays) -> Any:
    return _head(w, _rnn(w, "gru", w["words.weight"][_WORDS], lengths=_LENGTHS)[0])


def _crf_loss(w: Arrays) -> Any:
    total = 0.0
    for scores, tags, length in zip(_tag_scores(w), _TAGS, _LENGTHS):
        paths, tags = scores[0], tags[:length]
        for step in scores[1:length]:
            paths = np.logaddexp.reduce(paths[:, None] + w["moves"], 0) + step
        right = scores[np.arange(length), tags].sum() + w["moves"][tags[:-1], tags[1:]].sum()
        total += np.logaddexp.reduce(paths) - right
    return total / len(_TAGS)


_CRNN = """
class Model(paddle.nn.Layer):
    def __init__(self):
        super().__init__()
        self.conv = paddle.nn.Conv2D(1, 2, 2)
        self.rnn, self.head = paddle.nn.LSTM(2, 2, direction='bidirect'), paddle.nn.Linear(4, 4)
    def forward(self, image):
        columns = paddle.tanh(self.conv(image)).squeeze(2).transpose([0, 2, 1])
        return self.head(self.rnn(columns)[0])
    def loss(self, words, tags, lengths, image):
        scores, labels = self.forward(image).transpose([1, 0, 2]), tags[:, :2].astype('int32')
        return paddle.nn.functional.ctc_loss(scores, labels, lengths * 0 + 4, lengths * 0 + 2)
"""


def _read(w: Arrays) -> Any:
    windows = np.stack([BATCH["image"][:, 0, :, n : n + 2] for n in range(4)], 1)
    columns = np.einsum("bthw,chw->btc", windows, w["conv.weight"][:, 0]) + w["conv.bias"]
    return _head(w, _rnn(w, "lstm", np.tanh(columns))[0])


def _ctc_loss(w: Arrays) -> Any:
    return losses.ctc(_read(w).swapaxes(0, 1), _TAGS, [4] * 3, [2] * 3, 0, "mean")


_SEQ2SEQ = """
class Model(paddle.nn.Layer):
    def __init__(self):
        super().__init__()
        self.words, self.rnn = paddle.nn.Embedding(4, 2), paddle.nn.SimpleRNN(2, 2)
        self.cell, self.head = paddle.nn.GRUCell(2, 2), paddle.nn.Linear(2, 4)
    def step(self, memory, word, h):
        attention = paddle.nn.functional.softmax((memory * h.unsqueeze(1)).sum(2))
        return self.cell(word + (attention.unsqueeze(2) * memory).sum(1), h)
    def forward(self, words, tags):
        memory, last = self.rnn(self.words(words))
        h, outs = last[0], []
        for t in range(3):
            out, h = self.step(memory, self.words(tags[:, t]), h)
            outs.append(out)
        return self.head(paddle.stack(outs, 1))
    def loss(self, words, tags, lengths, image):
        scores = self.forward(words, tags)
        return paddle.nn.functional.cross_entropy(scores, tags[:, 1:], ignore_index=0)
    def decode(self, words, tags, lengths, image):
        memory, last = self.rnn(self.words(words))
        memory = paddle.nn.BeamSearchDecoder.tile_beam_merge_with_batch(memory, 2)
        search = paddle.nn.BeamSearchDecoder(
            lambda word, h: self.step(memory, word, h), 0, 3, 2, self.words, self.head
        )
        return paddle.nn.dynamic_decode(search, last[0], 3)[0]
"""


def _attend(w: Arrays, memory: Any, word: Any, h: Any) -> Any:
    attention = np.exp(losses.log_softmax(np.einsum("btf,bf->bt", memory, h)))
    x = w["words.weight"][word] + np.einsum("bt,btf->bf", attention, memory)
    from_x, from_h = (
        v @ w[f"cell.weight_{k}"].T + w[f"cell.bias_{k}"] for k, v in (("ih", x), ("hh", h))
    )
    return recurrent.cell_step("gru", from_x, from_h, h, 0)[0]


def _translated(w: Arrays) -> Any:
    (memory, h), outs = _rnn(w, "tanh", w["words.weight"][_WORDS]), []
    for t in range(3):
        h = _attend(w, memory, _TAGS[:, t], h)
        outs.append(h)
    return _head(w, np.stack(outs, 1))


def _searched(w: Arrays) -> Any:
    def step(word: int, state: Any) -> Any:
        h = _attend(w, state[0][None], [word], state[1][None])[0]
        return _head(w, h), (state[0], h)

    return decoding.beam_search(
        step, list(zip(*_rnn(w, "tanh", w["words.weight"][_WORDS]))), 2, 3, 4
    )


_RECOMMENDER = """
class Model(paddle.nn.Layer):
    def __init__(self):
        super().__init__()
        self.words, self.rnn = paddle.nn.Embedding(4, 2), paddle.nn.GRU(2, 2)
    def forward(self, words, lengths):
        taste = self.rnn(self.words(words), None, lengths)[1][0]
        return paddle.matmul(taste, self.words.weight, transpose_y=True)
    def loss(self, words, tags, lengths, image):
        both = paddle.index_sample(self.forward(words, lengths), tags[:, 1:3])
        return -paddle.nn.functional.log_sigmoid(both[:, 0] - both[:, 1]).mean()
"""


def _ranked(w: Arrays) -> Any:
    return _rnn(w, "gru", w["words.weight"][_WORDS], lengths=_LENGTHS)[1] @ w["words.weight"].T


def _bpr_loss(w: Arrays) -> Any:
    liked, other = _ranked(w)[_ROWS, _TAGS[:, 1:3].T]
    return np.logaddexp(0, other - liked).mean()


_TABLE, _BOTH_WAYS = {"words.weight": (4, 2)}, ("_l0", "_l0_reverse")
_HEAD = {"head.weight": (4, 4), "head.bias": (4,)}
PROGRAMS = {
    "tagger": Whole(
        _TAGGER,
        {"moves": (4, 4), **_TABLE, **_cell_shapes("rnn", "gru", *_BOTH_WAYS), **_HEAD},
        ("words", "lengths"),
        _tag_scores,
        _crf_loss,
        lambda w: decoding.viterbi(_tag_scores(w), w["moves"], _LENGTHS, False)[1],
    ),
    "crnn": Whole(
        _CRNN,
        {
            "conv.weight": (2, 1, 2, 2),
            "conv.bias": (2,),
            **_cell_shapes("rnn", "lstm", *_BOTH_WAYS),
            **_HEAD,
        },
        ("image",),
        _read,
        _ctc_loss,
    ),
    "seq2seq": Whole(
        _SEQ2SEQ,
        {
            **_TABLE,
            **_cell_shapes("rnn", "tanh", "_l0"),
            **_cell_shapes("cell", "gru", ""),
            **_HEAD,
            "head.weight": (2, 4),
        },
        ("words", "tags"),
        _translated,
        lambda w: losses.cross_entropy(_translated(w), _TAGS[:, 1:], None, 0, "mean"),
        _searched,
    ),
    "recommender": Whole(
        _RECOMMENDER,
        {**_TABLE, **_cell_shapes("rnn", "gru", "_l0")},
        ("words", "lengths"),
        _ranked,
        _bpr_loss,
    ),
}
