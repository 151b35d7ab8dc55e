"""Runs a notebook's cells in order. Each is compiled under the name `FILE[NUMBER]`."""

from __future__ import annotations

import ast
import json
import linecache
import os
import sys
import types
from typing import Any


def _shell(main: types.ModuleType, cell: str) -> Any:
    try:
        from IPython.core.interactiveshell import InteractiveShell
    except ImportError:
        sys.exit(f"{cell} is not plain Python. If it has magics, install IPython beside Paddle")
    shell = InteractiveShell.instance(user_module=main)
    shell.enable_gui = lambda gui=None: None  # there is no window to draw in
    return shell


def run(file: str) -> None:
    with open(file, "rb") as stream:
        cells = [cell for cell in json.load(stream)["cells"] if cell["cell_type"] == "code"]
    os.chdir(os.path.dirname(file))  # as Jupyter does
    sys.argv, sys.path[0] = [file], ""
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    for number, cell in enumerate(cells, 1):
        name, source = f"{file}[{number}]", "".join(cell["source"])
        try:
            ast.parse(source)
        except SyntaxError:
            source = _shell(main, name).transform_cell(source)
        linecache.cache[name] = len(source), None, source.splitlines(True), name
        exec(compile(source, name, "exec", dont_inherit=True), vars(main))


if __name__ == "__main__":
    _self = sys.modules[__name__]  # which would be freed when the cells take its place
    run(os.path.abspath(sys.argv[1]))
