import paddle

rnn = paddle.nn.SimpleRNN(1, 2, activation="relu")
rnn(paddle.full([1, 2, 1], float("nan")))  # finds relu_hides_nan
