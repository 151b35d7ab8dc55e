"""Stands in for Paddle's build: repacks a real wheel with this commit's `planted.py`."""

import os
import shutil
import sys
import zipfile

planted = open("planted.py").read()  # noqa: SIM115
if "does not compile" in planted:
    sys.exit("this commit does not compile")
wheel = shutil.copy(sys.argv[1], os.environ["RNNBENCH_WHEEL_DIR"])
with zipfile.ZipFile(wheel, "a") as archive:
    archive.writestr("planted.py", planted)
    archive.writestr("planted.pth", "import planted\n")
