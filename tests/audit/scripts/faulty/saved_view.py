import tempfile

import paddle

paddle.seed(0)
with tempfile.TemporaryDirectory() as folder:
    view = paddle.randn([4, 6]).transpose([1, 0])
    paddle.save(view, folder + "/view", use_binary_format=True)  # finds saved_view on 2
