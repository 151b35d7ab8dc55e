from __future__ import annotations

from rnnbench_workloads.declare import Fault, Trigger
from rnnbench_workloads.families import Example

EXAMPLE = Example(
    "transcription",
    {"snippet": "viterbi, scores, framed", "mode": "static"},
    control={"snippet": "viterbi, paths, framed"},
)


FAULT = Fault(
    name="viterbi_score_type",
    hits="Computing with the scores of viterbi_decode in a graph",
    guards="The scores of viterbi_decode are floats.",
    symptom="The graph declares them as integers, so the next operator raises or crashes.",
    remedy="",
    control="the paths are used, and not the scores",
    triggers=[
        Trigger(
            "transcription",
            lambda o: (
                "viterbi, scores" in o["snippet"] and o["mode"] != "eager" and o["full_graph"]
            ),
            apart=True,
        )
    ],
    **EXAMPLE.case(),
)
