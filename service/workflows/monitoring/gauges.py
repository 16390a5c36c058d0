"""Each dataset's latest verdicts, gaps and drift, as Prometheus gauges.

Labels name datasets, models, attributes and metrics, and never a group or a patient. No value is that of a group or
a period with fewer than 10 patients.
"""

import logging
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from threading import Lock
from typing import NamedTuple, get_args

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from service.audit.monitoring.shifts import DriftVerdict
from service.errors import FairFundusError, InvalidInputError
from service.memory import hold_reservations
from service.store import datasets, policies
from service.store.database import Database
from service.store.datasets import Dataset
from service.store.model_versions import ModelVersion
from service.store.policies import StoredPolicy
from service.workflows.monitoring.audit_gauges import AuditGauges
from service.workflows.monitoring.drift import check_drift
from service.workflows.monitoring.samples import Sample, iter_bounds, iter_states
from service.workflows.monitoring.schemas import DriftQuery

GAUGES = {
    "audit_verdict": "1 for the verdict of the latest audit or series, or a worse one of an attribute that it omits.",
    "audit_adequacy": "1 for the worst adequacy, from the latest audit of each attribute and minimum.",
    "audit_timestamp_seconds": "When the latest audit or series was first stored.",
    "attribute_verdict": "1 for each attribute's verdict; in a series, in its last period with enough labels.",
    "gap": "Each attribute's gaps, with the bounds of their 95% intervals; in a series, in that period.",
    "declines": "The declines, for everyone or for a group, from the latest series of each attribute.",
    "drift_verdict": "1 for the drift verdict of the last month that has enough patients.",
    "drift_shift": "Each signal's shift in that month in standard deviations, with its 95% interval.",
    "policy_version": "The version of the dataset's policy.",
    "policy_model_served": "1 if this process serves the policy's model.",
    "monitoring_up": "0 if the gauges could not be computed: for one dataset's drift, or for all datasets.",
}
# A scrape starts no drift check after `REFRESH_BUDGET_SECONDS`. A changed dataset is checked again immediately if
# its last check took under `MAX_EAGER_REFRESH_SECONDS`, and else after `IDLE_FACTOR` times that duration.
# Any dataset is checked again after `MAX_AGE_SECONDS`.
REFRESH_BUDGET_SECONDS, MAX_EAGER_REFRESH_SECONDS, IDLE_FACTOR, MAX_AGE_SECONDS = 2, 0.25, 50, 600

logger = logging.getLogger(__name__)


class _DatasetState(NamedTuple):
    """The cache key of a dataset's drift result: values that are cheap to query and change with the result."""

    dataset: Dataset
    last_case_key: int | None
    policy: StoredPolicy | None


@dataclass(frozen=True)
class _CachedDrift:
    state: _DatasetState
    samples: list[Sample]
    finished_at: float
    duration: float

    def is_stale(self, state: _DatasetState) -> bool:
        age = time.monotonic() - self.finished_at
        may_refresh = self.duration < MAX_EAGER_REFRESH_SECONDS or age > IDLE_FACTOR * self.duration
        return age > MAX_AGE_SECONDS or (state != self.state and may_refresh)


class DatasetCollector(Collector):
    """Reads the store at each scrape, so that every server process reports the same verdicts."""

    def __init__(self, database: Database, served_models: Iterable[ModelVersion]) -> None:
        self._database, self._served_keys = database, {model.key for model in served_models}
        self._lock = Lock()
        self._audit_gauges = AuditGauges()
        self._drifts: dict[int, _CachedDrift] = {}

    def collect(self) -> Iterable[GaugeMetricFamily]:
        families = {name: GaugeMetricFamily(f"fairfundus_{name}", text) for name, text in GAUGES.items()}
        try:
            with self._lock:
                samples = [*self._iter_samples(), Sample("monitoring_up", {}, 1)]
        except FairFundusError:
            samples = [Sample("monitoring_up", {}, 0)]  # The process's own metrics are still served.
        for gauge, labels, value in samples:
            families[gauge].add_sample(families[gauge].name, labels, value)
        return families.values()

    def _iter_samples(self) -> Iterator[Sample]:
        with self._database.read() as connection:
            states = [
                _DatasetState(
                    dataset,
                    datasets.find_last_case_key(connection, dataset),
                    policies.find_policy(connection, dataset.name),
                )
                for dataset in datasets.find_datasets(connection, None, lock=False)
            ]
            policy_by_name = {state.dataset.name: state.policy for state in states if state.policy}
            yield from self._audit_gauges.list_samples(connection, policy_by_name)
        for name, policy in policy_by_name.items():
            yield Sample("policy_version", {"dataset": name}, policy.version)
            yield Sample("policy_model_served", {"dataset": name}, policy.model.key in self._served_keys)
        self._refresh_drifts(states)
        for drift in self._drifts.values():
            yield from drift.samples

    def _refresh_drifts(self, states: list[_DatasetState]) -> None:
        deadline = time.monotonic() + REFRESH_BUDGET_SECONDS
        # An erasure or a deletion drops the cached values at once. The dictionary is in order of age.
        current_datasets = {state.dataset for state in states}
        self._drifts = {
            key: drift for key, drift in self._drifts.items() if drift.state.dataset in current_datasets
        }
        ranks_by_key = {key: rank for rank, key in enumerate(self._drifts)}
        for state in sorted(states, key=lambda state: ranks_by_key.get(state.dataset.key, -1)):
            key, start_time = state.dataset.key, time.monotonic()
            if start_time < deadline and (key not in self._drifts or self._drifts[key].is_stale(state)):
                samples = self._measure_drift(state.dataset.name)
                self._drifts.pop(key, None)
                self._drifts[key] = _CachedDrift(
                    state, samples, time.monotonic(), time.monotonic() - start_time
                )

    def _measure_drift(self, name: str) -> list[Sample]:
        labels = {"dataset": name}
        try:
            with hold_reservations():
                drift = check_drift(self._database, name, DriftQuery())
        except FairFundusError as error:
            if isinstance(error, InvalidInputError) and error.code == "no_embeddings":
                return []
            logger.warning("The drift gauges of the dataset %r are missing: %s", name, error)
            return [Sample("monitoring_up", labels, 0)]
        samples = [
            *iter_states("drift_verdict", labels, "verdict", get_args(DriftVerdict), drift.latest_verdict)
        ]
        for period in [period for period in drift.periods if period.tested][-1:]:
            for signal, result in period.signals.items():
                samples += iter_bounds("drift_shift", labels | {"signal": signal}, result.shift)
        return samples
