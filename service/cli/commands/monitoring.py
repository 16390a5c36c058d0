"""`fairfundus thresholds`, `fairfundus policy` and `fairfundus drift`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, BadParameter, Exit, Option

from service import options
from service.cli.gates import EXIT_GATE_FAILED
from service.cli.options import ServiceUrl
from service.console import stderr_console

if TYPE_CHECKING:
    from service.tables import ColumnChoices

Dataset = Annotated[str, Option(help="A dataset of the running service.")]
Day = Annotated[str | None, Option(metavar="YYYY-MM-DD")]
Minimum = Annotated[float | None, Option(help="The rate to hold on future patients.")]

_TARGET_OPTIONS = {
    "min_sensitivity": Minimum,
    "min_specificity": Minimum,
    "by": Annotated[str | None, Option(help="An attribute, such as camera, with a threshold per group.")],
    "confidence": Annotated[
        float | None, Option(help="The probability that the minimum holds. [default: 0.9]")
    ],
    "unit": Annotated[
        Literal["image", "patient"] | None, Option(help="`patient` takes each one's highest score.")
    ],
    "one_row_per_patient": options.OneRowPerPatientOption,
    "max_rows_per_patient": options.MaxRowsPerPatientOption,
    "labelling_ignored_model": Annotated[
        bool, Option("--labelling-ignored-model", help="Model output did not affect who got a label.")
    ],
    "where": Annotated[
        list[str] | None, Option(help="Use only these groups: site=North,East. May be repeated.")
    ],
    "date_from": Day,
    "date_to": Day,
}
_add_target_options = options.add_option_group(
    "targets", _TARGET_OPTIONS, lambda values: values | {"where": options.parse_named_lists(values["where"])}
)


@options.add_score_table_options
@_add_target_options
def thresholds(
    table: Annotated[Path, Argument(exists=True, dir_okay=False, help="A table of scores and labels.")],
    json: options.JsonOption = False,
    *,
    targets: dict[str, Any],
    choices: ColumnChoices,
) -> None:
    """Choose thresholds that hold a sensitivity or specificity on future patients. It needs no server.

    \b
    fairfundus thresholds scores.csv --min-sensitivity 0.85 --by camera
    """
    with stderr_console.status("Loading the libraries"):
        from service.audit.monitoring.targets import ThresholdSettings
        from service.cli.monitoring_results import print_result
        from service.validation import build_settings
        from service.workflows.monitoring.thresholds import choose_table_thresholds

    settings = build_settings(ThresholdSettings, **targets)
    with table.open("rb") as table_file, stderr_console.status("Choosing thresholds"):
        result = choose_table_thresholds(table_file, table.name, settings, choices)
    print_result(result, as_json=json)


@_add_target_options
def policy(
    dataset: Dataset,
    model: Annotated[str | None, Option(help="[default: the policy's, or the dataset's only one]")] = None,
    threshold: Annotated[float | None, Option(help="One threshold for every case.")] = None,
    thresholds: Annotated[
        list[str] | None,
        Option(help="One group's threshold, such as Topcon=0.3, with --by. May be repeated."),
    ] = None,
    preview: Annotated[
        bool, Option("--preview", help="Show the policy and its trade-off, and store nothing.")
    ] = False,
    json: options.JsonOption = False,
    url: ServiceUrl = None,
    *,
    targets: dict[str, Any],
) -> None:
    """Show a dataset's policy or, given any setting, replace it. A key is read from FAIRFUNDUS_API_KEY.

    \b
    fairfundus policy --dataset clinic --min-sensitivity 0.85 --by camera --preview
    """
    with stderr_console.status("Loading the libraries"):
        from service.cli.monitoring_results import print_result
        from service.cli.upload.client import open_client
        from service.validation import build_settings
        from service.workflows.monitoring.schemas import Policy, PolicyDefinition, PolicyRequest

    request = build_settings(
        PolicyRequest, model=model, threshold=threshold, thresholds=_parse_thresholds(thresholds), **targets
    )
    body, path_segments = (
        request.model_dump(mode="json", exclude_defaults=True),
        ("datasets", dataset, "policy"),
    )
    result: PolicyDefinition
    with open_client(url) as client, stderr_console.status("Waiting for the service"):
        if preview:
            result = PolicyDefinition.model_validate(
                client.request_json("POST", *path_segments, "preview", json=body)
            )
        else:
            result = Policy.model_validate(
                client.request_json("PUT" if body else "GET", *path_segments, json=body or None)
            )
    print_result(result, as_json=json)


def drift(
    dataset: Dataset,
    model: Annotated[str | None, Option(help="[default: the policy's, or the dataset's only one]")] = None,
    encoder: Annotated[str | None, Option(help="Check only this encoder's embeddings.")] = None,
    period: Literal["week", "month", "quarter"] = "month",
    reference_to: Annotated[
        str | None,
        Option(metavar="YYYY-MM-DD", help="Fix the reference to the periods that start by this day."),
    ] = None,
    date_from: Day = None,
    date_to: Day = None,
    max_rows_per_patient: options.MaxRowsPerPatientOption = None,
    fail_on: Annotated[
        Literal["shifted", "inconclusive"] | None,
        Option(help="Exit with status 3 on this verdict. `inconclusive` also fails on `shifted`."),
    ] = None,
    json: options.JsonOption = False,
    url: ServiceUrl = None,
) -> None:
    """Check a dataset for drift, with no labels. A key is read from FAIRFUNDUS_API_KEY.

    \b
    fairfundus drift --dataset clinic --fail-on shifted
    """
    with stderr_console.status("Loading the libraries"):
        from service.cli.monitoring_results import print_result
        from service.cli.upload.client import open_client
        from service.validation import build_settings
        from service.workflows.monitoring.schemas import DatasetDrift, DriftQuery

    query: dict[str, Any] = build_settings(
        DriftQuery,
        model=model,
        encoder=encoder,
        period=period,
        reference_to=reference_to,
        date_from=date_from,
        date_to=date_to,
        max_rows_per_patient=max_rows_per_patient,
    ).model_dump(mode="json", exclude_none=True)
    with open_client(url) as client, stderr_console.status("Waiting for the service"):
        result = DatasetDrift.model_validate(
            client.request_json("GET", "datasets", dataset, "drift", params=query)
        )
    print_result(result, as_json=json)
    if fail_on and result.verdict in ("shifted", fail_on):
        raise Exit(EXIT_GATE_FAILED)


def _parse_thresholds(entries: list[str] | None) -> dict[str, float] | None:
    try:
        pairs = [(group, float(value)) for group, value in (entry.rsplit("=", 1) for entry in entries or ())]
    except ValueError as error:
        raise BadParameter(f"--thresholds {entries}: expected GROUP=NUMBER in each") from error
    if len(dict(pairs)) < len(pairs):
        raise BadParameter(f"--thresholds {entries}: expected each group once")
    return dict(pairs) or None
