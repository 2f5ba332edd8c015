"""Stops a replay at an HTTP request that no hook has seen. Other protocols, such as a database's, pass."""

from __future__ import annotations

import contextlib
import re
import sys
from typing import Any

from .line import SETTINGS, Line, message

REQUEST_LINE = re.compile(rb"([A-Z]{3,7} \S+) HTTP/[12]\.")
HOST = re.compile(rb"\r\nhost: *(\S+)", re.IGNORECASE)
# The modules between a client and its socket.
PLUMBING = ("loopscope_hook", "asyncio", "anyio", "ssl", "socket", "selectors")


def check(connection: Any, data: Any) -> None:
    start = bytes(memoryview(data)[:2048])
    request = REQUEST_LINE.match(start)
    if not request or SETTINGS["secret"].encode() in request[1]:
        return
    frame = sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(PLUMBING):
        frame = frame.f_back
    host = HOST.search(start)
    server = host[1].decode("latin-1") if host else getattr(connection, "server_hostname", None)
    target = request[1].decode("latin-1").split("?")[0]
    what = f"{target} to {server or 'a server'}, sent by {frame.f_globals.get('__name__')}"
    line = Line()
    line.send(message({"is": "escape", "request": what}))
    line.receive()


def guard(owner: Any, name: str) -> None:
    real = getattr(owner, name)

    def guarded(self: Any, data: Any, *arguments: Any, **options: Any) -> Any:
        if name == "sendmsg":
            data = list(data)
        with contextlib.suppress(TypeError, IndexError):
            check(self, data[0] if name == "sendmsg" else data)
        return real(self, data, *arguments, **options)

    setattr(owner, name, guarded)


def patch_socket(socket: Any) -> None:
    for name in ("send", "sendall", "sendmsg"):
        if hasattr(socket.socket, name):
            guard(socket.socket, name)


def patch_ssl(ssl: Any) -> None:
    guard(ssl.SSLSocket, "send")
    guard(ssl.SSLSocket, "write")
    guard(ssl.SSLObject, "write")


def mute_exporter(module: Any) -> None:
    """OpenTelemetry's gRPC exporter sends from native code."""
    module.OTLPExporterMixin._export = lambda self, *_, **__: self._result.SUCCESS
