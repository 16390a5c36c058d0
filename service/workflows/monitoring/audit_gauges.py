"""The gauges of stored audits. A finding is reported until a later audit tests it again, or it expires."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from itertools import product
from typing import get_args

import sqlalchemy as sa

from service.audit.analysis.adequacy import get_worst_adequacy
from service.audit.analysis.verdicts import get_worst_verdict
from service.audit.data.groups import is_exploratory
from service.audit.estimators.statistic import MIN_PATIENTS
from service.audit.metrics import RANGE_GAPS, VERDICT_METRICS
from service.audit.results import Adequacy, Assessment, AttributeAudit, Verdict
from service.store import audits
from service.store.audits import AuditEntry
from service.store.policies import StoredPolicy
from service.workflows.audits.records import parse_record
from service.workflows.audits.schemas import ComparisonRecord, SeriesRecord
from service.workflows.monitoring.samples import Sample, iter_bounds, iter_states

AUDIT_VERDICTS = ("disparity", "inconclusive", "within_margin")
MAX_AUDITS_SEARCHED = 100
# The age of a finding, relative to the latest audit, at which it expires. It exceeds a quarterly audit's interval.
FINDING_LIFETIME = timedelta(days=100)


@dataclass(frozen=True)
class _Findings:
    """The results of one audit. An attribute of None stands for the whole dataset."""

    entry: AuditEntry
    model_version: str | None
    labels: dict[str, str]
    verdict: Verdict
    adequacy: Adequacy | None
    floors: set[tuple[str | None, str]]
    """Each pair of an attribute and a metric that was tested against a minimum."""
    attributes: dict[str, tuple[Verdict, list[Sample]]]
    declines: list[tuple[str | None, str]]


class AuditGauges:
    """Parses each stored audit once. Not thread-safe."""

    def __init__(self) -> None:
        self._cache: dict[AuditEntry, _Findings | None] = {}

    def list_samples(
        self, connection: sa.Connection, policy_by_name: dict[str, StoredPolicy]
    ) -> list[Sample]:
        """Return the samples of each dataset's audits and series: for its policy's model, or the latest audited."""
        previous_cache, self._cache = self._cache, {}
        samples: list[Sample] = []
        for (dataset_name, _), entries in audits.group_audits(connection, ("audit", "series")).items():
            policy = policy_by_name.get(dataset_name)
            history: list[_Findings] = []
            for entry in entries[:MAX_AUDITS_SEARCHED]:
                if history and history[0].entry.created_at - entry.created_at > FINDING_LIFETIME:
                    break
                findings = self._cache[entry] = (
                    previous_cache[entry] if entry in previous_cache else _load_findings(connection, entry)
                )
                if findings is None or (policy and findings.model_version != policy.model.version):
                    continue
                if findings.model_version == (history[0] if history else findings).model_version:
                    history.append(findings)
            if history:
                samples += _merge_findings(history)
        return samples


def _merge_findings(history: Sequence[_Findings]) -> Iterator[Sample]:
    """Yield the samples of the first audit in `history`, with the findings of older ones that none has repeated."""
    latest, labels = history[0], history[0].labels
    verdicts, adequacies, decline_counts = [latest.verdict], [], Counter[str]()
    seen_attributes: set[str | None] = set()
    seen_floors: set[tuple[str | None, str]] = set()
    for findings in history:
        for name, (verdict, samples) in findings.attributes.items():
            if name not in seen_attributes:
                yield from samples
                if findings is not latest:
                    verdicts.append(verdict)
        if findings.floors - seen_floors:
            adequacies.append(findings.adequacy)
        decline_counts.update(metric for name, metric in findings.declines if name not in seen_attributes)
        seen_attributes |= {None, *findings.attributes}
        seen_floors |= findings.floors
    yield Sample("audit_timestamp_seconds", labels, latest.entry.created_at.timestamp())
    yield from iter_states("audit_verdict", labels, "verdict", AUDIT_VERDICTS, get_worst_verdict(verdicts))
    yield from iter_states(
        "audit_adequacy", labels, "adequacy", get_args(Adequacy), get_worst_adequacy(adequacies)
    )
    if latest.entry.kind == "series":
        for metric in VERDICT_METRICS:
            yield Sample("declines", labels | {"metric": metric}, decline_counts[metric])


def _load_findings(connection: sa.Connection, entry: AuditEntry) -> _Findings | None:
    """Return None if the audit does not describe its whole dataset at the threshold in use."""
    record = parse_record(audits.load_result(connection, entry))
    assert entry.dataset is not None
    assert not isinstance(record, ComparisonRecord)
    settings = record.settings
    is_partial = settings.where or settings.date_to or record.rows.outside_batch
    is_hypothetical = record.model_version and any(
        value is not None
        for value in (settings.threshold, settings.target_sensitivity, settings.target_specificity)
    )
    if (
        is_partial
        or is_hypothetical
        or record.verdict == "exploratory"
        or record.erased_rows >= record.rows.total
    ):
        return None
    labels = {"dataset": entry.dataset, "kind": record.kind, "model": record.model or "external"}
    assessment = _find_latest_period(record) if isinstance(record, SeriesRecord) else record
    attributes = {
        name: (attribute.verdict, list(_iter_attribute_samples(attribute, labels | {"attribute": name})))
        for name, attribute in assessment.attributes.items()
        if not is_exploratory(name)
    }
    declines = record.declines if isinstance(record, SeriesRecord) else []
    return _Findings(
        entry=entry,
        model_version=record.model_version,
        labels=labels,
        verdict=record.verdict,
        adequacy=record.adequacy,
        floors=set(product([None, *attributes], settings.floors)),
        attributes=attributes,
        declines=[(decline.attribute, decline.metric) for decline in declines],
    )


def _find_latest_period(series: SeriesRecord) -> Assessment:
    """Return the last period with `MIN_PATIENTS` rows of each class (labels arrive late), or else the last period."""
    for period in reversed(series.periods):
        overall = period.overall
        if min(overall.tp + overall.fn, overall.tn + overall.fp) >= MIN_PATIENTS:
            return period
    return series.periods[-1]


def _iter_attribute_samples(attribute: AttributeAudit, labels: dict[str, str]) -> Iterator[Sample]:
    yield from iter_states("attribute_verdict", labels, "verdict", AUDIT_VERDICTS, attribute.verdict)
    # Release 0.1.0 did not record which groups are small.
    small_groups = attribute.groups if attribute.small_groups is None else attribute.small_groups
    for spec in RANGE_GAPS:
        gap = getattr(attribute, spec.name)
        if gap.p_value is not None and {gap.highest, gap.lowest}.isdisjoint(small_groups):
            yield from iter_bounds("gap", labels | {"gap": spec.name}, gap)
