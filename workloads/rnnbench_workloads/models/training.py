"""Ways to call an optimiser or a clip that the family of tables has no option for."""

from __future__ import annotations

from typing import Any, Callable

import numpy as np

from rnnbench_workloads.models.snippet import SINCE_3, Snippet, script
from rnnbench_workloads.reference.optimisers import Rule, clipped

_WEIGHT = """
w = paddle.create_parameter(x.shape, 'float32')
w.set_value(x)
"""
_TWO_STEPS = """
optimizer = paddle.optimizer.{}
for _ in range(2):
    (w * y).sum().backward()
    optimizer.step()
    optimizer.clear_grad()
return w"""
_THAWING = """
first, frozen = (paddle.create_parameter([1], 'float32') for _ in range(2))
both = [frozen, first, w]
optimizer = paddle.optimizer.{}(0.1, parameters={})
frozen.stop_gradient = True
for step in range(3):
    w.stop_gradient = not step
    (w * y + first).sum().backward()
    optimizer.step()
    optimizer.clear_grad()
return w"""
_IN_A_GRAPH = """
graph = Graph({{'w': x.numpy(), 'y': y.numpy()}})
with graph.building():
    w, idle = graph.parameter('w'), paddle.create_parameter([1], 'float32')
    loss = graph.fetches['loss'] = (w * graph.data('y')).sum()
    optimizer = paddle.optimizer.{}
    {}
graph.run(), graph.run()
return np.array(graph.stored(w))"""
_TWO_LOSSES = (
    "optimizer.minimize(loss, parameters=[w]), optimizer.minimize(idle.sum(), None, [idle])"
)
_APPLY = "optimizer.apply_gradients(optimizer.backward(loss))"


def _stepped(name: str, decay: float = 0, **settings: Any) -> Callable[..., Any]:
    def answer(x: Any, y: Any) -> Any:
        rule = Rule(name, settings, 0.01)
        for _ in range(2):
            x = x + rule.update(x, y + decay * x, 0.1)
        return x

    return answer


def _eager(made: str, answer: Any, **more: Any) -> Snippet:
    return script(_WEIGHT + _TWO_STEPS.format(made), answer, **more)


def _clip(kind: str, argument: str, dtype: str = "float32") -> Snippet:
    """Called on its own, with one parameter that has no gradient and one that is not clipped."""

    def answer(x: Any, y: Any) -> Any:
        found = clipped({"x": x, "y": y}, kind, {argument: 0.5})
        return found["x"] + found["y"] + 3 * y

    text = f"""
spared = paddle.create_parameter([1], 'float32', attr=paddle.ParamAttr(need_clip=False))
w = paddle.create_parameter([1], 'float32')
pairs = [(w, None), (spared, 3 * y), (w, x.clone()), (w, y.astype('{dtype}').clone())]
return sum(g.astype('float32') for _, g in paddle.nn.{kind}(0.5)(pairs) if g is not None)"""
    return script(
        text,
        answer,
        modes=("eager", "static") if "Global" in kind and dtype == "float32" else ("eager",),
    )


SNIPPETS = {
    **{
        f"{name}, decay that is an integer": _eager(
            f"{name}(0.1, parameters=[w], weight_decay=1)", _stepped(name, 1), needs=SINCE_3
        )
        for name in ("SGD", "Momentum")
    },
    **{
        f"{name}, a group of one parameter": _eager(
            f"{name}(0.1, parameters=[{{'params': w}}])", _stepped(name)
        )
        for name in ("SGD", "AdamW")
    },
    "a group with its own decay": _eager(
        "SGD(0.1, [{'params': [w], 'weight_decay': 0.5}])", _stepped("SGD", 0.5)
    ),
    "parameters in a tuple": _eager("Momentum(0.1, parameters=(w,))", _stepped("Momentum")),
    "betas of zero": _eager(
        "Adam(0.1, 0.0, 0.0, parameters=[w])", _stepped("Adam", beta1=0, beta2=0)
    ),
    "betas of zero, AdamW": _eager(
        "AdamW(0.1, 0.0, 0.0, parameters=[w])", _stepped("AdamW", beta1=0, beta2=0)
    ),
    "an epsilon that is a tensor": _eager(
        "Adam(0.1, epsilon=paddle.full([1], 0.5), parameters=[w])", _stepped("Adam", epsilon=0.5)
    ),
    "AMSGrad, fused": _eager(
        "Adam(0.1, parameters=[w], use_multi_tensor=True, amsgrad=True)", _stepped("Adam")
    ),
    **{
        f"one optimiser for two losses, with {rate}": script(
            _IN_A_GRAPH.format(f"SGD({made})", _TWO_LOSSES), _stepped("SGD")
        )
        for rate, made in (
            ("a float", 0.1),
            ("a schedule", "paddle.optimizer.lr.StepDecay(0.1, 9)"),
        )
    },
    "apply_gradients, clipped": script(
        _IN_A_GRAPH.format("SGD(0.1, grad_clip=paddle.nn.ClipGradByNorm(1.0))", _APPLY),
        lambda x, y: x - 0.2 * y / np.linalg.norm(y),
    ),
    "clip by the sum of sizes, and go on after an infinity": script(
        _WEIGHT + "(w * y).sum().backward()\nsize = paddle.nn.utils.clip_grad_norm_(w, 1, 1)\n"
        "found = w.grad * size\n(w * np.inf).sum().backward()\n"
        "paddle.nn.utils.clip_grad_norm_(w, 1)\nreturn found",
        "y",
    ),
    **{
        f"{name}, with a parameter that thaws{', in a group' * grouped}": script(
            _WEIGHT + _THAWING.format(name, "[{'params': both}]" if grouped else "both"),
            _stepped(name),
        )
        for name in ("SGD", "Momentum", "Adagrad", "Adam", "AdamW", "RMSProp", "Lamb")
        for grouped in (False, True)
    },
    "Momentum, a group with its own decay": _eager(
        "Momentum(0.1, parameters=[{'params': [w], 'weight_decay': 0.5}])",
        _stepped("Momentum", 0.5),
    ),
    "apply_gradients, where one is None": script(
        _IN_A_GRAPH.format(
            "SGD(0.1)",
            "optimizer.apply_gradients([(idle, None), *optimizer.backward(loss, None, [w])])",
        ),
        _stepped("SGD"),
    ),
    "clip nothing": script("return x * len(paddle.nn.ClipGradByGlobalNorm(1.0)([]))", "x * 0"),
    "a rate from a function, resumed": script(
        _WEIGHT
        + "rates = [paddle.optimizer.lr.LambdaDecay(1.0, lambda n: 1 / (n + 1)) for _ in 'ab']\n"
        "first, second = (paddle.optimizer.SGD(rate, [w]) for rate in rates)\n"
        "rates[0].step()\nsecond.set_state_dict(through_a_file(first.state_dict()))\n"
        "return x * (second.get_lr() + paddle.optimizer.SGD(2.0, [w]).get_lr())",
        "x * 2.5",
    ),
    **{
        f"{name} in a graph, without parameters": script(
            _IN_A_GRAPH.format(f"{name}(0.1)", "optimizer.minimize(loss)"), _stepped(name)
        )
        for name in ("Momentum", "Adam", "AdamW")
    },
    "clip by value": _clip("ClipGradByValue", "max"),
    "clip by norm": _clip("ClipGradByNorm", "clip_norm"),
    "clip by global norm": _clip("ClipGradByGlobalNorm", "clip_norm"),
    "clip by global norm, of two types": _clip("ClipGradByGlobalNorm", "clip_norm", "float64"),
    "clip one tensor": script(
        _WEIGHT + "none = paddle.nn.utils.clip_grad_norm_(w, 1)\n(w * y).sum().backward()\n"
        "return paddle.nn.utils.clip_grad_norm_(w, 1) + none + w.grad",
        lambda x, y: np.linalg.norm(y) + y / np.linalg.norm(y),
    ),
    "clip one tensor by its largest": script(
        _WEIGHT + "(w * y).sum().backward()\n"
        "return paddle.nn.utils.clip_grad_norm_(w, 1, np.inf) + w.grad",
        lambda x, y: abs(y).max() + y / abs(y).max(),
    ),
    "clip by global norm, below the limit": script(
        "w, clip = paddle.create_parameter([1], 'float32'), paddle.nn.ClipGradByGlobalNorm\n"
        "return clip(99.0, auto_skip_clip=True)([(w, x.clone())])[0][1]"
    ),
    **{
        f"{name}, with apply_gradients{', fused' * fused}": script(
            _IN_A_GRAPH.format(f"{name}(0.1, parameters=[w], use_multi_tensor={fused})", _APPLY),
            _stepped(name),
        )
        for name in ("Momentum", "Adam")
        for fused in (False, True)
    },
}
