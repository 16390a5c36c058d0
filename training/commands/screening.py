"""`fairfundus-train screening`."""

from pathlib import Path
from typing import Annotated

from typer import Context, Option

from service.export.extra import require_torch_extra
from training.commands import options
from training.runtime.progress import show_spinner


def screening(
    context: Context,
    data: Annotated[
        Path, Option(help="A directory with a subdirectory for each data set.", show_default=False)
    ],
    out: options.OutputDirectory,
    seed: Annotated[int, Option(help="The seed of every stage.")] = 0,
) -> None:
    """Train glaucoma-1, the model that comes with FairFundus, from the openly licensed data sets."""
    require_torch_extra("`fairfundus-train screening`")
    with show_spinner("Loading the libraries"):
        from training.screening.pipeline import train_screening_model
        from training.screening.stages import ScreeningRecipe

    card = train_screening_model(data, out, ScreeningRecipe(), seed, context.obj)
    print(f"The threshold is {card.threshold:.3f}. Serve the model with: fairfundus serve --model {out}")
