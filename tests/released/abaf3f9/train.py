import numpy as np
import paddle
from paddle import nn

paddle.seed(0)
rng = np.random.RandomState(0)
table = nn.Embedding(6, 3, sparse=True)
lstm = nn.LSTM(3, 2, direction="bidirect")
wrapper = nn.RNN(nn.GRUCell(4, 2))
cell = nn.SimpleRNNCell(2, 2)
parameters = [p for layer in (table, lstm, wrapper, cell) for p in layer.parameters()]
adam = paddle.optimizer.Adam(0.1, parameters=parameters, grad_clip=nn.ClipGradByGlobalNorm(0.5))
for _ in range(2):
    ids = paddle.to_tensor(rng.randint(0, 6, (2, 3)))
    states = [paddle.to_tensor(rng.randn(2, 2, 2).astype("float32")) for _ in "hc"]
    out, _ = lstm(table(ids), states, paddle.to_tensor([3, 1]))
    out, last = wrapper(out)
    out, _ = cell(out[:, 0], last)
    (out**2).sum().backward()
    adam.step()
    adam.clear_grad()
