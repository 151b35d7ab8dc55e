import paddle
from paddle.nn.functional import ctc_loss

labels, frames = paddle.full([1, 4], 3, "int32"), paddle.to_tensor([6])
ctc_loss(paddle.rand([6, 1, 4]), labels, frames, frames - 2)  # finds ctc_impossible_label
