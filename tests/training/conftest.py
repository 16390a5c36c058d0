import sys

import pytest
import torch

from tests.training.tiny import write_images, write_manifest, write_tiny_clip
from training.cli import main


@pytest.fixture(scope="module")
def single_thread():
    """Limit torch to one thread, which is faster for the tiny models."""
    thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(thread_count)


@pytest.fixture(scope="session")
def tiny_weights(tmp_path_factory):
    return write_tiny_clip(tmp_path_factory.mktemp("models") / "tiny")


@pytest.fixture
def tiny_clip(tiny_weights, single_thread):
    return tiny_weights


@pytest.fixture
def rows(tmp_path):
    """The rows of a manifest whose images are in `tmp_path`."""
    return write_images(tmp_path)


@pytest.fixture
def manifest(tmp_path, rows):
    return write_manifest(tmp_path / "manifest.csv", rows)


@pytest.fixture
def train(monkeypatch, capsys):
    """A function that runs `fairfundus-train` and returns its stdout or its error message."""

    def run_command(*arguments):
        monkeypatch.setattr(sys, "argv", ["fairfundus-train", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit_info:
            main()
        captured = capsys.readouterr()
        return captured.err if exit_info.value.code else captured.out

    return run_command
