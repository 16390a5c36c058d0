"""A run's map with the cases' scores, labels and attributes, as JSON or as an HTML report."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from service.audit import Cohort
from service.audit.data.cohort import MISSING
from service.clusters import Members, Subset
from service.reports import ModelMetadata, ReportMetadata, render_cluster_report
from service.reports.masking.rule import Rounding
from service.store import datasets, model_versions, policies, predictions
from service.store.database import Database
from service.tables import encode_ids
from service.workflows.audits.stored_inputs import mark_training_patients
from service.workflows.clusters.caveats import format_exactly
from service.workflows.clusters.results import FinishedRun, load_run
from service.workflows.clusters.schemas import MAX_MAP_POINTS, ClusterMap, MapAttribute
from service.workflows.lookup import find_model, find_models
from service.workflows.monitoring.rules import load_threshold_rule

_PREDICTION_TYPES = {"score": pl.Float64, "status": pl.String, "threshold": pl.Float64}


@dataclass(frozen=True)
class ScoredRun:
    finished: FinishedRun
    predictions: pl.DataFrame
    """The `score`, `status` and `threshold` of each member."""
    model: ModelMetadata | None = None
    threshold: float | None = None
    """None if there is no model, or each group has its own threshold."""


def load_scored_run(database: Database, name: str, run_id: str | None, model: str | None) -> ScoredRun:
    """Return the run with the scores of `model` (default: the policy's, or the latest); null if there is no model."""
    finished_run = load_run(database, name, run_id)
    with database.read() as connection:
        dataset = datasets.get_dataset(connection, name)
        versions = find_models(connection, dataset, None)
        if not model and not versions:
            no_predictions = pl.DataFrame(schema=_PREDICTION_TYPES)
            return ScoredRun(finished_run, no_predictions.clear(len(finished_run.members)))
        policy = policies.find_policy(connection, name)
        is_named = model or (policy and policy.model in versions)
        version = find_model(connection, dataset, model or None) if is_named else versions[-1]
        rule = load_threshold_rule(connection, dataset, version)
        rows = predictions.load_frame(connection, dataset, version, with_attributes=False)
        # Scores of training patients would underestimate the model's error rate.
        rows = mark_training_patients(connection, dataset, [version], rows).remove("trained_on")
        _, card = model_versions.load_warning_and_card(connection, version.version)
    scores = finished_run.members.select("id").join(
        rows["id", "score", "status"], "id", "left", maintain_order="left"
    )
    metadata = ModelMetadata(version.name, version.version, version.warning, card)
    scores = scores.drop("id").with_columns(threshold=rule.compute_thresholds(finished_run.members))
    return ScoredRun(finished_run, scores, metadata, None if rule.by else rule.threshold)


def build_cluster_map(run: ScoredRun) -> ClusterMap:
    # Members are sorted by id, which is a hash, so the first rows are a random sample.
    points = run.finished.members.hstack(run.predictions).head(MAX_MAP_POINTS)
    points = points.with_columns(decision=pl.when(status="ok").then(pl.col("score") >= pl.col("threshold")))
    return ClusterMap(
        run_id=run.finished.run.id,
        total=len(run.predictions),
        model=run.model.name if run.model else None,
        threshold=run.threshold,
        warning=run.model.warning if run.model else None,
        attributes={
            name: MapAttribute(groups=list(groups.names), codes=groups.codes[:MAX_MAP_POINTS].tolist())
            for name, groups in run.finished.encode_attributes().items()
        },
        **points["id", "image", "cluster", "x", "y", "label", "score", "status", "decision"].to_dict(
            as_series=False
        ),
    )


def render_run_report(run: ScoredRun, subset: Subset, *, mask: bool) -> str:
    finished_run, rows = run.finished, run.finished.members
    cohort = Cohort(
        scores=run.predictions["score"].to_numpy(),
        unfamiliar=run.predictions["status"].eq_missing("unfamiliar").to_numpy(),
        thresholds=run.predictions["threshold"].to_numpy(),
        labels=rows["label"].fill_null(MISSING).to_numpy(),
        attributes=finished_run.encode_attributes(),
        patients=encode_ids(rows["patient_id"]),
    )
    metadata = ReportMetadata(
        id=finished_run.run.id,
        dataset=finished_run.run.dataset,
        created_at=finished_run.run.created_at,
        source=f"Embeddings by {finished_run.run.encoder.name}",
        models=[run.model] if run.model else [],
    )
    members = Members(rows["cluster"].to_numpy(), rows["x", "y"].to_numpy().astype(np.float32))
    warnings = finished_run.list_warnings(_format_masked_count if mask else format_exactly)
    return render_cluster_report(
        finished_run.summary,
        members,
        cohort,
        metadata,
        threshold=run.threshold,
        subset=subset,
        warnings=warnings,
        mask=mask,
    )


def _format_masked_count(count: int) -> str:
    return f"about {rounded_count:,}" if (rounded_count := Rounding().mask_count(count)) else "a few"
