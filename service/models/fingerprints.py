"""Perceptual hashes, which recognize a training image after it has been compressed again or resized."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image

# `PREFIX` distinguishes a fingerprint from a pixel digest in `trained_on`, and versions the algorithm.
PREFIX = "dct512:"
BIT_COUNT = 512
# The fingerprints of different eyes differ in 256 bits, with a standard deviation of about 13.
MAX_DISTANCE = 128
# The edge of the field of view, and the disc and arcades at low frequencies, are alike in all of a camera's images.
MARGIN = 0.2
MIN_FREQUENCY = 6
SIDE = 64
# In grey levels. Below this amplitude the image is flat, and the coefficients' signs are rounding errors.
MIN_AMPLITUDE = 0.01

_FREQUENCIES = np.hypot(*np.mgrid[:SIDE, :SIDE]).ravel()
_INDICES = np.argsort(np.where(_FREQUENCIES < MIN_FREQUENCY, np.inf, _FREQUENCIES), kind="stable")[:BIT_COUNT]
_DCT_MATRIX = np.sqrt(2 / SIDE) * np.cos(np.pi * np.outer(np.arange(SIDE), np.arange(SIDE) + 0.5) / SIDE)


def compute_fingerprint(pixels: NDArray[np.uint8]) -> str | None:
    """Return the signs of 512 mid-frequency DCT coefficients of the centre of `pixels`, or None for a flat image."""
    height, width = pixels.shape[:2]
    box = MARGIN * width, MARGIN * height, (1 - MARGIN) * width, (1 - MARGIN) * height
    greyscale_image = (
        Image.fromarray(pixels).convert("L").convert("F").resize((SIDE, SIDE), Image.Resampling.BOX, box)
    )
    coefficients = (_DCT_MATRIX @ np.asarray(greyscale_image) @ _DCT_MATRIX.T).ravel()[_INDICES]
    if np.count_nonzero(np.abs(coefficients) < MIN_AMPLITUDE) > BIT_COUNT // 4:
        return None
    return PREFIX + np.packbits(coefficients > 0).tobytes().hex()


def find_training_images(
    trained_on: frozenset[str], digests: Sequence[str], fingerprints: Sequence[str | None]
) -> list[bool]:
    """Return whether each image matches `trained_on` by digest, or by a fingerprint within `MAX_DISTANCE`."""
    index = _build_index(trained_on)

    def has_match(fingerprint: str | None) -> bool:
        if fingerprint is None or not index.size:
            return False
        distances = np.bitwise_count(index ^ _decode_fingerprints([fingerprint])).sum(axis=0, dtype=np.uint16)
        return bool(distances.min() <= MAX_DISTANCE)

    pairs = zip(digests, fingerprints, strict=True)
    return [digest in trained_on or has_match(fingerprint) for digest, fingerprint in pairs]


def count_training_images(trained_on: frozenset[str]) -> int:
    """Return the number of pixel digests in `trained_on`."""
    return sum(not entry.startswith(PREFIX) for entry in trained_on)


@lru_cache(maxsize=16)
def _build_index(trained_on: frozenset[str]) -> NDArray[np.uint64]:
    return _decode_fingerprints([entry for entry in trained_on if entry.startswith(PREFIX)])


def _decode_fingerprints(fingerprints: Sequence[str]) -> NDArray[np.uint64]:
    """Return the bits of `fingerprints` as a uint64 array of shape (words, fingerprints)."""
    content = bytes.fromhex("".join(fingerprint.removeprefix(PREFIX) for fingerprint in fingerprints))
    return np.ascontiguousarray(np.frombuffer(content, np.uint64).reshape(-1, BIT_COUNT // 64).T)
