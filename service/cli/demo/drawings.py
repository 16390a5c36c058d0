"""Synthetic fundus images for the demo, which contain no patient data."""

import cmath

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image, ImageDraw, ImageFilter

IMAGE_SIZE = 512
CENTRE = IMAGE_SIZE / 2
MAIN_VESSELS = ((1.75, 0.05, 5.0), (1.95, 0.045, 3.6), (1.15, -0.01, 3.6), (0.5, 0.0, 2.6))
# A spot's opacity is exp(-x), which is invisible where x exceeds this.
MAX_SPOT_EXPONENT = 9

_RADIAL_DISTANCE = np.hypot(*(np.indices((IMAGE_SIZE, IMAGE_SIZE), np.float32) / CENTRE - 1))
_VIGNETTE, _FIELD = 1 - 0.5 * _RADIAL_DISTANCE**2, np.clip((0.98 - _RADIAL_DISTANCE) * 100, 0, 1)


def draw_fundus(
    rng: np.random.Generator,
    *,
    left_eye: bool,
    tint: tuple[int, int, int],
    cup_range: tuple[float, float] = (0.3, 0.8),
) -> Image.Image:
    """Return a synthetic fundus image with a macula, optic disc, cup and branching vessels."""
    disc_centre = complex(CENTRE + rng.uniform(95, 125), CENTRE + rng.uniform(-20, 10))
    texture = Image.fromarray(rng.normal(1, 0.035, (48, 48)).astype(np.float32)).resize(_FIELD.shape)
    channels = _build_colour(np.multiply(tint, rng.uniform(0.9, 1.1))) * (np.asarray(texture) * _VIGNETTE)
    _blend_spot(channels, disc_centre + complex(-165, 15), 38, 2, (0, 0, 0), opacity=0.4)
    _blend_spot(channels, disc_centre, 36, 6, (245, 175, 95))
    _blend_spot(channels, disc_centre, 36 * rng.uniform(*cup_range), 4, (255, 232, 175))

    vessel_image = Image.new("L", (2 * IMAGE_SIZE, 2 * IMAGE_SIZE))
    canvas = ImageDraw.Draw(vessel_image)
    for side in (-1, 1):
        for angle, curvature, width in MAIN_VESSELS:
            _draw_vessel(canvas, rng, disc_centre, side * angle, side * curvature, width)
    vessel_mask = np.asarray(vessel_image.reduce(2).filter(ImageFilter.GaussianBlur(0.8)), np.float32)
    channels *= 1 - vessel_mask * (_build_colour((0.25, 0.55, 0.45)) / 255)

    channels += rng.normal(0, 1.5, (*_FIELD.shape, 3)).astype(np.float32).transpose(2, 0, 1)
    pixels = (channels * _FIELD).clip(0, 255).astype(np.uint8)[..., :: -1 if left_eye else 1]
    return Image.merge("RGB", [Image.fromarray(channel) for channel in pixels])


def _build_colour(values: ArrayLike) -> NDArray[np.float32]:
    return np.asarray(values, np.float32)[:, None, None]


def _blend_spot(
    channels: NDArray[np.float32],
    centre: complex,
    radius: float,
    sharpness: int,
    colour: tuple[int, int, int],
    opacity: float = 1,
) -> None:
    """Blend a round spot of `colour` into `channels` (3, height, width), in place."""
    extent = radius * MAX_SPOT_EXPONENT ** (1 / sharpness)
    rows, columns = (
        slice(max(0, int(coordinate - extent)), min(IMAGE_SIZE, int(coordinate + extent) + 1))
        for coordinate in (centre.imag, centre.real)
    )
    y, x = np.ogrid[rows, columns]
    alpha = opacity * np.exp(-((np.hypot(x - centre.real, y - centre.imag) / radius) ** sharpness))
    channels[:, rows, columns] += (_build_colour(colour) - channels[:, rows, columns]) * alpha


def _draw_vessel(
    canvas: ImageDraw.ImageDraw,
    rng: np.random.Generator,
    position: complex,
    angle: float,
    curvature: float,
    width: float,
) -> None:
    while width > 0.8:
        angle += curvature + rng.normal(0, 0.11)
        next_position = position + cmath.rect(7, angle)
        points = [(2 * point.real, 2 * point.imag) for point in (position, next_position)]
        canvas.line(points, fill=int(min(255, 90 + 40 * width)), width=round(2 * width))
        position, width = next_position, width * 0.975
        if rng.random() < 0.07:
            _draw_vessel(canvas, rng, position, angle + (-0.8, 0.8)[rng.integers(2)], 0, width * 0.55)
