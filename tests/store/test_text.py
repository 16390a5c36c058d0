"""SQLite and PostgreSQL accept the same text."""

from service.settings import Settings
from service.store import cases, datasets
from service.store.database import open_database
from service.store.schema import cases as cases_table
from service.workflows.admin.backups import copy_store
from tests.support.services import (
    assert_ok,
    assert_problem,
    encode_npz_arrays,
    fetch_predictions,
    make_image_bytes,
    post_images,
    upload_embeddings,
)


def test_nul_is_removed_from_cells_and_rejected_in_names(client):
    assert_ok(post_images(client, {"a.png": make_image_bytes(0)}))
    row = {"image": "a.png", "patient_id": "p\0q", "attributes": {"site": "x\0y", "note": "1\x002"}}
    assert_ok(client.post("/datasets/default/corrections", json={"rows": [row]}))
    (stored_prediction,) = fetch_predictions(client)
    assert (stored_prediction["patient_id"], stored_prediction["attributes"]) == (
        "pq",
        {"site": "xy", "note": "12"},
    )

    embeddings = encode_npz_arrays(image=["b.png"], embedding=[[1.0, 2.0]])
    assert "NUL" in assert_problem(upload_embeddings(client, embeddings, encoder="a\0b"), 422)
    client.post(
        "/datasets/default/corrections", json={"rows": [{"image": "a.png", "attributes": {"a\0b": "c"}}]}
    )
    assert "\\u0000" not in client.get(f"/datasets/default/cases/{stored_prediction['id']}").text


def test_a_store_that_already_holds_a_nul_can_be_copied(new_store_settings, tmp_path):
    source = Settings(home=tmp_path / "source", database_url=None)
    with open_database(source) as database, database.write() as connection:
        cases.insert_cases(connection, datasets.lock_or_create_dataset(connection, "clinic"), ["a"], ["hash"])
        connection.execute(cases_table.update().values(patient_id="p\0q"))

    copy_store(source, new_store_settings, lambda *_: None)

    with open_database(new_store_settings) as database, database.read() as connection:
        assert connection.execute(cases_table.select()).one().patient_id == "pq"
