"""Seeds the global random generators, so that a replay draws what its recording drew."""

from __future__ import annotations

import itertools
import os
import zlib
from typing import Any

from . import start
from .line import SETTINGS


def seed(module: Any) -> None:
    """Each process has a seed of its own, and so has each fork of one."""
    lineage, forks = [SETTINGS["seed"], start.process_number], itertools.count()

    def reseed() -> None:
        module.seed(zlib.crc32(str(lineage).encode()))

    reseed()
    # NumPy leaves a fork's generator as it was.
    if module.__name__ == "random" and hasattr(os, "register_at_fork"):
        os.register_at_fork(
            before=lambda: lineage.append(next(forks)),
            after_in_parent=lineage.pop,
            after_in_child=reseed,
        )
