"""The pipeline from uploaded files to stored cases. Decoding overlaps inference, and stored embeddings are reused."""

from collections import defaultdict, deque
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from hashlib import sha256
from io import BytesIO
from typing import BinaryIO

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray
from PIL import Image, ImageOps

from service.errors import ErrorDetail, InvalidInputError, TooLargeError
from service.missing import DEFAULT_MISSING_VALUES, MissingValues
from service.models import ImageTags, Model, PreparedImage, override_missing_tags
from service.models.fingerprints import compute_fingerprint
from service.store import cases, datasets, embeddings, revisions, thumbnails
from service.store.columns import ATTRIBUTE_PREFIX
from service.tables import NameIndex, Table, match_images
from service.workflows.context import CPU_COUNT, ServiceContext
from service.workflows.datasets.metadata import FieldValue, iter_field_values, merge_metadata

# This per-request limit saturates the CPUs, and bounds both memory and the queueing delay of other requests.
# A model on a GPU raises the limit to fill its batches.
MAX_IMAGES_IN_FLIGHT = 4 * CPU_COUNT
MAX_NAME_LENGTH = 500
THUMBNAIL_SIZE = (192, 192)

type Vector = NDArray[np.float32]


@dataclass(frozen=True)
class Upload:
    name: str
    file: BinaryIO
    missing_values: MissingValues = DEFAULT_MISSING_VALUES


@dataclass(frozen=True)
class EmbeddedImage:
    name: str
    content_hash: str
    digest: str
    fingerprint: str | None
    tags: ImageTags
    thumbnail: bytes | None
    vector: Future[Vector]


@dataclass(frozen=True)
class EmbeddedBatch:
    """Images that are embedded but not yet stored. `row_indices` has each image's row in `manifest`."""

    encoder: embeddings.Encoder
    images: list[EmbeddedImage]
    vectors: Vector
    manifest: Table | None
    row_indices: list[int]

    @property
    def digests(self) -> list[str]:
        return [image.digest for image in self.images]

    def list_manifest_notes(self) -> list[str]:
        return list_manifest_notes(self.manifest, self.row_indices)

    def list_shared_images(
        self, connection: sa.Connection, dataset: datasets.Dataset, embedding_keys: Sequence[int]
    ) -> list[str]:
        """Return the names of the saved images whose pixels `dataset` has under several patient ids."""
        shared_keys = embeddings.find_shared_embeddings(connection, dataset, embedding_keys)
        return [
            image.name for image, key in zip(self.images, embedding_keys, strict=True) if key in shared_keys
        ]

    def resolve_names(self, connection: sa.Connection, dataset: datasets.Dataset) -> list[str]:
        """Return each image's case name: the same file's stored name at another directory depth, or `image.name`."""
        stored_cases = cases.list_cases(
            connection,
            cases.match_file_names(connection, dataset, [image.name for image in self.images])
            & cases.match_hashes(connection, [image.content_hash for image in self.images]),
        )
        names_by_hash: dict[str, list[str]] = defaultdict(list)
        for case in stored_cases:
            names_by_hash[case.content_hash].append(case.image)
        names = []
        for image in self.images:
            stored_names = names_by_hash[image.content_hash]
            indices = [] if image.name in stored_names else NameIndex(stored_names).find_indices(image.name)
            names.append(stored_names[indices[0]] if len(indices) == 1 else image.name)
        return names

    @property
    def fingerprints(self) -> list[str | None]:
        return [image.fingerprint for image in self.images]

    def save_cases(
        self, connection: sa.Connection, dataset: datasets.Dataset, names: Sequence[str]
    ) -> tuple[list[int], list[int]]:
        """Store the images in `dataset` under `names`, from `resolve_names`. Return the case and embedding keys."""
        content_hashes = [image.content_hash for image in self.images]
        case_keys = cases.insert_cases(connection, dataset, names, content_hashes)
        pairs = list(zip(case_keys, self.images, strict=True))
        values = list(iter_field_values(self.manifest, case_keys, self.row_indices)) if self.manifest else []
        tag_values = [value for key, image in pairs for value in _list_tag_values(key, image.tags)]
        save_metadata(connection, case_keys, values, tag_values)
        if dataset.keep_thumbnails:
            jpeg_by_key = {key: image.thumbnail for key, image in pairs if image.thumbnail}
            thumbnails.insert_thumbnails(connection, jpeg_by_key)
        return case_keys, embeddings.insert_embeddings(
            connection, self.encoder, case_keys, self.digests, self.vectors, self.fingerprints
        )


def ingest_images(
    context: ServiceContext, model: Model, uploads: Sequence[Upload], manifest: Table | None, dataset: str
) -> EmbeddedBatch:
    """Return `uploads` embedded by `model`, after validating the names and `manifest`. Nothing is stored."""
    names = [upload.name for upload in uploads]
    check_image_names(names)
    row_indices = match_images(names, manifest) if manifest else []
    with context.database.read() as connection:
        with_thumbnails = datasets.has_thumbnails_enabled(connection, dataset)
    images = _embed_uploads(context, model, uploads, with_thumbnails=with_thumbnails)
    vectors = np.stack([image.vector.result() for image in images])
    return EmbeddedBatch(describe_encoder(model), images, vectors, manifest, row_indices)


def list_manifest_notes(manifest: Table | None, row_indices: Sequence[int]) -> list[str]:
    """Return the notes of `manifest`, and the count of its rows that are not in `row_indices`."""
    if manifest is None:
        return []
    row_count = len(manifest.rows)
    unused_count = row_count - len(set(row_indices))
    note = f"{unused_count:,} of the manifest's {row_count:,} rows have no file in this request."
    return [*manifest.notes, *([note] if unused_count else [])]


def save_metadata(
    connection: sa.Connection, keys: list[int], values: list[FieldValue], defaults: Sequence[FieldValue] = ()
) -> None:
    """Fill the null fields of the cases with `keys`, as in `merge_metadata`, and store the result."""
    if values or defaults:
        frame = cases.load_frame(connection, cases.match_keys(connection, keys))
        revisions.save_revision(connection, merge_metadata(frame, values, defaults), source="upload")


def describe_encoder(model: Model) -> embeddings.Encoder:
    return embeddings.Encoder(model.encoder_id, model.name, model.dimension)


def check_image_names(names: Sequence[str]) -> None:
    if problems := [
        ErrorDetail(
            "invalid_field" if name else "missing_filename",
            f"Image {image_number} has a name of {len(name)} characters.",
            row=image_number,
        )
        for image_number, name in enumerate(names, start=1)
        if not 0 < len(name) <= MAX_NAME_LENGTH
    ]:
        raise InvalidInputError(
            f"Invalid image names: expected a `filename` of 1 to {MAX_NAME_LENGTH} characters.", problems
        )


def _embed_uploads(
    context: ServiceContext, model: Model, uploads: Sequence[Upload], *, with_thumbnails: bool
) -> list[EmbeddedImage]:
    """Return the embedded `uploads`. Raises `InvalidInputError` or `TooLargeError` listing each invalid file."""
    vectors: dict[str, Future[Vector]] = {}
    failures: list[tuple[Upload, InvalidInputError | TooLargeError]] = []
    pending_futures: deque[Future[EmbeddedImage | None]] = deque()
    images: list[EmbeddedImage] = []

    def process_upload(upload: Upload) -> EmbeddedImage | None:
        content = upload.file.read()
        try:
            with context.metrics.decode_seconds.time():
                decoded_image = model.decode(content)
                image = model.prepare_decoded_image(decoded_image)
        except (InvalidInputError, TooLargeError) as error:
            failures.append((upload, error))
        if failures:
            return None  # The request will fail. The remaining files are decoded only to report their errors.
        if image.digest not in vectors:
            vectors[image.digest] = _load_or_compute_vector(context, model, image)
        thumbnail = _encode_thumbnail(decoded_image.image) if with_thumbnails else None
        content_hash, vector = sha256(content).hexdigest(), vectors[image.digest]
        return EmbeddedImage(
            upload.name,
            content_hash,
            image.digest,
            compute_fingerprint(image.pixels),
            override_missing_tags(content, image.tags, upload.missing_values),
            thumbnail,
            vector,
        )

    def wait_for_oldest_future() -> None:
        if image := pending_futures.popleft().result():
            image.vector.result()
            images.append(image)

    for upload in uploads:
        if len(pending_futures) == max(MAX_IMAGES_IN_FLIGHT, model.saturating_image_count):
            wait_for_oldest_future()
        pending_futures.append(context.decoder_pool.submit(process_upload, upload))
    while pending_futures:
        wait_for_oldest_future()

    if failures:
        raise _merge_failures(failures, len(uploads))
    return images


def _merge_failures(
    failures: Sequence[tuple[Upload, InvalidInputError | TooLargeError]], upload_count: int
) -> InvalidInputError | TooLargeError:
    summary = f"{len(failures)} of {upload_count} files are invalid, so nothing was stored."
    details = [
        ErrorDetail(
            "too_large" if isinstance(error, TooLargeError) else "invalid_image",
            f"{upload.name}: {error}",
            file=upload.name,
        )
        for upload, error in sorted(failures, key=lambda failure: failure[0].name)
    ]
    if all(isinstance(error, TooLargeError) for _, error in failures):
        return TooLargeError(summary, details)
    return InvalidInputError(summary, details, code="invalid_image")


def _load_or_compute_vector(context: ServiceContext, model: Model, image: PreparedImage) -> Future[Vector]:
    with context.database.read() as connection:
        vector = embeddings.find_vector(connection, model.encoder_id, image.digest)
    if vector is None:
        return model.embed(image)
    future: Future[Vector] = Future()
    future.set_result(vector)
    return future


def _encode_thumbnail(image: Image.Image) -> bytes:
    thumbnail, file = ImageOps.contain(image, THUMBNAIL_SIZE), BytesIO()
    thumbnail.info.clear()  # The file's comment may identify the patient.
    thumbnail.save(file, "JPEG", quality=80)
    return file.getvalue()


def _list_tag_values(key: int, tags: ImageTags) -> list[FieldValue]:
    core_values = {"patient_id": tags.patient_id, "date": tags.date}
    attributes = [(key, ATTRIBUTE_PREFIX + name, value) for name, value in tags.attributes.items()]
    return [(key, field, value) for field, value in core_values.items() if value] + attributes
