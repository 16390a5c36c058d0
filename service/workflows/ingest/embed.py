"""Storing embeddings without scores, either computed from uploaded images or uploaded as vectors."""

from collections.abc import Sequence
from hashlib import sha256

import sqlalchemy as sa

from service.errors import ConflictError, ErrorDetail
from service.identity import compute_case_id
from service.store import cases, datasets, embeddings
from service.store.database import Database
from service.tables import EmbeddingTable, NameIndex, Table, match_images
from service.workflows.context import ServiceContext
from service.workflows.datasets.matching import load_cases_by_name
from service.workflows.datasets.metadata import iter_field_values
from service.workflows.ingest.pipeline import (
    Upload,
    check_image_names,
    ingest_images,
    list_manifest_notes,
    save_metadata,
)
from service.workflows.ingest.schemas import EmbeddedCase, EmbeddedCases, StoredEmbeddings


def embed_uploads_as_cases(
    context: ServiceContext,
    uploads: Sequence[Upload],
    *,
    dataset: str,
    model: str | None,
    manifest: Table | None,
) -> EmbeddedCases:
    """Embed `uploads`, which may be any medical images, and store them atomically."""
    batch = ingest_images(context, context.get_embedding_model(model), uploads, manifest, dataset)
    with context.metrics.storage_seconds.time(), context.database.write() as connection:
        target_dataset = datasets.lock_or_create_dataset(connection, dataset)
        names = batch.resolve_names(connection, target_dataset)
        _, embedding_keys = batch.save_cases(connection, target_dataset, names)
        shared_images = batch.list_shared_images(connection, target_dataset, embedding_keys)
    return EmbeddedCases(
        cases=[
            EmbeddedCase(id=compute_case_id(dataset, name, image.content_hash), image=name)
            for name, image in zip(names, batch.images, strict=True)
        ],
        encoder=batch.encoder.name,
        columns_left_out=manifest.ignored_columns if manifest else [],
        columns=manifest.columns if manifest else [],
        table_notes=batch.list_manifest_notes(),
        shared_images=shared_images,
    )


def store_embeddings(
    database: Database, table: EmbeddingTable, *, dataset: str, encoder_name: str, manifest: Table | None
) -> StoredEmbeddings:
    """Store each embedding in `table` under the case with its image name, creating missing cases. Atomic."""
    check_image_names(table.images)
    dimension = table.vectors.shape[1]
    encoder = embeddings.Encoder(f"uploaded/{dimension}/{encoder_name}", encoder_name, dimension)
    digests = [sha256(vector).hexdigest() for vector in table.vectors]
    row_indices = match_images(table.images, manifest) if manifest else []

    with database.write() as connection:
        target_dataset = datasets.lock_or_create_dataset(connection, dataset)
        case_counts_by_encoder = embeddings.count_cases_by_encoder(connection, target_dataset)
        if any(
            other_encoder.name == encoder.name and other_encoder != encoder
            for other_encoder in case_counts_by_encoder
        ):
            raise ConflictError(
                f"The dataset's embeddings named {encoder_name!r} come from a different encoder than these, "
                f"which have dimension {dimension}. Give these their own name in `encoder`.",
                code="embedding_conflict",
                field="encoder",
            )
        case_keys = _find_or_insert_cases(connection, target_dataset, table.images, digests)
        digest_by_key = (
            embeddings.load_digests(connection, encoder, case_keys)
            if encoder in case_counts_by_encoder
            else {}
        )
        if conflicts := [
            ErrorDetail("embedding_conflict", f"{name}.", file=name)
            for name, key, digest in zip(table.images, case_keys, digests, strict=True)
            if digest_by_key.setdefault(key, digest) != digest
        ]:
            raise ConflictError(
                f"Some images already have a different embedding by {encoder_name!r}, so nothing was stored. Give "
                "each image its own name, and embeddings from another encoder their own name in `encoder`.",
                conflicts,
            )
        values = [
            (key, "patient_id", patient_id)
            for key, patient_id in zip(case_keys, table.patient_ids, strict=True)
            if patient_id
        ]
        manifest_values = iter_field_values(manifest, case_keys, row_indices) if manifest else ()
        save_metadata(connection, case_keys, [*values, *manifest_values])
        embeddings.insert_embeddings(connection, encoder, case_keys, digests, table.vectors)

    ignored_columns = table.ignored_columns + (manifest.ignored_columns if manifest else [])
    return StoredEmbeddings(
        count=len(set(case_keys)),
        encoder=encoder_name,
        dimension=dimension,
        columns_left_out=ignored_columns,
        table_notes=[*table.notes, *list_manifest_notes(manifest, row_indices)],
    )


def _find_or_insert_cases(
    connection: sa.Connection, dataset: datasets.Dataset, names: Sequence[str], digests: Sequence[str]
) -> list[int]:
    """Return the case key for each of `names`. Raises `ConflictError` if a name matches several cases."""
    candidates = load_cases_by_name(connection, dataset, names)
    name_index, candidate_keys = NameIndex(candidates["image"].to_list()), candidates["key"].to_list()
    indices_by_name = {name: name_index.find_indices(name, require_directories=True) for name in names}
    if ambiguous_names := [name for name in indices_by_name if len(indices_by_name[name]) > 1]:
        raise ConflictError(
            "Some image names match several cases, so nothing was stored. Use another `dataset`.",
            [
                ErrorDetail(
                    "ambiguous_case", f"{name!r} matches {len(indices_by_name[name])} cases.", file=name
                )
                for name in ambiguous_names
            ],
        )
    new_digest_by_name = {
        name: digest for name, digest in zip(names, digests, strict=True) if not indices_by_name[name]
    }
    new_keys = cases.insert_cases(
        connection, dataset, list(new_digest_by_name), list(new_digest_by_name.values())
    )
    new_key_by_name = dict(zip(new_digest_by_name, new_keys, strict=True))
    return [new_key_by_name.get(name) or candidate_keys[indices_by_name[name][0]] for name in names]
