"""One request of the program's, from asking loopscope about it to the end of its reply."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterable, Iterator
from typing import Any

from .line import SETTINGS, Line, idle, message

# A reply with a length is passed on in parts of this size, and a stream as it comes.
BATCH_BYTES = 1 << 16


def is_for_proxy(url: str) -> bool:
    """loopscope's proxy records such a request itself."""
    return url.startswith(SETTINGS["proxy"])


class Call:
    line: Line | None = None

    def __init__(self, method: str, url: str, headers: Iterable[Any], body: bytes) -> None:
        self.unsent, self.is_stream = b"", False
        self.line = self.asked = Line.take()
        head = {"is": "ask", "method": method, "url": url, "headers": list(headers)}
        self.line.send(message(head, body))

    def __del__(self) -> None:
        self.abandon()

    def wait(self) -> Recorded | None:
        """Gives the recorded reply. With none, send the request, with `edited` if that is set."""
        self.line = None
        order, body = self.asked.receive()
        self.edited = body or None
        if order["is"] == "send":
            self.line = self.asked
        else:
            idle.append(self.asked)
        return Recorded(order, body) if order["is"] == "reply" else None

    async def wait_async(self, sleep: Any) -> Recorded | None:
        """As `wait`. The call may be held until others of this event loop have ended."""
        self.line, patience = None, 0.002
        try:
            while not self.asked.has_message(patience):
                patience = 0
                await sleep(0.002)
        except BaseException:
            self.asked.socket.close()
            raise
        return self.wait()

    def head(self, status: int, headers: list[tuple[str, str]]) -> None:
        self.is_stream = not any(name.lower() == "content-length" for name, _ in headers)
        self.unsent += message({"is": "head", "status": status, "headers": headers})

    def data(self, piece: bytes) -> None:
        if self.line and piece:
            self.unsent += message({"is": "data"}, piece)
            if self.is_stream or len(self.unsent) > BATCH_BYTES:
                self.line.send(self.unsent)
                self.unsent = b""

    def end(self, **how: Any) -> None:
        line, self.line = self.line, None
        if line:
            line.send(self.unsent + message({"is": "end", **how}))
            idle.append(line)

    def abandon(self) -> None:
        self.end(is_abandoned=True)

    @contextlib.contextmanager
    def reporting(self, is_sending: bool = False) -> Iterator[None]:
        """Ends the call with any error that is raised within."""
        try:
            yield
        except Exception as error:
            kind = type(error)
            raised = {
                "module": kind.__module__,
                "name": kind.__name__,
                "text": str(error),
                "repr": repr(error),
                "is_sending": is_sending,
            }
            self.end(raised=raised)
            raise
        except BaseException:
            self.abandon()
            raise


class Recorded:
    def __init__(self, order: dict[str, Any], body: bytes) -> None:
        self.status: int = order["status"]
        self.reason: str = order["reason"]
        self.headers = [(name, value) for name, value in order["headers"]]
        self.body = body
        # `connect` or `timeout` where no reply came, and `broken` where it broke off.
        self.failure: str | None = order["failure"]
        self.raised: dict[str, Any] = order["raised"] or {}

    def is_lost(self) -> bool:
        return self.failure in ("connect", "timeout")

    def error(self, on_timeout: Any, otherwise: Any) -> Exception:
        """The recorded exception, in the same words, since a program may put them in a prompt."""
        raised = self.raised
        kind: Any = getattr(sys.modules.get(raised.get("module", "")), raised.get("name", ""), None)
        if not (isinstance(kind, type) and issubclass(kind, Exception)):
            kind = on_timeout if self.failure == "timeout" else otherwise
        text = raised.get("text", "no whole reply was recorded")
        words = {"__str__": lambda _: text, "__repr__": lambda _: raised.get("repr", text)}
        alike: Any = type(kind.__name__, (kind,), {"__module__": kind.__module__, **words})
        error: Exception = alike.__new__(alike)
        error.args = (text,)
        return error

    def as_http1(self) -> bytes:
        """A reply that broke off promises a byte more than it has."""
        length = len(self.body) + bool(self.failure)
        headers = [*self.headers, ("content-length", length), ("connection", "close")]
        lines = [f"HTTP/1.1 {self.status} {self.reason}", *(f"{k}: {v}" for k, v in headers)]
        return "\r\n".join([*lines, "", ""]).encode("latin-1", "replace") + self.body
