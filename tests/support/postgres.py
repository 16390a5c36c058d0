"""A temporary PostgreSQL cluster for tests."""

import os
import shutil
import socket
import subprocess
import uuid
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import psycopg


def find_postgres_bin_directory():
    """Return the directory of PostgreSQL's server programs, which Debian omits from PATH, or None."""
    pg_ctl = shutil.which("pg_ctl") or max(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"), default=None)
    return pg_ctl and Path(pg_ctl).resolve().parent


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class PostgresCluster:
    def __init__(self, directory, durable):
        self.directory, self.durable, self.port = directory, durable, find_free_port()
        self.user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL will not run as root.
        if self.user:
            shutil.chown(directory, self.user)
        self._run_program(
            "initdb", "--username=tests", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"
        )

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self.directory} -c fsync={self.durable}"
        self._run_program("pg_ctl", "start", "--options", options, "--log", self.directory / "log")

    def stop(self):
        self._run_program("pg_ctl", "stop", "--mode=immediate")

    def create_database(self, template_url="/template1"):
        """Return the URL of a new database, which is a copy of the one at `template_url`."""
        name = f"test_{uuid.uuid4().hex}"
        with psycopg.connect(
            f"postgresql://tests@127.0.0.1:{self.port}/postgres", autocommit=True
        ) as connection:
            connection.execute(
                f"CREATE DATABASE {name} TEMPLATE {template_url.rpartition('/')[2]} STRATEGY FILE_COPY"
            )
        return f"postgresql://tests@127.0.0.1:{self.port}/{name}"

    def _run_program(self, program, *arguments):
        command = [find_postgres_bin_directory() / program, "-D", self.directory / "data", *arguments]
        subprocess.run(command, user=self.user, cwd=self.directory, check=True, stdout=subprocess.DEVNULL)


@contextmanager
def run_postgres_cluster(*, durable=False):
    with TemporaryDirectory(prefix="fairfundus-postgres-") as directory:
        cluster = PostgresCluster(Path(directory), durable)
        cluster.start()
        try:
            yield cluster
        finally:
            cluster.stop()
