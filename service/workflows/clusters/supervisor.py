"""Supervision of the server's worker subprocess, which starts with the first cluster run."""

import os
import subprocess
import sys
from threading import Event, Lock, Thread

from service.settings import Settings

RESTART_DELAY_SECONDS = 1
STOP_TIMEOUT_SECONDS = 10


class LocalWorker:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._lock = Lock()
        self._closed = Event()
        self._supervisor: Thread | None = None
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        """Start the subprocess, unless it is running or `settings.worker` is false."""
        with self._lock:
            if self._settings.worker and self._supervisor is None:
                self._supervisor = Thread(target=self._supervise_process, name="supervisor", daemon=True)
                self._supervisor.start()

    def close(self) -> None:
        """Stop the subprocess. An interrupted job is resumed after the next start."""
        with self._lock:
            self._closed.set()
        if self._supervisor and self._process and self._process.stdin:
            self._process.stdin.close()
            self._supervisor.join(STOP_TIMEOUT_SECONDS)
            self._process.kill()
        if self._supervisor:
            self._supervisor.join()

    def _supervise_process(self) -> None:
        values = self._settings.model_dump(exclude_none=True)
        environment = os.environ | {f"FAIRFUNDUS_{name.upper()}": str(values[name]) for name in values}
        command = [sys.executable, "-P", "-m", "service.cli", "worker", "--beside-server"]
        while True:
            with self._lock:
                if self._closed.is_set():
                    return
                # The worker exits when its stdin closes, so it is not orphaned if the server is killed.
                self._process = subprocess.Popen(command, env=environment, stdin=subprocess.PIPE)
            with self._process as process:
                process.wait()
            self._closed.wait(RESTART_DELAY_SECONDS)
