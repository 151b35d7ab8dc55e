"""Puts an object file's machine code into this process.

LLVM can do that anywhere, but loading LLVM takes about 40 MiB. On x86-64 Linux the job is only to
copy the sections and fill in some addresses, so there it is done here.
"""

from __future__ import annotations

import ctypes
import mmap
import struct
from typing import Any, NamedTuple

_X86_64_ELF = (b"\x7fELF\x02\x01", 62)  # 64-bit and little-endian; the machine's number
_SYMBOLS, _CONTENTS, _RELOCATIONS = 2, 1, 4  # section types
_WRITABLE, _IN_MEMORY = 1, 2  # section flags
_ABSOLUTE_ADDRESS = 1  # R_X86_64_64
_in_use: list[Any] = []  # code is never unloaded


class NeedsLlvm(Exception):
    pass


class _Section(NamedTuple):
    name: int
    type: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    info: int
    alignment: int
    entry_size: int


def load_directly(code: bytes, name: str) -> int:
    magic, machine, table, count = struct.unpack_from("<6s12xH20xQ12xH", code)
    if (magic, machine) != _X86_64_ELF:
        raise NeedsLlvm("not an x86-64 ELF file")
    headers = struct.iter_unpack("<IIQQQQIIQQ", code[table : table + 64 * count])
    sections = [_Section(*header) for header in headers]

    def contents(section: _Section) -> bytes:
        return code[section.offset : section.offset + section.size]

    image, placed = bytearray(), {}
    for index, section in enumerate(sections):
        if section.flags & _WRITABLE and section.size:
            raise NeedsLlvm("it has variables")
        if section.flags & _IN_MEMORY and section.type == _CONTENTS:
            image += bytes(-len(image) % max(section.alignment, 1))
            placed[index] = len(image)
            image += contents(section)
    memory = mmap.mmap(-1, len(image), flags=mmap.MAP_PRIVATE)
    start = ctypes.addressof(ctypes.c_char.from_buffer(memory))
    memory.write(image)

    system = ctypes.CDLL("libm.so.6")  # which brings libc
    [symbols] = [section for section in sections if section.type == _SYMBOLS]
    labels, addresses, named = contents(sections[symbols.link]), [], {}
    for at, home, offset in struct.iter_unpack("<I2xHQ8x", contents(symbols)):
        label = labels[at : labels.index(0, at)].decode()
        if label and not home:
            if not hasattr(system, label):
                raise OSError(f"the kernels call {label}, which the C library lacks")
            addresses.append(ctypes.cast(system[label], ctypes.c_void_p).value)
        else:
            addresses.append(start + placed[home] + offset if home in placed else None)
        named[label] = addresses[-1]
    for section in sections:
        if section.type == _RELOCATIONS and section.info in placed:
            for at, kind, symbol, addend in struct.iter_unpack("<QIIq", contents(section)):
                if kind != _ABSOLUTE_ADDRESS or addresses[symbol] is None:
                    raise NeedsLlvm(f"it has a relocation of type {kind}")
                struct.pack_into(
                    "<Q", memory, placed[section.info] + at, addresses[symbol] + addend
                )
    span = ctypes.c_void_p(start), ctypes.c_size_t(len(image))
    if system.mprotect(*span, mmap.PROT_READ | mmap.PROT_EXEC):
        raise OSError("this system forbids running generated code")
    _in_use.append(memory)
    return int(named[name] or 0)


def load_with_llvm(code: bytes, name: str) -> int:
    from llvmlite import binding

    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    machine = binding.Target.from_default_triple().create_target_machine(jit=True)
    engine = binding.create_mcjit_compiler(binding.parse_assembly(""), machine)
    engine.add_object_file(binding.ObjectFileRef.from_data(code))
    engine.finalize_object()
    _in_use.append(engine)
    return int(engine.get_function_address(name))


def load(code: bytes, name: str) -> int:
    """Return the address of the function `name`."""
    try:
        return load_directly(code, name)
    except NeedsLlvm:
        return load_with_llvm(code, name)
