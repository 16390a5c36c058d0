"""DICOM decoding, with the same display pipeline as a DICOM viewer."""

import io
import zlib
from contextlib import suppress
from typing import Any

import numpy as np
import pydicom
from numpy.typing import NDArray
from PIL import Image
from pydicom import Dataset, uid
from pydicom.filereader import read_dataset
from pydicom.pixels.processing import apply_color_lut, apply_modality_lut, apply_voi, apply_windowing

from service.constants import DICOM_MAGIC, DICOM_PREAMBLE_LENGTH
from service.errors import InvalidInputError, TooLargeError
from service.missing import DEFAULT_MISSING_VALUES, MissingValues
from service.models.images.depth import convert_to_uint8
from service.models.images.dicom_pixels import read_samples
from service.models.images.dicom_tags import read_tags
from service.models.images.limits import build_multi_frame_error, check_size
from service.models.images.tags import ImageTags

CHUNK_SIZE = 2**12
# Bounds the decompressed size of a deflated file: 3 bytes for 8-bit colour, and 1 for the tags.
MAX_BYTES_PER_PIXEL = 4
GREYSCALE_SPACES = ("MONOCHROME1", "MONOCHROME2")
COLOUR_SPACES = ("RGB", "YBR_FULL", "YBR_FULL_422", "YBR_ICT", "YBR_RCT")
PALETTE_SPACE = "PALETTE COLOR"
SAMPLES_PER_PIXEL = dict.fromkeys([*GREYSCALE_SPACES, PALETTE_SPACE], 1) | dict.fromkeys(COLOUR_SPACES, 3)
PIXEL_KEYWORDS = (
    "Rows",
    "Columns",
    "SamplesPerPixel",
    "PhotometricInterpretation",
    "BitsAllocated",
    "BitsStored",
    "PixelRepresentation",
)
# Each of these tags holds a pixel's height and then its width.
PIXEL_SHAPE_KEYWORDS = ("PixelAspectRatio", "PixelSpacing", "ImagerPixelSpacing")

# pydicom's warnings include the malformed value, which would write birth dates and names to the log.
pydicom.config.settings.reading_validation_mode = pydicom.config.IGNORE


def read_dicom(content: bytes, max_pixels: int) -> tuple[Image.Image, ImageTags]:
    """Return the image (mode RGB or L) and tags. Raises `InvalidInputError` or `TooLargeError` if unsupported."""
    _check_inflated_size(content, max_pixels * MAX_BYTES_PER_PIXEL)
    dataset = pydicom.dcmread(io.BytesIO(content))
    if "PixelData" not in dataset:
        raise InvalidInputError(
            "The DICOM file has no PixelData: it is a report, a directory or truncated. Send the image file."
        )
    if int(dataset.get("NumberOfFrames") or 1) > 1:
        raise build_multi_frame_error("DICOM")
    _check_pixel_tags(dataset)
    check_size(dataset.Columns, dataset.Rows, max_pixels)
    display_size = _compute_display_size(dataset)
    check_size(*display_size, max_pixels)

    colour_space = dataset.PhotometricInterpretation
    samples = read_samples(dataset)
    if colour_space in GREYSCALE_SPACES:
        pixels = _render_greyscale(samples, dataset)
    elif colour_space == PALETTE_SPACE:
        pixels = convert_to_uint8(apply_color_lut(samples, dataset)[..., :3])
    else:
        pixels = _scale_samples(samples, dataset)
    image = Image.fromarray(pixels)
    if image.size != display_size:
        image = image.resize(display_size, Image.Resampling.BICUBIC)
    return image, read_tags(dataset, DEFAULT_MISSING_VALUES)


def read_dicom_tags(content: bytes, missing_values: MissingValues) -> ImageTags:
    """Return the tags of a file that `read_dicom` has accepted."""
    return read_tags(pydicom.dcmread(io.BytesIO(content), stop_before_pixels=True), missing_values)


def _check_pixel_tags(dataset: Dataset) -> None:
    """Raise `InvalidInputError`, naming the tag, if the tags that describe PixelData are absent or unsupported."""
    transfer_syntax = dataset.file_meta.get("TransferSyntaxUID")
    tags = {"TransferSyntaxUID": transfer_syntax} | {
        keyword: dataset.get(keyword) for keyword in PIXEL_KEYWORDS
    }
    if tags["SamplesPerPixel"] == 3 and transfer_syntax in (
        *uid.UncompressedTransferSyntaxes,
        uid.RLELossless,
    ):
        tags["PlanarConfiguration"] = dataset.get("PlanarConfiguration")
    if missing_keywords := [keyword for keyword, value in tags.items() if value in (None, "")]:
        raise InvalidInputError(
            f"The DICOM file has no {' and no '.join(missing_keywords)}, so the layout of its pixels is unknown. "
            "Export it again with that tag, or as PNG."
        )
    colour_space = str(dataset.PhotometricInterpretation)[:16]
    if colour_space not in SAMPLES_PER_PIXEL:
        problem = (
            f"PhotometricInterpretation {colour_space!r}: expected one of {', '.join(SAMPLES_PER_PIXEL)}"
        )
    elif dataset.SamplesPerPixel != (expected_count := SAMPLES_PER_PIXEL[colour_space]):
        problem = f"SamplesPerPixel {dataset.SamplesPerPixel:d}: expected {expected_count} for {colour_space}"
    elif dataset.BitsAllocated > 16:
        problem = f"BitsAllocated {dataset.BitsAllocated:d}: expected at most 16"
    else:
        return
    raise InvalidInputError(f"The DICOM file has an unsupported {problem}. Export it again, or as PNG.")


def _compute_display_size(dataset: Dataset) -> tuple[int, int]:
    """Return the width and height with square pixels, stretching the coarser axis. A malformed tag is ignored."""
    for keyword in PIXEL_SHAPE_KEYWORDS:
        with suppress(TypeError, ValueError):
            height, width = map(float, dataset.get(keyword) or ())
            if min(height, width) > 0:
                aspect_ratio = width / height
                return round(dataset.Columns * max(aspect_ratio, 1)), round(
                    dataset.Rows / min(aspect_ratio, 1)
                )
    return dataset.Columns, dataset.Rows


def _check_inflated_size(content: bytes, max_bytes: int) -> None:
    """Raise `TooLargeError` if deflated `content` inflates to over `max_bytes`. pydicom applies no limit."""
    file = io.BytesIO(content)
    file.seek(DICOM_PREAMBLE_LENGTH + len(DICOM_MAGIC))
    file_meta = read_dataset(file, False, True, stop_when=lambda tag, *_: tag.group != 2)
    if file_meta.get("TransferSyntaxUID") != uid.DeflatedExplicitVRLittleEndian:
        return
    decompressor, inflated_size = zlib.decompressobj(-zlib.MAX_WBITS), 0
    while not decompressor.eof and (chunk := file.read(CHUNK_SIZE)):
        inflated_size += len(decompressor.decompress(chunk))
        if inflated_size > max_bytes:
            raise TooLargeError(
                f"The DICOM file decompresses to over {max_bytes:,} bytes. Export it at a lower resolution."
            )


def _render_greyscale(samples: NDArray[Any], dataset: Dataset) -> NDArray[np.uint8]:
    """Apply the modality LUT, then the first window or VOI LUT, then the polarity (DICOM PS3.3 C.11)."""
    has_window = dataset.get("WindowCenter") is not None and dataset.get("WindowWidth")
    if has_window or dataset.get("VOILUTSequence"):
        # A lookup table over the stored values needs much less memory than a floating-point image.
        minimum = int(samples.min())
        values = apply_modality_lut(np.arange(minimum, int(samples.max()) + 1), dataset)
        intensities = _apply_window(values, dataset) if has_window else _apply_voi_lut(values, dataset)
        lookup_table = np.rint(255 * intensities.clip(0, 1)).astype(np.uint8)
        pixels: NDArray[np.uint8] = lookup_table[samples.astype(np.int32) - minimum]
    else:
        pixels = _scale_samples(samples, dataset)
    if dataset.PhotometricInterpretation == "MONOCHROME1" or dataset.get("PresentationLUTShape") == "INVERSE":
        return 255 - pixels
    return pixels


def _apply_window(values: NDArray[Any], dataset: Dataset) -> NDArray[np.float64]:
    """Return intensities in [0, 1]. pydicom's output range depends on other tags, so it is probed at infinity."""
    with np.errstate(over="ignore"):
        black_level, white_level = apply_windowing(np.array([-np.inf, np.inf]), dataset)
        return np.asarray((apply_windowing(values, dataset) - black_level) / (white_level - black_level))


def _apply_voi_lut(values: NDArray[Any], dataset: Dataset) -> NDArray[np.float64]:
    max_output: int = 2 ** dataset.VOILUTSequence[0].LUTDescriptor[2] - 1
    return np.asarray(apply_voi(np.rint(values).astype(np.int64), dataset) / max_output)


def _scale_samples(samples: NDArray[Any], dataset: Dataset) -> NDArray[np.uint8]:
    if dataset.BitsStored >= samples.itemsize * 8:
        return convert_to_uint8(samples)
    # PixelRepresentation is 1 for signed samples, so this excludes the sign bit.
    return convert_to_uint8(samples, bit_depth=dataset.BitsStored - dataset.PixelRepresentation)
