"""A BiGRU-CRF tagger and an attention decoder, in Paddle. `loop` is called as `dynamic_rnn` is."""

from __future__ import annotations

from functools import partial
from typing import Any

import paddle
import paddle.nn.functional as F
from paddle import nn


class Tagger(nn.Layer):  # type: ignore[misc]
    def __init__(self, loop: Any, words: int, width: int, tags: int) -> None:
        super().__init__()
        self.loop, self.moves = loop, self.create_parameter([tags, tags])
        self.words, self.rnn = (
            nn.Embedding(words, width),
            nn.GRU(width, width, direction="bidirect"),
        )
        self.head = nn.Linear(2 * width, tags)

    def step(self, scores: Any, totals: Any) -> Any:
        totals = paddle.logsumexp(totals.unsqueeze(2) + self.moves, 1) + scores
        return totals[:, :1], totals

    def forward(self, words: Any, tags: Any, lengths: Any) -> Any:
        scores = self.head(self.rnn(self.words(words), None, lengths)[0])
        _, totals = self.loop(self.step, scores[:, 1:], scores[:, 0], lengths - 1)
        live = F.sequence_mask(lengths, words.shape[1], "float32")
        chosen = F.one_hot(tags, len(self.moves)) * live.unsqueeze(2)
        moved = ((chosen[:, :-1] @ self.moves) * chosen[:, 1:]).sum([1, 2])
        return paddle.logsumexp(totals, 1) - (scores * chosen).sum([1, 2]) - moved


class _Attending(nn.Layer):  # type: ignore[misc]
    """An LSTM that is fed its last output, which mixes its state with what that attends to."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.lstm, self.mix = nn.LSTMCell(2 * width, width), nn.Linear(2 * width, width)

    def forward(self, word: Any, states: Any, encoded: Any, barred: Any) -> Any:
        h, state = self.lstm(paddle.concat([word, states[1]], 1), states[0])
        attention = F.softmax(paddle.matmul(h.unsqueeze(1), encoded, transpose_y=True) + barred)
        context = paddle.matmul(attention, encoded).squeeze(1)
        out = paddle.tanh(self.mix(paddle.concat([context, h], 1)))
        return out, (state, out)


class Decoder(nn.Layer):  # type: ignore[misc]
    def __init__(self, loop: Any, words: int, width: int, tags: int) -> None:
        super().__init__()
        self.words, self.tags = nn.Embedding(words, width), nn.Embedding(tags, width)
        self.rnn, self.decoder = nn.LSTM(width, width), nn.RNN(_Attending(width))
        self.head = nn.Linear(width, tags)

    def forward(self, words: Any, tags: Any, lengths: Any) -> Any:
        encoded, (h, c) = self.rnn(self.words(words), None, lengths)
        live = F.sequence_mask(lengths, words.shape[1], "float32")
        first, barred = ((h[0], c[0]), paddle.zeros_like(h[0])), 1e9 * (live.unsqueeze(1) - 1)
        out, _ = self.decoder(
            self.tags(tags[:, :-1]), first, lengths - 1, encoded=encoded, barred=barred
        )
        return (F.cross_entropy(self.head(out), tags[:, 1:], reduction="none") * live[:, 1:]).sum(1)


def _chosen(live: Any, new: Any, old: Any) -> Any:
    return old + live.reshape([-1, *[1] * (new.ndim - 1)]) * (new - old)


def own_loop(step: Any, x: Any, memory: Any, lengths: Any, time_major: bool = False) -> Any:
    """As it is written without `dynamic_rnn`."""
    outs, axis = [], int(not time_major)
    for t, own in enumerate(paddle.unbind(x, axis)):
        out, new = step(own, memory)
        live = (lengths > t).astype(out.dtype).unsqueeze(1)
        memory = paddle.utils.map_structure(partial(_chosen, live), new, memory)
        outs.append(out * live)
    return paddle.stack(outs, axis), memory
