"""What to do about a fault of the catalogue: its tested remedies, and where it is repaired."""

from __future__ import annotations

import ast
import inspect
import re
import textwrap
from collections.abc import Callable, Sequence

from rnnbench.catalogue.cases import FaultCase
from rnnbench.checking import record


def _shown(code: Callable[..., object]) -> str:
    """Its source with its comments, and without the annotations."""
    source = textwrap.dedent(inspect.getsource(code))
    first = ast.parse(source).body[0]
    if not isinstance(first, ast.FunctionDef):
        return source
    for argument in ast.walk(first.args):
        if isinstance(argument, ast.arg):
            argument.annotation = None
    body = re.split(r":\n", source, maxsplit=1)[1]
    return f"def {first.name}({ast.unparse(first.args)}):\n{body}".rstrip()


def remedy_code(own: Sequence[FaultCase]) -> dict[str, str]:
    """By the implementations that it serves."""
    names: dict[str, list[str]] = {}
    for case in own:
        if remedy := case.fault.remedies.get(case.name):
            names.setdefault(_shown(remedy.code), []).append(case.name)
    return {", ".join(served): code for code, served in names.items()}


def advice(own: Sequence[FaultCase]) -> str:
    """In words, for some cases of one fault."""
    affected = [case for case in own if any(s.verdict.faulty for s in record.spans(case.id))]
    fault, said = own[0].fault, []
    if fault.remedy and (not fault.remedies or any(c.name in fault.remedies for c in own)):
        said.append(fault.remedy)
    for case in affected:
        right = record.first_right_after_fault(case.id)
        if case.name not in fault.remedies:
            said.append(f"In {case.name} there is no tested way around.")
            said += [] if right else ["No release has repaired it."]
        elif (since := fault.remedies[case.name].since) != "0":
            said.append(f"That does not work before {since}.")
        said += [f"In {case.name} it is right from {right} on."] if right else []
    return " ".join(said) or "No release on record has this fault."
