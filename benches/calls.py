"""A program that calls a model, and the server that it calls.

calls.py serve                              prints the server's address
calls.py call URL COUNT GROWTH [CASSETTE]   prints the median seconds of a call

With a GROWTH of 0 each prompt stands alone. Otherwise it is one conversation, whose messages have
that many bytes. With a CASSETTE, vcrpy records or replays.
"""

from __future__ import annotations

import contextlib
import json
import statistics
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

SENTENCE = "The barrage holds the flood tide back, and lets it out through its turbines. "
MESSAGE = {"role": "assistant", "content": SENTENCE * 2}
USAGE = {"prompt_tokens": 200, "completion_tokens": 40}
REPLY = json.dumps({"choices": [{"message": MESSAGE, "finish_reason": "stop"}], "usage": USAGE})


class Model(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(REPLY)))
        self.end_headers()
        self.wfile.write(REPLY.encode())

    def log_message(self, *_: Any) -> None:
        pass


def serve() -> None:
    server = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    print(f"http://127.0.0.1:{server.server_port}/v1/chat/completions", flush=True)
    server.serve_forever()


def call(url: str, count: int, growth: int, cassette: str | None) -> None:
    import httpx

    peer: Any = contextlib.nullcontext()
    if cassette:
        import vcr

        peer = vcr.use_cassette(cassette, match_on=["method", "uri", "raw_body"])
    times = []
    messages: list[dict[str, str]] = []
    with peer, httpx.Client(trust_env=False) as client:
        for number in range(count):
            text = f"Part {number}. " + (SENTENCE * 13)[: growth or 1000]
            messages = [*(messages if growth else []), {"role": "user", "content": text}]
            began = time.perf_counter()
            client.post(url, json={"model": "m", "messages": messages}).raise_for_status()
            times.append(time.perf_counter() - began)
    print(statistics.median(times))


if sys.argv[1] == "serve":
    serve()
else:
    call(sys.argv[2], int(sys.argv[3]), int(sys.argv[4]), next(iter(sys.argv[5:]), None))
