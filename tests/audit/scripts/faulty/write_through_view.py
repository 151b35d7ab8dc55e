import paddle

out = paddle.nn.Linear(2, 3)(paddle.rand([4, 4, 2])).clone()
out[1][2:] = 0  # finds write_through_view
out.sum().backward()
