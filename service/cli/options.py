"""Options shared by several `fairfundus` subcommands."""

from typing import Annotated

from typer import Option

from service.constants import PACKAGED_MODEL

DEFAULT_MODEL = PACKAGED_MODEL
DEFAULT_PORT = 8000

Port = Annotated[int, Option(min=0, max=65535, envvar="FAIRFUNDUS_PORT", help="0 selects a free port.")]
ServiceUrl = Annotated[str | None, Option(help="[default: http://127.0.0.1:8000, or FAIRFUNDUS_PORT]")]
Mask = Annotated[bool, Option(help="In report files, mask counts of 7 patients or fewer and round the rest.")]
