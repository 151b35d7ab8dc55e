"""Trains a bidirectional tagger and a BPR recommender with the fixed layers, beside PyTorch.

Both start from the same weights and see the same batches. Exits 1 if their loss curves part.
"""

import sys
from collections.abc import Iterator

import numpy as np
import paddle
import torch

from rnnbench_kernels import nn

STEPS = 150
Losses = Iterator[tuple[float, float]]


def tagger(rng: np.random.Generator) -> Losses:
    """A word's tag depends on both its neighbours, so one direction alone cannot learn it."""
    words, hidden, batch, longest = 6, 24, 32, 12
    lstm, head = nn.LSTM(words, hidden, direction="bidirectional"), paddle.nn.Linear(2 * hidden, 2)
    adam = paddle.optimizer.Adam(0.02, parameters=[*lstm.parameters(), *head.parameters()])

    peer_lstm = torch.nn.LSTM(words, hidden, bidirectional=True, batch_first=True)
    peer_lstm.load_state_dict(
        {k: torch.tensor(getattr(lstm, k).numpy()) for k in peer_lstm.state_dict()}
    )
    peer_head = torch.nn.Linear(2 * hidden, 2)
    peer_head.load_state_dict(
        {"weight": torch.tensor(head.weight.numpy().T), "bias": torch.tensor(head.bias.numpy())}
    )
    peer_adam = torch.optim.Adam([*peer_lstm.parameters(), *peer_head.parameters()], 0.02)

    for _ in range(STEPS):
        ids, lengths = rng.integers(0, words, (batch, longest)), rng.integers(1, longest + 1, batch)
        real = np.arange(longest) < lengths[:, None]
        around = np.pad(ids * real, ((0, 0), (1, 1)))
        tags = (around[:, :-2] > around[:, 2:])[real].astype(np.int64)
        x = np.eye(words, dtype=np.float32)[ids]

        out, _ = lstm(paddle.to_tensor(x), sequence_length=paddle.to_tensor(lengths))
        logits = head(out)[paddle.to_tensor(real)]
        loss = paddle.nn.functional.cross_entropy(logits, paddle.to_tensor(tags))
        loss.backward()
        adam.step()
        adam.clear_grad()

        packed = torch.nn.utils.rnn.pack_padded_sequence(
            torch.tensor(x), torch.tensor(lengths), True, False
        )
        peer_out, _ = torch.nn.utils.rnn.pad_packed_sequence(
            peer_lstm(packed)[0], True, 0.0, longest
        )
        peer_loss = torch.nn.functional.cross_entropy(peer_head(peer_out)[real], torch.tensor(tags))
        peer_loss.backward()
        peer_adam.step()
        peer_adam.zero_grad()
        yield float(loss), peer_loss.item()


def recommender(rng: np.random.Generator) -> Losses:
    """Each user likes the tenth of the items that ends in the same digit."""
    count, batch = 200, 256
    users, items = nn.SparseEmbedding(count, 16), nn.SparseEmbedding(count, 16)
    # PyTorch's SparseAdam puts epsilon elsewhere; one this small makes no difference.
    adam = nn.SparseAdam([users, items], 0.02, epsilon=1e-12)
    peers = [torch.tensor(table.weight.numpy(), requires_grad=True) for table in (users, items)]
    peer_adam = torch.optim.SparseAdam(peers, 0.02, eps=1e-12)

    for _ in range(STEPS):
        user_ids = rng.integers(0, count, (batch, 1))
        digits = (
            user_ids + np.hstack([np.zeros_like(user_ids), rng.integers(1, 10, (batch, 3))])
        ) % 10
        item_ids = 10 * rng.integers(0, count // 10, (batch, 4)) + digits  # the liked one first

        _, loss = nn.bpr_step(
            users, items, paddle.to_tensor(user_ids), paddle.to_tensor(item_ids), adam
        )

        user, item = (
            torch.nn.functional.embedding(torch.tensor(ids), table, sparse=True)
            for ids, table in zip((user_ids, item_ids), peers, strict=True)
        )
        scores = (user * item).sum(2)
        peer_loss = torch.nn.functional.softplus(scores[:, 1:] - scores[:, :1]).mean()
        peer_loss.backward()
        peer_adam.step()
        peer_adam.zero_grad()
        yield float(loss.mean()), peer_loss.item()


def main() -> int:
    paddle.seed(0)
    agreed = True
    for model in (tagger, recommender):
        ours, theirs = np.array(list(model(np.random.default_rng(0)))).T
        gap = np.abs(ours / theirs - 1).max()
        good = bool(gap < 1e-3 and ours[-1] < ours[0] / 5)
        print(
            f"{model.__name__}: loss {ours[0]:.4f} to {ours[-1]:.4f}; the curves "
            f"{'match' if good else 'DIFFER'}, at most {gap:.1e} apart"
        )
        agreed &= good
    return int(not agreed)


if __name__ == "__main__":
    sys.exit(main())
