"""A PostgreSQL from Debian's packages, on loopback and in a temporary folder."""

import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

NOBODY = 65534
TABLES = ("checkpoints", "checkpoint_blobs", "checkpoint_writes")


class Server:
    def __init__(self, folder: str) -> None:
        installed = Path("/usr/lib/postgresql").glob("*/bin/initdb")
        newest = max(installed, key=lambda path: float(path.parts[-3]), default=None)
        if newest is None:
            sys.exit("this measure needs Debian's package postgresql")
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.programs = newest.parent
        self.folder = folder
        self.address = f"postgres://bench@127.0.0.1:{self.port}/postgres"

    def run(self, program: str, *arguments: str) -> None:
        # PostgreSQL refuses to run as root.
        user = NOBODY if os.geteuid() == 0 else None
        command = [str(self.programs / program), *arguments]
        subprocess.run(command, cwd=self.folder, user=user, check=True, stdout=subprocess.DEVNULL)

    def sql(self, statements: str) -> None:
        self.run("psql", "-X", self.address, "-c", statements)

    def multiply(self, thread: str, count: int) -> None:
        """Makes `count` threads of the one."""
        for table in TABLES:
            self.sql(
                f"INSERT INTO {table} SELECT copy.* FROM generate_series(2, {count}) n,"
                f" {table} old,"
                " jsonb_populate_record(old, jsonb_build_object('thread_id', md5(n::text))) copy"
                f" WHERE old.thread_id = '{thread}'"
            )
        self.sql("VACUUM ANALYZE")

    def delete(self, thread: str) -> None:
        for table in TABLES:
            self.sql(f"DELETE FROM {table} WHERE thread_id = '{thread}'")


@contextmanager
def running() -> Iterator[Server]:
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        server = Server(folder)
        server.run("initdb", "-D", "data", "-U", "bench", "-A", "trust", "-E", "UTF8", "--no-sync")
        options = f"-p {server.port} -h 127.0.0.1 -k '' -F"
        server.run("pg_ctl", "-D", "data", "-l", "log", "-o", options, "-w", "start")
        try:
            yield server
        finally:
            server.run("pg_ctl", "-D", "data", "-m", "immediate", "stop")
