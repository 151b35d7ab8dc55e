"""Finding the best sequence: by Viterbi's algorithm, and by beam search."""

from __future__ import annotations

from typing import Any, Callable

import numpy as np

from rnnbench_workloads.reference.losses import log_softmax


def viterbi(scores: Any, moves: Any, lengths: Any, framed: bool) -> tuple[Any, Any]:
    """The best scores and paths, padded with 0. If `framed`, the last two tags end and start."""
    best, paths = np.zeros(len(scores)), np.zeros((len(scores), max(lengths)), np.int64)
    for n, length in enumerate(lengths):
        totals, routes = scores[n, 0] + framed * moves[-1], [[tag] for tag in range(len(moves))]
        for step in scores[n, 1:length]:
            through = totals[:, None] + moves
            routes = [[*routes[before], tag] for tag, before in enumerate(through.argmax(0))]
            totals = through.max(0) + step
        totals = totals + framed * moves[-2]
        best[n], paths[n, :length] = totals.max(), routes[totals.argmax()]
    return best, paths


def beam_search(step: Callable[..., Any], states: Any, width: int, end: int, steps: int) -> Any:
    """By sequence, step and beam, from token 0. `step(token, state)` gives scores and a state."""
    every: list[list[Any]] = [[(0.0, [0], state)] for state in states]

    def has_ended(tokens: list[int]) -> bool:
        return end in tokens[1:]

    def following(total: float, tokens: list[int], state: Any) -> list[Any]:
        if has_ended(tokens):
            return [(total, [*tokens, end], state)]
        scores, state = step(tokens[-1], state)
        return [(total + own, [*tokens, n], state) for n, own in enumerate(log_softmax(scores))]

    for _ in range(steps):
        grown = ([new for beam in beams for new in following(*beam)] for beams in every)
        every = [sorted(beams, key=lambda beam: -beam[0])[:width] for beams in grown]
        if all(has_ended(beam[1]) for beams in every for beam in beams):
            break
    return np.array([[beam[1][1:] for beam in beams] for beams in every]).transpose(0, 2, 1)
