"""Hooks the transports of httpx and of httpx2, on which the vendors' clients are built."""

from __future__ import annotations

import importlib
from collections.abc import AsyncIterator, Iterator
from typing import Any

from .call import Call, Recorded, is_for_proxy

LONGEST_WAIT_SECONDS = 120


def patch(httpx: Any) -> None:
    real_send = httpx.HTTPTransport.handle_request
    real_send_async = httpx.AsyncHTTPTransport.handle_async_request
    Stream: Any = type("Stream", (httpx.SyncByteStream, httpx.AsyncByteStream), {})

    class Tap(Stream):  # type: ignore[misc]
        def __init__(self, stream: Any, call: Call) -> None:
            self.stream, self.call = stream, call

        def __iter__(self) -> Iterator[bytes]:
            with self.call.reporting():
                for piece in self.stream:
                    self.call.data(piece)
                    yield piece
            self.call.end()

        async def __aiter__(self) -> AsyncIterator[bytes]:
            with self.call.reporting():
                async for piece in self.stream:
                    self.call.data(piece)
                    yield piece
            self.call.end()

        def close(self) -> None:
            self.call.abandon()
            self.stream.close()

        async def aclose(self) -> None:
            self.call.abandon()
            await self.stream.aclose()

    class Playback(Stream):  # type: ignore[misc]
        def __init__(self, recorded: Recorded) -> None:
            self.recorded = recorded

        def __iter__(self) -> Iterator[bytes]:
            yield self.recorded.body
            if self.recorded.failure:
                raise self.recorded.error(httpx.ReadTimeout, httpx.ReadError)

        async def __aiter__(self) -> AsyncIterator[bytes]:
            for piece in self:
                yield piece

    def ask(request: Any, body: bytes) -> Call:
        return Call(request.method, str(request.url), request.headers.multi_items(), body)

    def played(recorded: Recorded) -> Any:
        if recorded.is_lost():
            raise recorded.error(httpx.ReadTimeout, httpx.ConnectError)
        return httpx.Response(recorded.status, headers=recorded.headers, stream=Playback(recorded))

    def edited(request: Any, body: bytes | None) -> Any:
        if not body:
            return request
        headers = request.headers.copy()
        for name in ("content-length", "transfer-encoding"):
            headers.pop(name, None)
        parts = {"headers": headers, "content": body, "extensions": request.extensions}
        return httpx.Request(request.method, request.url, **parts)

    def tapped(response: Any, call: Call) -> Any:
        call.head(response.status_code, response.headers.multi_items())
        response.stream = Tap(response.stream, call)
        return response

    def is_hooked(request: Any) -> bool:
        return not (is_for_proxy(str(request.url)) or "upgrade" in request.headers)

    def send(self: Any, request: Any) -> Any:
        if not is_hooked(request):
            return real_send(self, request)
        call = ask(request, request.read())
        if recorded := call.wait():
            return played(recorded)
        with call.reporting():
            return tapped(real_send(self, edited(request, call.edited)), call)

    async def send_async(self: Any, request: Any) -> Any:
        if not is_hooked(request):
            return await real_send_async(self, request)
        # httpx needs anyio, whose sleep works under asyncio and under trio.
        sleep = importlib.import_module("anyio").sleep
        call = ask(request, await request.aread())
        if recorded := await call.wait_async(sleep):
            if recorded.failure == "timeout" and not recorded.raised:
                # The program gave up on this call by a timer of its own, which is left to run out.
                await sleep(LONGEST_WAIT_SECONDS)
            return played(recorded)
        with call.reporting():
            return tapped(await real_send_async(self, edited(request, call.edited)), call)

    httpx.HTTPTransport.handle_request = send
    httpx.AsyncHTTPTransport.handle_async_request = send_async
