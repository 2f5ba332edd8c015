"""Hooks `http.client`, and so urllib, urllib3 and requests."""

from __future__ import annotations

import io
import socket
from typing import Any

from .call import Call, Recorded, is_for_proxy
from .http1 import Message, Reply
from .line import SETTINGS


class Request(Message):
    """What has been written to a connection. It is held back until it is whole."""

    def __init__(self) -> None:
        super().__init__()
        self.raw, self.body = bytearray(), bytearray()

    def write(self, data: Any) -> None:
        data = data.read() if hasattr(data, "read") else data
        for piece in [data] if isinstance(data, (bytes, bytearray, memoryview, str)) else data:
            piece = piece.encode("latin-1") if isinstance(piece, str) else piece
            self.raw += piece
            self.body += self.feed(bytes(piece))

    def url(self, connection: Any) -> str:
        target, scheme = self.first_line[1], "https" if connection.default_port == 443 else "http"
        host = self.header("host") or f"{connection.host}:{connection.port}"
        return f"{scheme}://{host}{target}" if target.startswith("/") else target

    def can_be_held(self, connection: Any) -> bool:
        is_dialogue = self.header("upgrade") or self.header("expect")
        is_large = len(self.body) + self.left > SETTINGS["max_bytes"]
        return not (is_dialogue or is_large or is_for_proxy(self.url(connection)))

    def with_body(self, body: bytes) -> bytes:
        framing = ("content-length", "transfer-encoding")
        kept = [f"{name}: {value}" for name, value in self.headers if name.lower() not in framing]
        lines = [" ".join(self.first_line), *kept, f"Content-Length: {len(body)}", "", ""]
        return "\r\n".join(lines).encode("latin-1") + body


class Tap:
    """The file of a live reply, which passes on what is read from it."""

    def __init__(self, file: Any, reply: Reply) -> None:
        self.file, self.reply = file, reply

    def __getattr__(self, name: str) -> Any:
        return getattr(self.file, name)

    def heard(self, read: Any, size: int, fills: bool = False) -> bytes:
        with self.reply.call.reporting():
            data: bytes = read(size)
        self.reply.hear(data)
        if (size and not data) or (fills and len(data) != size):
            self.reply.connection_closed()
        return data

    def read(self, size: int | None = -1) -> bytes:
        return self.heard(self.file.read, -1 if size is None else size, fills=True)

    def read1(self, size: int = -1) -> bytes:
        return self.heard(self.file.read1, size)

    def readline(self, size: int = -1) -> bytes:
        return self.heard(self.file.readline, size)

    def readinto(self, buffer: Any) -> int:
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def close(self) -> None:
        self.reply.call.abandon()
        self.file.close()


class Playback(io.RawIOBase):
    """The file of a recorded reply, which ends in the recorded error if there was one."""

    def __init__(self, recorded: Recorded) -> None:
        self.recorded = recorded
        self.data = io.BytesIO(b"" if recorded.is_lost() else recorded.as_http1())

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        length = self.data.readinto(buffer)
        if not length and (self.recorded.is_lost() or "name" in self.recorded.raised):
            raise self.recorded.error(socket.timeout, ConnectionResetError)
        return length


def patch(module: Any) -> None:
    base = module.HTTPConnection
    real_putrequest, real_send, real_getresponse = base.putrequest, base.send, base.getresponse

    def putrequest(self: Any, *arguments: Any, **options: Any) -> None:
        self.loopscope_request = Request()
        real_putrequest(self, *arguments, **options)

    def send(self: Any, data: Any) -> None:
        request = vars(self).pop("loopscope_request", None)
        if not request:
            real_send(self, data)
            return
        request.write(data)
        if request.first_line and not request.can_be_held(self):
            send_now(self, request.raw)
        elif request.is_done:
            ask(self, request)
        else:
            self.loopscope_request = request

    def send_now(self: Any, data: bytes) -> None:
        vars(self).pop("loopscope_connect", lambda: None)()
        real_send(self, data)

    def ask(self: Any, request: Request) -> None:
        method = request.first_line[0]
        call = Call(method, request.url(self), request.headers, bytes(request.body))
        if not (recorded := call.wait()):
            with call.reporting(is_sending=True):
                self.loopscope_file = lambda file: Tap(file, Reply(call, method))
                send_now(self, request.with_body(call.edited) if call.edited else bytes(request.raw))
        elif recorded.is_lost() and recorded.raised.get("is_sending", recorded.failure == "connect"):
            raise recorded.error(socket.timeout, ConnectionRefusedError)
        else:
            if self.sock:
                self.sock.close()
            self.sock = socket.socket()
            self.loopscope_file = lambda file: file.close() or io.BufferedReader(Playback(recorded))

    def getresponse(self: Any) -> Any:
        if unfinished := vars(self).pop("loopscope_request", None):
            send_now(self, unfinished.raw)
        make, wrap = self.response_class, vars(self).pop("loopscope_file", lambda file: file)

        def make_hooked(*arguments: Any, **options: Any) -> Any:
            response = make(*arguments, **options)
            response.fp = wrap(response.fp)
            return response

        self.response_class = make_hooked
        try:
            return real_getresponse(self)
        finally:
            self.response_class = make

    base.putrequest, base.send, base.getresponse = putrequest, send, getresponse


def defer_connecting(module: Any) -> None:
    """urllib3 connects to an HTTPS server before it writes, and a replay must reach none."""
    pool = module.HTTPSConnectionPool
    real_validate, real_prepare = pool._validate_conn, pool._prepare_proxy

    def validate(self: Any, connection: Any) -> None:
        connection.loopscope_connect = lambda: real_validate(self, connection)

    def prepare(self: Any, connection: Any) -> None:
        connection.connect = lambda: None
        try:
            real_prepare(self, connection)
        finally:
            del connection.connect

    pool._validate_conn, pool._prepare_proxy = validate, prepare
