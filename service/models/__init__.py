"""Inference from image bytes to embeddings and scores, and the bundle format. Never imports torch."""

from service.models.bundle import Bundle, EncoderSpec, read_bundle, write_bundle
from service.models.card import Card, Prompts, Provenance, Speed, Validation
from service.models.head import DEFECTS, Head, QualityCheck, Region, Scope, Scores
from service.models.heat_map import HeatMap
from service.models.images.decode import DecodedImage, decode_image, override_missing_tags
from service.models.images.tags import ImageTags
from service.models.model import Model
from service.models.preprocessing import PreparedImage, Preprocessing

__all__ = [
    "DEFECTS",
    "Bundle",
    "Card",
    "DecodedImage",
    "EncoderSpec",
    "Head",
    "HeatMap",
    "ImageTags",
    "Model",
    "PreparedImage",
    "Preprocessing",
    "Prompts",
    "Provenance",
    "QualityCheck",
    "Region",
    "Scope",
    "Scores",
    "Speed",
    "Validation",
    "decode_image",
    "override_missing_tags",
    "read_bundle",
    "write_bundle",
]
