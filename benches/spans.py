"""Posts spans as an exporter does: protobuf, 512 to a request, one request at a time."""

import json
import os
import time
from http.client import HTTPConnection
from typing import Any

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
)
from workloads import prose

BATCH = 512
SPANS_PER_TRACE = 32


def batch() -> Any:
    """Calls to a model, with a prompt and a reply of 1 KB each."""
    request = ExportTraceServiceRequest()
    spans = request.resource_spans.add().scope_spans.add().spans
    for number in range(BATCH):
        span = spans.add(name="chat", span_id=os.urandom(8), start_time_unix_nano=time.time_ns())
        span.end_time_unix_nano = time.time_ns()
        span.attributes.add(key="gen_ai.operation.name").value.string_value = "chat"
        for side, role, seed in (("input", "user", number), ("output", "assistant", -number)):
            parts = [{"type": "text", "content": prose(seed, 1024)}]
            messages = json.dumps([{"role": role, "parts": parts}], ensure_ascii=False)
            span.attributes.add(key=f"gen_ai.{side}.messages").value.string_value = messages
    return request


def send(endpoint: str, count: int) -> float:
    """The spans that were acknowledged in each second."""
    request, connection = batch(), HTTPConnection(endpoint.removeprefix("http://"))
    requests = -(-count // BATCH)
    began = time.perf_counter()
    for _ in range(requests):
        for number, span in enumerate(request.resource_spans[0].scope_spans[0].spans):
            if number % SPANS_PER_TRACE == 0:
                trace = os.urandom(16)
            span.trace_id = trace
        headers = {"Content-Type": "application/x-protobuf"}
        connection.request("POST", "/v1/traces", request.SerializeToString(), headers)
        response = connection.getresponse()
        if response.read() or response.status != 200:
            raise RuntimeError(f"the spans were not all taken: {response.status}")
    return requests * BATCH / (time.perf_counter() - began)
