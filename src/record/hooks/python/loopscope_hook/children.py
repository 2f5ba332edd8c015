"""Keeps the hook in the programs that this one starts, and names those that it cannot reach."""

from __future__ import annotations

import functools
import json
import os
import re
from collections.abc import Mapping
from typing import Any

from .line import SETTINGS, tell

# The standard library runs these to learn about the machine.
HARMLESS = ("python", "node", "uname", "file", "ldconfig", "lscpu")
# With these flags, Python loads no `sitecustomize` of ours.
ISOLATING = re.compile(r"-[a-zA-Z]*[EIS][a-zA-Z]*")


def patch(subprocess: Any) -> None:
    real_init = subprocess.Popen.__init__

    @functools.wraps(real_init)
    def init(self: Any, *arguments: Any, **options: Any) -> None:
        given = options.get("env")
        added = missing_from(os.environ if given is None else given)
        if added:
            options["env"] = {**(os.environ if given is None else given), **added}
        real_init(self, *arguments, **options)

    subprocess.Popen.__init__ = init


def missing_from(variables: Mapping[Any, Any]) -> dict[str, str]:
    """The variables that load the hooks, where `variables` has lost them."""
    python = os.path.join(SETTINGS["folder"], "python")
    node = os.path.join(SETTINGS["folder"], "node.cjs")
    added = {} if "LOOPSCOPE_HOOK" in variables else {"LOOPSCOPE_HOOK": json.dumps(SETTINGS)}
    for name, ours, separator in [
        ("PYTHONPATH", python, os.pathsep),
        ("NODE_OPTIONS", f"--require {json.dumps(node, ensure_ascii=False)}", " "),
    ]:
        own = os.fsdecode(variables.get(name, ""))
        if ours not in own:
            added[name] = ours + separator + own if own else ours
    return added


def report(event: str, arguments: tuple[Any, ...]) -> None:
    """An audit hook."""
    if event in ("subprocess.Popen", "os.system") and arguments[0]:
        name = os.path.basename(os.fsdecode(arguments[0]).split(" ")[0])
        first_flag = list(arguments[1])[1:2] if event == "subprocess.Popen" else []
        is_isolated = any(ISOLATING.fullmatch(os.fsdecode(flag)) for flag in first_flag)
        if is_isolated or not name.startswith(HARMLESS):
            tell({"is": "unhooked", "name": name})
