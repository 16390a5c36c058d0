"""`fairfundus audit`."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, BadParameter, Option

from service import options
from service.cli.gates import GATES, check_gates, parse_gates
from service.cli.options import Mask, ServiceUrl
from service.files import write_private_file

if TYPE_CHECKING:
    from service.tables import ColumnChoices

Floor = Annotated[float | None, Option(help="The lowest acceptable value, overall and in each group.")]


@options.add_score_table_options
def audit(
    table: Annotated[
        Path | None, Argument(exists=True, dir_okay=False, help="CSV, TSV, xlsx, Parquet, JSON Lines or npz.")
    ] = None,
    dataset: Annotated[
        str | None, Option(help="Audit this dataset of a running service, in place of a table.")
    ] = None,
    url: ServiceUrl = None,
    model: Annotated[
        str | None, Option(help="A name or name@version. [default: the dataset's model]")
    ] = None,
    store: Annotated[
        bool | None, Option(help="Keep the result in the service. [default: if the key has the scope write]")
    ] = None,
    by: options.ByOption = None,
    json: options.JsonOption = False,
    report: Annotated[
        list[Path] | None,
        Option(dir_okay=False, help="Write an .html report, or its tables as .csv or .xlsx."),
    ] = None,
    mask: Mask = True,
    fail_on: Annotated[
        list[str] | None,
        Option(
            metavar="|".join(GATES),
            help="Exit with status 3 on this verdict or adequacy. `inconclusive` also fails on the others. "
            "May be repeated.",
        ),
    ] = None,
    threshold: Annotated[float | None, Option(help="[default: 0.5 for scores from 0 to 1]")] = None,
    target_sensitivity: Annotated[float | None, Option(help="Sets the threshold to reach this.")] = None,
    target_specificity: Annotated[float | None, Option(help="Sets the threshold to reach this.")] = None,
    margin: options.MarginOption = None,
    min_sensitivity: Floor = None,
    min_specificity: Floor = None,
    min_auc: Floor = None,
    adjust_for: Annotated[
        list[str] | None, Option(help="Covariates, such as camera,age, on which gaps are also standardized.")
    ] = None,
    unit: Annotated[
        Literal["image", "patient"], Option(help="`patient` takes each patient's highest score and label.")
    ] = "image",
    one_row_per_patient: options.OneRowPerPatientOption = False,
    max_rows_per_patient: options.MaxRowsPerPatientOption = None,
    labelling_ignored_model: Annotated[
        bool, Option("--labelling-ignored-model", help="Model output did not affect who got a label.")
    ] = False,
    seed: int = 0,
    bands: options.BandsOption = None,
    where: Annotated[
        list[str] | None, Option(help="Keep only these groups: site=North,East. May be repeated.")
    ] = None,
    date_from: Annotated[str | None, Option(metavar="YYYY-MM-DD")] = None,
    date_to: Annotated[str | None, Option(metavar="YYYY-MM-DD")] = None,
    period: Annotated[
        Literal["week", "month", "quarter"] | None, Option(help="Audit each period alone.")
    ] = None,
    compare: Annotated[
        str | None, Option(help="A column to compare with --score-column, or a model with --model.")
    ] = None,
    *,
    choices: ColumnChoices,
) -> None:
    """Audit a table of scores and labels, or a dataset of a running service.

    A table needs no server, and nothing is stored. For --dataset, an API key is read from FAIRFUNDUS_API_KEY.

    \b
    fairfundus audit scores.csv --by race,sex --report audit.html --fail-on disparity
    fairfundus audit scores.csv --min-sensitivity 0.85 --fail-on below --adjust-for camera
    fairfundus audit scores.xlsx --by age --bands age=50,70 --target-specificity 0.95
    fairfundus audit scores.csv --score-column clip --compare fairclip
    fairfundus audit scores.csv --period quarter --where site=North --json
    fairfundus audit --dataset clinic --url http://127.0.0.1:8000 --fail-on disparity
    """
    cut_points, group_filter = options.parse_named_lists(bands), options.parse_named_lists(where)
    _check_source(table, dataset, choices, url=url, model=model, store=store)
    if dataset and compare and not model:
        raise BadParameter(f"--compare {compare} requires --model, the baseline")
    if period and compare:
        raise BadParameter("--period and --compare are mutually exclusive")
    if fail_on and compare:
        raise BadParameter("--fail-on needs a verdict, and --compare has none; audit the candidate alone")
    for file in report or ():
        if file.suffix.lower() not in (".html", ".htm", ".csv", ".xlsx") or (
            table and file.resolve() == table.resolve()
        ):
            raise BadParameter(f"--report {file}: expected an .html, .csv or .xlsx file other than the input")
    from service.console import stderr_console

    with stderr_console.status("Loading the libraries"):
        from service.audit import AuditSettings
        from service.cli.audit_sources import LocalTable, RemoteDataset
        from service.cli.results import print_record
        from service.validation import build_settings
        from service.workflows.audits.reporting import render_report_file

    settings = build_settings(
        AuditSettings,
        by=options.split_at_commas(by),
        bands=cut_points,
        where=group_filter,
        threshold=threshold,
        target_sensitivity=target_sensitivity,
        target_specificity=target_specificity,
        margin=margin,
        min_sensitivity=min_sensitivity,
        min_specificity=min_specificity,
        min_auc=min_auc,
        adjust_for=options.split_at_commas(adjust_for),
        unit=unit,
        one_row_per_patient=one_row_per_patient,
        max_rows_per_patient=max_rows_per_patient,
        labelling_ignored_model=labelling_ignored_model,
        seed=seed,
        date_from=date_from,
        date_to=date_to,
    )
    gates = parse_gates(fail_on, settings)
    source: LocalTable | RemoteDataset
    if table:
        source = LocalTable(table, settings, choices, period, compare)
    else:
        assert dataset is not None
        source = RemoteDataset(url, dataset, model, period, compare, store)
    with stderr_console.status("Auditing"):
        record = source.run_analysis(settings)
        cards = source.load_cards() if report else {}
        for file in report or ():
            write_private_file(file, render_report_file(record, file.suffix, mask=mask, cards=cards))

    if json:
        sys.stdout.buffer.write(record.model_dump_json().encode() + b"\n")
    else:
        print_record(record)
    # A gate may repeat the analysis with an assumed `max_rows_per_patient`; that result must not be stored.
    check_gates(
        gates,
        record,
        (replace(source, store=False) if isinstance(source, RemoteDataset) else source).run_analysis,
    )


def _check_source(
    table: Path | None, dataset: str | None, choices: ColumnChoices, **dataset_options: object
) -> None:
    """Raise `BadParameter` unless exactly one of `table` and `dataset` is given, with only its own options."""
    if (table is None) == (dataset is None):
        raise BadParameter("expected either a TABLE or --dataset")
    inapplicable_options = dataset_options if table else choices.model_dump()
    if name := next((name for name, value in inapplicable_options.items() if value is not None), None):
        raise BadParameter(
            f"--{name.replace('_', '-')} applies only to {'--dataset' if table else 'a TABLE'}"
        )
