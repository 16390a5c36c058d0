"""Prometheus metrics. Label values are stages and routes, never user input."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

BUCKET_SECONDS = (0.001, 0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        stage_seconds = Histogram(
            "fairfundus_stage_seconds",
            "Duration of the queue, decode and inference stages per image, and of the storage stage per request.",
            ["stage"],
            buckets=BUCKET_SECONDS,
            registry=registry,
        )
        self._queue_seconds, self.decode_seconds, self._inference_seconds, self.storage_seconds = map(
            stage_seconds.labels, ("queue", "decode", "inference", "storage")
        )
        self.request_seconds = Histogram(
            "fairfundus_request_seconds",
            "Request latency.",
            ["method", "route", "status"],
            buckets=BUCKET_SECONDS,
            registry=registry,
        )
        self.predictions = Counter(
            "fairfundus_predictions", "Images scored.", ["model", "status"], registry=registry
        )
        self.purge_pending = Gauge(
            "fairfundus_purge_pending", "1 while SQLite's files may contain erased data.", registry=registry
        )
        self.admitted_requests = Gauge(
            "fairfundus_admitted_requests", "Requests running or queued.", ["lane"], registry=registry
        )

    def observe_encoder(self, queue_seconds: float, inference_seconds: float) -> None:
        self._queue_seconds.observe(queue_seconds)
        self._inference_seconds.observe(inference_seconds)
