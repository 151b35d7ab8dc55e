from __future__ import annotations

from rnnbench_workloads.declare import Fault, Sign, Trigger
from rnnbench_workloads.families import Example

EXAMPLE = Example(
    "tables",
    {"optimizer": "Adam", "sequence": "save then load", "reload": "twice over", "steps": 3},
    control={"reload": ""},
)


FAULT = Fault(
    name="resaved_state",
    hits="Saving an optimiser that has been loaded, and has not yet taken a step",
    harm="the checkpoint loses its moments",
    guards="An optimiser's state_dict has the state that it was given.",
    symptom="The state is left out, and a run that resumes from there starts its moments at zero.",
    remedy="",
    control="a step between loading and saving",
    triggers=[
        Trigger(
            "tables", lambda o: o["reload"] == "twice over" and o["optimizer"] != "SGD", apart=True
        )
    ],
    signs=[Sign("saved", "optimiser")],
    **EXAMPLE.case(),
)
