"""Encoders for the image formats that clinics export."""

import io

import imagecodecs
import numpy as np
from PIL import Image
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.encaps import encapsulate

from service.models import decode_image


def make_pixels(width=60, height=44, *, seed=0, max_value=255):
    """Return smooth random colours as uint8 of shape (height, width, 3)."""
    grid = np.random.default_rng(seed).integers(0, max_value + 1, (6, 8, 3), dtype=np.uint8)
    return np.array(Image.fromarray(grid).resize((width, height), Image.Resampling.BILINEAR))


def decode_pixels(data, max_pixels=10**6):
    return np.asarray(decode_image(data, max_pixels=max_pixels).image)


def encode_image(image, format_name, **options):
    buffer = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(buffer, format_name, **options)
    return buffer.getvalue()


def encode_npz(**arrays):
    buffer = io.BytesIO()
    np.savez_compressed(buffer, **arrays)
    return buffer.getvalue()


FRAME_ENCODERS = {
    uid.JPEGBaseline8Bit: lambda samples, bits: encode_image(samples, "JPEG"),
    uid.JPEGExtended12Bit: lambda samples, bits: imagecodecs.jpeg8_encode(samples, 100, bitspersample=bits),
    uid.JPEGLosslessSV1: lambda samples, bits: imagecodecs.jpeg8_encode(
        samples, lossless=True, predictor=1, bitspersample=bits
    ),
    uid.JPEGLSLossless: lambda samples, bits: imagecodecs.jpegls_encode(samples),
    uid.JPEG2000Lossless: lambda samples, bits: imagecodecs.jpeg2k_encode(
        samples, codecformat="j2k", reversible=True, bitspersample=bits
    ),
}


def encode_dicom(samples, syntax=uid.ExplicitVRLittleEndian, *, frame=None, **tags):
    """Return a DICOM file of greyscale or RGB samples. `frame` overrides their compressed encoding."""
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.SOPClassUID = uid.OphthalmicPhotography8BitImageStorage
    dataset.SOPInstanceUID = "1.2.3"
    dataset.Rows, dataset.Columns = samples.shape[:2]
    dataset.SamplesPerPixel = 3 if samples.ndim == 3 else 1
    dataset.PhotometricInterpretation = "RGB" if samples.ndim == 3 else "MONOCHROME2"
    dataset.PlanarConfiguration = 0
    dataset.BitsAllocated = dataset.BitsStored = samples.itemsize * 8
    dataset.PixelRepresentation = int(samples.dtype.kind == "i")
    dataset.PixelData = samples.tobytes()
    dataset.update(tags)
    dataset.HighBit = dataset.BitsStored - 1
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian if syntax == uid.RLELossless else syntax
    if syntax == uid.RLELossless:
        dataset.compress(syntax)
    elif syntax.is_compressed:
        dataset.PixelData = encapsulate([bytes(frame or FRAME_ENCODERS[syntax](samples, dataset.BitsStored))])
    buffer = io.BytesIO()
    dataset.save_as(buffer, enforce_file_format=True)
    return buffer.getvalue()


def upscale_to_16_bits(samples):
    return samples.astype(np.uint16) * 257


def upscale_to_12_bits(samples):
    return np.rint(samples * (4095 / 255)).astype(np.uint16)


LOSSLESS_SYNTAXES = [
    uid.ImplicitVRLittleEndian,
    uid.ExplicitVRLittleEndian,
    uid.DeflatedExplicitVRLittleEndian,
    uid.RLELossless,
    uid.JPEGLosslessSV1,
    uid.JPEGLSLossless,
    uid.JPEG2000Lossless,
]

# Each encoder takes 8-bit greyscale or RGB samples.
LOSSLESS_ENCODERS = {
    "png": lambda samples: encode_image(samples, "PNG"),
    "png with alpha": lambda samples: encode_image(Image.fromarray(samples).convert("RGBA"), "PNG"),
    "png, 16 bits": lambda samples: imagecodecs.png_encode(upscale_to_16_bits(samples)),
    "png, 16 bits by shifting": lambda samples: imagecodecs.png_encode(samples.astype(np.uint16) << 8),
    "png, 16 bits with alpha": lambda samples: imagecodecs.png_encode(
        upscale_to_16_bits(np.dstack([samples, np.full(samples.shape[:2], 255)]))
    ),
    "png, 8 bits in 16": lambda samples: imagecodecs.png_encode(samples.astype(np.uint16)),
    "tiff": lambda samples: encode_image(samples, "TIFF", compression="tiff_lzw"),
    "tiff, 16 bits": lambda samples: imagecodecs.tiff_encode(upscale_to_16_bits(samples)),
    "tiff, cmyk": lambda samples: encode_image(Image.fromarray(samples).convert("CMYK"), "TIFF"),
    "bmp": lambda samples: encode_image(samples, "BMP"),
    "webp": lambda samples: encode_image(samples, "WEBP", lossless=True),
    "npz": lambda samples: encode_npz(slo_fundus=samples),
    "npz, floats": lambda samples: encode_npz(slo_fundus=samples / 255),
    **{
        f"dicom, {syntax.keyword}": lambda samples, syntax=syntax: encode_dicom(samples, syntax)
        for syntax in LOSSLESS_SYNTAXES
    },
    **{
        f"dicom, 12 bits, {syntax.keyword}": lambda samples, syntax=syntax: encode_dicom(
            upscale_to_12_bits(samples), syntax, BitsStored=12
        )
        for syntax in LOSSLESS_SYNTAXES
    },
}
