import tempfile
from pathlib import Path

import paddle
import paddle.inference
from paddle import nn

paddle.seed(0)
with tempfile.TemporaryDirectory() as folder:
    paddle.jit.save(nn.Linear(4, 2), folder + "/model", [paddle.static.InputSpec([None, 4])])
    (graph,) = (str(own) for own in Path(folder).iterdir() if own.suffix in (".json", ".pdmodel"))
    config = paddle.inference.Config(graph, folder + "/model.pdiparams")
    predictor = paddle.inference.create_predictor(config)
    predictor.run([paddle.randn([4, 6]).transpose([1, 0])])  # finds served_view on 3
