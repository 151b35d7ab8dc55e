"""Loops and branches as people write them, and Paddle's own functions for them."""

from __future__ import annotations

from rnnbench_workloads.models.snippet import SINCE_3, Snippet, script

_NN = "paddle.static.nn."
_STEP = "h = paddle.tanh(h * y[:, 1] + x[:, t])"
_LOOP = f"h = y[:, 0]\nfor t in range(lengths[0]):\n    {_STEP}\nreturn h"
_CHOICE = "x * y if lengths[0] {} 4 else x + y"
_CONVERTED_PARTS = """
class Double(paddle.autograd.PyLayer):
    @staticmethod
    def forward(context, x):
        return 2 * x
    @staticmethod
    def backward(context, above):
        return 2 * above
class Base(paddle.nn.Layer):
    def forward(self, x):
        return x + y
class Net(Base):
    def forward(self, x):
        return Double.apply(super().forward(x))
return paddle.jit.to_static(Net(), full_graph=True)(x)"""


def _python(text: str) -> Snippet:
    return Snippet(text.strip().replace("STEP", _STEP), modes=("eager", "to_static"))


SNIPPETS = {
    "for over steps": _python(_LOOP.replace("lengths[0]", "x.shape[1]")),
    "for to a length": _python(_LOOP),
    "for backwards": _python(_LOOP.replace("lengths[0]", "lengths[0] - 1, -1, -1")),
    "for over a tensor": _python("h = y[0]\nfor row in x:\n    h = paddle.tanh(h + row)\nreturn h"),
    "enumerate and zip": _python(
        "h = y[0]\nfor n, (a, b) in enumerate(zip(x, y)):\n    h = h + n * a * b\nreturn h"
    ),
    "while": _python(
        "h, t = y[:, 0], lengths[0] * 0\nwhile t < lengths[0]:\n    STEP\n    t = t + 1\nreturn h"
    ),
    "break": _python(
        "h = y[:, 0]\nfor t in range(lengths[1]):\n    if lengths[0] == t:\n        break\n"
        "    STEP\nreturn h"
    ),
    "continue": _python(
        "h = y[:, 0]\nfor t in range(3):\n    if ids[t] > 0:\n        continue\n    STEP\nreturn h"
    ),
    "teacher forcing": _python("""
h = y[:, 0]
for t in range(3):
    fed = x[:, t] if ids[t] > 0 else h
    h = paddle.tanh(h + fed)
return h"""),
    "outputs in a list": _python("""
h, outs = y[:, 0], []
for t in range(x.shape[1]):
    STEP
    outs.append(h)
return paddle.stack(outs)"""),
    "states in a dict": _python("""
state = {'h': y[:, 0], 'c': y[:, 1]}
for t in range(3):
    state = {'h': paddle.tanh(state['c']), 'c': state['h'] + x[:, t]}
return state['h'] * state['c']"""),
    "if": _python("if lengths[0] < 5:\n    x = x * y\nreturn x"),
    "elif": _python("""
if lengths[0] > 5:
    z = x
elif lengths[0] > 3:
    z = x * y
else:
    z = y
return z"""),
    "early return": _python("if lengths[0] > 5:\n    return x + y\nreturn x * y"),
    "and, or, not": _python(
        "x * y if (lengths[0] > 5 or lengths[1] > 5) and not lengths[2] > 5 else x + y"
    ),
    "len": _python("x * len(lengths) + len([x, y])"),
    "range with a step": _python(_LOOP.replace("lengths[0]", "1, x.shape[1], 2")),
    "branch that sets a new name": _python(
        "if lengths[0] < 5:\n    z, scale = x * y, 2.0\nelse:\n    z, scale = x + y, 3.0\n"
        "return z * scale"
    ),
    "nested branches": _python("""
if lengths[0] < 5:
    if lengths[1] < 5:
        return x + y
    x = x * 2
return x * y"""),
    "range from a tensor": _python(_LOOP.replace("lengths[0]", "ids[1], lengths[1]")),
    "list of a range": _python("x * len(list(range(3))) * len(list(enumerate([1, 2])))"),
    "enumerate a tensor": _python(
        "h = y[0]\nfor n, row in enumerate(x):\n    h = h + n * row\nreturn h"
    ),
    "and, or, not, on Python's values": _python(
        "a, b = 2, 0\nif (b or a) and not b and (lengths[0] < 5 or b):\n    x = x * y\n"
        "if a > 2:\n    x = x * 2\nreturn x"
    ),
    "the values of and, or and not": _python(
        "a, b = 2, 0\nreturn x * ((a and 3) + 5 * (b and 3) + 7 * (a or 3) + (b or 11) + (not a))"
    ),
    "and, or, of a tensor and a value": _python(
        "z = x * y if 1 and lengths[0] > 5 else x + y\n"
        "return z * 2 if lengths[0] > 5 or 1 else z * 3"
    ),
    "enumerate from a start": _python(
        "h = y[0]\nfor n, row in enumerate(x, 2):\n    h = h + n * row\nreturn h"
    ),
    "a pair that only a loop sets": Snippet(
        "for t in range(lengths[0]):\n    pair = [x[:, t], y[:, t]]\nreturn pair[0] - pair[1]",
        modes=("eager", "to_static"),
        gradients=False,
    ),
    "a number that both branches set": _python(
        "if lengths[0] < 5:\n    x, count = x * y, 2\nelse:\n    count = 2\n"
        "return x * len([0] * count)"
    ),
    "ranges of tensors": Snippet(
        "n = lengths[0]\nreturn x * (len(range(1, n)) + 10 * len(range(0, n, 3)))",
        modes=("eager", "to_static"),
    ),
    "a name that one branch sets": _python(
        "if lengths[0] < 5:\n    z = x * y\n    x = z + 1\nreturn x"
    ),
    "lists in a loop of varying length": Snippet(
        "pair, count = [x, y], 0\nfor t in range(lengths[0]):\n"
        "    pair, count = [pair[1], pair[0] + pair[1]], count + 1\nreturn pair[1]",
        modes=("eager", "to_static"),
        gradients=False,
    ),
    "a shape that grows": Snippet(
        "h = x[:, :1]\nfor t in range(lengths[0]):\n"
        "    h = paddle.concat([h, x[:, t][:, None]], 1)\nreturn h",
        modes=("eager", "to_static"),
        gradients=False,
    ),
    "break, on a Python value": _python(
        "h = y[:, 0]\nfor t in range(5):\n    if t == 3:\n        break\n    STEP\nreturn h"
    ),
    "shape of an array": _python("x * np.ones([3, 2]).shape[0]"),
    "enumerate, to a length": Snippet(
        "h = y[0, 0]\nfor n, row in enumerate(x[0, : len(lengths)]):\n    h = h + row\nreturn h",
        modes=("eager", "to_static"),
        gradients=False,
    ),
    "super, a captured tensor and a PyLayer": script(
        _CONVERTED_PARTS, "2 * (x + y)", needs=SINCE_3
    ),
    "a count that a loop keeps": Snippet(
        "count = 2**24\nfor t in range(lengths[0]):\n    count = count + 1\nreturn lengths + count",
        modes=("eager", "to_static"),
    ),
    "shape of a mask's picks": _python("x * x[keep].shape[0]"),
    "if, on a count": _python("if ids[1]:\n    x = x * y\nreturn x"),
    "len of a mask's picks": _python("x * len(x[keep]) * x.size"),
    "assert": _python("assert lengths[0] > 0\nreturn x * 2"),
    "cond, true": Snippet(
        f"{_NN}cond(lengths[0] >= 4, lambda: x * y, lambda: x + y)", _CHOICE.format(">=")
    ),
    "cond, false": Snippet(
        f"{_NN}cond(lengths[0] > 4, lambda: x * y, lambda: x + y)", _CHOICE.format(">")
    ),
    "cond, two results": Snippet(
        f"a, b = {_NN}cond(lengths[0] > 4, lambda: (x * 2, y * 3), lambda: (y * 4, x * x))\n"
        "return a - b",
        "(x * 2 - y * 3) if lengths[0] > 4 else (y * 4 - x * x)",
    ),
    "cond, in a dict": Snippet(
        f"{_NN}cond(lengths[0] > 4, lambda: {{'z': x * y}}, lambda: {{'z': x + y}})['z']",
        _CHOICE.format(">"),
    ),
    "cond, of numbers": Snippet(
        f"x * {_NN}cond(lengths[0] > 4, lambda: 2, lambda: 3)", "x * (2 if lengths[0] > 4 else 3)"
    ),
    "cond, without results": Snippet(
        f"{_NN}cond(lengths[0] > 4, None, lambda: None)\n"
        f"{_NN}cond(lengths[0] >= 4, lambda: None)\n{_NN}cond(lengths[0] > 4, lambda: None)\n"
        f"{_NN}cond(lengths[0] >= 4, None, lambda: None)\nreturn x * 2",
        "x * 2",
    ),
    "case, without a default": Snippet(
        f"{_NN}case([(lengths[0] > 4, lambda: x + y), (lengths[0] > 5, lambda: x * y)])", "x * y"
    ),
    "switch_case, without a default": Snippet(
        f"{_NN}switch_case(ids[1].astype('int32'), {{2: lambda: x * y, 1: lambda: x + y}})", "x * y"
    ),
    **{
        f"switch_case, without a default, at {index}": Snippet(
            f"{_NN}switch_case(ids[0] + {index}, [lambda: x * 2, lambda: x + y, lambda: x * y])",
            answer,
        )
        for index, answer in ((1, "x + y"), (7, "x * y"))
    },
    "while_loop, of one variable": Snippet(
        f"{_NN}while_loop(lambda h: h.sum() < 900, lambda h: h * 2, [x * 0 + 1])[0]",
        "x * 0 + 8",
        gradients=False,
    ),
    "while_loop, of nested variables": Snippet(
        f"{_NN}while_loop(lambda t, s: t < 3, lambda t, s: "
        "(t + 1, [s[0] + s[1]['c'], {'c': s[1]['c'] * 2}]), "
        "[lengths[0] * 0, [x * 1, {'c': y * 1}]])[1][0]",
        "x + 7 * y",
        gradients=False,
    ),
    "case": Snippet(
        f"{_NN}case([(lengths[0] > 4, lambda: x * 2), (lengths[1] > 4, lambda: x * y), "
        "(lengths[2] > 4, lambda: y * 2)], lambda: x + y)",
        "x * 2 if lengths[0] > 4 else x * y",
    ),
    "switch_case": Snippet(
        f"{_NN}switch_case(ids[1], {{0: lambda: x * 2, 3: lambda: x * y}}, lambda: x + y)",
        "x * y if ids[1] == 3 else x + y",
    ),
    "switch_case, default": Snippet(
        f"{_NN}switch_case(ids[1], [lambda: x * 2, lambda: x * y], lambda: x + y)",
        "x * y if ids[1] == 1 else x + y",
    ),
    "while_loop": Snippet(
        f"{_NN}while_loop(lambda t, h: t < lengths[0], lambda t, h: "
        f"(t + 1, {_STEP[4:]}), [lengths[0] * 0, y[:, 0]])[1]",
        _LOOP,
    ),
}
