"""Reports a graph's state after each step, unless it goes to a file that loopscope can read."""

from __future__ import annotations

import contextlib
import itertools
import json
import os
from typing import Any

from .line import SETTINGS, tell
from .plain import plain

invocations = itertools.count()


def patch(module: Any) -> None:
    real = module.PregelLoop._put_checkpoint

    def report(loop: Any) -> None:
        nodes = list(dict.fromkeys(task.name for task in loop.tasks.values()))
        writes = [name for task in loop.tasks.values() for name, _ in task.writes]
        state = plain(module.read_channels(loop.channels, loop.stream_keys))
        if not hasattr(loop, "loopscope_trace"):
            thread = loop.checkpointer and loop.config["configurable"].get("thread_id")
            loop.loopscope_trace = str(thread or f"{os.getpid()}-{next(invocations)}")
        state = state if isinstance(state, dict) else {"messages": state}
        head = {
            "is": "state",
            "trace": loop.loopscope_trace,
            "node": None if nodes == ["__start__"] else " + ".join(nodes),
            "writes": [name for name in dict.fromkeys(writes) if name in state],
        }
        tell(head, json.dumps(state).encode())

    def put_checkpoint(self: Any, metadata: Any) -> Any:
        is_step = metadata is not self.checkpoint_metadata and metadata.get("source") == "loop"
        if is_step and not self.is_nested and "Sqlite" not in type(self.checkpointer).__name__:
            # A state that cannot be reported is no reason to fail the user's graph.
            with contextlib.suppress(Exception):
                report(self)
        return real(self, metadata)

    if SETTINGS["wants_states"]:
        module.PregelLoop._put_checkpoint = put_checkpoint
