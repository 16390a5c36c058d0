"""Image decoding. The format is detected from the file's content, not its name."""

from dataclasses import dataclass
from functools import partial

from PIL import Image, UnidentifiedImageError

from service.constants import DICOM_MAGIC, DICOM_PREAMBLE_LENGTH
from service.errors import FairFundusError, InvalidInputError, TooLargeError
from service.missing import DEFAULT_MISSING_VALUES, MissingValues
from service.models.images.fairvlmed import read_fairvlmed
from service.models.images.rasters import read_raster
from service.models.images.tags import ImageTags

ZIP_MAGIC = b"PK\x03\x04"
TIFF_MAGICS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


@dataclass(frozen=True)
class DecodedImage:
    """An 8-bit image in mode RGB or L with its orientation applied, and the case metadata in its file."""

    image: Image.Image
    tags: ImageTags


def decode_image(content: bytes, *, max_pixels: int, min_side: int | None = None) -> DecodedImage:
    """Return the image in the file `content`. Raises only `InvalidInputError` or `TooLargeError`, for any bytes.

    With `min_side`, a JPEG is decoded at 1/2, 1/4 or 1/8 scale if both sides stay at least that long. That is
    faster but changes the pixels, so use `min_side` only for a model that was trained with it.
    """
    if not content:
        raise InvalidInputError("The file is empty (0 bytes): expected an image. Export or copy it again.")
    if _is_dicom(content):
        from service.models.images.dicom import read_dicom  # pydicom is slow to import.

        format_name, read_file = "DICOM", read_dicom
    elif content.startswith(ZIP_MAGIC):
        format_name, read_file = ".npz", read_fairvlmed
    else:
        format_name, read_file = "image", partial(_read_untagged_image, min_side=min_side)
    try:
        return DecodedImage(*read_file(content, max_pixels))
    except FairFundusError:
        raise
    except (Image.DecompressionBombError, Image.DecompressionBombWarning, MemoryError) as error:
        message = "The image has too many pixels to decode. Export it at a lower resolution."
        raise TooLargeError(message) from error
    except Exception as error:
        # Decoders raise almost any exception type on corrupt input, and their messages can contain tag values.
        message = f"The {format_name} file is truncated or corrupt. Export or copy it again."
        raise InvalidInputError(message) from error


def override_missing_tags(content: bytes, tags: ImageTags, missing_values: MissingValues) -> ImageTags:
    """Return `tags`, read again from `content` if it is DICOM and `missing_values` is not the default."""
    if missing_values == DEFAULT_MISSING_VALUES or not _is_dicom(content):
        return tags
    from service.models.images.dicom import read_dicom_tags

    return read_dicom_tags(content, missing_values)


def _is_dicom(content: bytes) -> bool:
    return content.startswith(DICOM_MAGIC, DICOM_PREAMBLE_LENGTH)


def _read_untagged_image(
    content: bytes, max_pixels: int, min_side: int | None
) -> tuple[Image.Image, ImageTags]:
    try:
        return read_raster(content, max_pixels, min_side), ImageTags()
    except UnidentifiedImageError as error:
        if content.startswith(TIFF_MAGICS):
            raise InvalidInputError(
                "The TIFF file has an unsupported sample format, such as floating-point colour, or is truncated. "
                "Export it again with 8-bit or 16-bit integer samples."
            ) from error
        raise InvalidInputError(
            "The file is not a readable JPEG, PNG, TIFF, BMP, WebP, DICOM or FairVLMed .npz image. "
            "Export it again in one of these formats."
        ) from error
