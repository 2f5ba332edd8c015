"""Hooks aiohttp where it takes a connection for a request."""

from __future__ import annotations

import asyncio
from typing import Any

from .call import Call, Recorded, is_for_proxy
from .http1 import Reply


class Collector:
    """Takes a payload's bytes, as a connection's writer would."""

    def __init__(self) -> None:
        self.data = bytearray()

    async def write(self, piece: bytes, **_: Any) -> None:
        self.data += piece

    async def drain(self) -> None:
        pass


class Playback(asyncio.Transport):
    """Gives the recorded reply once the request has begun to be written."""

    def __init__(self, protocol: Any, recorded: Recorded) -> None:
        super().__init__()
        self.protocol, self.recorded = protocol, recorded
        self.is_asked = self.is_closed = False

    def write(self, data: Any) -> None:
        if not self.is_asked:
            self.is_asked = True
            asyncio.get_running_loop().call_soon(self.answer)

    def answer(self) -> None:
        self.protocol.data_received(self.recorded.as_http1())
        if self.recorded.failure:
            asyncio.get_running_loop().call_later(0.05, self.close)

    def close(self) -> None:
        if not self.is_closed:
            self.is_closed = True
            self.protocol._loop.call_soon(self.protocol.connection_lost, None)

    def is_closing(self) -> bool:
        return self.is_closed

    abort = close


def patch(aiohttp: Any) -> None:
    real_connect = aiohttp.BaseConnector.connect

    def set_body(request: Any, body: bytes) -> None:
        setattr(request, "_body" if hasattr(request, "_body") else "body", aiohttp.BytesPayload(body))
        if "content-length" in request.headers:
            request.headers["Content-Length"] = str(len(body))

    async def body_of(request: Any) -> bytes:
        if isinstance(request.body, bytes):
            return request.body
        if hasattr(request.body, "as_bytes"):
            return bytes(await request.body.as_bytes())
        collector = Collector()
        await request.body.write(collector)
        set_body(request, bytes(collector.data))
        return bytes(collector.data)

    def played(connector: Any, request: Any, recorded: Recorded) -> Any:
        if recorded.is_lost():
            raise recorded.error(asyncio.TimeoutError, aiohttp.ClientConnectionError)
        protocol, loop = connector._factory(), asyncio.get_running_loop()
        protocol.connection_made(Playback(protocol, recorded))
        return aiohttp.connector.Connection(connector, request.connection_key, protocol, loop)

    async def connect(self: Any, request: Any, *arguments: Any, **options: Any) -> Any:
        url = str(request.url)
        if is_for_proxy(url) or "upgrade" in request.headers:
            return await real_connect(self, request, *arguments, **options)
        call = Call(request.method, url, request.headers.items(), await body_of(request))
        if recorded := await call.wait_async(asyncio.sleep):
            return played(self, request, recorded)
        if call.edited:
            set_body(request, call.edited)
        with call.reporting():
            connection = await real_connect(self, request, *arguments, **options)
        connection.protocol.loopscope_reply = Reply(call, request.method)
        return connection

    def listen(name: str, hear: Any) -> None:
        handler = aiohttp.client_proto.ResponseHandler
        real = getattr(handler, name)

        def listening(self: Any, *arguments: Any) -> Any:
            reply = getattr(self, "loopscope_reply", None)
            if reply and not reply.is_done:
                hear(reply, *arguments)
            return real(self, *arguments)

        setattr(handler, name, listening)

    listen("data_received", Reply.hear)
    listen("connection_lost", lambda reply, _: reply.connection_closed())
    listen("close", lambda reply: reply.call.abandon())
    aiohttp.BaseConnector.connect = connect
