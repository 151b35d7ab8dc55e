"""Saving and loading, exporting, and what a predictor can be fed."""

from __future__ import annotations

from typing import Any

from rnnbench_workloads.models.snippet import SINCE_3, Snippet, script
from rnnbench_workloads.modes.program import block

_SAFETENSORS = ["framework.io._safe_save"]
_SAVE = "paddle.save({}, path)\n"
_LINEAR = """
net = paddle.nn.Linear(4, 4)
net.weight.set_value(y[0, :4])
net.bias.set_value(y[1, 0])
spec = paddle.static.InputSpec([None, None, 4], 'float32', 'x')
"""
_PRODUCT = "x @ y[0, :4] + y[1, 0]"
_TWO_METHODS = """
class Net(paddle.nn.Layer):
    def __init__(self):
        super().__init__()
        self.net = net
    @paddle.jit.to_static(input_spec=[spec], full_graph=True)
    def encode(self, x):
        return self.net(x)
    @paddle.jit.to_static(input_spec=[spec], full_graph=True)
    def forward(self, x):
        return 2 * self.net(x)
"""
_GRAPH = """
start, fed = y.numpy(), x.numpy()
graph = Graph({'x': fed, 'w': start[0, :4]})
with graph.building():
    graph.fetches['out'] = graph.data('x') @ graph.parameter('w')
"""


def _in_a_folder(text: str, answer: str = "x", **more: Any) -> Snippet:
    lines = "path = folder + '/new/model'", text.strip()
    return script(block("with tempfile.TemporaryDirectory() as folder:", *lines), answer, **more)


def _exported(text: str, answer: str = _PRODUCT, use: str = "paddle.jit.load(path)(x)") -> Snippet:
    return _in_a_folder(f"{_LINEAR}{text.strip()}\nreturn {use}", answer)


def _fed(text: str, answer: str = _PRODUCT, **more: Any) -> Snippet:
    return script(f"{_LINEAR}predictor = export(net, [spec])\n{text}", answer, **more)


def _served(array: str, answer: str = _PRODUCT) -> Snippet:
    return _fed(f"return serve(predictor, {{'x': {array}}})[0]", answer)


SNIPPETS = {
    "a tensor": _in_a_folder(_SAVE.format("x") + "return paddle.load(path)", views=True),
    "a tensor, as an array": _in_a_folder(
        _SAVE.format("x") + "return paddle.load(path, return_numpy=True).copy()"
    ),
    "a state": _in_a_folder(
        _SAVE.format("{'a': x, 'b': y}") + "a, b = paddle.load(path).values()\nreturn a - b",
        "x - y",
        views=True,
    ),
    "a state, as arrays, with its names": _in_a_folder(
        _SAVE.format("{'a': x}")
        + "a, names = paddle.load(path, return_numpy=True, keep_name_table=True).values()\n"
        "return a.copy() * (names == {'a': x.name})"
    ),
    "a checkpoint of many parts": _in_a_folder(
        _SAVE.format("{'epoch': 3, 'seen': {1, 2}, 'parts': {'all': [x, (y, {'z': y * y})]}}")
        + "epoch, seen, parts = paddle.load(path).values()\na, (b, c) = parts['all']\n"
        "return epoch * a + max(seen) * b + c['z']",
        "3 * x + 2 * y + y * y",
    ),
    "a state with a number": _in_a_folder(
        _SAVE.format("{'a': x, 'more': {'epoch': 3}}")
        + "a, more = paddle.load(path).values()\nreturn a * more['epoch']",
        "3 * x",
    ),
    "arrays": _in_a_folder(
        _SAVE.format("[x.numpy(), y.numpy()]") + "return paddle.subtract(*paddle.load(path))",
        "x - y",
    ),
    "the storage of a tensor": _in_a_folder(
        _SAVE.format("[x.value().get_tensor()]") + "return paddle.load(path)[0]"
    ),
    "over an older file": _in_a_folder(
        _SAVE.format("{'a': y}") + _SAVE.format("{'a': x}") + "return paddle.load(path)['a']"
    ),
    "an older protocol": _in_a_folder(
        "paddle.save({'a': x}, path, pickle_protocol=2)\nreturn paddle.load(path)['a']"
    ),
    "an older protocol, for a list": _in_a_folder(
        "paddle.save([x], path, 2)\npaddle.save([y], path + '2', 3)\n"
        "return paddle.load(path)[0] - paddle.load(path + '2')[0]",
        "x - y",
    ),
    "a tensor's name": _in_a_folder(
        _SAVE.format("{'a': x}") + "return x * float(paddle.load(path)['a'].name == x.name)"
    ),
    "in memory": script(
        "file = io.BytesIO()\npaddle.save({'a': x}, file)\npaddle.save(y, file)\nfile.seek(0)\n"
        "return paddle.load(file)['a'] - paddle.load(file)",
        "x - y",
    ),
    "binary": _in_a_folder(
        "paddle.save(x, path, use_binary_format=True)\nreturn paddle.load(path)", views=True
    ),
    "binary, in memory, as an array": script(
        "file = io.BytesIO()\npaddle.save(x.value().get_tensor(), file, use_binary_format=True)\n"
        "file.seek(0)\nreturn paddle.load(file, return_numpy=True).copy()"
    ),
    "binary, a sparse gradient": _in_a_folder(
        "rows = paddle.base.core.SelectedRows([0, 3], 5)\n"
        "rows.get_tensor().set(x[0, :2].numpy(), paddle.CPUPlace())\n"
        "paddle.save(rows, path, use_binary_format=True)\nrows = paddle.load(path)\n"
        "return np.array(rows.get_tensor()) * rows.rows()[1]",
        "3 * x[0, :2]",
    ),
    "safetensors": _in_a_folder(
        "paddle.save({'a': x}, path, safetensors=True)\n"
        "array = paddle.load(path, safetensors=True, return_numpy=True)['a']\n"
        "return array + paddle.load(path, safetensors=True)['a'].numpy()",
        "2 * x",
        needs=_SAFETENSORS,
    ),
    "in the background": _in_a_folder(
        "paddle.async_save({'a': x, 'more': {'b': y}, 'epoch': 1}, path)\n"
        "paddle.async_save(y, path + '2', sync_other_task=True)\n"
        "paddle.clear_async_save_task_queue()\n"
        "return paddle.load(path)['a'] - paddle.load(path + '2')",
        "x - y",
        needs=SINCE_3,  # before, a GPU wheel wants a driver for it
    ),
    "a graph's weights": _in_a_folder(
        _GRAPH + "with paddle.static.scope_guard(graph.scope):\n"
        "    paddle.save(graph.main.state_dict(), path)\n"
        "    graph.stored(graph.parameters['w']).set(start[1, :4], graph.executor.place)\n"
        "    paddle.static.set_program_state(graph.main, paddle.load(path, return_numpy=True))\n"
        "return graph.run()['out']",
        "x @ y[0, :4]",
    ),
    "a graph": _in_a_folder(
        _GRAPH + _SAVE.format("graph.main") + "graph.main = paddle.load(path)\n"
        "graph.fetches['out'] = graph.main.global_block().ops[-1].result(0)\n"
        "return graph.run()['out']",
        "x @ y[0, :4]",
        needs=SINCE_3,
    ),
    "export": _exported("paddle.jit.save(net, path, [spec])"),
    "export, from an example": _exported("paddle.jit.save(net, path, [x])"),
    "export, after a call": _exported(
        "net = paddle.jit.to_static(net, full_graph=True)\nnet(x)\npaddle.jit.save(net, path)"
    ),
    "export, with a hook": _exported(
        "net.register_forward_post_hook(lambda layer, given, out: out * 2)\n"
        "paddle.jit.save(net, path, [spec])",
        f"2 * ({_PRODUCT})",
    ),
    "export a function": _exported(
        "def scaled(x, factor):\n    return x * factor\npaddle.jit.save(scaled, path, [spec, 3])",
        "3 * x",
    ),
    "export a converted function": _exported(
        "@paddle.jit.to_static(input_spec=[spec], full_graph=True)\n"
        "def doubled(x):\n    return x * 2\npaddle.jit.save(doubled, path)",
        "2 * x",
    ),
    "export, by the inputs' names": _exported(
        "net = paddle.jit.to_static(net, [spec], full_graph=True)\n"
        "paddle.jit.save(net, path, [spec], input_names_after_prune=['x'])"
    ),
    "export a converted method": _exported(
        _TWO_METHODS + "whole = Net()\npaddle.jit.save(whole.encode, path)"
    ),
    "export two methods": _exported(
        _TWO_METHODS + "paddle.jit.save(Net(), path)\nnet = paddle.jit.load(path)",
        f"3 * ({_PRODUCT})",
        "net(x) + net.encode(x)",
    ),
    "export two methods, with one file of weights": _exported(
        _TWO_METHODS + "paddle.jit.save(Net(), path, combine_params=True)",
        f"2 * ({_PRODUCT})",
    ),
    "export one method, and a property": _exported(
        _TWO_METHODS + "    @paddle.jit.to_static(property=True, full_graph=True)\n"
        "    def width(self):\n        return 4\n"
        "    def forward(self, x):\n        raise NotImplementedError\n"
        "paddle.jit.save(Net(), path, skip_forward=True)",
        use="paddle.jit.load(path + '.encode')(x)",
    ),
    "a state with an empty part": _in_a_folder(
        _SAVE.format("{'a': x, 'none': {}}") + "return paddle.load(path)['a']"
    ),
    "a state, in a graph": _in_a_folder(
        _SAVE.format("{'a': x}")
        + "paddle.save([y], path + '2')\npaddle.save(y, path + '3', use_binary_format=True)\n"
        "paddle.enable_static()\n"
        "a, b, c = (paddle.load(path + end) for end in ('', '2', '3'))\n"
        "return np.array(a['a']) + np.array(b[0]) + np.array(c)",
        "x + 2 * y",
    ),
    "weights of an export": _exported(
        "paddle.jit.save(net, path, [spec])",
        "y[0, :4] + y[1, 0]",
        "sum(map(np.array, paddle.load(path).values()))",
    ),
    "serve another order in memory": _served("np.asfortranarray(x.numpy())"),
    "serve every other step": _served("x.numpy()[:, ::2]", f"({_PRODUCT})[:, ::2]"),
    "serve steps backwards": _served("x.numpy()[:, ::-1]", f"({_PRODUCT})[:, ::-1]"),
    "serve a smaller batch": _fed(
        "serve(predictor, {'x': y.numpy()})\nreturn serve(predictor, {'x': x.numpy()[:1]})[0]",
        f"({_PRODUCT})[:1]",
    ),
    "serve a tensor": _fed("return predictor.run([x])[0]", views=True),
    "serve shared memory": _fed(
        "predictor.get_input_handle('x').share_external_data(x)\npredictor.run()\n"
        "return predictor.get_output_handle(predictor.get_output_names()[0]).copy_to_cpu()"
    ),
}
