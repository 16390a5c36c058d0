"""Export of the trained screening encoder to a bundle that has no head."""

from pathlib import Path

from torch import Tensor, nn
from torch.nn.utils.parametrize import register_parametrization

from service.export.encoders import TorchEncoder, copy_for_inference, hash_weights
from service.export.graph import export_bundle
from service.models import Card, Provenance
from service.models.screening import RETINA_VIEW
from training.screening.networks import ScreeningEncoder


class Float32Cast(nn.Module):
    def forward(self, weight: Tensor) -> Tensor:
        return weight.float()


def export_encoder(encoder: ScreeningEncoder, directory: Path, provenance: Provenance) -> Path:
    """Write the bundle and return `directory`. Kernels are stored in float16, and all arithmetic is float32."""
    module = copy_for_inference(encoder)
    for layer in list(module.modules()):
        if isinstance(layer, nn.Conv2d):
            layer.weight.data = layer.weight.data.half()
            register_parametrization(layer, "weight", Float32Cast(), unsafe=True)
    torch_encoder = TorchEncoder(
        module=module,
        reference=module,
        architecture="MobileNetV3 locator, quality and scope networks; EfficientNet-B0 classifier",
        activation="Hardswish, ReLU, SiLU",
        pooling="disc geometry, defect severities, and mean features of the disc and of the image",
        weights_sha256=hash_weights(module),
        preprocessing=RETINA_VIEW,
    )
    return export_bundle(
        directory, name="encoder", encoder=torch_encoder, head=None, card=Card(provenance=provenance)
    )
