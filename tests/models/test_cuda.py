"""An unusable GPU, simulated by a fake driver library and a fake onnxruntime session."""

from contextlib import closing

import numpy as np
import pytest

from service.errors import UnavailableError
from service.models import Model, PreparedImage, cuda, session
from tests.support.bundles import IMAGE_SIZE
from tests.support.cuda import ARENA_ERROR, install_fake_driver, install_fake_provider


def open_model(directory, device):
    return closing(Model(directory, device=device, max_pixels=10**6))


def assert_problem_is_reported_once(directory, caplog, message):
    with pytest.raises(UnavailableError, match=message):
        open_model(directory, "cuda")
    with open_model(directory, "auto") as model:
        assert model.provider == session.CPU_PROVIDER
    (warning,) = caplog.messages
    assert warning.startswith("Falling back to the CPU")
    assert message in warning


@pytest.mark.parametrize(
    ("driver", "message"),
    [
        ({"version": 12040}, "supports CUDA 12.4, but onnxruntime requires CUDA 13. Install driver 580"),
        ({"init_status": 803}, "failed to initialize, with CUDA error 803"),
    ],
)
def test_unusable_driver_is_reported(tiny_models, monkeypatch, caplog, driver, message):
    install_fake_driver(monkeypatch, **driver)
    install_fake_provider(monkeypatch)
    assert_problem_is_reported_once(tiny_models[0], caplog, message)


@pytest.mark.parametrize(
    ("provider", "message"),
    [
        ({"loads": False}, "Install the extra `cuda`"),
        ({"run_errors": [ARENA_ERROR] * 2}, "The GPU ran out of memory. Stop other processes"),
        ({"output_scale": 1.001}, "relative to the CPU is 1.0e-03"),
    ],
)
def test_unusable_provider_is_reported(tiny_models, monkeypatch, caplog, provider, message):
    install_fake_driver(monkeypatch)
    install_fake_provider(monkeypatch, **provider)
    assert_problem_is_reported_once(tiny_models[0], caplog, message)


def test_driver_without_a_gpu_is_an_error_only_if_cuda_is_required(tiny_models, monkeypatch, caplog):
    install_fake_driver(monkeypatch, init_status=cuda.CUDA_ERROR_NO_DEVICE)
    with pytest.raises(UnavailableError, match="No NVIDIA driver with a visible GPU"):
        open_model(tiny_models[0], "cuda")
    with open_model(tiny_models[0], "auto") as model:
        assert (model.provider, caplog.messages) == (session.CPU_PROVIDER, [])


def test_out_of_memory_while_serving_fails_one_batch_and_stays_on_the_gpu(tiny_models, monkeypatch):
    run_errors = []
    install_fake_driver(monkeypatch)
    install_fake_provider(monkeypatch, run_errors=run_errors)
    image = PreparedImage(np.zeros((IMAGE_SIZE, IMAGE_SIZE, 3), np.uint8))
    with open_model(tiny_models[0], "auto") as model:
        run_errors.append(ARENA_ERROR)
        with pytest.raises(UnavailableError, match="The GPU ran out of memory"):
            model.embed(image).result()
        assert model.embed(image).result().shape == (model.dimension,)
        assert model.provider == session.CUDA_PROVIDER
