import os
import subprocess
import sys
import zipfile
from pathlib import Path

from rnnbench.catalogue import cases
from rnnbench.records.settings import Settings
from rnnbench.targets import cache

SUPPORT = Path(__file__).with_name("support")
PLUGIN = str(SUPPORT / "toys.py")


def case(case_id, *plugins):
    (found,) = cases.select(cases.everything(Settings(plugins=plugins)), [case_id])
    return found


def git(folder, *arguments):
    identity = [
        "-c",
        "user.name=tests",
        "-c",
        "user.email=tests@invalid",
        "-c",
        "commit.gpgsign=false",
    ]
    done = subprocess.run(
        ["git", "-C", folder, *identity, *arguments], check=True, capture_output=True, text=True
    )
    return done.stdout.strip()


def asv(config, *arguments, **variables):
    """Plain asv, with its machines kept beside the configuration."""
    env = {
        **os.environ,
        "RNNBENCH_CACHE": str(cache.root()),
        "HOME": str(config.parent),
        **variables,
    }
    command = [sys.executable, "-m", "asv", *arguments, "--config", config]
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def python_with(path, **variables):
    """An interpreter that runs with these environment variables."""
    assignments = " ".join(f"{name}={value}" for name, value in variables.items())
    path.write_text(f'#!/bin/sh\n{assignments} exec "{sys.executable}" "$@"\n')
    path.chmod(0o755)
    return str(path)


def write_wheel(folder, version, files):
    path = Path(folder, f"paddlepaddle-{version}-py3-none-any.whl")
    info = f"paddlepaddle-{version}.dist-info"
    with zipfile.ZipFile(path, "w") as wheel:
        for name, text in files.items():
            wheel.writestr(name, text)
        wheel.writestr(
            f"{info}/METADATA", f"Metadata-Version: 2.1\nName: paddlepaddle\nVersion: {version}\n"
        )
        wheel.writestr(
            f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
        wheel.writestr(f"{info}/RECORD", "")
    return path


HOSTILE = "=1+$\\bad{<img src=x onerror=alert(1)></script>$"
