"""Small layers with options and inputs that the other scripts lack."""

import paddle
from paddle import nn, optimizer
from training import seed, train


def fit(layer, *given, padded=False):
    def loss(step):
        out, last = layer(*(tensor * 1 if tensor is not None else None for tensor in given))
        parts = paddle.utils.flatten(last if padded else [out, last])
        return sum((part * paddle.randn(part.shape, part.dtype)).sum() for part in parts)

    train(layer, optimizer.SGD(0.01, layer.parameters()), loss, 2)


def state(*shape):
    return paddle.to_tensor(paddle.randn(shape), stop_gradient=False)


seed()
x, lengths = paddle.randn([3, 5, 4]), paddle.to_tensor([5, 2, 3])
fit(nn.LSTM(4, 19, 3), x, (state(3, 3, 19), state(3, 3, 19)), lengths.astype("int32"))
fit(nn.LSTM(4, 3, 2, "bidirect"), x, (state(4, 3, 3), state(4, 3, 3)))
fit(nn.GRU(4, 3), 40 * x[:1].tanh() / 4, state(1, 1, 3))
fit(nn.GRU(4, 3), x, None, paddle.to_tensor([5, 0, 1]))
fit(nn.RNN(nn.GRUCell(4, 3), is_reverse=True), x, state(3, 3), lengths, padded=True)
fit(nn.BiRNN(nn.GRUCell(4, 3), nn.GRUCell(4, 3)), x)
fit(nn.SimpleRNNCell(4, 3, activation="relu"), x[:, 0], state(3, 3))
