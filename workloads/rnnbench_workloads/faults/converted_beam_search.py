from __future__ import annotations

from typing import Any

import numpy as np

from rnnbench_workloads import paddle_api
from rnnbench_workloads.declare import Arrays, Fault, Trigger
from rnnbench_workloads.modes.helpers import export, serve
from rnnbench_workloads.paddle_api import paddle
from rnnbench_workloads.reference.arrays import random_inputs, widen

WORDS, BEAMS, STEPS = 5, 2, 3
INPUTS = random_inputs(1, words=(WORDS, 2), w=(2, 2), u=(2, 2), head=(2, WORDS), h0=(1, 2))
INPUTS["never"] = np.array([0, 0, 0, 0, -50], np.float32)  # the last word ends a sentence


def expected(control: bool) -> Arrays:
    v = widen(INPUTS)
    beams = [(0.0, [0], v["h0"][0])]
    for _ in range(STEPS):
        longer = []
        for score, words, h in beams:
            after = np.tanh(v["w"] @ v["words"][words[-1]] + v["u"] @ h)
            logits = after @ v["head"] + v["never"]
            logs = logits - np.log(np.exp(logits).sum())
            longer += [(score + log, [*words, word], after) for word, log in enumerate(logs)]
        beams = sorted(longer, key=lambda beam: -beam[0])[:BEAMS]
    return {"words": np.array([[words[1:] for _, words, _ in beams]], np.int64).swapaxes(1, 2)}


def decoder() -> Any:
    paddle_api.require("jit.to_static")

    class Decoder(paddle.nn.Layer):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.words, self.head = paddle.nn.Embedding(WORDS, 2), paddle.nn.Linear(2, WORDS)
            self.cell = paddle.nn.SimpleRNNCell(2, 2)
            self.search = paddle.nn.BeamSearchDecoder(
                self.cell, 0, WORDS - 1, BEAMS, self.words, self.head
            )
            self.decode = paddle.nn.dynamic_decode

        def forward(self, h0: Any) -> Any:
            return self.decode(self.search, h0, max_step_num=STEPS - 1)[0]

    model = Decoder()
    values = [INPUTS[name] for name in ("words", "head", "never", "w", "u")]
    for parameter, value in zip(model.parameters(), [*values, *np.zeros((2, 2), "f4")]):
        parameter.set_value(value)
    model.eval()
    return model


def in_to_static(control: bool) -> Arrays:
    model = decoder() if control else paddle.jit.to_static(decoder(), full_graph=True)
    return {"words": model(paddle.to_tensor(INPUTS["h0"])).numpy()}


def in_export(control: bool) -> Arrays:
    if control:
        return in_to_static(control)
    spec = paddle.static.InputSpec([None, 2], "float32", "h0")
    return {"words": serve(export(decoder(), [spec]), INPUTS)[0]}


FAULT = Fault(
    name="converted_beam_search",
    hits="Converting or exporting a beam search",
    guards="dynamic_decode with a BeamSearchDecoder can be converted, and so exported.",
    symptom="Conversion raises an internal error. Run eagerly, it is right.",
    remedy="",
    control="no conversion",
    expected=expected,
    implementations={"to_static": in_to_static, "export": in_export},
    triggers=[
        Trigger(
            "transcription", lambda o: "search" in o["snippet"] and o["mode"] != "eager", apart=True
        )
    ],
)
