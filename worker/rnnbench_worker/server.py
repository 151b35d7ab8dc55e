"""Imports the framework, then answers the harness's requests until the channel closes."""

from __future__ import annotations

import ctypes
import importlib.util
import os
import resource
import signal
import socket
import sys
import traceback
from multiprocessing.reduction import recvfds
from typing import Any

from rnnbench_worker.channel import Channel
from rnnbench_workloads.declare import Misdeclared, Unsupported

_PR_SET_PDEATHSIG = 1


def die_with_parent() -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def _fork(channel: Channel, commands: Any) -> int:
    """Serve a second channel from a copy of this process; return how the copy ended."""
    connection = socket.socket(fileno=recvfds(channel.socket, 1)[0])
    pid = os.fork()
    if pid == 0:
        try:
            die_with_parent()
            os.setpgid(0, 0)
            channel.socket.close()
            own = Channel(connection)
            own.send({"value": os.getpid()})
            _serve(own, commands)
        finally:
            os._exit(0)
    connection.close()
    _, status = os.waitpid(pid, 0)
    return -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)


def _serve(channel: Channel, commands: Any) -> None:
    while True:
        try:
            name, arguments = channel.receive()
        except (EOFError, OSError):
            return
        try:
            value = (
                _fork(channel, commands) if name == "fork" else getattr(commands, name)(**arguments)
            )
            channel.send({"value": value})
        except Unsupported as reason:
            channel.send({"unsupported": str(reason)})
        except Misdeclared as mistake:
            channel.send({"misdeclared": str(mistake)})
        except Exception as error:
            traceback.print_exc()
            channel.send({"error": [type(error).__name__, str(error)]})


def main(config: dict[str, Any]) -> None:
    die_with_parent()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # crashes are routine here
    channel = Channel(socket.socket(fileno=config["socket"]))
    channel.socket.set_inheritable(False)
    if not importlib.util.find_spec(config["framework"]):
        channel.send({"unsupported": config["framework"] + " is not installed"})
        return
    try:
        from rnnbench_worker.commands import Commands

        commands = Commands(config)
    except Exception as error:
        traceback.print_exc()
        channel.send({"error": [type(error).__name__, str(error)]})
        return
    channel.send({"value": os.getpid()})
    _serve(channel, commands)
    os._exit(0)  # some builds hang or crash in their exit handlers
