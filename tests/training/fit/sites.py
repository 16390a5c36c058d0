"""Datasets of synthetic retinas for the `fit` tests."""

from functools import cache

import numpy as np

from service.cli.demo.drawings import draw_fundus
from tests.training.tiny import write_manifest

# A narrow field of view around the disc, as another camera would take it.
NARROW_FIELD = (250, 130, 490, 370)


@cache
def generate_eye(seed, label, field=None):
    """Return a synthetic retina cropped to `field`, with a larger cup on average if `label` is 1."""
    cup_range = (0.55, 0.9) if label else (0.25, 0.6)
    rng = np.random.default_rng(seed)
    return draw_fundus(rng, left_eye=False, tint=(205, 95, 45), cup_range=cup_range).crop(field)


def write_site(directory, *, patient_count=45, first_patient=0, field=None):
    """Write two images per patient, a third of them positive. Return the manifest path and its rows."""
    directory.mkdir(exist_ok=True)
    rows = []
    for index in range(2 * first_patient, 2 * (first_patient + patient_count)):
        patient = index // 2
        label = int(patient % 3 == 0)
        generate_eye(index, label, field).save(directory / f"eye-{index}.bmp")
        metadata = {"label": label, "sex": ["Female", "Male"][patient % 2], "fold": 1 + patient % 4}
        rows.append({"image": f"eye-{index}.bmp", "patient_id": f"patient-{patient}", **metadata})
    return write_manifest(directory / "manifest.csv", rows), rows
