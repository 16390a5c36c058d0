"""Export of a CLIP image tower and a head as a bundle that is verified against torch."""

import shutil
from pathlib import Path

from service.export.encoders import open_clip_encoder
from service.export.graph import export_bundle
from service.models import Card, Head
from service.models.bundle import MANIFEST_FILE
from training.clip.weights import RUN_DIRECTORY, Clip
from training.runtime.progress import show_spinner


def export_clip_bundle(directory: Path, name: str, clip: Clip, head: Head, card: Card) -> None:
    """Write the bundle to `directory`, which must be new or empty."""
    with show_spinner("Exporting to ONNX and checking the graph against torch"):
        encoder = open_clip_encoder(clip.model, clip.architecture)
        export_bundle(directory, name=name, encoder=encoder, head=head, card=card, trained_on=clip.trained_on)


def write_clip_bundle(directory: Path, clip: Clip, head: Head, card: Card) -> None:
    """Write the bundle to `directory`, which may already contain a run directory."""
    staging_directory = directory / RUN_DIRECTORY / "bundle"
    shutil.rmtree(staging_directory, ignore_errors=True)
    export_clip_bundle(staging_directory, directory.resolve().name, clip, head, card)
    # Move the manifest last, because its presence marks the bundle as complete.
    for path in sorted(staging_directory.iterdir(), key=lambda path: path.name == MANIFEST_FILE):
        path.replace(directory / path.name)
    staging_directory.rmdir()
