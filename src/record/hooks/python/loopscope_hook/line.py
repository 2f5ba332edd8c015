"""Connections to loopscope. A message is two lengths, a JSON head and a body."""

from __future__ import annotations

import contextlib
import json
import os
import socket
import struct
from typing import Any

SETTINGS = json.loads(os.environ["LOOPSCOPE_HOOK"])
LENGTHS = struct.Struct(">II")

idle: list[Line] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=idle.clear)


def message(head: dict[str, Any], body: bytes = b"") -> bytes:
    text = json.dumps(head).encode()
    return LENGTHS.pack(len(text), len(body)) + text + body


class Line:
    """Carries one call at a time."""

    def __init__(self) -> None:
        self.socket = socket.socket()
        self.socket.settimeout(None)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if self.socket.connect_ex(("127.0.0.1", SETTINGS["port"])):
            raise ConnectionError("loopscope, which started this program, has ended")
        self.socket.sendall(SETTINGS["secret"].encode())

    def __del__(self) -> None:
        self.socket.close()

    @staticmethod
    def take() -> Line:
        try:
            return idle.pop()
        except IndexError:
            return Line()

    def send(self, messages: bytes) -> None:
        with contextlib.suppress(ConnectionError):
            self.socket.sendall(messages)

    def has_message(self, seconds: float) -> bool:
        self.socket.settimeout(seconds)
        try:
            self.socket.recv(1, socket.MSG_PEEK)
        except (BlockingIOError, socket.timeout):
            return False
        except ConnectionError:
            pass
        finally:
            self.socket.settimeout(None)
        return True

    def receive(self) -> tuple[dict[str, Any], bytes]:
        head, body = LENGTHS.unpack(self.read(LENGTHS.size))
        rest = self.read(head + body)
        return json.loads(rest[:head]), bytes(rest[head:])

    def read(self, length: int) -> bytearray:
        data = bytearray()
        with contextlib.suppress(ConnectionError):
            while len(data) < length and (piece := self.socket.recv(length - len(data))):
                data += piece
        if len(data) < length:
            # loopscope is stopping the program. No client would retry after this.
            raise SystemExit(143)
        return data


def tell(head: dict[str, Any], body: bytes = b"") -> None:
    with contextlib.suppress(ConnectionError):
        line = Line.take()
        line.send(message(head, body))
        idle.append(line)
