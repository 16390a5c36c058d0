from concurrent.futures import ThreadPoolExecutor

import pytest

from service.models.session import CPU_PROVIDER, CUDA_PROVIDER
from service.settings import Settings
from tests.support.services import assert_ok, fetch_predictions, post_images, serve_in_thread


def test_served_scores_match_the_cpu(train, tiny_clip, manifest, tmp_path):
    bundle = tmp_path / "bundle"
    assert "Error" not in train("export", "--model", tiny_clip, "--data", manifest, "--out", bundle)
    images = {path.name: path.read_bytes() for path in (tmp_path / "images").iterdir()}

    def serve_scores(device, expected_provider):
        settings = Settings(home=tmp_path / f"home-{device}", device=device)
        with serve_in_thread(settings, [bundle]) as client, ThreadPoolExecutor(40) as pool:
            # Concurrent requests of one image each, so that the batch size varies.
            list(pool.map(lambda image: assert_ok(post_images(client, [image])), images.items()))
            predictions = fetch_predictions(client)
        assert {prediction["provider"] for prediction in predictions} == {expected_provider}
        return {prediction["image"]: prediction["score"] for prediction in predictions}

    expected = serve_scores("cpu", CPU_PROVIDER)
    assert sum(score is not None for score in expected.values()) > len(images) / 2
    assert serve_scores("cuda", CUDA_PROVIDER) == pytest.approx(expected, abs=1e-4)
