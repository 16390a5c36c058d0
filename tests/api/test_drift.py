"""The drift endpoint, and the gauges of `/metrics`."""

from datetime import timedelta

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from service.settings import Settings
from service.workflows.monitoring import audit_gauges
from tests.support.clinics import add_labelled_cases, add_tinted_cases
from tests.support.services import (
    assert_ok,
    assert_problem,
    encode_csv_rows,
    encode_npz_arrays,
    serve_in_thread,
    upload_embeddings,
)


def read_gauge(client, name, **labels):
    """Return the values of the samples of `fairfundus_NAME` that have `labels`."""
    families = text_string_to_metric_families(client.get("/metrics").text)
    samples = [
        sample for family in families for sample in family.samples if sample.name == f"fairfundus_{name}"
    ]
    return [sample.value for sample in samples if labels.items() <= sample.labels.items()]


def test_another_camera_is_drift_and_a_new_policy_is_not(client):
    add_labelled_cases(client)
    assert_ok(client.put("/datasets/default/policy", json={"threshold": 0}))
    drift = assert_ok(client.get("/datasets/default/drift"))
    assert [(period["n"], period["verdict"]) for period in drift["periods"]] == [
        (40, None),
        (40, "inconclusive"),
        (40, "inconclusive"),
    ]
    assert {period["signals"]["flagged"]["estimate"]["value"] for period in drift["periods"]} == {1}
    assert read_gauge(client, "drift_verdict", dataset="default", verdict="shifted") == [0]

    add_tinted_cases(client, "2025-04-02")
    drift = assert_ok(client.get("/datasets/default/drift"))
    images = drift["periods"][-1]["signals"]["embeddings"]
    assert (drift["verdict"], images["verdict"], drift["model"]) == ("shifted", "shifted", "tiny")
    assert drift["summary"].startswith("In 2025-04, the images")
    first_quarter_drift = assert_ok(client.get("/datasets/default/drift", params={"date_to": "2025-03-31"}))
    empty_drift = assert_ok(client.get("/datasets/default/drift", params={"date_from": "2026-01-01"}))
    assert (first_quarter_drift["verdict"], empty_drift["verdict"], empty_drift["periods"]) == (
        "inconclusive",
        "inconclusive",
        [],
    )


def test_external_embeddings_are_checked_without_a_model(client):
    assert_ok(client.put("/datasets/default", json={}))
    assert client.get("/datasets/default/drift").json()["code"] == "no_embeddings"
    names, vectors = [f"{index}.png" for index in range(120)], np.random.default_rng(0).normal(size=(120, 8))
    vectors[60:, :4] += 2
    # The shifted cases have no date, so they count under today's month.
    manifest = [
        {"image": name, "date": "2025-01-10" if index < 60 else ""} for index, name in enumerate(names)
    ]
    file = encode_npz_arrays(image=names, embedding=vectors)
    assert_ok(upload_embeddings(client, file, manifest=("m.csv", encode_csv_rows(manifest)), encoder="mine"))

    drift = assert_ok(client.get("/datasets/default/drift"))
    assert (drift["verdict"], drift["model"], drift["encoder"]) == ("shifted", None, "mine")
    assert "arrival date" in drift["notes"][-1]
    assert_problem(client.get("/datasets/default/drift", params={"period": "day"}), 422)


def test_gauges_report_the_latest_unfiltered_audit_and_no_patient_data(tmp_path, tiny_models):
    with serve_in_thread(Settings(home=tmp_path / "home"), tiny_models) as client:
        rows = add_labelled_cases(client)
        wards = [
            {"id": row["id"], "attributes": {"ward": "Main" if index else "Lone"}}
            for index, row in enumerate(rows)
        ]
        assert_ok(client.post("/datasets/default/corrections", json={"rows": wards}))
        assert_ok(client.post("/audit", json={"by": []}))
        audit = assert_ok(client.post("/audit", json={"by": ["camera", "ward"], "min_auc": 0.99}))
        for partial_settings in {"where": {"camera": ["A"]}}, {"threshold": 0}, {"date_to": "2025-02-28"}:
            assert_ok(client.post("/audit", json=partial_settings))
        assert_ok(client.post("/audit", json={"rows": [{"id": rows[0]["id"], "label": rows[0]["label"]}]}))
        assert_ok(client.post("/audit/series", json={"by": [], "period": "month"}))
        add_tinted_cases(client, "2025-04-02")
        early_reference = client.get("/datasets/default/drift", params={"reference_to": "2020-01-01"})
        assert early_reference.json()["code"] == "too_few_patients"

        gap = audit["attributes"]["camera"]["auc_gap"]
        assert read_gauge(client, "gap", attribute="camera", gap="auc_gap") == pytest.approx(
            [gap["value"], *gap["ci"]]
        )
        assert read_gauge(client, "gap", attribute="ward") == []
        assert read_gauge(client, "audit_verdict", kind="audit", verdict=audit["verdict"]) == [1]
        assert read_gauge(client, "audit_adequacy", adequacy="below") == [1]
        assert read_gauge(client, "declines", kind="series") == [0, 0, 0]
        assert read_gauge(client, "drift_verdict", verdict="shifted") == [1]
        text = client.get("/metrics").text
        assert [word for word in ("MRN", "Lone", "Main", ".png", rows[0]["id"]) if word in text] == []

        assert_ok(client.delete("/datasets/default"))
        assert 'dataset="default"' not in client.get("/metrics").text


def test_a_new_period_with_few_labels_does_not_clear_a_series_disparity(client):
    # Every positive at the site South is missed. February has two labels so far.
    rows = [
        {
            "patient_id": f"p{index}",
            "label": index % 2 if index < 202 else None,
            "score": 0.9 if index % 4 == 1 else 0.1,
            "attributes": {"site": "South" if index % 4 > 1 else "North"},
            "date": "2025-01-01" if index < 200 else "2025-02-01",
        }
        for index in range(220)
    ]
    assert_ok(client.post("/audit/series", json={"dataset": "outside", "period": "month", "rows": rows}))
    assert read_gauge(client, "attribute_verdict", attribute="site", verdict="disparity") == [1]


@pytest.mark.parametrize("path", ["/audit", "/audit/series"])
def test_a_finding_is_cleared_only_by_an_audit_that_repeats_its_test(tmp_path, tiny_models, path):
    def post_audit(*, is_fair, **settings):
        # Unless `is_fair`, every positive at the site South is missed from the second quarter.
        rows = [
            {
                "patient_id": f"p{index}",
                "label": index % 2,
                "score": 0.9 if index % 2 and (is_fair or index < 200 or index % 4 == 1) else 0.1,
                "attributes": {"site": "South" if index % 4 > 1 else "North", "sex": "FM"[index // 4 % 2]},
                "date": "2025-01-01" if index < 200 else "2025-04-01",
            }
            for index in range(400)
        ]
        assert_ok(client.post(path, json={"dataset": "outside", "rows": rows} | settings))
        return (
            read_gauge(client, "attribute_verdict", attribute="site", verdict="disparity"),
            read_gauge(client, "audit_verdict", verdict="disparity"),
            read_gauge(client, "audit_adequacy", adequacy="below"),
            any(read_gauge(client, "declines")),
        )

    with serve_in_thread(Settings(home=tmp_path / "home"), tiny_models) as client:
        findings = ([1], [1], [1], path == "/audit/series")
        assert post_audit(is_fair=False, by=["site", "sex"], min_sensitivity=0.8) == findings
        assert post_audit(is_fair=True, by=["sex"], min_sensitivity=0.8) == findings
        assert post_audit(is_fair=True, by=["site"]) == ([0], [0], [1], False)
        assert post_audit(is_fair=True, by=["site"], min_sensitivity=0.8) == ([0], [0], [0], False)


def test_a_finding_that_no_audit_repeats_expires(tmp_path, tiny_models, monkeypatch):
    with serve_in_thread(Settings(home=tmp_path / "home"), tiny_models) as client:
        add_labelled_cases(client, 40)
        for attributes in ["camera"], []:
            assert_ok(client.post("/audit", json={"by": attributes}))
        assert sum(read_gauge(client, "attribute_verdict", attribute="camera")) == 1
        monkeypatch.setattr(audit_gauges, "FINDING_LIFETIME", timedelta(0))
        assert read_gauge(client, "attribute_verdict", attribute="camera") == []
