import paddle


class Decoder(paddle.nn.Linear):
    def forward(self, x, forced):  # finds converted_branch on 3
        h = x @ self.weight + self.bias
        for t in range(3):
            h = paddle.tanh(h + (x if forced[t] else h))
        return h


model = paddle.jit.to_static(Decoder(2, 2), full_graph=True)
model(paddle.rand([3, 2]), paddle.to_tensor([False, True, False])).sum().backward()
