"""Rule-based localization of the retina and optic disc in a fundus photograph, in a few milliseconds."""

from dataclasses import dataclass

import numpy as np
import scipy  # Loads `ndimage`, which is slow to import, on first use.
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from PIL import Image

type FloatImage = NDArray[np.float32]
type Box = tuple[float, float, float, float]

# The search runs on a retina resized to this diameter. All lengths below are in pixels at that scale.
SEARCH_SIZE = 96
DISC_RADIUS = 6
MAX_CORRECTION = 7
# Added before taking a logarithm, so that noise in a dark image is not amplified into contrast.
BLACK_LEVEL = 10


@dataclass(frozen=True)
class Retina:
    """The illuminated field of view of a photograph, resized and centred in a black square.

    Attributes:
        image: the square, in mode RGB.
        box: the left, top, right and bottom of the square, in the photograph's pixels.
        disc_centre: the column and row of the optic disc's centre, in the square's pixels.
    """

    image: Image.Image
    box: Box
    disc_centre: tuple[int, int]


def crop_retina(image: Image.Image, diameter: int) -> tuple[Image.Image, Box]:
    """Return `Retina.image` and `Retina.box` for any `image`. The scope check rejects non-retina images later."""
    left, top, right, bottom = field_box = _find_foreground_box(image)
    scale = diameter / max(right - left, bottom - top)
    width, height = (max(1, round(side_length * scale)) for side_length in (right - left, bottom - top))
    x, y = (diameter - width) // 2, (diameter - height) // 2
    square_image = Image.new("RGB", (diameter, diameter))
    square_image.paste(
        image.resize((width, height), Image.Resampling.BICUBIC, field_box, reducing_gap=2), (x, y)
    )
    left, top = left - x / scale, top - y / scale
    return square_image, (left, top, left + diameter / scale, top + diameter / scale)


def find_retina(image: Image.Image, diameter: int) -> Retina:
    """Return the retina in `image`, resized to `diameter`, with the estimated centre of the optic disc."""
    square_image, box = crop_retina(image, diameter)
    search_image = square_image.resize((SEARCH_SIZE, SEARCH_SIZE), Image.Resampling.BOX)
    centre = _find_disc(np.asarray(search_image, np.float32))
    column, row = (round((coordinate + 0.5) * diameter / SEARCH_SIZE) for coordinate in centre)
    return Retina(square_image, box, (column, row))


def _compute_foreground_mask(rgb: FloatImage | NDArray[np.uint8]) -> NDArray[np.bool_]:
    intensity = np.maximum(np.maximum(rgb[..., 0], rgb[..., 1]), rgb[..., 2])
    mask: NDArray[np.bool_] = intensity > max(BLACK_LEVEL, 0.12 * _compute_quantile(intensity, 0.75))
    return mask


def _find_foreground_box(image: Image.Image) -> Box:
    """Return the foreground's bounding box, ignoring rows and columns with few foreground pixels (captions)."""
    reduction_factor = max(1, max(image.size) // 128)
    mask = _compute_foreground_mask(np.asarray(image.reduce(reduction_factor).convert("RGB")))
    columns, rows = (np.flatnonzero(mask.mean(axis=axis) > 0.06) for axis in (0, 1))
    if not (len(columns) and len(rows)):
        return 0, 0, image.width, image.height
    right, bottom = np.minimum(
        [(columns[-1] + 1) * reduction_factor, (rows[-1] + 1) * reduction_factor], image.size
    )
    return int(columns[0]) * reduction_factor, int(rows[0]) * reduction_factor, int(right), int(bottom)


def _find_disc(rgb: FloatImage) -> tuple[float, float]:
    """Return the (column, row) of the disc: a bright blob with vertical vessels, near the horizontal midline."""
    mask = scipy.ndimage.minimum_filter(_compute_foreground_mask(rgb), 5, mode="constant")
    if not mask.any():
        return (SEARCH_SIZE - 1) / 2, (SEARCH_SIZE - 1) / 2
    weight = mask.astype(np.float32)
    green_channel = np.log(rgb[..., 1] + BLACK_LEVEL)
    # Morphological closing fills dark lines, so this is the brightness without the vessels.
    brightness = scipy.ndimage.grey_closing(np.log((rgb[..., 0] + rgb[..., 1]) / 2 + BLACK_LEVEL), 3)

    fine_weight, coarse_weight = _blur_channel(weight, 2.3), _blur_channel(weight, 8)
    fine_mean = _blur_channel(brightness * weight, 2.3) / (fine_weight + 1e-3)
    blob_response = fine_mean - _blur_channel(brightness * weight, 8) / (coarse_weight + 1e-3)
    vertical_lines = scipy.ndimage.grey_closing(green_channel, (1, 5)) - scipy.ndimage.grey_closing(
        green_channel, (5, 1)
    )
    vertical_lines = vertical_lines.clip(0, max(0, _compute_quantile(vertical_lines[mask], 0.99)))
    vessel_response = _blur_channel(vertical_lines * weight, (9, 3.5)) / (coarse_weight + 0.15)
    midline_prior = np.exp(-0.5 * (np.linspace(-0.5, 0.5, SEARCH_SIZE) / 0.25) ** 2)[:, None]
    disc_response = blob_response.clip(0) ** 0.8 * vessel_response * fine_weight * weight * midline_prior
    row, column = divmod(int(disc_response.argmax()), SEARCH_SIZE)
    return _refine_centre(brightness, mask, column, row)


def _refine_centre(
    channel: FloatImage, mask: NDArray[np.bool_], column: int, row: int
) -> tuple[float, float]:
    """Return the centre of the nearby ring with the strongest inward gradient. The cup is often off centre."""
    gradient = np.array(np.gradient(scipy.ndimage.gaussian_filter(channel, 0.8)))
    magnitude = np.hypot(*gradient) + 1e-6
    # Clipped, so that one sharp edge scores less than a faint but complete ring.
    gradient *= np.minimum(1, _compute_quantile(magnitude[mask], 0.9) / magnitude) * mask

    kernel_radius = DISC_RADIUS + 4
    offsets = np.mgrid[-kernel_radius : kernel_radius + 1, -kernel_radius : kernel_radius + 1]
    distance = np.hypot(*offsets) + 1e-6
    ring_kernel = -offsets / distance * np.exp(-0.5 * ((distance - DISC_RADIUS) / 1.8) ** 2)
    margin = kernel_radius + MAX_CORRECTION
    padded_gradient = np.pad(gradient, ((0, 0), (margin, margin), (margin, margin)))
    neighbourhood = padded_gradient[:, row : row + 2 * margin + 1, column : column + 2 * margin + 1]
    windows = sliding_window_view(neighbourhood, distance.shape, axis=(1, 2))
    response = np.einsum("ayxij,aij->yx", windows, ring_kernel.astype(np.float32))
    row_offset, column_offset = scipy.ndimage.center_of_mass((response - 0.8 * response.max()).clip(0) + 1e-9)
    return column + column_offset - MAX_CORRECTION, row + row_offset - MAX_CORRECTION


def _blur_channel(channel: FloatImage, sigma: float | tuple[float, float]) -> FloatImage:
    return np.asarray(scipy.ndimage.gaussian_filter(channel, sigma, mode="constant", truncate=2.5))


def _compute_quantile(values: FloatImage | NDArray[np.uint8], probability: float) -> float:
    """Return a quantile without interpolation, five times faster than `np.quantile` on small arrays."""
    rank = int(probability * (values.size - 1))
    return float(np.partition(values, rank, axis=None)[rank])
