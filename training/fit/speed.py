"""Measurement of embedding latency and throughput on this machine."""

import platform
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import joblib

from service.models import Speed
from service.models.batcher import Batcher
from service.models.screening import RETINA_VIEW
from service.models.session import EncoderSession

SAMPLE_SIZE = 24


def measure_speed(session: EncoderSession, paths: Sequence[Path], max_pixels: int) -> Speed:
    contents = [path.read_bytes() for path in paths[:SAMPLE_SIZE]]
    batcher = Batcher(session.run, batch_size=session.batch_size)

    def embed_image(content: bytes) -> None:
        batcher.submit(RETINA_VIEW.prepare(content, max_pixels)).result()

    def measure_throughput(thread_count: int) -> float:
        with ThreadPoolExecutor(thread_count) as pool:
            start_time = time.perf_counter()
            list(pool.map(embed_image, contents))
            return len(contents) / (time.perf_counter() - start_time)

    with closing(batcher):
        return Speed(
            hardware=f"{joblib.cpu_count()} {platform.machine()} cores, {session.provider}, float32",
            ms_per_image=round(1000 / measure_throughput(1), 1),
            images_per_second=round(measure_throughput(2 * session.batch_size), 1),
        )
