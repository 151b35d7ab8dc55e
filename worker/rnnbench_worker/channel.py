"""Messages over a socket: a JSON header, then the raw bytes of each array. Nothing is pickled."""

from __future__ import annotations

import json
import socket
import struct
from typing import Any

_LENGTH = struct.Struct("!Q")


class Channel:
    def __init__(self, connection: socket.socket) -> None:
        self.socket = connection

    def send(self, message: Any) -> None:
        payloads = []

        def encode(value: Any) -> Any:
            if not hasattr(value, "tobytes"):
                raise TypeError(f"a result must be a NumPy array, not {type(value).__name__}")
            payloads.append(value.tobytes())
            return {"__array__": [value.dtype.str, list(value.shape), len(payloads[-1])]}

        header = json.dumps(message, default=encode).encode()
        self.socket.sendall(_LENGTH.pack(len(header)) + header)
        for payload in payloads:
            self.socket.sendall(payload)

    def receive(self) -> Any:
        def decode(value: dict[str, Any]) -> Any:
            if "__array__" not in value:
                return value
            import numpy as np  # late, so that a target without it can still say so

            dtype, shape, size = value["__array__"]
            return np.frombuffer(self._read(size), dtype).reshape(shape)

        (size,) = _LENGTH.unpack(self._read(_LENGTH.size))
        return json.loads(self._read(size), object_hook=decode)

    def _read(self, size: int) -> bytearray:
        data = bytearray(size)
        rest = memoryview(data)
        while rest:
            count = self.socket.recv_into(rest)
            if not count:
                raise EOFError
            rest = rest[count:]
        return data
