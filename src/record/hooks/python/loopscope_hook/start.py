"""Sets a process up, and patches each library when the program imports it."""

from __future__ import annotations

import importlib
import itertools
import os
import signal
import sys
from typing import Any

from . import children
from .line import SETTINGS, tell

# The module of the program's, and the function here that patches it.
PATCHES = {
    "http.client": "http_client.patch",
    "urllib3.connectionpool": "http_client.defer_connecting",
    "httpx": "httpx.patch",
    "httpx2": "httpx.patch",
    "aiohttp": "aiohttp.patch",
    "langgraph.pregel._loop": "langgraph.patch",
    "subprocess": "children.patch",
    "random": "chance.seed_random",
    "numpy.random": "chance.seed_numpy",
}
SEALED_PATCHES = {"socket": "guard.patch_socket", "ssl": "guard.patch_ssl"}
REPLAY_PATCHES = {"opentelemetry.exporter.otlp.proto.grpc.exporter": "guard.mute_exporter"}
# These speak HTTP from native code, where no hook reaches.
NATIVE_CLIENTS = {"primp", "curl_cffi", "pycurl", "grpc"}

process_number = 0


def install() -> None:
    global process_number
    process_number = count_process()
    show_real_variables()
    clean_up_when_stopped()
    if SETTINGS["is_replay"]:
        PATCHES.update(REPLAY_PATCHES)
        sys.addaudithook(children.report)
        if process_number == 0 and os.getppid() != SETTINGS["parent"]:
            tell({"is": "unhooked", "name": "the command around Python"})
    if SETTINGS["is_sealed"]:
        PATCHES.update(SEALED_PATCHES)
    sys.meta_path.insert(0, Finder())
    for name in PATCHES.keys() & sys.modules.keys():
        apply(name, sys.modules[name])


def count_process() -> int:
    """How many hooked processes started before this one."""
    folder = os.path.join(SETTINGS["folder"], "processes")
    for number in itertools.count(len(os.listdir(folder))):
        try:
            os.mkdir(os.path.join(folder, str(number)))
            break
        except FileExistsError:
            continue
    return number


def show_real_variables() -> None:
    """`os.environ` gets the user's values back. Children and native code keep loopscope's."""
    for name, (ours, real) in SETTINGS["variables"].items():
        if os.environ.get(name) == ours:
            del os.environ[name]
            os.environ.update({} if real is None else {name: real})
            is_exemption = SETTINGS["is_sealed"] and name.lower() == "no_proxy"
            os.putenv(name, "" if is_exemption else ours)


def clean_up_when_stopped() -> None:
    """Lets `finally` and `atexit` run on loopscope's SIGTERM. Anyone else's kills, as it would."""

    def stop(*_: Any) -> None:
        if os.path.exists(os.path.join(SETTINGS["folder"], "stopping")):
            raise SystemExit(143)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        os.kill(os.getpid(), signal.SIGTERM)

    def forget() -> None:
        if signal.getsignal(signal.SIGTERM) is stop:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)

    is_worker = "--multiprocessing-fork" in sys.argv
    if os.name == "posix" and not is_worker and signal.getsignal(signal.SIGTERM) is signal.SIG_DFL:
        signal.signal(signal.SIGTERM, stop)
        os.register_at_fork(after_in_child=forget)


def apply(name: str, module: Any) -> None:
    file, function = PATCHES[name].split(".")
    try:
        getattr(importlib.import_module(f"{__package__}.{file}"), function)(module)
    except (AttributeError, ImportError):
        # A version that is built otherwise must still run.
        tell({"is": "unhooked", "name": name})


class Finder:
    def __init__(self) -> None:
        # Another such finder may ask this one in turn.
        self.finding: set[str] = set()

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name in self.finding or not (name in PATCHES or name in NATIVE_CLIENTS):
            return None
        self.finding.add(name)
        try:
            finders = (finder for finder in sys.meta_path if hasattr(finder, "find_spec"))
            specs = (finder.find_spec(name, path, target) for finder in finders)
            spec: Any = next(filter(None, specs), None)
        finally:
            self.finding.discard(name)
        if spec and spec.loader:
            spec.loader = Loader(spec.loader)
        return spec


class Loader:
    def __init__(self, real: Any) -> None:
        self.real = real

    def __getattr__(self, name: str) -> Any:
        return getattr(self.real, name)

    def exec_module(self, module: Any) -> None:
        name = module.__name__
        module.__loader__ = module.__spec__.loader = self.real
        self.real.exec_module(module)
        if name in PATCHES:
            apply(name, module)
        else:
            tell({"is": "unhooked", "name": name})
