"""Batched file upload, which skips already stored files and continues after invalid files."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256
from typing import Any

from service.cli.upload.client import Client
from service.console import create_progress_bar, stderr_console
from service.errors import (
    ConflictError,
    ForbiddenError,
    InvalidInputError,
    NotFoundError,
    TooLargeError,
)
from service.identity import compute_case_id
from service.tables import ColumnChoices, compute_value_key
from service.workflows.ingest.directories import LocalFile

MAX_BATCH_FILES = 32
MAX_BATCH_BYTES = 64 * 2**20
# A second in-flight request keeps the service's cores busy while the next batch is transferred.
CONCURRENT_REQUESTS = 2
_DEFAULT_CHOICES = ColumnChoices()


@dataclass
class UploadSummary:
    sent_count: int = 0
    already_stored_count: int = 0
    status_counts: Counter[str] = field(default_factory=Counter)
    undecided: list[str] = field(default_factory=list)
    shared_images: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    warning: str | None = None


@dataclass(frozen=True)
class UploadResult:
    """The service's prediction for a file, or the file's error message."""

    prediction: dict[str, Any] | None = None
    sent: bool = False
    is_shared: bool = False
    error: str | None = None


def send_files(
    client: Client,
    files: Sequence[LocalFile],
    *,
    dataset: str,
    model: str | None,
    choices: ColumnChoices = _DEFAULT_CHOICES,
) -> UploadSummary:
    """Upload `files` for scoring, or for embedding if `model` has no head, and return the counts."""
    with stderr_console.status("Waiting for the service"):
        uploader = _BatchUploader(client, dataset, model, choices)
    summary = UploadSummary()
    pool = ThreadPoolExecutor(CONCURRENT_REQUESTS)
    try:
        with create_progress_bar() as progress:
            task_id = progress.add_task("Uploading", total=len(files))
            for results in pool.map(uploader.upload_batch, _split_into_batches(files)):
                for result in results:
                    _add_to_summary(summary, result)
                progress.advance(task_id, len(results))
    finally:
        pool.shutdown(cancel_futures=True)
    return summary


class _BatchUploader:
    def __init__(self, client: Client, dataset: str, model: str | None, choices: ColumnChoices) -> None:
        self.client, self.dataset = client, dataset
        self.missing_options = choices.dump_missing_options()
        served_models = client.request_json("GET", "models", params={"dataset": dataset})
        models = sorted(served_models["models"], key=lambda entry: not entry["default"])
        selected_model = next((entry for entry in models if model in (None, entry["name"])), None)
        if selected_model is None:
            model_names = ", ".join(entry["name"] for entry in models)
            raise NotFoundError(f"Unknown --model {model!r}: expected one of {model_names}.")
        if not (model or selected_model["default"]) and any(
            entry["threshold"] is not None for entry in models
        ):
            raise ConflictError(
                f"The policy of the dataset {dataset!r} is for a model that the server does not serve. "
                "Set a new policy, or give --model to use that model's own threshold.",
                code="policy_model_not_served",
            )
        self.model = selected_model["name"]
        if selected_model["threshold"] is None:
            self.endpoint, self.results_key, self.model_query = (
                "embed",
                "cases",
                {"encoder": selected_model["encoder_id"]},
            )
        else:
            self.endpoint, self.results_key = "predict", "predictions"
            self.model_query = {"model": f"{self.model}@{selected_model['version']}"}

    def upload_batch(self, batch: Sequence[LocalFile]) -> list[UploadResult]:
        results = []
        pending_by_case_id: dict[str, tuple[LocalFile, bytes]] = {}
        for file in batch:
            try:
                content = file.path.read_bytes()
            except OSError as error:
                results.append(UploadResult(error=f"{file.name}: {error.strerror}."))
            else:
                pending_by_case_id[compute_case_id(self.dataset, file.name, sha256(content).hexdigest())] = (
                    file,
                    content,
                )
        for stored_case in self._fetch_stored_cases(list(pending_by_case_id)):
            if _contains_metadata(stored_case, pending_by_case_id[stored_case["id"]][0].metadata):
                del pending_by_case_id[stored_case["id"]]
                results.append(UploadResult(stored_case))
        return results + self._post_files(list(pending_by_case_id.values()))

    @cached_property
    def _keeps_thumbnails(self) -> bool:
        return bool(self.client.request_json("GET", "datasets", self.dataset)["keep_thumbnails"])

    def _fetch_stored_cases(self, ids: list[str]) -> list[dict[str, Any]]:
        """Return the stored cases among `ids`, excluding cases with no thumbnail if the dataset keeps thumbnails."""
        try:
            stored_cases = self._list_items(self.results_key, id=ids, **self.model_query) if ids else []
            if stored_cases and self._keeps_thumbnails:
                excluded_ids = {case["id"] for case in self._list_items("cases", id=ids, has_thumbnail=False)}
                return [case for case in stored_cases if case["id"] not in excluded_ids]
            return stored_cases
        except NotFoundError, ForbiddenError:
            return []  # Without read access, send every file; the service deduplicates them.

    def _list_items(self, collection: str, **query: object) -> list[dict[str, Any]]:
        page = self.client.request_json("GET", "datasets", self.dataset, collection, params=query)
        items: list[dict[str, Any]] = page["items"]
        return items

    def _post_files(self, files: Sequence[tuple[LocalFile, bytes]]) -> list[UploadResult]:
        if not files:
            return []
        local_files = [file for file, _ in files]
        attribute_names = sorted(
            {name for file in local_files for name in file.metadata.get("attributes", ())}
        )
        parts = [("files", (file.name, content)) for file, content in files]
        if any(file.metadata for file in local_files):
            # Send only the fields to store, so that the manifest's other columns are never transmitted.
            manifest = json.dumps([file.row for file in local_files]).encode()
            parts.append(("manifest", ("manifest.json", manifest)))
        fields = {
            "dataset": self.dataset,
            "model": self.model,
            "keep": attribute_names,
            **self.missing_options,
        }
        try:
            response = self.client.request_json("POST", self.endpoint, data=fields, files=parts)
        except (InvalidInputError, TooLargeError, ConflictError) as error:
            # A request is atomic, so retry each file separately to isolate the invalid files.
            if len(files) > 1:
                return [result for item in files for result in self._post_files([item])]
            return [UploadResult(error=f"{local_files[0].name}: {error}")]
        return [
            UploadResult(prediction, sent=True, is_shared=file.name in response["shared_images"])
            for file, prediction in zip(local_files, response[self.results_key], strict=True)
        ]


def _split_into_batches(files: Sequence[LocalFile]) -> Iterator[list[LocalFile]]:
    batch: list[LocalFile] = []
    batch_byte_count = 0
    for file in files:
        batch.append(file)
        batch_byte_count += file.path.stat().st_size
        if len(batch) == MAX_BATCH_FILES or batch_byte_count >= MAX_BATCH_BYTES:
            yield batch
            batch, batch_byte_count = [], 0
    if batch:
        yield batch


def _contains_metadata(stored_case: dict[str, Any], metadata: dict[str, Any]) -> bool:
    """Return whether `stored_case` already contains all of `metadata`, comparing normalized values."""
    return all(
        stored_case[name] == value for name, value in metadata.items() if name != "attributes"
    ) and all(
        compute_value_key(name, stored_case["attributes"].get(name, "")) == compute_value_key(name, value)
        for name, value in metadata.get("attributes", {}).items()
    )


def _add_to_summary(summary: UploadSummary, result: UploadResult) -> None:
    if result.error:
        summary.errors.append(result.error)
    if result.prediction:
        summary.sent_count += result.sent
        summary.already_stored_count += not result.sent
        summary.status_counts[result.prediction.get("status", "ok")] += 1
        if (status := result.prediction.get("status", "ok")) != "ok":
            summary.undecided.append(
                f"{result.prediction['image']}: no decision ({status.replace('_', ' ')})."
            )
        if result.is_shared:
            summary.shared_images.append(result.prediction["image"])
        summary.warning = result.prediction.get("warning")
