"""`fairfundus predict`."""

import os
from codecs import BOM_UTF8
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Exit, Option

from service import options
from service.constants import PACKAGED_MODEL

if TYPE_CHECKING:
    import polars as pl

    from service.tables import ColumnChoices


@options.add_column_options
def predict(
    directory: Annotated[Path, Argument(exists=True, help="Images, searched recursively, or one image.")],
    out: Annotated[Path, Option(dir_okay=False, help="The .csv or .xlsx file to write.", show_default=False)],
    manifest: Annotated[
        Path | None, Option(exists=True, dir_okay=False, help="A table whose columns are added to --out.")
    ] = None,
    model: Annotated[str, Option(help="A built-in name or a bundle directory.")] = PACKAGED_MODEL,
    *,
    choices: ColumnChoices,
) -> None:
    """Score a directory of images into a table that `audit` reads. It needs no server, and stores nothing.

    Unreadable files are listed at the end, with exit status 1, and do not stop the others.

    \b
    fairfundus predict ./photos --manifest ./photos/manifest.csv --out predictions.csv
    """
    _check_output_file(out, manifest)
    from service.console import escape_unprintable, stderr_console, stdout_console

    with stderr_console.status("Loading the libraries"):
        from service.errors import truncate_problems
        from service.files import write_private_file
        from service.workflows.ingest.local import predict_files

    result = predict_files([directory], model_name=model, manifest=manifest, choices=choices, progress=True)
    rows = result.rows
    write_private_file(out, _encode_xlsx(rows) if out.suffix.lower() == ".xlsx" else _encode_csv(rows))

    unreadable_rows = rows.filter(status="unreadable")["image", "reason"]
    problems = truncate_problems([f"{image}: {reason}" for image, reason in unreadable_rows.iter_rows()])
    for line in (*problems, *result.notes):
        stderr_console.print(escape_unprintable(line))
    image_counts = {"flagged": rows["decision"].sum(), "not flagged": (~rows["decision"]).sum()}
    image_counts |= dict(rows.remove(status="ok")["status"].value_counts().sort("status").iter_rows())
    summary = ", ".join(
        f"{image_count:,} {name.replace('_', ' ')}" for name, image_count in image_counts.items()
    )
    stdout_console.print(escape_unprintable(f"Wrote {out}: {summary}."), soft_wrap=True)
    raise Exit(1 if problems else 0)


def _check_output_file(output_path: Path, manifest: Path | None) -> None:
    """Raise `BadParameter` if `output_path` has an unsupported suffix, is `manifest`, or is not writable."""
    if output_path.suffix.lower() not in (".csv", ".xlsx"):
        raise BadParameter(f"--out {output_path}: expected a .csv or .xlsx file")
    if manifest and output_path.exists() and output_path.samefile(manifest):
        raise BadParameter(f"--out {output_path} would overwrite the manifest; use another path")
    if not os.access(output_path if output_path.exists() else output_path.parent, os.W_OK):
        raise BadParameter(
            f"--out {output_path} cannot be written; check that its directory exists and is writable"
        )


def _encode_csv(rows: pl.DataFrame) -> bytes:
    from service.reports.render.spreadsheets import encode_csv

    # Excel needs the byte-order mark for non-ASCII text, but Python's csv module adds it to the first column name.
    content = encode_csv(rows.columns, rows.iter_rows(), bom=False)
    return content if content.isascii() else BOM_UTF8 + content


def _encode_xlsx(rows: pl.DataFrame) -> bytes:
    from xlsxwriter import Workbook

    buffer = BytesIO()
    with Workbook(buffer, {"in_memory": True, "default_date_format": "yyyy-mm-dd"}) as workbook:
        sheet = workbook.add_worksheet("predictions")
        # By default, text such as `=A1` or a URL is written as a formula or a hyperlink.
        sheet.add_write_handler(str, type(sheet).write_string)
        for index, row in enumerate([rows.columns, *rows.iter_rows()]):
            sheet.write_row(index, 0, row)
        sheet.freeze_panes(1, 1)
    return buffer.getvalue()
