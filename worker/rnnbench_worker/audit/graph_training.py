"""Checks a static graph's training, in a copy that was made before `minimize` changed the graph.

That copy is sent the feeds and the parameters of the first steps. It works out the gradients on its
own, and holds them against the loss's slope and the script's updates against them.
"""

from __future__ import annotations

import re
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import paddle

from rnnbench_worker.audit import (
    calls,
    copies,
    graph_values,
    loss_slopes,
    tensors,
    update_step,
)
from rnnbench_worker.audit.calls import Call, Unchecked
from rnnbench_worker.audit.copies import Copy
from rnnbench_worker.audit.tensors import Gradient
from rnnbench_workloads.declare import Arrays, checksum

STEPS = 4  # whose updates are checked
_TRAITS = {
    "loop": "while",
    "branch": r"conditional_block|pd_op\.if\b",
    "subtract": r"subtract|elementwise_sub",
    "soft label": r"soft_label\W+true",
    "square": r"pd_op\.square\b",
}

_NAN = "Run the script with FLAGS_check_nan_inf=1, and Paddle names the operator that made it."

cut_programs: list[Any] = []  # programs in which the script stops a gradient on purpose


class Step(NamedTuple):
    number: int  # of the steps before it
    feed: Arrays
    rate: float
    before: Arrays
    after: Arrays
    loaded: Arrays  # the optimiser's state, if the script has set it since it last ran a graph


def _stored(name: str) -> Any:
    return paddle.static.global_scope().find_var(name).get_tensor()


def traits_of(program: Any) -> set[str]:
    text = str(program)
    found = {trait for trait, word in _TRAITS.items() if re.search(word, text, re.IGNORECASE)}
    onednn = paddle.get_flags("FLAGS_use_mkldnn")["FLAGS_use_mkldnn"]
    return {"graph", *found, *(["onednn"] if onednn else [])}


def turn_passes_off() -> None:
    for flag in ("FLAGS_pir_apply_inplace_pass", "FLAGS_use_mkldnn"):
        if paddle.base.core.globals().is_public(flag):
            paddle.set_flags({flag: False})


def _parameters_in_use(program: Any) -> list[Any]:
    """A recurrent layer has one more, which only lends its memory to the others."""
    every = list(program.global_block().all_parameters())
    if not isinstance(program, paddle.base.framework.Program):
        return [parameter for parameter in every if not parameter.use_empty()]
    read = {name for block in program.blocks for op in block.ops for name in op.input_arg_names}
    return [parameter for parameter in every if parameter.name in read]


def _is_sparse(gradient: Any) -> bool:
    return "SELECTED_ROWS" in str(getattr(gradient, "type", ""))


def _read_sparse(gradient: Any) -> Gradient:
    found = paddle.static.global_scope().find_var(gradient.name).get_selected_rows()
    return Gradient(np.array(found.rows(), np.int64), np.array(found.get_tensor()))


class Training:
    def __init__(self, optimizer: Any, loss: Any, startup: Any, chosen: Any, spared: Any) -> None:
        self.optimizer, self.loss, self.program = optimizer, loss, loss.block.program
        self.startup = startup or paddle.static.default_startup_program()
        self._arguments, self._left_state = (self.startup, chosen, spared), ""
        self.parameters = _parameters_in_use(self.program)
        self.trainable = [p for p in self.parameters if not p.stop_gradient]
        self._smallest = sorted(self.trainable, key=lambda p: np.prod(p.shape))[:1]
        given = chosen or optimizer._parameter_list or self.trainable
        self.given = {getattr(p, "name", p) for p in given}  # to the optimiser
        self.call = Call("gradient", f"the graph of {type(optimizer).__name__}")
        self.steps: list[Step] = []
        self.by_kind: dict[Any, Step] = {}  # the first step with each kind of feed
        self._scope: Any = None  # in which it last ran
        self._last, self._spoiled = 0, False
        self.copy: Copy | None = None
        with self.call.checking():
            self.copy = Copy(self.call, self._examine)

    def wants(self, kind: Any) -> bool:
        return len(self.steps) < STEPS or kind not in self.by_kind

    def values(self) -> Arrays:
        return {p.name: np.array(_stored(p.name)) for p in self.parameters}

    def _state(self) -> Arrays:
        held = (v for own in self.optimizer._accumulators.values() for v in own.values())
        names = (v.name for v in held if v.persistable)  # ASGD lists results of operators too
        scope = paddle.static.global_scope()
        return {name: np.array(_stored(name)) for name in names if scope.find_var(name)}

    def note_state(self) -> None:
        self._left_state = checksum(self._state())

    def loaded_state(self) -> Arrays:
        state = self._state() if len(self.steps) < STEPS else {}
        return state if checksum(state) != self._left_state else {}

    def look_for_nans(self, parameters: list[Any]) -> None:
        if not self._scope or self._spoiled:
            return
        found = (self._scope.find_var(p.name).get_tensor() for p in parameters)
        self._spoiled = any(np.isnan(np.array(own)).any() for own in found)
        if self._spoiled:
            detail = f"its weights hold a NaN after step {self._last}"
            Call("nan", self.call.subject, self.call.places).report("wrong", detail, remedy=_NAN)

    def note_step(self, scope: Any) -> None:
        """A NaN soon spreads, so the smallest weight tells when it came."""
        self._scope, self._last = scope, calls.steps + 1
        self.look_for_nans(self._smallest)

    def finish(self) -> None:
        self.look_for_nans(self.parameters)
        copy, self.copy = self.copy, None
        if copy and self.steps:
            copy.finish(
                (self.steps, list(self.by_kind.values()), bool(self.program in cut_programs))
            )
        elif copy:
            copy.dismiss()
        self.steps = []

    def _run(self, feed: Arrays, values: Arrays, fetch: list[Any], seed: int = 0) -> list[Any]:
        for name, value in values.items():
            _stored(name).set(value, paddle.CPUPlace())
        paddle.seed(seed)
        return list(self._executor.run(self.program, feed, fetch))

    def _start(self) -> None:
        self._executor = paddle.static.Executor(paddle.CPUPlace())
        self._executor.run(self.startup)

    def _gradients(self, steps: list[Step]) -> list[dict[str, Gradient]]:
        with paddle.static.program_guard(self.program, self.startup):
            pairs = self.optimizer.backward(self.loss, *self._arguments)
        sparse = {p.name: g for p, g in pairs if _is_sparse(g)}
        dense = {p.name: g for p, g in pairs if g is not None and p.name not in sparse}
        for gradient in sparse.values():
            gradient.persistable = True  # it cannot be fetched, so it must stay in the scope
        self._start()
        found = []
        for step in steps:
            fetched = self._run(step.feed, step.before, [*dense.values(), self.loss])
            noise = max(map(tensors.typical, fetched[:-1]), default=0)
            found.append({name: Gradient(None, g, noise) for name, g in zip(dense, fetched)})
            found[-1].update({name: _read_sparse(g) for name, g in sparse.items()})
        return found

    def _judge_values(self, steps: list[Step]) -> None:
        turn_passes_off()
        self._start()
        for step in steps:
            calls.steps = step.number
            graph_values.check(self.program, partial(self._run, step.feed, step.before))

    def _meant_to_learn(self, gradients: dict[str, Gradient]) -> list[Any]:
        spared = self._arguments[2]
        return [
            p
            for p in self.trainable
            if p.name in gradients or (not spared and p.name in self.given)
        ]

    def _off_kinks(self, step: Step) -> Step:
        if not all(np.isfinite(value).all() for value in step.after.values()):
            return step  # moving it might hide the cause
        rng = np.random.default_rng(0)
        moved = {p.name: loss_slopes.off_kinks(step.before[p.name], rng) for p in self.trainable}
        return step._replace(before={**step.before, **moved})

    def _judge_gradients(self, step: Step, gradients: dict[str, Gradient]) -> None:
        calls.steps = step.number
        batch = next((len(fed) for fed in step.feed.values() if fed.ndim), 0)
        values = {p.name: step.before[p.name] for p in self._meant_to_learn(gradients)}
        changed = set(step.before)

        def loss_of(own: Any) -> float:
            nonlocal changed
            now = {
                k: own.get(k, step.before[k]).astype(step.before[k].dtype) for k in (*changed, *own)
            }
            changed = set(own)
            return float(self._run(step.feed, now, [self.loss])[0].sum())

        dense = {
            k: gradients[k].dense(v.shape).reshape(v.shape) if k in gradients else 0 * v
            for k, v in values.items()
        }
        slopes = loss_slopes.Slopes(loss_of, values, dense)
        wrong, names = slopes.wrong, sorted(slopes.wrong)
        if slopes.unmeasured:
            self.call.unchecked(f"no slope can be measured for {', '.join(slopes.unmeasured)}")
        if not names:
            count = len(values) - len(slopes.unmeasured)
            return self.call.report("pass", f"{count} gradients, against the loss's slope")
        if all(name in gradients and gradients[name].rows is not None for name in names):
            self.call.traits.add("sparse")
        if all(step.before[name].shape == (batch,) for name in names):
            self.call.traits.add("square bias")
        if all(wrong[name].too_large for name in names):
            self.call.traits.add("too large")
        detail = "\n".join(f"grad {name}: {wrong[name]}" for name in names)
        return self.call.report(
            "wrong", detail, names, error=max(own.share for own in wrong.values())
        )

    def _judge_updates(self, steps: list[Step], gradients: list[dict[str, Gradient]]) -> None:
        for step, own in zip(steps, gradients):
            call = Call("update", type(self.optimizer).__name__, self.call.places)
            calls.steps, self.optimizer._learning_rate = step.number, step.rate
            if step.loaded and self.optimizer in update_step.expected:
                update_step.expected[self.optimizer].resume(step.loaded)
            expected = update_step.Step(call, self.optimizer, self.call.traits - {"sparse"})
            expected.expect(
                lambda p, own=own: own.get(p.name),  # type: ignore[misc]
                lambda p, step=step: step.before[p.name],
                self.parameters,
            )
            expected.judge(lambda p, step=step: step.after[p.name])

    def _examine(self, message: tuple[list[Step], list[Step], bool]) -> None:
        (steps, kinds, cut), first = message, message[0][0]
        with Call("graph", "the graph's operators", self.call.places).checking():
            copies.aside(partial(self._judge_values, kinds))
        self.call.traits, kinds = traits_of(self.program), list(map(self._off_kinks, kinds))
        gradients = copies.aside(lambda: self._gradients([*steps, *kinds]))
        self._start()
        losses = [self._run(first.feed, first.before, [self.loss], seed)[0] for seed in (0, 1)]
        if not np.isfinite(losses).all():
            raise Unchecked("its loss is not finite")
        if cut:
            self.call.unchecked("the script stops some of its gradients on purpose")
        else:
            for step, own in zip(kinds, gradients[len(steps) :]):
                self._judge_gradients(step, own)
        with Call("update", type(self.optimizer).__name__, self.call.places).checking():
            if np.any(losses[0] != losses[1]):
                raise Unchecked("its graph draws random numbers, so its gradients are not known")
            self._judge_updates(steps, gradients)
