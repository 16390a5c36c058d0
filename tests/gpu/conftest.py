"""Tests that need an NVIDIA GPU: `make test-gpu`. A GPU that is present but unusable fails them."""

import pytest

from service.models.cuda import query_driver
from tests.training.conftest import manifest, rows, single_thread, tiny_clip, tiny_weights, train  # noqa: F401


@pytest.fixture(scope="session", autouse=True)
def require_gpu():
    if not query_driver():
        pytest.skip("No NVIDIA GPU is visible")


@pytest.fixture(autouse=True)
def require_cuda_in_commands(monkeypatch):
    monkeypatch.setenv("FAIRFUNDUS_DEVICE", "cuda")
