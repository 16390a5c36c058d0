"""Peak memory measurement of a benchmark's child processes."""

from contextlib import contextmanager, suppress
from dataclasses import dataclass
from threading import Event, Thread

import psutil

SAMPLE_INTERVAL_SECONDS = 0.05


@dataclass
class PeakMemory:
    resident_bytes: int = 0


@contextmanager
def track_peak_memory():
    """Yield a `PeakMemory` that tracks the maximum total resident memory of all descendant processes."""
    peak, stop_event = PeakMemory(), Event()

    def sample_memory():
        while True:
            with suppress(psutil.NoSuchProcess):
                children = psutil.Process().children(recursive=True)
                total_bytes = sum(child.memory_info().rss for child in children)
                peak.resident_bytes = max(peak.resident_bytes, total_bytes)
            if stop_event.wait(SAMPLE_INTERVAL_SECONDS):
                return

    sampler = Thread(target=sample_memory)
    sampler.start()
    try:
        yield peak
    finally:
        stop_event.set()
        sampler.join()
