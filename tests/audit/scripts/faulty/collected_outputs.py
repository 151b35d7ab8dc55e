import numpy as np
import paddle
from paddle import nn

paddle.seed(0)


class Decoder(nn.Layer):
    def __init__(self):
        super().__init__()
        self.read, self.recur = nn.Linear(4, 6), nn.Linear(6, 6)

    def forward(self, x, steps):  # finds collected_outputs on 3
        h, states = paddle.zeros([3, 6]), []
        for t in range(steps):
            h = paddle.tanh(self.read(x[t]) + self.recur(h))
            states.append(h)
        return paddle.stack(states)


model, x, steps = (
    paddle.jit.to_static(Decoder(), full_graph=True),
    paddle.randn([5, 3, 4]),
    paddle.to_tensor(np.array(4)),
)
optimizer = paddle.optimizer.SGD(0.1, parameters=model.parameters())
for _ in range(2):
    loss = (model(x, steps) - 1).square().mean()
    loss.backward()
    optimizer.step()
    optimizer.clear_grad()
