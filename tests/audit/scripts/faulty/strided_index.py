import paddle

out, _ = paddle.nn.GRU(2, 3)(paddle.rand([4, 4, 2]))
out[:, [0, 3]]  # finds strided_index on 3
