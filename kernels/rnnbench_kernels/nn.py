"""Layers that are right where Paddle's are wrong. This module is the whole public surface."""

from rnnbench_kernels._adam import SparseAdam
from rnnbench_kernels._bpr import bpr_loss, bpr_step
from rnnbench_kernels._convert import convert
from rnnbench_kernels._dynamic import ProductRNN, dynamic_rnn
from rnnbench_kernels._layers import GRU, LSTM, SimpleRNN
from rnnbench_kernels._path import last_path
from rnnbench_kernels._sparse import SparseEmbedding
from rnnbench_kernels._wrappers import RNN, BiRNN

__all__ = [
    "GRU",
    "LSTM",
    "RNN",
    "BiRNN",
    "ProductRNN",
    "SimpleRNN",
    "SparseAdam",
    "SparseEmbedding",
    "bpr_loss",
    "bpr_step",
    "convert",
    "dynamic_rnn",
    "last_path",
]
