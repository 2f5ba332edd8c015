"""Runs one node of a LangGraph graph, or one function, from a state that was saved as JSON.

It speaks the exchange of `--step-command`. It runs in the user's Python, from 3.9 on, behind
loopscope's hook.
"""

from __future__ import annotations

import argparse
import ast
import asyncio
import contextlib
import dataclasses
import datetime
import enum
import importlib
import importlib.util
import inspect
import json
import math
import os
import sys
import traceback
import typing
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from loopscope_hook.plain import plain

START, END = "__start__", "__end__"
NON_FINITE = {"NaN": math.nan, "Infinity": math.inf, "-Infinity": -math.inf}
MESSAGES = {"human": "Human", "ai": "AI", "system": "System", "tool": "Tool"}


class UsageError(Exception):
    """The flags name something that is not there."""


class GraphStarted(BaseException):
    """A module runs its graph as it is imported. No `except Exception` of theirs stops this."""


def optional(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError:
        return None


# Their code


@contextlib.contextmanager
def nothing_runs() -> Iterator[None]:
    """While a module is imported, no graph may run and no database be set up."""

    def refuse(*_: Any, **__: Any) -> None:
        raise GraphStarted

    if sqlite := optional("langgraph.checkpoint.sqlite"):
        sqlite.SqliteSaver.setup = lambda _: None
    pregel = getattr(optional("langgraph.pregel"), "Pregel", None)
    methods = {name: getattr(pregel, name) for name in ("stream", "astream") if pregel}
    for name in methods:
        setattr(pregel, name, refuse)
    try:
        yield
    except GraphStarted:
        pass
    finally:
        for name, method in methods.items():
            setattr(pregel, name, method)


def load_module(name: str) -> ModuleType:
    if name.endswith(".py"):
        sys.path.insert(0, os.path.dirname(os.path.abspath(name)))
        name = os.path.basename(name).removesuffix(".py")
    if name not in sys.modules:
        try:
            spec = importlib.util.find_spec(name)
        except ModuleNotFoundError:
            spec = None
        if not (spec and spec.loader):
            raise UsageError(
                f"{sys.executable} finds no module `{name}` from {os.getcwd()}; "
                "give its path, as in src/my_loop.py:graph, or another --python"
            )
        sys.modules[name] = importlib.util.module_from_spec(spec)
        with nothing_runs():
            spec.loader.exec_module(sys.modules[name])
    return sys.modules[name]


def load(reference: str) -> Any:
    module_name, _, name = reference.rpartition(":")
    if not module_name:
        raise UsageError(f"write `{reference}` as MODULE:NAME, such as my_loop:graph")
    module = load_module(module_name)
    if not hasattr(module, name):
        names = ", ".join(own for own in vars(module) if not own.startswith("_"))
        raise UsageError(f"`{module_name}` has no `{name}` at its top level; it has {names}")
    return getattr(module, name)


def call(function: Any, argument: Any) -> Any:
    result = function(argument)
    return asyncio.run(result) if inspect.iscoroutine(result) else result


# States


def revive(value: Any) -> Any:
    """Brings back the Documents, messages and numbers that JSON has flattened."""
    if isinstance(value, list):
        return [revive(item) for item in value]
    if not isinstance(value, dict):
        return NON_FINITE.get(value, value) if isinstance(value, str) else value
    kind = str(value.get("type"))
    if kind == "Document" and (documents := optional("langchain_core.documents")):
        return documents.Document(**value)
    is_message = kind in MESSAGES and "content" in value
    if is_message and (messages := optional("langchain_core.messages")):
        return getattr(messages, MESSAGES[kind] + "Message")(**value)
    return {key: revive(item) for key, item in value.items()}


def is_lost_in_json(hint: Any) -> bool:
    kind = typing.get_origin(hint) or hint
    is_class = isinstance(kind, type) and (
        issubclass(kind, (set, frozenset, tuple, enum.Enum, datetime.date))
        or dataclasses.is_dataclass(kind)
        or hasattr(kind, "model_validate")
    )
    has_number_keys = kind is dict and typing.get_args(hint)[:1] == (int,)
    return is_class or has_number_keys or any(map(is_lost_in_json, typing.get_args(hint)))


def conform(state: dict[str, Any], schema: Any) -> dict[str, Any]:
    """Gives each field the class that `schema` declares, where pydantic can."""
    pydantic = optional("pydantic")
    with contextlib.suppress(Exception):
        for key, hint in typing.get_type_hints(schema).items():
            if key in state and is_lost_in_json(hint):
                with contextlib.suppress(Exception):
                    value = state[key]
                    if isinstance(value, str) and value.startswith(("{", "set(")):
                        value = ast.literal_eval(value)
                    state[key] = pydantic.TypeAdapter(hint).validate_python(value)
    return state


def fields_of(value: Any) -> dict[str, Any]:
    return dict(value) if isinstance(value, dict) else dict(vars(value))


def as_saved(saved: Any, before: Any, after: Any) -> Any:
    """`after`, with what the step left alone just as it was saved."""
    if json.dumps(before) == json.dumps(after):
        return saved
    if all(isinstance(own, list) for own in (saved, before, after)):
        kept = [as_saved(*versions) for versions in zip(saved, before, after)]
        return kept + after[len(kept) :]
    return after


# Steps


class ByReference:
    """A checkpoint serializer that keeps objects as they are, since an index has no bytes."""

    def __init__(self) -> None:
        self.objects: list[Any] = []

    def dumps_typed(self, value: Any) -> tuple[str, bytes]:
        self.objects.append(value)
        return "reference", str(len(self.objects) - 1).encode()

    def loads_typed(self, data: tuple[str, bytes]) -> Any:
        return self.objects[int(data[1])]


def find_builder(graph: Any) -> Any:
    if inspect.isfunction(graph):
        graph = graph()
    builder = getattr(graph, "builder", graph)
    if not hasattr(builder, "add_node"):
        raise UsageError(f"that is a {type(graph).__name__}, not a StateGraph; try --function")
    return builder


def enter_at(builder: Any, question: dict[str, Any]) -> str | None:
    """Makes the graph start with the step that comes next. Returns any guess that this took."""
    names, note = ", ".join(builder.nodes), None
    node, after = question["node"], question["after"]
    if node and node not in builder.nodes:
        raise UsageError(f"the graph has no node `{node}`; it has {names}")
    if not (node or after or question["next"]):
        deciders = [name for name, own in builder.branches.items() if own and name != START]
        if len(deciders) != 1:
            raise UsageError(f"the state does not say which node is next; give --node: {names}")
        after = deciders[0]
        note = f"taken to follow {after}, where the graph decides (--node names another)"

    sources = [] if node else (after or "").split(" + ")
    targets = {end for start, end in builder.edges if start in sources}
    branches = {key: own for name in sources for key, own in builder.branches[name].items()}
    if not (targets or branches):
        # Such a node routes with Command, which only running it can show.
        targets = {node} if node else set(question["next"])
        if not targets:
            raise UsageError(f"no edge leaves `{after}`; give --node: {names}")
    others = {(start, end) for start, end in builder.edges if start != START}
    builder.edges = others | {(START, target) for target in targets}
    builder.branches[START] = branches
    builder.validate = lambda *_, **__: builder
    for attribute in ("input_schema", "input"):
        if hasattr(builder, attribute):
            setattr(builder, attribute, schema_of(builder))
    return note


def schema_of(builder: Any) -> Any:
    return getattr(builder, "state_schema", None) or builder.schema


def run_node(graph: Any, builder: Any, state: Any) -> tuple[dict[str, Any], Any, list[str]]:
    """Returns what each node wrote, the state after that, and the nodes that follow."""
    memory = importlib.import_module("langgraph.checkpoint.memory")
    saver = memory.MemorySaver(serde=ByReference())
    own = builder.compile(checkpointer=saver, store=getattr(graph, "store", None))
    configurable = (getattr(graph, "config", None) or {}).get("configurable", {})
    config = {"configurable": {**configurable, "thread_id": "loopscope"}}
    options = {"stream_mode": ["updates", "values"], "interrupt_after": "*"}

    async def stream_async() -> list[Any]:
        return [event async for event in own.astream(state, config, **options)]

    is_async = any(getattr(spec.runnable, "func", 1) is None for spec in builder.nodes.values())
    events = asyncio.run(stream_async()) if is_async else [*own.stream(state, config, **options)]
    updates = {k: v for mode, data in events if mode == "updates" for k, v in data.items()}
    if asked := updates.pop("__interrupt__", None):
        raise UsageError(f"the node waits for a person, and a step cannot answer it: {asked}")
    values = [state, *(data for mode, data in events if mode == "values")]
    return updates, values[-1], list(dict.fromkeys(own.get_state(config).next))


def step(flags: argparse.Namespace, question: dict[str, Any]) -> dict[str, Any]:
    code = load(flags.graph or flags.function)
    answer: dict[str, Any] = {}
    if flags.graph:
        builder = find_builder(code)
        schema, answer["note"] = schema_of(builder), enter_at(builder, question)
    else:
        hints = {}
        with contextlib.suppress(Exception):
            hints = typing.get_type_hints(code)
        schema = next((hint for name, hint in hints.items() if name != "return"), None)

    saved = question["state"]
    state = conform(revive(saved), schema)
    if flags.restore:
        state.update(fields_of(call(load(flags.restore), state) or {}))
    before = plain(state)

    if flags.graph:
        updates, result, answer["next"] = run_node(code, builder, state)
        if not updates:
            return {"next": []}
    else:
        is_object = hasattr(schema, "model_validate") or dataclasses.is_dataclass(schema)
        argument = schema(**state) if is_object else state
        returned = call(code, argument)
        is_state = isinstance(returned, (dict, type(argument)))
        name = flags.function.rpartition(":")[2]
        updates = {name: fields_of(returned) if is_state else {}}
        if returned is not None and not is_state:
            updates[name] = {name: returned}
        result = {**fields_of(argument), **updates[name]}

    written = {key for own in updates.values() if isinstance(own, dict) for key in own}
    after = plain(fields_of(result))
    kept = {key: as_saved(saved.get(key), before.get(key), own) for key, own in after.items()}
    answer["update"] = {k: v for k, v in kept.items() if k in written or v is not saved.get(k)}
    return {"node": " + ".join(updates), **answer}


def main() -> None:
    parser = argparse.ArgumentParser()
    for flag in ("--graph", "--function", "--restore"):
        parser.add_argument(flag)
    flags = parser.parse_args()
    question = json.loads(sys.stdin.buffer.read())

    # Their code may print, in Python or below it, and may read its own command line.
    answers = os.fdopen(os.dup(1), "w", encoding="ascii")
    os.dup2(2, 1)
    sys.argv[1:], sys.dont_write_bytecode = [], True
    sys.path.insert(0, os.getcwd())
    try:
        answer = step(flags, question)
    except UsageError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
    except (Exception, SystemExit) as error:  # noqa: BLE001 (their code may raise anything)
        report = traceback.TracebackException.from_exception(error)
        report.stack[:] = [frame for frame in report.stack if frame.filename != "<string>"]
        answer = {"error": "".join(report.format())}
        lost = [key for key, own in question["state"].items() if " at 0x" in str(own)[:200]]
        if lost and not flags.restore:
            answer["error"] += f"JSON kept only the name of {', '.join(lost)}; see --restore"
    with answers:
        json.dump(answer, answers)


if __name__ == "__main__":
    main()
