"""Computing and storing predictions, from uploaded images or from stored embeddings."""

from collections.abc import Sequence

from service.errors import ConflictError
from service.models import Model
from service.models.fingerprints import find_training_images
from service.store import datasets, embeddings, predictions
from service.store.predictions import NewPredictions
from service.tables import Table
from service.workflows.context import ServiceContext
from service.workflows.ingest.pipeline import Upload, Vector, describe_encoder, ingest_images
from service.workflows.ingest.schemas import Prediction, Predictions, Rescoring
from service.workflows.monitoring.rules import apply_policy


def predict_uploads(
    context: ServiceContext,
    uploads: Sequence[Upload],
    *,
    dataset: str,
    model: str | None,
    manifest: Table | None,
) -> Predictions:
    """Score and store `uploads` atomically. Return the stored predictions, so that retries are idempotent."""
    scorer, version = context.get_scoring_model(model or context.find_policy_model(dataset))
    batch = ingest_images(context, scorer, uploads, manifest, dataset)
    with context.metrics.storage_seconds.time(), context.database.write() as connection:
        target_dataset = datasets.lock_or_create_dataset(connection, dataset)
        names = batch.resolve_names(connection, target_dataset)
        case_keys, embedding_keys = batch.save_cases(connection, target_dataset, names)
        shared_images = batch.list_shared_images(connection, target_dataset, embedding_keys)
        rows = _score_vectors(
            scorer, case_keys, embedding_keys, batch.digests, batch.fingerprints, batch.vectors
        )
        predictions.insert_predictions(
            connection, target_dataset, version, apply_policy(connection, target_dataset, version, rows)
        )
        predictions_by_key = {
            row.case.key: row
            for row in predictions.list_predictions(connection, target_dataset, version, case_keys)
        }
    for key in case_keys:
        context.metrics.predictions.labels(version.name, predictions_by_key[key].status).inc()
    return Predictions(
        predictions=[Prediction.from_stored(predictions_by_key[key]) for key in case_keys],
        columns_left_out=manifest.ignored_columns if manifest else [],
        columns=manifest.columns if manifest else [],
        table_notes=batch.list_manifest_notes(),
        shared_images=shared_images,
    )


def rescore_embeddings(context: ServiceContext, dataset: str, model: str | None) -> Rescoring:
    """Score the dataset's stored embeddings with `model`, without holding a lock.

    Raises `ConflictError`, and stores nothing, if the encoder has no embeddings or a case is erased concurrently.
    """
    scorer, version = context.get_scoring_model(model or context.find_policy_model(dataset))
    with context.database.read() as connection:
        target_dataset = datasets.get_dataset(connection, dataset)
        stored_embeddings = embeddings.load_embeddings(connection, target_dataset, describe_encoder(scorer))
        case_count = datasets.count_cases(connection, target_dataset).cases
    if stored_embeddings.rows.is_empty():
        raise ConflictError(
            f"The dataset {dataset!r} has no embeddings by the encoder of {scorer.name}, and pixels are not stored. "
            "Upload the images again with this model; their labels and attributes are retained.",
            code="upload_required",
        )
    case_keys, embedding_keys, digests, fingerprints = (
        column.to_list()
        for column in stored_embeddings.rows["case_key", "embedding_key", "digest", "fingerprint"]
    )
    rows = _score_vectors(scorer, case_keys, embedding_keys, digests, fingerprints, stored_embeddings.vectors)
    with context.database.write() as connection:
        datasets.get_dataset(connection, dataset, lock=True)
        predictions.insert_predictions(
            connection, target_dataset, version, apply_policy(connection, target_dataset, version, rows)
        )
    return Rescoring(
        model=version.name,
        model_version=version.version,
        warning=version.warning,
        scored=len(case_keys),
        need_upload=case_count - len(case_keys),
    )


def _score_vectors(
    scorer: Model,
    case_keys: list[int],
    embedding_keys: list[int],
    digests: list[str],
    fingerprints: list[str | None],
    vectors: Vector,
) -> NewPredictions:
    scores = scorer.score(vectors)
    reasons = [reason or None for reason in scores.reason.tolist()]
    trained_on = find_training_images(scorer.trained_on, digests, fingerprints)
    columns = case_keys, embedding_keys, scores.status.tolist(), reasons, scores.score.tolist(), trained_on
    return NewPredictions(*columns, scorer.provider, scorer.precision)
