"""What the kernels and their callers agree on. All arrays are C-ordered."""

from __future__ import annotations

from typing import Any, NamedTuple

LSTM, GRU, TANH, RELU = range(4)
CELLS = {"lstm": LSTM, "gru": GRU, "tanh": TANH, "relu": RELU}

# Arrays, by their rank.
Floats1 = Any
Floats2 = Any
Floats3 = Any
Ints1 = Any
Ints2 = Any
Ints3 = Any
Numbers = Any  # a tuple of integers


class Route(NamedTuple):
    """One direction's way through a ragged batch, whose sequences are sorted by falling length.

    Step t has the first `starts[t + 1] - starts[t]` sequences. Its tokens are numbered from
    `starts[t]` on, and `places` gives each token's row in the padded tensors.
    """

    cell: int
    direction: int  # 1 is backwards
    starts: Ints1
    places: Ints1


class Packed(NamedTuple):
    """One direction's weights, as `gemm.multiply` takes them."""

    recur: Floats3
    project: Floats3  # empty without a projection
    bias: Floats2  # of the input's product, and of the state's


class Tape(NamedTuple):
    """A row for each token. The last two are empty unless a backward pass will follow."""

    gates: Floats2  # the input's product, then the gates, and then their gradients
    before: Floats2  # h
    kept: Floats2  # an LSTM's c, or what a GRU's reset gate scales


class State(NamedTuple):
    """A row for each sequence: its state, or the gradient of that."""

    h: Floats2
    c: Floats2


class Room(NamedTuple):
    """For one step."""

    from_h: Floats2
    emit: Floats2  # the output before any projection, or its gradient
    offsets: Ints2


class Factors(NamedTuple):
    """What a backward pass leaves for the weights' gradients, besides `Tape.gates`."""

    d_from_h: Floats2
    raw: Floats2  # this and the next are filled only under a projection
    d_shown: Floats2
    d_bias: Floats2


class Addresses(NamedTuple):
    """Of what one direction of a served layer reads and writes."""

    x: int
    out: int
    h0: int
    c0: int
    h: int
    c: int
    w_ih: int
    w_hh: int
    b_ih: int
    b_hh: int
