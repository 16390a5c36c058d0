"""Models that record their training images: the unfamiliar status, and exclusion of those images from audits."""

import io

import numpy as np
import pytest
from PIL import Image

from service.models import Validation
from tests.support.bundles import write_tiny_bundle
from tests.support.services import (
    assert_ok,
    assert_problem,
    encode_image_bytes,
    execute_cluster_run,
    fetch_predictions,
    make_blank_image_bytes,
    make_image_bytes,
    make_image_cohort,
    post_images,
    serve_in_thread,
)

IMAGES, MANIFEST = make_image_cohort(24)
# A perceptual hash reads fine texture, which the cohort's smooth images lack.
IMAGES |= {
    f"{seed}.png": encode_image_bytes(
        Image.fromarray(np.random.default_rng(seed).integers(0, 256, (32, 32, 3), np.uint8))
    )
    for seed in (0, 2)
}


@pytest.fixture
def client(store_settings, tiny_models, tmp_path):
    """`fitted` is another head on the encoder of `tiny`. It was trained on one eye each of p0 and p1."""
    training_images = [IMAGES["0.png"], IMAGES["2.png"]]
    fitted_bundle = write_tiny_bundle(
        tmp_path / "fitted",
        name="fitted",
        head_seed=7,
        trained_on=training_images,
        validation=Validation(data="A test set.", results={}),
    )
    low_contrast_bundle = write_tiny_bundle(
        tmp_path / "low-contrast", name="low-contrast", familiar_contrast=2
    )
    strict_bundle = write_tiny_bundle(tmp_path / "strict", name="strict", gradable_contrast=2)
    models = [tiny_models[0], fitted_bundle, low_contrast_bundle, strict_bundle]
    with serve_in_thread(store_settings.model_copy(update={"worker": False}), models) as client:
        yield client


def test_comparison_of_a_rescored_dataset_excludes_training_patients(client):
    assert_ok(post_images(client, IMAGES, MANIFEST))
    assert assert_ok(client.post("/datasets/default/rescore", json={"model": "fitted"}))["scored"] == 24

    assert assert_ok(client.post("/audit", json={"model": "tiny"}))["n"] == 24
    for path, request in {
        "/audit": {"model": "fitted"},
        "/audit/compare": {"models": ["tiny", "fitted"]},
    }.items():
        result = assert_ok(client.post(path, json=request))
        assert (result["n"], result["trained_on"]) == (20, {"rows": 4, "patients": 2})
    fellow_eye_request = {"model": "fitted", "rows": [{"image": "1.png"}]}
    assert "trained on every labelled patient" in assert_problem(
        client.post("/audit", json=fellow_eye_request), 422
    )


@pytest.mark.parametrize("upload_model_name", ["fitted", "tiny"])
def test_reencoded_training_images_are_excluded(client, upload_model_name):
    copies = {name: io.BytesIO() for name in IMAGES}
    for name, file in copies.items():
        Image.open(io.BytesIO(IMAGES[name])).save(file, "JPEG", quality=95)
    assert_ok(
        post_images(
            client,
            {name: file.getvalue() for name, file in copies.items()},
            MANIFEST,
            model=upload_model_name,
        )
    )
    assert_ok(client.post("/datasets/default/rescore", json={"model": "fitted"}))
    assert assert_ok(client.post("/audit", json={"model": "fitted"}))["trained_on"] == {
        "rows": 4,
        "patients": 2,
    }


@pytest.mark.parametrize("models", [["tiny", "fitted"], ["fitted", "tiny"]])
def test_comparison_warns_only_about_the_unvalidated_model(client, models):
    for model in models:
        assert_ok(post_images(client, IMAGES, MANIFEST, model=model))
    result = assert_ok(client.post("/audit/compare", json={"models": models}))
    warning = fetch_predictions(client, model="tiny")[0]["warning"]
    assert result["warning"] == f"tiny: {warning}"

    report, tables = (client.get(f"/audits/{result['id']}/{file}").text for file in ("report", "tables"))
    assert (report.count(f"tiny: {warning}"), report.count(warning)) == (1, 2)
    (row,) = (line for line in tables.splitlines() if warning in line)
    assert "tiny" in row


def test_map_omits_the_scores_of_both_eyes_of_training_patients(client, store_settings):
    images, manifest = make_image_cohort(44)
    assert_ok(post_images(client, images | IMAGES, manifest, model="fitted"))
    execute_cluster_run(client, store_settings)
    points = assert_ok(client.get("/clusters/default/map"))
    unscored_images = {
        image for image, score in zip(points["image"], points["score"], strict=True) if score is None
    }
    assert unscored_images == {"0.png", "1.png", "2.png", "3.png"}


def test_an_unfamiliar_image_has_a_score_and_no_decision_and_is_audited(client):
    assert_ok(post_images(client, IMAGES, MANIFEST, model="low-contrast"))
    assert {
        (item["status"], item["score"] is None, item["decision"]) for item in fetch_predictions(client)
    } == {("unfamiliar", False, None)}
    result = assert_ok(client.post("/audit", json={}))
    assert (result["n"], result["rows"]["unfamiliar"]) == (24, 24)


def test_an_ungradable_image_has_a_reason_and_no_score_regardless_of_scope_check(client):
    predictions = assert_ok(post_images(client, IMAGES, MANIFEST, model="strict"))["predictions"]
    assert_ok(client.put("/datasets/default", json={"scope_check": False}))
    assert {
        (item["status"], item["reason"], item["score"], item["decision"])
        for item in predictions + fetch_predictions(client)
    } == {("ungradable", "covered", None, None)}
    assert (
        'fairfundus_predictions_total{model="strict",status="ungradable"} 24' in client.get("/metrics").text
    )
    assert "24 ungradable" in assert_problem(client.post("/audit", json={}), 422)

    assert_ok(client.post("/datasets/default/rescore", json={"model": "tiny"}))
    response = client.post("/audit/compare", json={"models": ["tiny", "strict"]})
    assert "24 ungradable" in assert_problem(response, 422)


def test_heat_map_is_a_png_and_nothing_is_stored(client):
    response = client.post("/heat-map", files={"file": ("a.png", make_image_bytes(1))})
    assert Image.open(io.BytesIO(response.content)).format == "PNG"
    assert assert_ok(client.get("/datasets"))["total"] == 0
    assert_problem(client.post("/heat-map", files={"file": ("a.png", make_blank_image_bytes())}), 422)


def test_fitted_model_gives_a_blank_image_no_decision_when_scope_check_is_disabled(client):
    assert_ok(client.put("/datasets/default", json={"scope_check": False}))
    (prediction,) = assert_ok(post_images(client, {"blank.png": make_blank_image_bytes()}, model="fitted"))[
        "predictions"
    ]
    assert (prediction["status"], prediction["score"] is None, prediction["decision"]) == (
        "unfamiliar",
        False,
        None,
    )
