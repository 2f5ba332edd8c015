"""Reads HTTP/1 from the bytes of a connection, for the clients that are hooked at that level."""

from __future__ import annotations

from .call import Call


class Message:
    """A request or a reply that comes in pieces."""

    def __init__(self) -> None:
        self.unread = bytearray()
        self.first_line: list[str] = []
        self.headers: list[tuple[str, str]] = []
        self.is_chunked = self.is_done = False
        # What is left of the body or of its chunk; -1 for a body that ends with the connection.
        self.left = 0

    def header(self, wanted: str) -> str:
        return next((value for name, value in self.headers if name.lower() == wanted), "")

    def feed(self, piece: bytes) -> bytes:
        """Gives the part of the body that `piece` brings."""
        self.unread += piece
        while not self.first_line and (end := self.unread.find(b"\r\n\r\n")) >= 0:
            first, *lines = self.take(end + 4).decode("latin-1").strip().split("\r\n")
            fields = (line.partition(":") for line in lines)
            self.first_line = first.split(" ")
            self.headers = [(name, value.strip()) for name, _, value in fields]
            self.is_chunked = "chunked" in self.header("transfer-encoding").lower()
            self.begin()
        body = bytearray()
        while self.first_line and not self.is_done:
            part = self.take(len(self.unread) if self.left < 0 else self.left)
            body += part
            self.left -= len(part) if self.left > 0 else 0
            if self.left or not self.next_chunk():
                break
        return bytes(body)

    def begin(self) -> None:
        length = self.header("content-length")
        self.left = int(length) if length.isdigit() and not self.is_chunked else 0

    def next_chunk(self) -> bool:
        # A line break follows each chunk's data, and then comes the line with the next size.
        end = self.unread.find(b"\r\n", 1)
        if self.is_chunked and end >= 0:
            try:
                self.left = int(self.take(end + 2).split(b";")[0], 16)
            except ValueError:
                self.left = -1
        self.is_done = not self.left and (end >= 0 or not self.is_chunked)
        return bool(self.left)

    def take(self, length: int) -> bytes:
        taken = bytes(self.unread[:length])
        del self.unread[:length]
        return taken


class Reply(Message):
    """Passes a reply on to loopscope."""

    def __init__(self, call: Call, method: str) -> None:
        super().__init__()
        self.call, self.method = call, method

    def begin(self) -> None:
        code = "".join(self.first_line[1:2])
        status = int(code) if code.isdigit() else 502
        if status < 200:
            self.first_line = []
            return
        self.call.head(status, self.headers)
        if self.method == "HEAD" or status in (204, 304):
            self.is_done = True
        elif self.is_chunked or self.header("content-length"):
            super().begin()
        else:
            self.left = -1

    def hear(self, piece: bytes) -> None:
        self.call.data(self.feed(piece))
        if self.is_done:
            self.call.end()

    def connection_closed(self) -> None:
        self.call.end(raised=None if self.left < 0 else {"text": "the connection was closed"})
