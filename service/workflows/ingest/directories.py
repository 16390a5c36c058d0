"""Finds the images in a directory, and matches them to manifest rows."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote

import polars as pl

from service.constants import DICOM_MAGIC, DICOM_PREAMBLE_LENGTH
from service.errors import InvalidInputError, truncate_problems
from service.options import split_at_commas
from service.tables import (
    IMAGE_SUFFIXES,
    ColumnChoices,
    NameIndex,
    Table,
    list_rows_without_file,
    match_images,
    read_manifest,
)


@dataclass(frozen=True)
class LocalFile:
    path: Path
    name: str
    metadata: dict[str, Any] = field(default_factory=dict)
    """Case metadata, as in a JSON row: `patient_id`, `label`, `date` and `attributes`."""

    @property
    def row(self) -> dict[str, Any]:
        return {"image": self.name, **self.metadata}


def load_manifest(path: Path | None, keep: list[str] | None, choices: ColumnChoices) -> Table | None:
    """Return the parsed manifest at `path`, or None if `path` is None. `keep` holds the values of `--keep`."""
    extra_columns = split_at_commas(keep) or ()
    return read_manifest(path.read_bytes(), path.name, keep=extra_columns, choices=choices) if path else None


def find_images(directory: Path) -> list[Path]:
    """Return the non-hidden image and DICOM files under `directory`. Raises `InvalidInputError` if there are none."""
    paths = sorted(
        path
        for path in directory.rglob("*")
        if path.is_file()
        and not any(part.startswith(".") for part in path.relative_to(directory).parts)
        and (path.suffix.lower() in IMAGE_SUFFIXES or _is_dicom_image(path))
    )
    if not paths:
        raise InvalidInputError(f"{directory} contains no images. Expected JPEG, PNG or DICOM files.")
    return paths


def describe_files(
    directory: Path, table: Table | None, manifest: Path | None
) -> tuple[list[LocalFile], list[str]]:
    """Return the images, named relative to `directory`, and an error for each file with no manifest row."""
    names_by_path = {path: encode_file_name(path.relative_to(directory)) for path in find_images(directory)}
    return attach_metadata(names_by_path, table, manifest)


def attach_metadata(
    names: dict[Path, str], table: Table | None, manifest: Path | None
) -> tuple[list[LocalFile], list[str]]:
    """Return the files in `names` with their metadata, and an error for each file with no manifest row."""
    if table is None or manifest is None:
        return [LocalFile(path, name) for path, name in names.items()], []

    manifest_names = _find_manifest_names(names, table, manifest)
    metadata = _extract_metadata(table, match_images(list(manifest_names.values()), table))
    files = [LocalFile(path, names[path], row) for path, row in zip(manifest_names, metadata, strict=True)]
    unlisted_names = [name for path, name in names.items() if path not in manifest_names]
    return files, [f"{name}: the manifest has no row for this file. Add one." for name in unlisted_names]


def list_missing_files(files: Sequence[LocalFile], table: Table | None, manifest: Path | None) -> list[str]:
    """Return a sentence for each manifest row that none of `files` matches."""
    if table is None or manifest is None:
        return []
    names_by_path = _find_manifest_names({file.path: file.name for file in files}, table, manifest)
    return list_rows_without_file(names_by_path.values(), table)


def list_omissions(ignored_columns: Sequence[str], notes: Sequence[str]) -> list[str]:
    """Return a sentence that lists a manifest's `ignored_columns`, if any, followed by `notes`."""
    sentence = f"Columns left out (--keep stores them): {', '.join(ignored_columns)}"
    return [*([sentence] if ignored_columns else []), *notes]


def describe_missing_files(problems: Sequence[str]) -> str:
    """Return a note with the count and the first of `problems`, which `list_missing_files` returned."""
    return " ".join([f"Manifest rows with no image file: {len(problems):,}.", *truncate_problems(problems)])


def describe_shared_images(names: Sequence[str]) -> str:
    summary = (
        f"Images identical to another patient's, whose ids an audit counts as one patient: {len(names):,}."
    )
    return " ".join([summary, *truncate_problems([f"{name}." for name in names])])


def _find_manifest_names(names: dict[Path, str], table: Table, manifest: Path) -> dict[Path, str]:
    """Return, by path, the name under which each file matches `table`. Unmatched files are omitted."""
    name_index = NameIndex(table.rows["image"])
    manifest_names: dict[Path, str] = {}
    for path, name in names.items():
        # Manifest paths are relative to either the manifest's directory or the image directory.
        candidate_names = list(
            filter(name_index.find_indices, (name, _get_relative_path(manifest.parent, path)))
        )
        if candidate_names:
            manifest_names[path] = max(candidate_names, key=lambda candidate: candidate.count("/"))
    return manifest_names


def _extract_metadata(table: Table, row_indices: list[int]) -> list[dict[str, Any]]:
    rows = table.rows[row_indices].select("patient_id", "label", pl.col("date").cast(pl.String))
    attributes = [_drop_nulls(row) for row in table.attributes[row_indices].to_dicts()]
    return [
        _drop_nulls(row) | {"attributes": values}
        for row, values in zip(rows.to_dicts(), attributes, strict=True)
    ]


def _drop_nulls(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def encode_file_name(path: Path) -> str:
    """Return `path` as the server receives it in multipart: UTF-8, with quotes and control characters escaped."""
    name = os.fsencode(path.as_posix()).decode(errors="replace")
    return re.sub(r'["\x00-\x1f]', lambda match: quote(match[0]), name)


def _get_relative_path(start: Path, path: Path) -> str:
    start, path = start.resolve(), path.parent.resolve() / path.name
    return path.relative_to(start).as_posix() if path.is_relative_to(start) else ""


def _is_dicom_image(path: Path) -> bool:
    if path.name.upper() == "DICOMDIR" or not os.access(path, os.R_OK):
        return False
    with path.open("rb") as file:
        file.seek(DICOM_PREAMBLE_LENGTH)
        return file.read(len(DICOM_MAGIC)) == DICOM_MAGIC
