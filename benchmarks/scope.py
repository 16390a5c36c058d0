"""Acceptance rates of a model's scope check, for retina photographs and for other images.

    python -m benchmarks.scope DATA [--model clip-b16] [--every 1] [--keep DIRECTORY]

DATA holds odir, hygd, nih and papila. Patients are split into two halves by a hash of their id. The stock prompts
were tuned on the first half, so only the second is unbiased.
"""

import argparse
import csv
import hashlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from PIL import Image

from benchmarks.inference import embed_files, open_model
from tests.models.files import encode_image
from tests.models.not_retinas import draw_blank_frames, draw_screenshots

encode_bmp = partial(encode_image, format_name="BMP")

HALVES = ("first", "second")
SYNTHETIC_COUNT_PER_HALF = 30


def assign_half(patient_id: str) -> int:
    return hashlib.sha256(patient_id.encode()).digest()[0] % 2


def list_image_paths(directory: Path, half: int, stride: int) -> list[Path]:
    if directory.name == "papila":
        return [path for path in sorted(directory.glob("*.jpg")) if assign_half(path.stem[:-2]) == half]
    with (directory / "manifest.csv").open(newline="") as manifest:
        rows = [row for row in csv.DictReader(manifest) if assign_half(row["patient_id"]) == half]
    return [directory / row["image"] for row in rows[::stride]]


def generate_image_sets(
    data_directory: Path, half: int, stride: int
) -> Iterator[tuple[str, Iterator[bytes]]]:
    for name in "odir", "hygd", "papila":
        paths = list_image_paths(data_directory / name, half, stride)
        yield name, (path.read_bytes() for path in paths)
        yield f"{name}, grey", (encode_bmp(Image.open(path).convert("L")) for path in paths)
    yield "nih", (path.read_bytes() for path in list_image_paths(data_directory / "nih", half, stride))
    yield "blank frames", map(encode_bmp, draw_blank_frames(SYNTHETIC_COUNT_PER_HALF, seed=half))
    yield "screenshots", map(encode_bmp, draw_screenshots(SYNTHETIC_COUNT_PER_HALF, seed=half))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="clip-b16")
    parser.add_argument("--every", type=int, default=1, help="take every nth photograph")
    parser.add_argument("--keep", type=Path, help="a directory in which to cache embeddings between runs")
    arguments = parser.parse_args()
    with open_model(arguments.model) as model:
        for half, half_name in enumerate(HALVES):
            for name, files in generate_image_sets(arguments.data, half, arguments.every):
                cache_name = f"{model.encoder_id}-{arguments.every}-{half}-{name}.npy"
                cache_path = arguments.keep and arguments.keep / cache_name
                in_scope = model.score(embed_files(model, files, cache_path)).in_scope
                print(f"{half_name} half, {name}: {in_scope.sum()} of {len(in_scope)} in scope", flush=True)


if __name__ == "__main__":
    main()
