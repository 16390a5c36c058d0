"""An installation without the extra `torch`."""

import subprocess
import sys

import pytest

from service.export import extra
from service.export.extra import EXTRA_MODULES
from service.settings import Settings
from tests.support.services import assert_ok, assert_problem, make_image_bytes, post_images, serve_in_thread
from training.cli import main


@pytest.fixture
def without_extra(monkeypatch):
    monkeypatch.setattr(extra, "EXTRA_MODULES", ["not_installed"])


def test_server_fit_and_evaluate_import_nothing_from_the_extra():
    code = "import sys, service.api.server, training.fit.pipeline, training.evaluation; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert set(modules) & set(EXTRA_MODULES) == set()


@pytest.mark.parametrize(
    "arguments",
    [
        ["finetune", "--data", "manifest.csv"],
        ["probe", "--data", "manifest.csv"],
        ["export", "--model", "clip-b16"],
        ["study", "--config", "odir", "--data", "manifest.csv"],
    ],
    ids=lambda arguments: arguments[0],
)
def test_training_command_names_the_extra_in_one_line(without_extra, tmp_path, arguments, monkeypatch, capfd):
    monkeypatch.setattr(sys, "argv", ["fairfundus-train", *arguments, "--out", str(tmp_path)])
    with pytest.raises(SystemExit, match="1"):
        main()
    (line,) = capfd.readouterr().err.splitlines()
    assert f"`fairfundus-train {arguments[0]}` needs the extra `torch`" in line


def test_server_skips_the_default_embedder_without_a_warning(
    without_extra, tmp_path, tiny_models, monkeypatch, caplog
):
    monkeypatch.delenv("FAIRFUNDUS_EMBEDDER")
    images = {"a.png": make_image_bytes(1)}
    with serve_in_thread(Settings(home=tmp_path / "home", cache=tmp_path / "cache"), tiny_models) as client:
        assert caplog.messages == []
        detail = assert_problem(post_images(client, images, path="/embed"), 404)
        assert "dinov2-small needs the extra `torch`" in detail
        assert assert_ok(post_images(client, images, path="/embed", model="tiny"))["encoder"] == "tiny"
