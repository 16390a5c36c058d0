"""`fairfundus upload`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from service import options
from service.cli.options import ServiceUrl
from service.errors import truncate_problems

if TYPE_CHECKING:
    from service.tables import ColumnChoices


@options.add_column_options
def upload(
    folder: Annotated[Path, Argument(exists=True, file_okay=False, help="Searched recursively.")],
    dataset: Annotated[str, Option(help="The dataset to add the images to.")],
    manifest: Annotated[
        Path | None, Option(exists=True, dir_okay=False, help="A table with a row for each image.")
    ] = None,
    url: ServiceUrl = None,
    model: Annotated[
        str | None,
        Option(
            help="One of the server's models; dinov2-small only embeds. [default: the policy's, or its first]"
        ),
    ] = None,
    keep: Annotated[list[str] | None, Option(help="Columns to store besides the standard ones.")] = None,
    *,
    choices: ColumnChoices,
) -> None:
    """Upload a directory of images to a running service.

    Run it again to resume: stored files are not sent again. Invalid files are listed at the end, with
    exit status 1, and do not stop the others. An API key is read from FAIRFUNDUS_API_KEY.

    \b
    fairfundus upload ./photos --dataset clinic --manifest ./photos/manifest.csv
    """
    from service.console import escape_unprintable, stderr_console, stdout_console

    with stderr_console.status("Loading the libraries"):
        from service.cli.upload.client import open_client
        from service.cli.upload.uploader import send_files
        from service.workflows.ingest.directories import (
            describe_files,
            describe_shared_images,
            list_missing_files,
            list_omissions,
            load_manifest,
        )

    with stderr_console.status("Reading the directory"):
        table = load_manifest(manifest, keep, choices)
        files, unlisted_errors = describe_files(folder, table, manifest)
        missing_files = list_missing_files(files, table, manifest)
    for note in list_omissions(table.ignored_columns, table.notes) if table else ():
        stdout_console.print(escape_unprintable(note), style="yellow")
    with open_client(url) as client:
        summary = send_files(client, files, dataset=dataset, model=model, choices=choices)

    # A manifest of one fold omits most files, so truncate `unlisted_errors` to keep the other errors visible.
    for problem in (*truncate_problems(unlisted_errors), *missing_files, *summary.undecided, *summary.errors):
        stderr_console.print(escape_unprintable(problem))
    rejected_count = len(unlisted_errors) + len(summary.errors)
    stdout_console.print(
        f"{summary.sent_count:,} sent, {summary.already_stored_count:,} already stored, {rejected_count:,} refused. "
        f"Stored as out of scope: {summary.status_counts['out_of_scope']:,}."
    )
    for status in ("ungradable", "unfamiliar"):
        if status_count := summary.status_counts[status]:
            stdout_console.print(f"Stored as {status}, with no decision: {status_count:,}.")
    if missing_files:
        stdout_console.print(f"Manifest rows with no file: {len(missing_files):,}.")
    if summary.shared_images:
        stdout_console.print(
            escape_unprintable(describe_shared_images(summary.shared_images)), style="yellow"
        )
    if summary.warning:
        stdout_console.print(escape_unprintable(summary.warning), style="yellow")
    raise Exit(1 if rejected_count else 0)
