import pytest
import torch

from service.errors import UnavailableError
from tests.support.cuda import install_fake_driver
from tests.support.postgres import find_free_port
from tests.training.tiny import build_tiny_run
from training.finetune.trainer import Trainer
from training.runtime.devices import open_device, select_device
from training.runtime.distributed import open_hardware

OLD_DRIVER_MESSAGE = "supports CUDA 12.4, but torch requires CUDA 13. Install driver 580 or later."


@pytest.fixture
def old_driver(monkeypatch):
    install_fake_driver(monkeypatch, version=12040)
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)


@pytest.fixture
def torchrun_environment(monkeypatch):
    variables = {"RANK": 0, "WORLD_SIZE": 1, "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": find_free_port()}
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))


@pytest.mark.usefixtures("old_driver")
def test_old_driver_is_an_error_with_cuda_and_one_warning_with_auto(caplog):
    with pytest.raises(UnavailableError, match=OLD_DRIVER_MESSAGE):
        select_device("cuda")
    assert select_device("cpu").type == select_device("auto").type == "cpu"
    (warning,) = caplog.messages
    assert warning.endswith(OLD_DRIVER_MESSAGE)


@pytest.mark.usefixtures("old_driver", "torchrun_environment")
def test_old_driver_is_an_error_under_torchrun():
    with pytest.raises(UnavailableError, match=OLD_DRIVER_MESSAGE):
        select_device("auto")


def test_more_ranks_than_gpus_is_an_error(monkeypatch):
    monkeypatch.setenv("LOCAL_RANK", "2")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    with pytest.raises(UnavailableError, match="Set --nproc-per-node 2"):
        select_device("cuda")


@pytest.mark.usefixtures("torchrun_environment")
def test_one_rank_joins_a_process_group():
    with open_hardware("cpu") as hardware:
        assert torch.distributed.get_backend() == "gloo"
        assert hardware.gather(torch.arange(3.0), 3).tolist() == [0, 1, 2]
    assert not torch.distributed.is_initialized()


def test_float32_convolutions_do_not_use_tf32():
    torch.backends.cudnn.allow_tf32 = True
    select_device("cpu")
    assert torch.backends.cudnn.conv.fp32_precision != "tf32"


def test_cache_key_is_independent_of_the_device(tiny_clip, manifest, tmp_path, monkeypatch):
    towers = build_tiny_run(tiny_clip, manifest, tmp_path / "cache").build_towers()
    expected = towers.hash_frozen_weights()
    monkeypatch.setattr(torch.Tensor, "__repr__", lambda _tensor: "tensor([...], device='cuda:1')")
    assert towers.hash_frozen_weights() == expected


def test_out_of_memory_prints_one_message_and_keeps_the_cache(
    train, tiny_clip, manifest, tmp_path, monkeypatch
):
    def fail_allocation(*_arguments):
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 20.00 MiB.")

    monkeypatch.setattr(Trainer, "backward", fail_allocation)
    output = train("finetune", "--data", manifest, "--out", tmp_path / "out", "--model", tiny_clip)
    assert output.startswith("Error: The GPU ran out of memory.")
    assert "--micro-batch" in output
    assert list((tmp_path / "out/run/cache").glob("pixels-*.npy"))


def test_other_runtime_errors_are_not_reported_as_out_of_memory():
    with pytest.raises(RuntimeError, match="shape mismatch"), open_device("cpu"):
        raise RuntimeError("shape mismatch")
