"""The workbench in a pseudo-terminal of 120 by 36, timed from outside. Linux only."""

import os
import pty
import select
import subprocess
import termios
import time
from pathlib import Path
from typing import Self

PATIENCE = 60


class Terminal:
    def __init__(self, command: list[str]) -> None:
        self.master, slave = pty.openpty()
        termios.tcsetwinsize(slave, (36, 120))
        self.began = time.perf_counter()
        self.process = subprocess.Popen(
            command, stdin=slave, stdout=slave, stderr=slave, start_new_session=True
        )
        os.close(slave)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()
        os.close(self.master)

    def read(self, seconds: float) -> bytes:
        is_ready = select.select([self.master], [], [], seconds)[0]
        return os.read(self.master, 1 << 16) if is_ready else b""

    def see(self, word: str) -> float:
        """The seconds from the start of the process until it has drawn `word`."""
        drawn = b""
        while word.encode() not in drawn:
            more = self.read(PATIENCE)
            if not more:
                raise TimeoutError(f"{word} was never drawn")
            drawn += more
        return time.perf_counter() - self.began

    def settle(self, quiet: float) -> None:
        while self.read(quiet):
            pass

    def press(self, keys: str) -> None:
        os.write(self.master, keys.encode())

    def latency(self, key: str) -> float:
        """The seconds until a frame begins. Keys come as fast as a held key repeats."""
        self.settle(1 / 30)
        pressed = time.perf_counter()
        self.press(key)
        self.read(PATIENCE)
        return time.perf_counter() - pressed

    def aftermath(self, key: str) -> float:
        """The seconds until the last frame that `key` leads to."""
        pressed = drawn = time.perf_counter()
        self.press(key)
        while self.read(1):
            drawn = time.perf_counter()
        return drawn - pressed

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
