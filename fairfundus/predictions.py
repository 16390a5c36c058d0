"""`fairfundus.predict`."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path

import polars as pl

from service.console import escape_unprintable, stderr_console
from service.constants import PACKAGED_MODEL
from service.tables import ColumnChoices
from service.validation import validate_settings

type StrPath = str | PathLike[str]


def predict(
    paths: StrPath | Iterable[StrPath],
    *,
    manifest: StrPath | None = None,
    model: StrPath = PACKAGED_MODEL,
    progress: bool = True,
    **options: object,
) -> pl.DataFrame:
    """Return a row for each image, with `image`, `status`, `reason`, `score` and `decision`. Nothing is stored.

    A file that cannot be decoded has the status `unreadable`, with the cause in `reason`. `audit` reads the frame.

    Args:
        paths: image files, or directories to search recursively.
        manifest: a table with a row for each image, whose columns are added to the result.
        model: a built-in name or a bundle directory.
        progress: whether to show a progress bar and notes on standard error.
        options: how to read `manifest`, such as `label_column`, `patient_column` and `positive_label`.

    Raises:
        FairFundusError: there is no image, or `manifest`, `model` or an option is invalid.
    """
    # Imported lazily, because an audit does not need onnxruntime or the image decoders.
    from service.workflows.ingest.local import predict_files

    values = {name: str(value) for name, value in options.items() if value is not None}
    result = predict_files(
        [Path(paths)] if isinstance(paths, str | PathLike) else list(map(Path, paths)),
        model_name=str(model),
        manifest=None if manifest is None else Path(manifest),
        choices=validate_settings(ColumnChoices, values),
        progress=progress,
    )
    for note in result.notes if progress else ():
        stderr_console.print(escape_unprintable(note))
    return result.rows
