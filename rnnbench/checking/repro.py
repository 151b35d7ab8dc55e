"""Writes a case as a `unittest` script. It is the code that the check runs, with the answer."""

from __future__ import annotations

import ast
import re
import textwrap
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
from packaging.version import Version

from rnnbench.catalogue.cases import Benchmark, FaultCase
from rnnbench.checking import answers, record
from rnnbench.checking.excerpt import Excerpt, constant
from rnnbench.records.settings import Settings
from rnnbench_workloads.comparator import tolerance
from rnnbench_workloads.declare import Arrays, Deferred, Expect
from rnnbench_workloads.families import Edited, Example
from rnnbench_workloads.models.family import Spec
from rnnbench_workloads.modes.program import Program, block

_MAIN = """if __name__ == "__main__":
    result = unittest.main(exit=False).result
    sys.exit(3 if result.skipped else int(not result.wasSuccessful()))
"""
_STEPS = """def run():
    model, found = {build}, {{}}
    for number, batch in enumerate(BATCHES, 1):
        if number > 1:
            model.rewind()
            model.feed(batch)
        model.step()
        found.update({{f"{{k}} (batch {{number}})": v for k, v in model.results().items()}})
    return found"""
_MOST_NUMBERS = 360  # of all the right values. Larger tensors are sampled
_MODULES = ("base64", "faulthandler", "io", "sys", "unittest")
_CLEAN_UPS = {
    "paddle.enable_static()": "getattr(paddle, 'disable_static', int)",
    "set_default_dtype(": "paddle.set_default_dtype, 'float32'",
    "use_onednn()": "use_onednn, False",
}


def _assertions(expected: Arrays, precision: str) -> tuple[Arrays, list[str]]:
    """The values to write out, and the lines that compare with them."""
    values, lines, most = {}, [], max(_MOST_NUMBERS // len(expected), 8)
    for name, given in expected.items():
        right = given if isinstance(given, Expect) else Expect(given)
        value, got = np.asarray(right.value), f"found[{name!r}]"
        dtype = right.dtype or precision if value.dtype.kind == "f" else value.dtype
        share, slack = tolerance(right, dtype)
        if (step := -(-value.size // most)) > 1:  # a sample of a large one
            value, got = value.ravel()[::step], f"np.ravel({got})[::{step}]"
        values[name] = value.astype(dtype)
        line = f"self.check({got}, EXPECTED[{name!r}], {share:.2g}, {slack:.2g})"
        lines.append(
            block(f"if not isinstance(found[{name!r}], str):", line) if right.may_refuse else line
        )
    return values, lines


def _set_up(code: str, needs: set[str], may_hang: bool) -> str:
    """A build that lacks the API skips the test, and other tests find Paddle as it was."""
    fluid = "FluidGraph" in code
    needs = needs | set(re.findall(r"paddle\.((?:optimizer|autograd)\.[A-Z]\w+)", code))
    needs |= {"fluid.layers.DynamicRNN" if fluid else "nn.LSTM"}
    needs |= {"base"} if "full_graph" in code else set()
    imports = (
        "__import__('paddle.fluid')" * fluid,
        "__import__('paddle.inference')" * ("inference" in code),
    )
    probe = ", ".join(f"paddle.{name}" for name in sorted(needs))
    return block(
        "def setUp(self):",
        block("try:", *imports, probe),
        block("except (AttributeError, ImportError) as error:", "self.skipTest(str(error))"),
        *(f"self.addCleanup({undo})" for did, undo in _CLEAN_UPS.items() if did in code),
        "faulthandler.dump_traceback_later(60, exit=True)" * may_hang,
        "self.addCleanup(faulthandler.cancel_dump_traceback_later)" * may_hang,
    )


def _script(
    story: str, code: Excerpt, expected: Arrays, precision: str = "float32", may_hang: bool = False
) -> str:
    values, assertions = _assertions(expected, precision)
    text = code.text()
    check = block(
        "def check(self, got, right, share, slack):",
        "self.assertEqual(np.shape(got), right.shape)",
        "self.assertEqual(getattr(got, 'dtype', right.dtype), right.dtype)",
        "np.testing.assert_allclose(got, right, rtol=share, atol=slack)",
    )
    test = block("def test_it_is_right(self):", "found = run()", *assertions)
    case = block("class Test(unittest.TestCase):", _set_up(text, code.needs, may_hang), check, test)
    body = "\n\n\n".join(
        [text, constant("EXPECTED", values), case.replace("\n    def", "\n\n    def"), _MAIN]
    )
    used = (name for name in _MODULES if f"{name}." in body)
    imports = sorted(
        {*code.imports, *(f"import {name}" for name in used)}, key=lambda own: ("from" in own, own)
    )
    heading = [
        textwrap.fill(line, 100, initial_indent="# ", subsequent_indent="# ")
        for line in story.splitlines()
    ]
    return "\n".join([*heading, *imports, "", "", body])


def _of_program(program: Program) -> Excerpt:
    code = Excerpt("run", "Model", "Test")
    code.needs.update(program.needs)
    used = {node.id for node in ast.walk(ast.parse(program.text)) if isinstance(node, ast.Name)}
    if "fixed" in used:
        code.take("rnnbench_workloads.paddle_api", "fixed")
    for name, value in program.names.items():
        if name in used and name.isupper():
            code.add(constant(name, value))
        elif name in used:
            code.expression(value)
    code.add(re.sub(r"\n(?=def |    def forward)", "\n\n", program.text))
    return code


def _of_call(function: Callable[..., Any], argument: Any) -> Excerpt:
    if isinstance(function, Example | Edited):
        return _of_program(function.program(argument))
    code = Excerpt("run", "Test")
    code.add(
        block("def run():", f"return {code.expression(function)}({code.expression(argument)})")
    )
    return code


def _only(expected: Arrays, wrong: Collection[str]) -> Arrays:
    return {name: value for name, value in expected.items() if name in wrong} or expected


def of_spec(story: str, family: str, spec: Spec, ours: bool, wrong: Collection[str] = ()) -> str:
    example = Example(family, spec, {}, ours)
    story += f"\nThe options are {spec}."
    return _script(story, _of_call(example, False), _only(example.expected(False), wrong))


def of_case(case: FaultCase, control: bool = False, remedy: bool = False) -> str:
    fault, own = case.fault, case.implementation
    story = [case.id, f"Expected: {fault.guards}", f"Seen: {fault.symptom}", *fault.reports]
    story += ["The outcome differs between processes: run it several times."] * fault.varies
    story += ["This form also needs rnnbench_kernels."] * own.kernels
    story += [f"This is the control ({fault.control}), which should pass."] * control
    run, argument = own.run, object()
    if remedy:
        argument, run, control, _ = fault.remedies[case.name]
        story.append(f"This has the remedy applied, and should pass: {fault.remedy}")
    faulty = (r for r in record.results() if r.id == case.id and r.verdict.faulty)
    latest = max(faulty, key=lambda r: Version(r.releases[-1]), default=None)
    wrong = latest.signature.tensors if latest else ()
    expected = _only(answers.of_fault(case, control), wrong)
    code = _of_call(run, argument if remedy else control)
    return _script("\n".join(story), code, expected, own.precision, bool(fault.hangs_after))


def of_benchmark(case: Benchmark, settings: Settings) -> str:
    code, own, batches = Excerpt("run", "Test"), case.implementation, case.rotation(settings)
    make: Any = own.export if case.phase == "export" else own.run
    name = (
        code.take(make.module, make.name) if isinstance(make, Deferred) else code.expression(make)
    )
    train = "" if case.phase == "export" else f", {case.train}"
    code.add(constant("BATCHES", batches))
    code.add(_STEPS.format(build=f"{name}(BATCHES[0]{train})"))
    expected = {
        f"{tensor} (batch {number + 1})": value
        for number in range(len(batches))
        for tensor, value in answers.of_benchmark(case, settings, number).items()
    }
    return _script(
        f"{case.id}\nThe workload: {case.workload.summary}.", code, expected, own.precision
    )
