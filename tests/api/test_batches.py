"""Late labels: skipping invalid rows, naming a case by patient and eye, and audits that store nothing."""

import itertools

import pytest

from service.workflows.admin.keys import create_key
from tests.support.services import (
    assert_ok,
    encode_csv_rows,
    fetch_predictions,
    get_errors,
    make_blank_image_bytes,
    make_image_bytes,
    post_images,
    serve_in_thread,
    strip_messages,
)

CASES = [
    ("a.png", "p1", "L", "2025-01-10", ""),
    ("b.png", "p1", "L", "2025-01-10", ""),
    ("c.png", "p1", "R", "2025-01-10", ""),
    ("d.png", "p2", "left", "2025-01-10", ""),
    ("e.png", "p2", "left", "2025-06-10", ""),
    ("f.png", "p3", "left", "", ""),
    ("g.png", "p3", "left", "", ""),
    ("h.png", "p3", "right", "", 1),
]
DATASET_NUMBERS = itertools.count()


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def client(request, create_store, tmp_path_factory, tiny_models):
    settings = create_store(request.param, tmp_path_factory.mktemp("store") / "home")
    with serve_in_thread(settings, tiny_models) as client:
        client.headers["Authorization"] = f"Bearer {create_key(settings, 'admin', ['admin'], [])}"
        client.read_headers = {"Authorization": f"Bearer {create_key(settings, 'reader', ['read'], [])}"}
        yield client


@pytest.fixture
def dataset(client):
    name = f"clinic{next(DATASET_NUMBERS)}"
    manifest = [
        dict(zip(["image", "patient_id", "eye", "date", "label"], case, strict=True)) for case in CASES
    ]
    images = {case[0]: make_image_bytes(index) for index, case in enumerate(CASES)}
    assert_ok(post_images(client, images, manifest, dataset=name))
    return name


def fetch_labels(client, dataset):
    return {
        case["image"][0]: case["label"]
        for case in fetch_predictions(client, dataset)
        if case["label"] is not None
    }


def correct_cases(client, dataset, rows, **options):
    return client.post(f"/datasets/{dataset}/corrections", json={"rows": rows, **options})


def post_table(client, dataset, rows, path="table", **fields):
    files = {"file": ("labels.csv", encode_csv_rows(rows))}
    return client.post(f"/datasets/{dataset}/corrections/{path}", files=files, data=fields)


def test_skip_stores_whole_valid_rows_and_lists_the_others(client, dataset):
    rows = [
        {"image": "a.png", "label": 1},
        {"id": "0" * 24, "label": 1},
        {"image": "b.png", "label": "maybe", "attributes": {"sex": "F"}},
        {"image": "c.png", "label": 1, "attributes": {"sex": "F"}},
        {"image": "c.png", "label": 0},
        {"label": 0},
        {"image": "h.png", "label": 0, "clear": ["label"]},
        {"image": "d.png", "label": 0, "clear": ["date"]},
    ]
    assert get_errors(correct_cases(client, dataset, rows), 422)[0]["code"] == "invalid_value"
    assert fetch_labels(client, dataset) == {"h": 1}

    result = assert_ok(correct_cases(client, dataset, rows, on_error="skip"))
    assert strip_messages(result["rejected"]) == [
        {"code": "unknown_case", "row": 2, "field": "id"},
        {"code": "invalid_value", "row": 3, "field": "label"},
        {"code": "label_conflict", "row": 4, "file": "c.png", "field": "label"},
        {"code": "label_conflict", "row": 5, "file": "c.png", "field": "label"},
        {"code": "missing_field", "row": 6, "field": "image"},
        {"code": "label_conflict", "row": 7, "file": "h.png", "field": "label"},
    ]
    assert (result["cases"], result["added"], result["changed"]) == (2, 2, 1)
    assert fetch_labels(client, dataset) == {"a": 1, "d": 0, "h": 1}
    stored_predictions = fetch_predictions(client, dataset)
    assert (
        [case for case in stored_predictions if "sex" in case["attributes"]],
        stored_predictions[3]["date"],
    ) == ([], None)

    result = assert_ok(correct_cases(client, dataset, [rows[2]], on_error="skip"))
    assert (result["cases"], len(result["rejected"])) == (0, 1)


def test_skip_does_not_store_labels_coded_1_and_2_as_positives(client, dataset):
    rows = [{"image": "a.png", "label": 1}, {"image": "c.png", "label": 2}]
    for response in (
        correct_cases(client, dataset, rows, on_error="skip"),
        post_table(client, dataset, rows, on_error="skip"),
    ):
        assert get_errors(response, 422)[0]["code"] == "invalid_value"
    assert fetch_labels(client, dataset) == {"h": 1}

    assert_ok(post_table(client, dataset, rows, on_error="skip", positive_label="2"))
    assert fetch_labels(client, dataset) == {"a": 0, "c": 1, "h": 1}
    assert_ok(correct_cases(client, dataset, [*rows, {"image": "d.png", "label": 0}], on_error="skip"))
    assert fetch_labels(client, dataset) == {"a": 1, "c": 1, "d": 0, "h": 1}


def test_an_audit_skips_a_row_that_contradicts_a_stored_label_and_does_not_store_the_problem(client, dataset):
    rows = [{"image": "a.png", "label": 0}, {"image": "h.png", "label": 0}, {"image": "c.png", "label": 1}]
    conflict = {"code": "label_conflict", "row": 2, "file": "h.png", "field": "label"}
    response = client.post("/audit", json={"dataset": dataset, "rows": rows})
    assert (response.json()["code"], get_errors(response, 409)) == ("label_conflict", [conflict])

    result = assert_ok(client.post("/audit", json={"dataset": dataset, "rows": rows, "on_error": "skip"}))
    assert (result["n"], result["rows"]["outside_batch"], strip_messages(result["rejected"])) == (
        2,
        1,
        [conflict],
    )
    assert fetch_labels(client, dataset) == {"a": 0, "c": 1, "h": 1}
    assert "h.png" not in client.get(f"/audits/{result['id']}").text

    rows = [{"image": "h.png", "label": 1}, {"image": "h.png", "label": 0}]
    result = assert_ok(client.post("/audit", json={"dataset": dataset, "rows": rows, "on_error": "skip"}))
    assert (result["n"], strip_messages(result["rejected"])) == (1, [conflict])
    response = client.post("/audit", json={"dataset": dataset, "rows": rows[1:], "on_error": "skip"})
    assert response.json()["code"] == "all_rows_rejected"
    response = client.post("/audit", json={"rows": [{"score": 0.1, "label": 0}], "on_error": "skip"})
    assert get_errors(response, 422) == [{"code": "invalid_field", "field": "on_error"}]


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ({"patient_id": "p1", "eye": "OS"}, "ab"),
        ({"patient_id": "p1", "attributes": {"Laterality": "right"}}, "c"),
        ({"patient_id": "p1", "eye": "OD", "attributes": {"eye": "right"}}, "c"),
        ({"patient_id": "p1", "eye": "both"}, "abc"),
        ({"patient_id": "p2", "eye": "left", "date": "2025-06-10"}, "e"),
        ({"patient_id": "p2", "eye": "left"}, ("ambiguous_case", "date")),
        ({"patient_id": "p3", "eye": "left"}, ("ambiguous_case", "date")),
        ({"patient_id": "p1", "eye": "left", "date": "2025-06-10"}, ("unknown_case", "date")),
        ({"patient_id": "p2", "eye": "right"}, ("unknown_case", "patient_id")),
        ({"patient_id": "p1"}, ("missing_field", "eye")),
    ],
)
def test_a_patient_and_an_eye_identify_the_images_of_one_visit(client, dataset, row, expected):
    initial_metadata = [(case["date"], case["attributes"]) for case in fetch_predictions(client, dataset)]
    result = assert_ok(correct_cases(client, dataset, [row | {"label": 0}], on_error="skip"))
    negative_names = "".join(name for name, label in fetch_labels(client, dataset).items() if label == 0)
    assert (negative_names or (result["rejected"][0]["code"], result["rejected"][0]["field"])) == expected
    assert [
        (case["date"], case["attributes"]) for case in fetch_predictions(client, dataset)
    ] == initial_metadata


def test_a_table_names_cases_by_patient_with_a_row_or_a_column_for_each_eye(client, dataset):
    rows = [{"MRN": "p1", "Eye": "R", "Glaucoma": "yes"}, {"MRN": "p9", "Eye": "R", "Glaucoma": "yes"}]
    rows.append({"MRN": "p3", "Eye": "R", "Glaucoma": "?!"})
    expected = [
        {"code": "unknown_case", "row": 3, "field": "patient_id"},
        {"code": "invalid_value", "row": 4, "field": "Glaucoma"},
    ]
    for path, labels in ("preview", {"h": 1}), ("table", {"c": 1, "h": 1}):
        assert (
            strip_messages(assert_ok(post_table(client, dataset, rows, path, on_error="skip"))["rejected"])
            == expected
        )
        assert fetch_labels(client, dataset) == labels
    assert_ok(post_table(client, dataset, [{"patient_id": "p1", "Glaucoma OS": 1, "Glaucoma OD": 0}]))
    assert fetch_labels(client, dataset) == {"a": 1, "b": 1, "c": 0, "h": 1}


def test_empty_label_applies_to_a_label_column_for_each_eye(client, dataset):
    rows = [{"patient_id": "p1", "Glaucoma OS": "yes", "Glaucoma OD": ""}]
    assert_ok(post_table(client, dataset, rows, empty_label="negative"))
    assert fetch_labels(client, dataset) == {"a": 1, "b": 1, "c": 0, "h": 1}


def test_the_label_of_a_batch_with_no_scored_case_is_stored(client, dataset):
    for name in (dataset, f"{dataset}-blank"):
        assert_ok(post_images(client, {"z.png": make_blank_image_bytes()}, dataset=name))
    rows = [{"image": "z.png", "label": 0}]
    counts = assert_ok(client.post("/audit", json={"dataset": dataset, "rows": rows}))["rows"]
    assert (counts["out_of_scope"], counts["unlabelled"], counts["outside_batch"]) == (1, 0, 1)
    assert fetch_labels(client, dataset) == {"h": 1, "z": 0}
    problem = client.post("/audit", json={"dataset": f"{dataset}-blank", "rows": rows}).json()
    assert (problem["code"], fetch_labels(client, f"{dataset}-blank")) == ("stored_not_audited", {"z": 0})


def test_a_read_key_audits_without_storing_and_never_loses_labels_silently(client, dataset):
    def post_audit(path="/audit", **body):
        return client.post(path, json={"dataset": dataset, **body}, headers=client.read_headers)

    rows = [{"image": "a.png", "label": 0}]
    result = assert_ok(post_audit())
    assert (result["n"], result["stored"], assert_ok(post_audit("/audit/series"))["stored"]) == (
        1,
        False,
        False,
    )
    assert assert_ok(post_audit(rows=rows, store=False))["n"] == 1
    assert [post_audit(rows=rows).json()["code"], post_audit(store=True).json()["code"]] == [
        "missing_scope"
    ] * 2
    assert assert_ok(client.post("/audit", json={"dataset": dataset, "store": False})) == result
    assert assert_ok(client.get("/audits", params={"dataset": dataset}))["total"] == 0
    assert fetch_labels(client, dataset) == {"h": 1}
    assert assert_ok(client.post("/audit", json={"dataset": dataset})) | {"stored": False} == result


def test_json_rows_take_the_options_for_missing_values(client, dataset):
    rows = [{"image": "a.png", "attributes": {"race": "NA", "site": "999"}}]
    assert_ok(correct_cases(client, dataset, rows, literal_values="NA", missing_values="999"))
    assert fetch_predictions(client, dataset)[0]["attributes"] == {"eye": "L", "race": "NA"}
