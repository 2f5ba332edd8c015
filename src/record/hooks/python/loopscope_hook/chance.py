"""Seeds the random generators, so that a replay draws what its recording drew."""

from __future__ import annotations

import collections
import functools
import itertools
import os
import sys
import zlib
from typing import Any

from . import start
from .line import SETTINGS

# Each process has a seed of its own, and so has each fork of one.
lineage: list[int] = [SETTINGS["seed"]]
made: collections.Counter[str] = collections.Counter()


def seed_of(*parts: Any) -> int:
    return zlib.crc32(str([lineage[0], start.process_number, *lineage[1:], *parts]).encode())


def seed_for_caller() -> int | None:
    """Generators are counted by the module that makes them, so that a library's shift no other."""
    frame = sys._getframe(2)
    while frame.f_back and frame.f_globals.get("__name__") == "random":
        frame = frame.f_back
    module = str(frame.f_globals.get("__name__"))
    made[module] += 1
    # The names of temporary files must stay hard to guess.
    return None if module == "tempfile" else seed_of(module, made[module])


def seed_random(random: Any) -> None:
    real_seed, forks = random.Random.seed, itertools.count()

    @functools.wraps(real_seed)
    def seed(self: Any, a: Any = None, version: int = 2) -> None:
        real_seed(self, seed_for_caller() if a is None else a, version)

    random.Random.seed = seed
    random.seed(seed_of())
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(
            before=lambda: lineage.append(next(forks)),
            after_in_parent=lineage.pop,
            after_in_child=lambda: random.seed(seed_of()),
        )


def seed_numpy(random: Any) -> None:
    real_default = random.default_rng

    @functools.wraps(real_default)
    def default_rng(seed: Any = None) -> Any:
        return real_default(seed_for_caller() if seed is None else seed)

    random.default_rng = default_rng
    random.seed(seed_of())
