"""Synthetic fundus photographs with a known optic disc position."""

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

ORANGE = (170, 80, 40)


def draw_retina(*, disc=(0.3, 0.5), cup=0.4, vessel=2, colour=ORANGE, size=(256, 256), seed=0):
    """Return a circular field of full height. `disc` is relative to the field, and `cup` to the disc radius."""
    rng = np.random.default_rng(seed)
    width, height = size
    left = (width - height) / 2
    x, y, radius = left + disc[0] * height, disc[1] * height, 0.062 * height
    image = Image.new("RGB", size, colour)
    draw = ImageDraw.Draw(image)
    draw.circle((x, y), radius, tuple(level + 40 for level in colour))
    draw.circle((x, y), cup * radius, tuple(level + 80 for level in colour))
    for direction in -1, 1:
        for curvature in np.array([-1.2, -0.3, 0.3, 1.2]) + rng.normal(0, 0.15, 4):
            steps = np.linspace(0, 0.45, 12)
            path = [
                (x + (curvature * step + 4 * curvature * step**2) * height / 2, y + direction * step * height)
                for step in steps
            ]
            draw.line(path, tuple(int(0.65 * level) for level in colour), round(vessel * height / 256))
    pixels = np.asarray(image.filter(ImageFilter.GaussianBlur(height / 400))) + rng.normal(
        0, 2, (height, width, 3)
    )
    rows, columns = np.ogrid[:height, :width]
    field_mask = np.hypot(rows - height / 2 + 0.5, columns - width / 2 + 0.5) < height / 2
    return (pixels.clip(0, 255) * field_mask[..., None]).astype(np.uint8)
