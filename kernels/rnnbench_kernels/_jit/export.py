"""Compiles a family of kernels into a zip of object files that need nothing but libc and libm.

Each entry becomes a C function of one pointer, to a 64-bit word for each argument: an integer, or
the address of an array object. It returns the kernel's result, or -1 if the kernel raised.
"""

from __future__ import annotations

import importlib
import json
import zipfile
from typing import Any

import numba
from llvmlite import binding
from numba import types
from numba.core import cgutils

from rnnbench_kernels._jit.declare import ENTRIES, array_over, intrinsic
from rnnbench_kernels._jit.interface import array_kind
from rnnbench_kernels._jit.vectors import CPU_FEATURES

# After the object's header, a PyArrayObject holds its data, its rank and its shape.
_DATA, _SHAPE = (object.__basicsize__ + 8 * field for field in (0, 2))


def _annotations(entry: Any) -> list[str]:
    return [kind for name, kind in entry.py_func.__annotations__.items() if name != "return"]


def _numba_type(annotation: str, dtype: str) -> Any:
    kind = array_kind(annotation, dtype)
    return types.Array(getattr(types, kind[0]), kind[1], "C") if kind else types.intp


def _word(builder: Any, address: Any, offset: int) -> Any:
    at = builder.inttoptr(builder.add(address, address.type(offset)), address.type.as_pointer())
    return builder.load(at, typ=address.type)


def _unpacked(context: Any, builder: Any, kind: Any, word: Any) -> Any:
    if kind == types.intp:
        return word
    data = builder.inttoptr(_word(builder, word, _DATA), cgutils.voidptr_t)
    shape = [_word(builder, _word(builder, word, _SHAPE), 8 * axis) for axis in range(kind.ndim)]
    return array_over(context, builder, kind, data, shape)


def _c_function(entry: Any, dtype: str) -> Any:
    kinds = tuple(_numba_type(annotation, dtype) for annotation in _annotations(entry))
    entry.compile(kinds)
    compiled = entry.overloads[kinds]

    @intrinsic
    def call(typing: Any, words: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            given = [(kind, _word(builder, args[0], 8 * n)) for n, kind in enumerate(kinds)]
            values = [_unpacked(context, builder, kind, word) for kind, word in given]
            context.add_linking_libs([compiled.library])
            status, result = context.call_internal_no_propagate(
                builder, compiled.fndesc, compiled.signature, values
            )
            if compiled.signature.return_type == types.none:
                result = cgutils.intp_t(0)
            return builder.select(status.is_error, cgutils.intp_t(-1), result)

        return types.intp(words), emit

    return numba.cfunc(types.intp(types.intp), _nrt=False)(lambda words: call(words))


def _object_code(function: Any, name: str) -> bytes:
    # In the large, static code model every reference is a plain 64-bit address.
    machine = binding.Target.from_default_triple().create_target_machine(
        numba.config.CPU_NAME or binding.get_host_cpu_name(),
        CPU_FEATURES,
        opt=3,
        reloc="static",
        codemodel="large",
        jit=True,
    )
    module = binding.parse_assembly(function.inspect_llvm())
    for value in (*module.functions, *module.global_variables):
        if value.name == function.native_name:
            value.name = name
        elif not value.is_declaration:
            value.linkage = "internal"
    passes = binding.create_new_module_pass_manager()
    passes.add_global_dead_code_eliminate_pass()
    options = binding.create_pipeline_tuning_options()
    passes.run(module, binding.create_pass_builder(machine, options))
    return bytes(machine.emit_object(module))


def export(family: str, dtype: str, path: str) -> None:
    importlib.import_module(f"{__package__}.{family}")
    with zipfile.ZipFile(path, "w") as archive:
        for entry in ENTRIES:
            name = entry.__name__
            archive.writestr(name + ".o", _object_code(_c_function(entry, dtype), name))
        arguments = {entry.__name__: _annotations(entry) for entry in ENTRIES}
        archive.writestr("arguments.json", json.dumps(arguments))
