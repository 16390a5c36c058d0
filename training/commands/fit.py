"""`fairfundus-train fit`."""

from typing import Annotated

from typer import Context, Option

from service.constants import PACKAGED_MODEL
from service.options import add_column_options
from training.commands import options
from training.runtime.progress import show_spinner


@add_column_options
def fit(
    context: Context,
    data: options.DataPath,
    out: options.OutputDirectory,
    start: Annotated[
        str, Option("--from", help="The model to adapt to --data: glaucoma-1, or a bundle that fit wrote.")
    ] = PACKAGED_MODEL,
    *,
    choices: options.Choices,
) -> None:
    """Adapt the default model to your labelled photographs, with calibration and cross-validation."""
    with show_spinner("Loading the libraries"):
        from service.export.cache import prepare_bundle
        from service.reports.text.formatting import format_threshold
        from training.commands.results import print_audit
        from training.fit import pipeline
        from training.settings import Job

    result = pipeline.fit_model(
        Job(data, out, choices, context.obj), prepare_bundle(start, context.obj.cache)
    )
    print_audit(result.description, result.audit)
    print(f"The threshold is {format_threshold(result.audit.threshold)}.")
    print(f"Out-of-fold scores, with patient ids, are in {result.table_path}")
    print(f"Serve it with: fairfundus serve --model {out}")
