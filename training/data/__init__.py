"""Reading, validation, decoding and patient-level splitting of labelled images. Does not import torch."""

from training.data.cases import Cases
from training.data.pixels import Pixels, decode_cases, map_images
from training.data.reader import read_cases, read_training_cases
from training.data.splits import Split, assign_folds, read_split_names, resolve_patient_folds, split_cases

__all__ = [
    "Cases",
    "Pixels",
    "Split",
    "assign_folds",
    "decode_cases",
    "map_images",
    "read_cases",
    "read_split_names",
    "read_training_cases",
    "resolve_patient_folds",
    "split_cases",
]
