"""The training commands on a GPU. The bundles that they write are compared on the CPU."""

import json
import subprocess
import sys
from contextlib import closing
from typing import get_args

import numpy as np
import pytest
import torch

from service.models import Model
from tests.training.test_commands import compute_open_clip_scores
from training.finetune.recipe import Objective


def score_images(bundle, directory):
    with closing(Model(bundle, device="cpu", max_pixels=10**6)) as model:
        images = [model.prepare(path.read_bytes()) for path in list_images(directory)]
        return model.score(np.stack([model.embed(image).result() for image in images]))


def list_images(directory):
    return sorted((directory / "images").iterdir())


@pytest.mark.parametrize("objective", get_args(Objective))
def test_finetuned_bundle_matches_open_clip(train, tiny_clip, manifest, tmp_path, objective):
    bundle, options = tmp_path / "tuned", ["--objective", objective, "--group-by", "sex"]
    assert "The test set" in train(
        "finetune", "--data", manifest, "--out", bundle, "--model", tiny_clip, *options
    )
    assert json.loads((bundle / "run/record.json").read_text())["device"] == torch.cuda.get_device_name()
    expected = compute_open_clip_scores(bundle / "run", list_images(tmp_path))
    np.testing.assert_allclose(score_images(bundle, tmp_path).score, expected, atol=1e-4)


@pytest.mark.parametrize("command", [["probe", "--epochs", 20], ["export"]], ids=["probe", "export"])
def test_bundle_matches_the_one_written_on_the_cpu(
    train, tiny_clip, manifest, tmp_path, monkeypatch, command
):
    scores = []
    for index, device in enumerate(["cuda", "cpu"]):
        monkeypatch.setenv("FAIRFUNDUS_DEVICE", device)
        bundle = tmp_path / f"bundle{index}"
        assert "Error" not in train(*command, "--data", manifest, "--out", bundle, "--model", tiny_clip)
        scores.append(score_images(bundle, tmp_path))
    actual, expected = scores
    np.testing.assert_allclose(actual.score, expected.score, atol=1e-3)
    assert actual.in_scope.tolist() == expected.in_scope.tolist()


LIMITED_MEMORY_SCRIPT = """
import torch
from training.cli import main

# Room for one 2 MiB segment of small tensors, but not for the 3 MB token embedding.
torch.cuda.set_per_process_memory_fraction(3 * 2**20 / torch.cuda.mem_get_info()[1])
main()
"""


def test_out_of_memory_prints_one_message(tiny_clip, manifest, tmp_path, request):
    arguments = ["finetune", "--data", manifest, "--out", tmp_path / "out", "--model", tiny_clip]
    command = [sys.executable, "-c", LIMITED_MEMORY_SCRIPT, *arguments]
    result = subprocess.run(command, cwd=request.config.rootpath, capture_output=True, text=True, check=False)
    assert result.returncode == 1
    assert "Error: The GPU ran out of memory." in result.stderr
    assert "Traceback" not in result.stderr
