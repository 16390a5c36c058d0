"""Options shared by `fairfundus` and `fairfundus-train`. Imports only typer, so that `--help` is fast."""

from annotationlib import Format
from collections.abc import Callable, Mapping
from functools import wraps
from inspect import Parameter, signature
from typing import Annotated, Any, Literal

from typer import BadParameter, Option

type Command = Callable[..., None]

ByOption = Annotated[
    list[str] | None, Option(help="Attributes, such as race,sex or race*sex. [default: standard ones]")
]
BandsOption = Annotated[list[str] | None, Option(help="Cut points, such as age=50,70. May be repeated.")]
MarginOption = Annotated[float | None, Option(help="The smallest gap that matters. [default: 0.05]")]
OneRowPerPatientOption = Annotated[
    bool, Option("--one-row-per-patient", help="Treat each row without a patient id as a distinct patient.")
]
MaxRowsPerPatientOption = Annotated[
    int | None,
    Option(help="The most rows without a patient id that one patient can have, such as 2 for both eyes."),
]
JsonOption = Annotated[bool, Option("--json", help="Print the full result as JSON.")]

_SCORE_OPTIONS = {
    "score_column": Annotated[str | None, Option(help="The column of scores.")],
    "predicted_class_column": Annotated[
        str | None, Option(help="The predicted classes, if each score is the confidence in its class.")
    ],
}
_COLUMN_OPTIONS = {
    "image_column": Annotated[str | None, Option(help="The column of image file names.")],
    "label_column": Annotated[str | None, Option(help="The column of true labels.")],
    "patient_column": Annotated[str | None, Option(help="The column of patient ids.")],
    "date_column": Annotated[str | None, Option(help="The column of image dates.")],
    "positive_label": Annotated[str | None, Option(help="The label values that mean glaucoma.")],
    "negative_label": Annotated[str | None, Option(help="The label values that mean no glaucoma.")],
    "ignored_label": Annotated[
        str | None, Option(help="Label values, such as suspect, whose rows to exclude.")
    ],
    "empty_label": Annotated[
        Literal["negative", "positive"] | None, Option(help="What an empty label cell means.")
    ],
    "missing_values": Annotated[str | None, Option(help="More values that mean missing, such as 999.")],
    "literal_values": Annotated[str | None, Option(help="Values, such as NA, that do not mean missing.")],
    "image_prefix": Annotated[str | None, Option(help="A directory to remove from the table's image names.")],
    "encoding": Annotated[str | None, Option(help="The table's text encoding, such as gbk or euc-kr.")],
    "date_order": Annotated[
        Literal["dmy", "mdy"] | None, Option(help="Whether 01/02/2024 starts with day or month.")
    ],
    "sheet": Annotated[str | None, Option(help="The sheet to read, in a workbook with several.")],
}


def add_option_group(
    name: str, annotations: Mapping[str, object], build_value: Callable[[dict[str, Any]], object]
) -> Callable[[Command], Command]:
    """Return a decorator that replaces a command's parameter `name` with a Typer option for each of `annotations`.

    The options default to None. The parameter receives the result of `build_value` on their values.
    """

    def decorate_command(command: Command) -> Command:
        @wraps(command, assigned=("__name__", "__doc__"))
        def run_command(**options: object) -> None:
            value = build_value({option_name: options.pop(option_name) for option_name in annotations})
            command(**options, **{name: value})

        original_signature = signature(command, annotation_format=Format.FORWARDREF)
        parameters = [
            parameter for parameter in original_signature.parameters.values() if parameter.name != name
        ]
        parameters += [
            Parameter(option_name, Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
            for option_name, annotation in annotations.items()
        ]
        run_command.__signature__ = original_signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        return run_command

    return decorate_command


def _build_column_choices(values: dict[str, Any]) -> object:
    from service.tables import ColumnChoices
    from service.validation import build_settings

    return build_settings(ColumnChoices, **values)


add_column_options = add_option_group("choices", _COLUMN_OPTIONS, _build_column_choices)
add_score_table_options = add_option_group("choices", _SCORE_OPTIONS | _COLUMN_OPTIONS, _build_column_choices)


def split_at_commas(entries: list[str] | None) -> list[str] | None:
    """Return the comma-separated values in the `entries` of a repeatable option, or None if there are none."""
    return [part.strip() for entry in entries or () for part in entry.split(",") if part.strip()] or None


def parse_named_lists(entries: list[str] | None) -> dict[str, list[str]]:
    """Return the values of `entries`, such as age=50,70, by name. Raises `BadParameter` if an entry has no `=`."""
    values_by_name: dict[str, list[str]] = {}
    for entry in entries or ():
        name, separator, values_text = entry.partition("=")
        if not separator:
            raise BadParameter(f"expected NAME=VALUE,VALUE, got {entry!r}")
        values_by_name.setdefault(name, []).extend(split_at_commas([values_text]) or ())
    return values_by_name
