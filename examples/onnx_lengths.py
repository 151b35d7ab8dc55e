"""paddle2onnx drops a recurrent layer's `sequence_length`. This puts it back into the ONNX model.

It needs paddle2onnx and onnxruntime.
"""

import tempfile

import numpy as np
import onnx
import onnxruntime
import paddle


def restore_lengths(model, name):
    """`name` is the model's input that holds the lengths. Every recurrent layer is given it."""
    graph, narrow = model.graph, name + ".int32"
    if name not in [given.name for given in graph.input]:
        graph.input.append(onnx.helper.make_tensor_value_info(name, onnx.TensorProto.INT64, [None]))
    graph.node.insert(0, onnx.helper.make_node("Cast", [name], [narrow], to=onnx.TensorProto.INT32))
    for node in graph.node:
        if node.op_type in ("LSTM", "GRU", "RNN"):
            node.input[4] = narrow
    return model


class Encoder(paddle.nn.Layer):
    def __init__(self):
        super().__init__()
        self.gru = paddle.nn.GRU(8, 16, 2, direction="bidirect")

    def forward(self, x, lengths):
        return self.gru(x, None, lengths)[0]


def largest_error(model, batch, right):
    session = onnxruntime.InferenceSession(model.SerializeToString())
    (out,) = session.run(None, {given.name: batch[given.name] for given in session.get_inputs()})
    return abs(out - right)[1, :9].max()


if __name__ == "__main__":
    paddle.seed(0)
    encoder = Encoder()
    encoder.eval()
    batch = {"x": paddle.randn([2, 20, 8]).numpy(), "lengths": np.array([20, 9])}
    right = encoder(*map(paddle.to_tensor, batch.values())).numpy()
    specs = [paddle.static.InputSpec(own.shape, own.dtype, name) for name, own in batch.items()]
    with tempfile.TemporaryDirectory() as folder:
        paddle.onnx.export(encoder, folder + "/model", specs, opset_version=13)
        model = onnx.load(folder + "/model.onnx")
    print(f"as exported, the short sequence is off by {largest_error(model, batch, right):.1g}")
    mended = restore_lengths(model, "lengths")
    print(f"with its lengths, it is off by {largest_error(mended, batch, right):.1g}")
