"""What to do about a fault of the catalogue: its tested remedies, and where it is repaired."""

from __future__ import annotations

import ast
import inspect
import re
import textwrap
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from rnnbench.catalogue.cases import FaultCase
from rnnbench.checking import record
from rnnbench_workloads.declare import implementations_of


def printed(code: Callable[..., object]) -> str:
    """Its source with its comments, and without the annotations, whose names it does not import."""
    source = textwrap.dedent(inspect.getsource(code))
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.FunctionDef):
            for argument in ast.walk(node.args):
                if isinstance(argument, ast.arg):
                    argument.annotation = None
            plain = f"def {node.name}({ast.unparse(node.args)}):\n"
            heading = re.search(rf"def {node.name}\(.*?:\n", source, re.DOTALL)
            source = source.replace(heading[0], plain) if heading else source
        elif isinstance(node, ast.AnnAssign):
            name = ast.unparse(node.target)
            source = source.replace(f"{name}: {ast.unparse(node.annotation)} =", f"{name} =")
    return source.rstrip()


def remedy_code(own: Sequence[FaultCase]) -> dict[str, str]:
    """By the implementations that it serves."""
    names: dict[str, list[str]] = {}
    for case in own:
        if remedy := case.fault.remedies.get(case.name):
            names.setdefault(printed(remedy.code), []).append(case.name)
    return {", ".join(served): code for code, served in names.items()}


def advice(own: Sequence[FaultCase], _: Callable[[str], str] = str) -> str:
    """In words, for some cases of one fault. `_` translates."""
    affected = [case for case in own if any(s.verdict.faulty for s in record.spans(case.id))]
    fault, said = own[0].fault, []
    if fault.remedy and (not fault.remedies or any(c.name in fault.remedies for c in own)):
        said.append(_(fault.remedy))
    if any(way.kernels for way in implementations_of(fault).values()) and affected:
        fixed = _("Use the fixed layers, rnnbench_kernels.nn, on Paddle 2.6 or later.")
        said = [fixed, _("With Paddle alone:"), *said] if said else [fixed]
    for case in affected:
        right = record.first_right_after_fault(case.id)
        if case.name not in fault.remedies:
            said.append(_("In %s there is no tested way around.") % case.name)
            said += [] if right else [_("No release has repaired it.")]
        elif (since := fault.remedies[case.name].since) != "0":
            said.append(_("That does not work before %s.") % since)
        said += [_("In %s it is right from %s on.") % (case.name, right)] if right else []
    return " ".join(said) or _("No release on record has this fault.")


_WORDS: Mapping[str, Any] = {
    "form": {"layer": "whole layers", "wrapper": "nn.RNN and nn.BiRNN", "cell": "cells"},
    "cell": {"lstm": "LSTM", "gru": "GRU", "tanh": "SimpleRNN", "relu": "SimpleRNN with relu"},
    "sparse": {False: "dense Embedding", True: "sparse Embedding"},
    "mode": {"static": "static graphs", "export": "exported models"},
}


def whom_in_words(fault: str) -> str:
    hit = record.whom().get(fault, {})
    parts = (
        ", ".join(_WORDS.get(k, {}).get(v, v) for v in own) for k, own in reversed(hit.items())
    )
    return "; ".join(parts)
