import hashlib
import json
import shutil
from contextlib import closing

import numpy as np
import pytest

from service.errors import UnavailableError
from service.export.sources import PACKAGED_BUNDLES
from service.models import Model, read_bundle, write_bundle
from service.models import session as session_module
from service.models.bundle import GRAPH_FILE, MANIFEST_FILE, TEST_VECTOR_FILE
from service.models.session import CUDA_PROVIDER, EncoderSession, open_verified_session
from tests.models.files import encode_image, make_pixels
from tests.support.bundles import IMAGE_SIZE, write_tiny_bundle

PIXELS = make_pixels(IMAGE_SIZE, IMAGE_SIZE)[None]


def write_test_bundle(tmp_path, *, relative_error=0.0):
    """Write a bundle whose test vector has `relative_error`."""
    bundle = read_bundle(write_tiny_bundle(tmp_path / "tiny"))

    def write_graph(path):
        shutil.copy(bundle.directory / GRAPH_FILE, path)
        embeddings = EncoderSession(path, device="cpu").run(PIXELS)
        session_module.save_test_vector(
            path.with_name(TEST_VECTOR_FILE), PIXELS, embeddings * (1 + relative_error)
        )

    card = bundle.manifest.card
    arguments = {"name": "tiny", "encoder": bundle.manifest.encoder, "head": bundle.head, "card": card}
    return write_bundle(tmp_path / "bundle", write_graph, **arguments)


def load_precision(directory):
    with closing(Model(directory, device="cpu", max_pixels=10**6)) as model:
        return model.precision


def test_graph_that_fails_its_test_vector_is_rejected(tmp_path):
    with pytest.raises(UnavailableError, match="fails its test vector"):
        load_precision(write_test_bundle(tmp_path, relative_error=0.001))


def test_released_bundle_with_a_float16_graph_loads_and_runs_in_float32(tmp_path):
    directory = write_test_bundle(tmp_path)
    manifest = json.loads((directory / MANIFEST_FILE).read_text())
    manifest["card"]["float16"] = {"provider": CUDA_PROVIDER, "decisions_changed": 0, "largest_auc_change": 0}
    (directory / "encoder-float16.onnx").write_bytes(b"never loaded")
    manifest["checksums"]["encoder-float16.onnx"] = hashlib.sha256(b"never loaded").hexdigest()
    (directory / MANIFEST_FILE).write_text(json.dumps(manifest))
    assert load_precision(directory) == "float32"


def test_model_recognizes_training_images_in_any_format_and_flags_unfamiliar_ones(tmp_path):
    low_contrast = (100 + make_pixels(max_value=30)).astype(np.uint8)
    directory = write_tiny_bundle(
        tmp_path / "tiny", familiar_contrast=20, trained_on=[encode_image(low_contrast, "PNG")]
    )
    with closing(Model(directory, device="cpu", max_pixels=10**6)) as model:
        images = [
            model.prepare(encode_image(pixels, "BMP"))
            for pixels in (low_contrast, make_pixels(), make_pixels(max_value=0))
        ]
        scores = model.score(np.stack([model.embed(image).result() for image in images]))
    assert [image.digest in model.trained_on for image in images] == [True, False, False]
    assert scores.in_scope.tolist() == [True, True, False]
    assert scores.unfamiliar.tolist() == [False, True, False]


@pytest.mark.parametrize("image_count", [1, 5])
def test_data_parallel_session_returns_the_same_embeddings_in_order(tmp_path, monkeypatch, image_count):
    monkeypatch.setattr("joblib.cpu_count", lambda: 3)
    path = write_tiny_bundle(tmp_path / "tiny") / "encoder.onnx"
    pixels = np.random.default_rng(0).integers(0, 256, (image_count, *PIXELS.shape[1:]), dtype=np.uint8)
    actual = EncoderSession(path, device="cpu", data_parallel=True).run(pixels)
    np.testing.assert_allclose(actual, EncoderSession(path, device="cpu").run(pixels), rtol=1e-5, atol=1e-5)


def test_the_default_models_embedding_is_independent_of_its_batch():
    bundle = read_bundle(PACKAGED_BUNDLES["glaucoma-1"])
    session, shape = open_verified_session(bundle, "cpu"), bundle.manifest.encoder.preprocessing.shape
    pixels = np.random.default_rng(0).integers(0, 256, (5, *shape), np.uint8)
    np.testing.assert_array_equal(session.run(pixels), [session.run(image[None])[0] for image in pixels])
