import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st
from PIL import Image
from torchvision import transforms

from service.models import Preprocessing


@given(
    width=st.integers(15, 700),
    height=st.integers(15, 700),
    mode=st.sampled_from(["RGB", "L"]),
    resize=st.sampled_from([48, 55]),
    squash=st.booleans(),
    interpolation=st.sampled_from(["bicubic", "bilinear"]),
)
@example(width=2576, height=1934, mode="RGB", resize=48, squash=False, interpolation="bicubic")
def test_pixels_equal_torchvision_output(width, height, mode, resize, squash, interpolation):
    noise = np.random.default_rng(0).integers(0, 256, (height, width, 3), dtype=np.uint8)
    image = Image.fromarray(noise).convert(mode)
    resize_transform = transforms.Resize(
        (resize, resize) if squash else resize, transforms.InterpolationMode(interpolation)
    )
    preprocessing = Preprocessing(
        size=48, resize=resize, squash=squash, interpolation=interpolation, mean=(0, 0, 0), std=(1, 1, 1)
    )
    np.testing.assert_array_equal(
        preprocessing.apply(image), transforms.CenterCrop(48)(resize_transform(image)).convert("RGB")
    )
