from datetime import UTC, datetime

import pytest

from tests.support.services import (
    assert_ok,
    fetch_predictions,
    get_errors,
    make_blank_image_bytes,
    make_image_bytes,
    post_images,
    serve_in_thread,
)

CASES = [
    ("monday/a.png", "7", "2025-01-10", 1),
    ("tuesday/a.png", "7", "2025-02-10", ""),
    ("b.png", "77^^^NORTH", "2025-03-10", 0),
    ("c.png", "p%", "", ""),
    ("blank.png", "P1", "2025-03-11", ""),
]


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def client(request, create_store, tmp_path_factory, tiny_models):
    with serve_in_thread(
        create_store(request.param, tmp_path_factory.mktemp("store") / "home"), tiny_models
    ) as client:
        manifest = [dict(zip(["image", "patient_id", "date", "label"], case, strict=True)) for case in CASES]
        images = {case[0]: make_image_bytes(index) for index, case in enumerate(CASES)}
        assert_ok(post_images(client, images | {"blank.png": make_blank_image_bytes()}, manifest))
        yield client


def search_cases(client, dataset="default", **filters):
    return assert_ok(client.post(f"/datasets/{dataset}/search", json=filters))


@pytest.mark.parametrize(
    ("filters", "expected_indices"),
    [
        ({}, [0, 1, 2, 3, 4]),
        ({"patient_id": 7}, [0, 1]),
        ({"patient_id": " 7.0"}, [0, 1]),
        ({"patient_id": "77"}, [2]),
        ({"patient_id": "p%"}, [3]),
        ({"patient_id": "p1"}, []),
        ({"patient_id": ""}, []),
        ({"patient_id": "7\0"}, [0, 1]),
        ({"image": "A"}, [0, 1]),
        ({"image": "tuesday\\a.png"}, [1]),
        ({"status": "out_of_scope"}, [4]),
        ({"patient_id": "7", "labelled": False}, [1]),
        ({"date_from": "2025-02-10", "date_to": "2025-03-10"}, [1, 2]),
        ({"date_from": "2025-03-11"}, [3, 4]),
        ({"date_to": "2025-01-10"}, [0]),
    ],
)
def test_filters_select_their_cases(client, filters, expected_indices):
    page = search_cases(client, **filters)
    assert [case["image"] for case in page["items"]] == [CASES[index][0] for index in expected_indices]
    assert page["total"] == len(expected_indices)


def test_decisions_match_the_stored_predictions_page_by_page(client):
    for decision in (True, False):
        expected = [
            (case["id"], case["score"]) for case in fetch_predictions(client) if case["decision"] is decision
        ]
        matches, cursor = [], None
        while cursor or not matches:
            page = search_cases(client, decision=decision, limit=1, cursor=cursor)
            matches, cursor = (
                [*matches, [(case["id"], case["score"]) for case in page["items"]]],
                page["next_cursor"],
            )
            assert page["total"] == len(expected)
        assert sum(matches, []) == expected  # noqa: RUF017


def test_an_undated_case_shows_its_upload_date_and_an_outcome_requires_one_model(client):
    start = datetime.now(UTC).date().isoformat()
    for model in ("tiny", "other"):
        assert_ok(post_images(client, {f"{model}.png": make_image_bytes(1)}, dataset="two", model=model))
    cases = search_cases(client, "two")["items"]
    assert [(case["date"], case["model"]) for case in cases] == [(None, None), (None, "other")]
    assert start <= cases[0]["arrival_date"] <= datetime.now(UTC).date().isoformat()
    response = client.post("/datasets/two/search", json={"status": "ok"})
    assert get_errors(response, 409) == [{"code": "ambiguous_model", "field": "model"}]
    assert [case["image"] for case in search_cases(client, "two", status="ok", model="tiny")["items"]] == [
        "tiny.png"
    ]
