"""A `paddle` that is just enough for a worker to describe itself, and so starts at once."""

import shutil
import venv
from pathlib import Path

import numpy as np

from helpers import write_wheel

FILES = {
    "paddle/__init__.py": "from paddle import base, maths, version\n__version__ = '0.0.0'\n",
    "paddle/version.py": "commit = 'c0ffee'\n",
    "paddle/base/__init__.py": "from paddle.base import core\n",
    "paddle/base/core.py": (
        "globals = dict\ndef set_num_threads(n): pass\ndef is_compiled_with_cuda(): return False\n"
    ),
}


def wheel(folder, factor=2):
    """It borrows our NumPy and nothing else, so that nothing is downloaded."""
    borrowed = folder / "borrowed"
    borrowed.mkdir(parents=True)
    for path in Path(np.__file__).parents[1].glob("numpy*"):
        (borrowed / path.name).symlink_to(path)
    own = {"paddle/maths.py": f"FACTOR = {factor}\n", "numpy.pth": str(borrowed)}
    return write_wheel(folder, "0.0.0", {**FILES, **own})


def install(folder):
    """Make `folder` a virtual environment, and return its package `paddle`."""
    venv.create(folder, symlinks=True)
    (packages,) = folder.glob("lib/*/site-packages")
    shutil.unpack_archive(wheel(folder / "wheel"), packages, "zip")
    return packages / "paddle"
