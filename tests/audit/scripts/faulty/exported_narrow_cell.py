import tempfile

import paddle
from paddle import nn, static


class Forecaster(nn.Layer):
    def __init__(self):
        super().__init__()
        self.cell = nn.SimpleRNNCell(1, 8)

    def forward(self, x):
        return self.cell(x)[0]


with tempfile.TemporaryDirectory() as folder:
    model, path, specs = Forecaster(), folder + "/model", [static.InputSpec([3, 1], "float32", "x")]
    paddle.jit.save(model, path, specs)  # finds exported_narrow_cell on 3, on some processors
