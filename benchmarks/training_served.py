"""Bundles' AUC on a manifest's test set, with the images sent to `/predict` and audited by `/audit`.

python -m benchmarks.training_served MANIFEST BUNDLE...
"""

import argparse
from itertools import batched
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import numpy as np

from tests.support.services import assert_ok, post_images, serve_in_subprocess
from training.data import read_cases, read_split_names

IMAGES_PER_REQUEST = 16


def measure_served_auc(bundle, cases):
    rows = cases.rows.select("image", "patient_id", "label").rows(named=True)
    with (
        TemporaryDirectory() as home,
        serve_in_subprocess(home, "--model", bundle) as (_, url),
        httpx.Client(base_url=url, timeout=600, trust_env=False) as client,
    ):
        for batch in batched(rows, IMAGES_PER_REQUEST, strict=False):
            images = {row["image"]: (cases.directory / row["image"]).read_bytes() for row in batch}
            assert_ok(post_images(client, images, list(batch)))
        audit = assert_ok(client.post("/audit", json={"dataset": "default"}))
    auc = audit["overall"]["auc"]
    print(
        f"{bundle}: AUC {auc['value']:.3f} [{auc['ci'][0]:.3f}, {auc['ci'][1]:.3f}] on {audit['n']} images of "
        f"{audit['n_patients']} patients; {audit['rows']['out_of_scope']} out of scope",
        flush=True,
    )
    return auc["value"], *auc["ci"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("bundles", nargs="+")
    arguments = parser.parse_args()
    cases = read_cases(arguments.manifest)
    cases = cases[(read_split_names(cases) == "test").to_numpy()]
    means = np.mean([measure_served_auc(bundle, cases) for bundle in arguments.bundles], axis=0)
    print("Mean: AUC {:.3f} [{:.3f}, {:.3f}]".format(*means))


if __name__ == "__main__":
    main()
