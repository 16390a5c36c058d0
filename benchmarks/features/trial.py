"""The input data and the server for one run of a feature benchmark suite."""

from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from benchmarks.support.cohorts import simulate_cohort
from service.settings import Settings
from tests.support.bundles import write_tiny_bundle
from tests.support.services import (
    create_http_client,
    encode_npz_arrays,
    make_image_bytes,
    serve_in_subprocess,
)

ROW_COUNT, IMAGE_COUNT, EMBEDDING_COUNT, PAGINATION_ROW_COUNT = 10_000, 200, 2_500, 100_000
EMBEDDING_DIM = 384


@dataclass(frozen=True)
class Trial:
    """All data is determined by `scale` and `seed`, so every interface and baseline gets the same input."""

    directory: Path
    scale: int
    seed: int
    database_url: str | None = None

    @cached_property
    def rows(self):
        return simulate_cohort(ROW_COUNT * self.scale, self.seed)

    @property
    def pagination_rows(self):
        return simulate_cohort(PAGINATION_ROW_COUNT * self.scale, self.seed)

    @property
    def manifest(self):
        """The manifest rows of `images`."""
        return self.rows.head(IMAGE_COUNT * self.scale).drop("score")

    @property
    def images(self):
        return {name: make_image_bytes(seed) for seed, name in enumerate(self.manifest["image"], self.seed)}

    @property
    def embeddings(self):
        """Samples from 20 overlapping Gaussian clusters."""
        rng, row_count = np.random.default_rng(self.seed), EMBEDDING_COUNT * self.scale
        centres = rng.normal(size=(20, EMBEDDING_DIM))[rng.integers(0, 20, row_count)]
        return (centres + 2 * rng.normal(size=centres.shape)).astype(np.float32)

    @property
    def embeddings_file(self):
        """An npz file of `embeddings`, with the image names of the first rows."""
        names = self.rows["image"].head(EMBEDDING_COUNT * self.scale).to_list()
        return encode_npz_arrays(image=names, embedding=self.embeddings)

    @property
    def inverted_labels(self):
        return self.rows.select("image", label=1 - self.rows["label"])

    @property
    def settings(self):
        return Settings(home=self.directory / "home", database_url=self.database_url)

    @cached_property
    def bundles(self):
        """The bundle paths of the models `a` and `b`."""
        return [
            write_tiny_bundle(self.directory / name, seed=seed, name=name) for seed, name in enumerate("ab")
        ]

    @contextmanager
    def start_service(self):
        """Start a server with both models, and yield its HTTP client."""
        models = (f"--model={bundle}" for bundle in self.bundles)
        environment = {"FAIRFUNDUS_DATABASE_URL": self.database_url or "", "FAIRFUNDUS_EMBEDDER": "none"}
        with (
            serve_in_subprocess(self.settings.home, *models, **environment) as (_, url),
            create_http_client(url) as client,
        ):
            yield client

    def write_images(self):
        """Write `images` and `manifest.csv` to a directory, and return its path."""
        directory = self.directory / "photographs"
        for name, image_bytes in self.images.items():
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            (directory / name).write_bytes(image_bytes)
        self.manifest.write_csv(directory / "manifest.csv")
        return directory

    def write_scores(self, suffix=".csv"):
        """Write `rows` with another model's score in the column `second`, and return the file's path."""
        path, rows = (
            self.directory / f"scores{suffix}",
            self.rows.with_columns(second=self.rows["score"] ** 2),
        )
        {".csv": rows.write_csv, ".parquet": rows.write_parquet, ".xlsx": rows.write_excel}[suffix](path)
        return path
