"""Scoring local files without a server or a store."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, nullcontext
from dataclasses import dataclass, field
from pathlib import Path

import joblib
import numpy as np
import polars as pl
from numpy.typing import NDArray

from service.console import create_progress_bar, stderr_console
from service.errors import InvalidInputError, TooLargeError
from service.export.cache import prepare_bundle
from service.missing import MissingValues
from service.models import ImageTags, Model, override_missing_tags
from service.models.fingerprints import compute_fingerprint, find_training_images
from service.settings import read_settings
from service.tables import ColumnChoices, Table, normalize_attribute_name, read_manifest
from service.workflows.audits.inputs import mark_patients
from service.workflows.ingest.directories import (
    LocalFile,
    attach_metadata,
    describe_missing_files,
    describe_shared_images,
    encode_file_name,
    find_images,
    list_missing_files,
)

# This limit bounds memory, and still fills a GPU's batch while the next batch is decoded.
MAX_IMAGES_IN_FLIGHT = 128
_RESULT_TYPES = {"status": pl.String, "reason": pl.String, "score": pl.Float64}
_CASE_TYPES = {"patient_id": pl.String, "label": pl.Int8, "date": pl.String}


@dataclass(frozen=True)
class LocalPredictions:
    """`rows` has one row for each file. `notes` has a sentence for each caveat that is not in a row."""

    rows: pl.DataFrame
    notes: list[str]


@dataclass(frozen=True, slots=True)
class _FileResult:
    status: str
    reason: str | None
    score: float | None = None
    digest: str | None = None
    trained_on: bool = False
    tags: ImageTags = field(default_factory=ImageTags)


def predict_files(
    paths: Sequence[Path], *, model_name: str, manifest: Path | None, choices: ColumnChoices, progress: bool
) -> LocalPredictions:
    """Score the files and directories in `paths`. A file that cannot be decoded has the status `unreadable`.

    Raises `InvalidInputError` if there is no image, the manifest is invalid, or the model gives no scores.
    """
    with stderr_console.status("Reading the directory") if progress else nullcontext():
        names_by_path = _name_images(paths)
        table = (
            read_manifest(manifest.read_bytes(), manifest.name, choices=choices, keep_ignored=True)
            if manifest
            else None
        )
        listed_files, unlisted_errors = attach_metadata(names_by_path, table, manifest)
    file_by_path = {file.path: file for file in listed_files}
    files = [file_by_path.get(path) or LocalFile(path, name) for path, name in names_by_path.items()]

    settings = read_settings()
    bundle = prepare_bundle(model_name, settings.cache)
    with closing(Model(bundle, device=settings.device, max_pixels=settings.max_pixels)) as model:
        if model.threshold is None:
            raise InvalidInputError(f"The model {model.name!r} gives only embeddings; expected a classifier.")
        progress_bar = create_progress_bar()
        progress_bar.disable = not progress
        with progress_bar:
            file_results = _score_files(
                model, files, settings.max_request_bytes, choices.get_missing_values()
            )
            results = list(progress_bar.track(file_results, len(files), description="Scoring"))
    rows = _build_rows(model, files, results, table)

    notes = [*(table.notes if table else ()), *filter(None, [model.warning])]
    if unlisted_errors:
        notes.append(
            f"Images with no row in the manifest, scored without its columns: {len(unlisted_errors):,}."
        )
    if missing_files := list_missing_files(listed_files, table, manifest):
        notes.append(describe_missing_files(missing_files))
    if "patient_id" in rows:
        patient_count = pl.col("patient_id").drop_nulls().n_unique().over("pixel_hash")
        if shared_images := rows.drop_nulls("pixel_hash").filter(patient_count > 1)["image"].to_list():
            notes.append(describe_shared_images(shared_images))
    if trained_count := rows["trained_on"].sum():
        notes.append(f"Images of the model's training patients, which audits exclude: {trained_count:,}.")
    return LocalPredictions(rows, notes)


def _name_images(paths: Sequence[Path]) -> dict[Path, str]:
    """Return each image's name by path: relative to the directory if `paths` is one directory, and else as given."""
    if not paths:
        raise InvalidInputError("`paths` is empty; expected image files or directories.")
    base_directory = paths[0] if len(paths) == 1 and paths[0].is_dir() else None
    image_paths = (
        image_path for path in paths for image_path in (find_images(path) if path.is_dir() else [path])
    )
    return {
        image_path: encode_file_name(image_path.relative_to(base_directory) if base_directory else image_path)
        for image_path in image_paths
    }


def _score_files(
    model: Model, files: Sequence[LocalFile], max_bytes: int, missing_values: MissingValues
) -> Iterator[_FileResult]:
    """Yield each file's result in order. Decoding runs ahead of the encoder, and no pixels are retained."""

    def submit_file(
        file: LocalFile,
    ) -> tuple[Future[NDArray[np.float32]], str, bool, ImageTags] | _FileResult:
        try:
            if (byte_count := file.path.stat().st_size) > max_bytes:
                raise TooLargeError(f"The file has {byte_count:,} bytes; expected at most {max_bytes:,}.")
            image = model.prepare(content := file.path.read_bytes())
        except OSError as error:
            return _FileResult("unreadable", f"{error.strerror}.")
        except (InvalidInputError, TooLargeError) as error:
            return _FileResult("unreadable", str(error))
        (trained_on,) = find_training_images(
            model.trained_on, [image.digest], [compute_fingerprint(image.pixels)]
        )
        return (
            model.embed(image),
            image.digest,
            trained_on,
            override_missing_tags(content, image.tags, missing_values),
        )

    pool = ThreadPoolExecutor(joblib.cpu_count(), "decode")
    try:
        for submitted_file in pool.map(submit_file, files, buffersize=MAX_IMAGES_IN_FLIGHT):
            if isinstance(submitted_file, _FileResult):
                yield submitted_file
                continue
            embedding_future, digest, trained_on, tags = submitted_file
            scores = model.score(embedding_future.result()[None])
            status, reason, score = scores.status.item(), scores.reason.item(), scores.reported_score.item()
            yield _FileResult(status, reason or None, score, digest, trained_on, tags)
    finally:
        pool.shutdown(cancel_futures=True)


def _build_rows(
    model: Model, files: Sequence[LocalFile], results: Sequence[_FileResult], table: Table | None
) -> pl.DataFrame:
    """Return the prediction's columns, then the case's metadata, then the model's columns."""
    predictions = pl.DataFrame(
        {name: [getattr(result, name) for result in results] for name in _RESULT_TYPES}, _RESULT_TYPES
    ).fill_nan(None)
    predictions = predictions.select(
        pl.Series("image", [file.name for file in files]),
        pl.all(),
        decision=pl.when(status="ok").then(pl.col("score") >= model.threshold),
    )
    cases, attributes = _build_metadata(files, results, table)

    is_trained = pl.Series([result.trained_on for result in results])
    model_columns = {
        "threshold": model.threshold,
        "model": model.name,
        "model_version": model.version,
        "warning": model.warning,
        "trained_on": mark_patients(cases.with_columns(trained_on=is_trained))["trained_on"],
        "pixel_hash": pl.Series([result.digest for result in results], dtype=pl.String),
    }
    reserved_names = {*predictions.columns, *cases.columns, *model_columns}
    columns = predictions.to_dict() | {column.name: column for column in cases if column.count()}
    for name, column in attributes.items():
        while name in columns or normalize_attribute_name(name) in reserved_names:
            name = f"manifest_{name}"
        columns[name] = column
    return pl.DataFrame(columns | {name: value for name, value in model_columns.items() if value is not None})


def _build_metadata(
    files: Sequence[LocalFile], results: Sequence[_FileResult], table: Table | None
) -> tuple[pl.DataFrame, dict[str, pl.Series]]:
    """Return the case columns and the attributes. As in the service, a file's tags fill the manifest's nulls."""
    cases, attributes = [], []
    for file, result in zip(files, results, strict=True):
        tags = result.tags
        cases.append({"patient_id": tags.patient_id, "date": tags.date and str(tags.date)} | file.metadata)
        attributes.append(tags.attributes | file.metadata.get("attributes", {}))
    manifest_names = table.attributes.columns if table else []
    names = dict.fromkeys([*manifest_names, *(name for row in attributes for name in row)])
    frame = pl.DataFrame({name: [case.get(name) for case in cases] for name in _CASE_TYPES}, _CASE_TYPES)
    return (
        frame.with_columns(pl.col("date").str.to_date("%Y-%m-%d")),
        {name: pl.Series([row.get(name) for row in attributes], dtype=pl.String) for name in names},
    )
