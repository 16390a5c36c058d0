"""The check for the optional extra `torch`, which exporting and training need. Never imports torch."""

from importlib.util import find_spec

from service.errors import UnavailableError

EXTRA_MODULES = ("torch", "open_clip", "timm", "onnx", "onnxscript", "safetensors", "tensorboard")
INSTALL_HINT = "run `make install` in a clone, or reinstall as fairfundus[torch]"


def has_torch_extra() -> bool:
    return all(map(find_spec, EXTRA_MODULES))


def require_torch_extra(feature: str) -> None:
    """Raise `UnavailableError`, with a message that starts with `feature`, unless the extra is installed."""
    if not has_torch_extra():
        raise UnavailableError(f"{feature} needs the extra `torch`: {INSTALL_HINT}.")
