"""Runs a command on a pseudo-terminal, and checks that it reports progress."""

import os
import pty
import subprocess
import time
from contextlib import suppress

MAX_SILENCE_SECONDS = 2.0


class SilenceError(RuntimeError):
    """A step finished, but gave no sign of progress for `MAX_SILENCE_SECONDS`."""


def run_on_terminal(command, *, env=os.environ, cwd=None):
    """Run `command`. Raises `RuntimeError` if it fails, and `SilenceError` if it shows no progress."""
    parent_fd, child_fd = pty.openpty()
    output_tail, max_silence, last_output_time = b"", 0.0, time.perf_counter()
    env = {**env, "TERM": "xterm"}
    with subprocess.Popen(command, stdout=child_fd, stderr=child_fd, cwd=cwd, env=env) as process:
        os.close(child_fd)
        # On Linux, reading a closed pseudo-terminal raises EIO instead of returning EOF.
        with suppress(OSError), os.fdopen(parent_fd, "rb", buffering=0) as output:
            while chunk := output.read(2**16):
                now = time.perf_counter()
                output_tail = (output_tail + chunk)[-2000:]
                max_silence, last_output_time = max(max_silence, now - last_output_time), now
    if process.returncode:
        raise RuntimeError(
            f"{command} exited with {process.returncode}: {output_tail.decode(errors='replace')}"
        )
    if max_silence > MAX_SILENCE_SECONDS:
        raise SilenceError(
            f"{command} was silent for {max_silence:.1f} s; the limit is {MAX_SILENCE_SECONDS} s."
        )
