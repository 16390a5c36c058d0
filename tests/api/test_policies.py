import numpy as np
import pytest

from service.settings import Settings
from tests.reports.parsing import extract_text
from tests.support.clinics import add_labelled_cases
from tests.support.services import (
    assert_ok,
    assert_problem,
    execute_cluster_run,
    fetch_predictions,
    make_image_bytes,
    post_images,
    serve_in_thread,
)
from tests.support.stores import fetch_row_counts

PATH = "/datasets/default/policy"


@pytest.fixture
def sqlite_client(tmp_path, tiny_models):
    with serve_in_thread(Settings(home=tmp_path / "home"), tiny_models) as client:
        yield client


def predict_on_cameras(client, cameras):
    images = {f"new{index}.png": make_image_bytes(500 + index) for index in range(len(cameras))}
    manifest = [{"image": name, "camera": camera} for name, camera in zip(images, cameras, strict=True)]
    return assert_ok(post_images(client, images, manifest))["predictions"]


def test_policy_applies_to_new_cases_and_does_not_modify_stored_predictions(client, store_settings):
    rows = add_labelled_cases(client)
    stored_predictions = fetch_predictions(client)
    assert client.get(PATH).json()["code"] == "policy_not_found"

    request = {"min_sensitivity": 0.8, "by": "Camera"}
    preview = assert_ok(client.post(f"{PATH}/preview", json=request))
    assert client.get(PATH).status_code == 404
    policy = assert_ok(client.put(PATH, json=request))
    thresholds = policy["thresholds"]
    assert (policy["version"], policy["model"], policy["by"], thresholds) == (
        1,
        "tiny",
        "camera",
        preview["thresholds"],
    )
    assert assert_ok(client.put(PATH, json=request)) == assert_ok(client.get(PATH)) == policy

    negatives = [row for row in rows if not row["label"]]
    is_below_threshold = [row["score"] < thresholds[row["attributes"]["camera"]] for row in negatives]
    cleared_before = [not row["decision"] for row in negatives]
    assert policy["specificity"]["value"] == pytest.approx(sum(is_below_threshold) / len(negatives))
    assert policy["baselines"]["previous"]["specificity"]["value"] == pytest.approx(
        sum(cleared_before) / len(negatives)
    )

    new_predictions = predict_on_cameras(client, ["A", "b", "C", ""])
    expected = [thresholds["A"], thresholds["B"], *[min(thresholds.values())] * 2]
    assert thresholds["A"] != thresholds["B"]
    assert [(row["threshold"], row["policy_version"]) for row in new_predictions] == [
        (value, 1) for value in expected
    ]
    assert [row["decision"] for row in new_predictions] == [
        row["score"] >= row["threshold"] for row in new_predictions
    ]

    assert assert_ok(client.put(PATH, json={"threshold": 0}))["version"] == 2
    assert predict_on_cameras(client, ["A", "b", "C", ""]) == new_predictions
    assert fetch_predictions(client)[: len(stored_predictions)] == stored_predictions
    page = assert_ok(client.get(f"{PATH}/versions", params={"limit": 1}))
    second_page = assert_ok(client.get(f"{PATH}/versions", params={"cursor": page["next_cursor"]}))
    assert (page["total"], page["items"][0]["threshold"], second_page["items"]) == (2, 0, [policy])

    assert_ok(client.post("/erasures", json={"patient_ids": ["MRN1"]}))
    assert assert_ok(client.get(PATH))["version"] == 2
    assert_ok(client.delete("/datasets/default"))
    assert fetch_row_counts(store_settings)["policies"] == 0


def test_a_rejected_policy_changes_nothing(sqlite_client):
    client = sqlite_client
    rows = add_labelled_cases(client, 40)
    policy = assert_ok(client.put(PATH, json={"threshold": 0.3}))

    response = client.put(PATH, json={"min_sensitivity": 0.95})
    positive_count = sum(row["label"] for row in rows)
    # 0.95^44 = 0.105 and 0.95^45 = 0.099.
    assert f"at least 45 positive patients. There are {positive_count}," in assert_problem(response, 422)
    assert response.json()["code"] == "too_few_patients"
    for body, status in (
        ({"threshold": 0.3, "min_sensitivity": 0.5}, 422),
        ({"threshold": 30}, 422),
        ({"threshold": 0.3, "by": "camera"}, 422),
        ({"threshold": 0.3, "confidence": 0.99}, 422),
        ({"min_sensitivity": 0.5, "by": "ward"}, 422),
        ({"thresholds": {"a": 0.1, "A": 0.2}, "by": "camera"}, 422),
        ({"model": "absent"}, 404),
    ):
        assert_problem(client.put(PATH, json=body), status)
    assert_problem(client.put("/datasets/absent/policy", json={"threshold": 0.3}), 404)
    assert assert_ok(client.get(PATH)) == policy


def test_the_policys_model_is_the_default_and_is_never_silently_replaced(tmp_path, tiny_models):
    settings, image = Settings(home=tmp_path / "home"), {"0.png": make_image_bytes(0)}
    with serve_in_thread(settings, tiny_models) as client:
        assert_ok(client.put("/datasets/default", json={}))
        assert_ok(client.put(PATH, json={"model": "other", "threshold": 0.25}))
        (default_prediction,) = assert_ok(post_images(client, image))["predictions"]
        (named_prediction,) = assert_ok(post_images(client, image, model="tiny"))["predictions"]
        assert (default_prediction["model"], default_prediction["threshold"]) == ("other", 0.25)
        assert (
            named_prediction["model"],
            named_prediction["threshold"],
            named_prediction["policy_version"],
        ) == ("tiny", 0.5, None)
        assert assert_ok(client.post("/audit", json={}))["model"] == "other"
        models = assert_ok(client.get("/models", params={"dataset": "default"}))["models"]
        assert [model["name"] for model in models if model["default"]] == ["other"]

    with serve_in_thread(settings, tiny_models[:1]) as client:
        assert post_images(client, image).json()["code"] == "policy_model_not_served"
        assert 'fairfundus_policy_model_served{dataset="default"} 0.0' in client.get("/metrics").text


def test_the_cluster_map_and_report_use_each_groups_threshold(tmp_path, tiny_models):
    with serve_in_thread(settings := Settings(home=tmp_path / "home", worker=False), tiny_models) as client:
        camera_by_id = {row["id"]: row["attributes"]["camera"] for row in add_labelled_cases(client, 40)}
        assert_ok(client.put(PATH, json={"thresholds": {"A": 0.0, "B": 1.0}, "by": "camera"}))
        execute_cluster_run(client, settings, clusters=2)
        points = assert_ok(client.get("/clusters/default/map"))
        report_text = extract_text(client.get("/clusters/default/report", params={"mask": False}).text)
    assert points["threshold"] is None
    assert points["decision"] == [camera_by_id[case_id] == "A" for case_id in points["id"]]
    assert "its group's threshold decides wrongly" in report_text
    is_error, clusters = np.not_equal(points["decision"], points["label"]), np.array(points["cluster"])
    for cluster in 0, 1:
        assert f"{is_error[clusters == cluster].mean():.1%}" in report_text


def test_audits_and_comparisons_use_each_groups_threshold_also_after_an_erasure(sqlite_client):
    client, thresholds = sqlite_client, {"a": 0.0, "B": 1.0}
    rows = add_labelled_cases(client, 40, model="other")
    assert_ok(post_images(client, {row["image"]: make_image_bytes(i) for i, row in enumerate(rows)}))
    assert_ok(client.put(PATH, json={"model": "other", "thresholds": thresholds, "by": "camera"}))

    def list_selection_rates(audit):
        return [
            group["selection_rate"]["value"] for group in audit["attributes"]["camera"]["groups"].values()
        ]

    audit = assert_ok(client.post("/audit", json={}))
    assert (list_selection_rates(audit), audit["threshold_source"], audit["policy_version"]) == (
        [1, 0],
        "policy_by_group",
        1,
    )
    assert list_selection_rates(assert_ok(client.post("/audit", json={"threshold": 0}))) == [1, 1]
    comparison = assert_ok(client.post("/audit/compare", json={"models": ["tiny", "other"]}))
    baseline = assert_ok(client.post("/audit", json={"model": "tiny"}))
    assert list_selection_rates(comparison["candidate"]) == [1, 0]
    assert list_selection_rates(comparison["baseline"]) == list_selection_rates(baseline)
    assert (comparison["baseline"]["threshold"], baseline["threshold_source"]) == (0.5, "model")

    single_case_row = {"id": rows[0]["id"], "attributes": {"ward": "Lone"}}
    assert_ok(client.post("/datasets/default/corrections", json={"rows": [single_case_row]}))
    audit = assert_ok(client.post("/audit", json={}))
    assert (
        audit["id"]
        in assert_ok(client.post("/erasures", json={"patient_ids": ["MRN0"]}))["audits_recomputed"]
    )
    recomputed_audit = assert_ok(client.get(f"/audits/{audit['id']}"))
    assert (list_selection_rates(recomputed_audit), recomputed_audit["threshold_source"]) == (
        [1, 0],
        "policy_by_group",
    )
