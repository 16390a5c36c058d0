from contextlib import closing

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from service.errors import InvalidInputError
from service.models import Model
from service.models.bundle import read_bundle, write_bundle
from service.models.snapshot import snapshot_encoder
from tests.support.services import make_image_bytes


@pytest.fixture
def directory(tiny_models, tmp_path):
    """A bundle whose embedding is its mean pixel times a vector in external data, which onnxruntime maps."""
    template = read_bundle(tiny_models[0])
    encoder = template.manifest.encoder
    graph = helper.make_graph(
        [
            helper.make_node("Cast", ["pixels"], ["floats"], to=TensorProto.FLOAT),
            helper.make_node("Flatten", ["floats"], ["flat"]),
            helper.make_node("ReduceMean", ["flat"], ["mean"], axes=[1]),
            helper.make_node("Mul", ["mean", "weights"], ["embedding"]),
        ],
        "encoder",
        [helper.make_tensor_value_info("pixels", TensorProto.UINT8, ["n", *encoder.preprocessing.shape])],
        [helper.make_tensor_value_info("embedding", TensorProto.FLOAT, ["n", 4096])],
        [numpy_helper.from_array(np.ones(4096, np.float32), "weights")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=10)
    return write_bundle(
        tmp_path / "bundle",
        lambda path: onnx.save(model, path, save_as_external_data=True, location="encoder.onnx.data"),
        name="external",
        encoder=encoder.model_copy(update={"dimension": 4096}),
        head=None,
        card=template.manifest.card.model_copy(update={"threshold": None}),
    )


def overwrite_weights(directory):
    with (directory / "encoder.onnx.data").open("r+b") as file:
        file.write(bytes(4 * 4096))


def test_overwriting_a_loaded_bundle_does_not_change_its_embeddings(directory):
    with closing(Model(directory, device="cpu", max_pixels=10**6)) as model:
        overwrite_weights(directory)
        image = model.prepare(make_image_bytes(1))
        np.testing.assert_allclose(model.embed(image).result(), image.pixels.mean(), rtol=1e-4)


def test_bundle_that_changes_after_its_check_is_rejected(directory):
    bundle = read_bundle(directory)
    overwrite_weights(directory)
    with pytest.raises(InvalidInputError, match="changed while"), snapshot_encoder(bundle):
        pass
