"""Backward compatibility: the database and bundle of every format version load without loss."""

import gzip
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from alembic.script import ScriptDirectory

import migrations
from service.settings import Settings
from service.store.schema import metadata
from service.workflows.admin.backups import copy_store, write_backup
from tests.support.services import (
    assert_ok,
    fetch_predictions,
    make_image_bytes,
    post_images,
    serve_in_thread,
)

SAMPLES = sorted(path.parent for path in Path(__file__).parent.glob("*/replies.json.gz"))
for_each_sample = pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.name)


def is_superset(actual, expected):
    """Return whether `actual` equals `expected`, ignoring object fields that only `actual` has."""
    if isinstance(expected, dict):
        return all(name in actual and is_superset(actual[name], value) for name, value in expected.items())
    if isinstance(expected, list):
        return len(actual) == len(expected) and all(map(is_superset, actual, expected, strict=True))
    return actual == expected


def restore_sample(sample, file, settings):
    file.write_bytes(gzip.decompress((sample / "fairfundus.db.gz").read_bytes()))
    copy_store(Settings(database_url=f"sqlite:///{file}"), settings, lambda *_: None)


def read_raw_rows(file):
    with closing(sqlite3.connect(file)) as database:
        return {name: set(database.execute(f"SELECT * FROM {name}")) for name in metadata.tables}


def load_recording(sample, warning=None):
    """Return the sample's API key and responses. `warning` replaces the text of each prediction's warning."""

    def replace_warning(fields):
        is_prediction = "decision" in fields
        return fields | {"warning": warning} if warning and is_prediction and fields["warning"] else fields

    text = gzip.decompress((sample / "replies.json.gz").read_bytes())
    recording = json.loads(text, object_hook=replace_warning)
    return recording["key"], recording["replies"]


def assert_responses_match(client, responses):
    for path, expected in responses.items():
        assert is_superset(assert_ok(client.get(path)), expected), path
        if path.startswith("/audits/"):
            assert expected["id"] in client.get(f"{path}/report").text


def test_restore_then_backup_preserves_every_cell(new_store_settings, tmp_path):
    restore_sample(SAMPLES[-1], tmp_path / "old.db", new_store_settings)
    write_backup(new_store_settings, tmp_path / "new.db", lambda *_: None)
    expected = read_raw_rows(tmp_path / "old.db")
    assert [name for name, rows in expected.items() if not rows] == ["write_probes"]
    expected["api_keys"] = {(*row[:2], f"suspended:{row[2]}", *row[3:]) for row in expected["api_keys"]}
    assert read_raw_rows(tmp_path / "new.db") == expected


def test_every_schema_revision_has_a_sample():
    scripts = ScriptDirectory(Path(migrations.__file__).parent).walk_revisions()
    assert {script.revision for script in scripts} == {sample.name.split("-")[1] for sample in SAMPLES}


@for_each_sample
def test_stored_database_returns_its_recorded_responses_verbatim(sample, new_store_settings, tmp_path):
    """No model is loaded, so every value in the responses, including all text, is stored data."""
    key, responses = load_recording(sample)
    restore_sample(sample, tmp_path / "old.db", new_store_settings)

    with serve_in_thread(new_store_settings, []) as client:
        client.headers["Authorization"] = f"Bearer {key}"
        assert_responses_match(client, responses)


@for_each_sample
def test_stored_bundle_reproduces_its_scores_and_accepts_new_requests(sample, new_store_settings, tmp_path):
    """Loading a bundle registers its current warning, which predictions then show. Audits retain their own."""
    key, _ = load_recording(sample)
    restore_sample(sample, tmp_path / "old.db", new_store_settings)

    with serve_in_thread(new_store_settings, [sample / "bundle"]) as client:
        client.headers["Authorization"] = f"Bearer {key}"
        model = assert_ok(client.get("/models"))["models"][0]
        _, responses = load_recording(sample, model["warning"])
        assert_responses_match(client, responses)

        stored_prediction = fetch_predictions(client)[5]
        assert model["version"] == stored_prediction["model_version"]
        response = assert_ok(post_images(client, {"again.png": make_image_bytes(5)}))
        assert response["predictions"][0]["score"] == pytest.approx(stored_prediction["score"])
        assert assert_ok(client.post("/clusters/default/assign"))["assigned"] == 1
        assert assert_ok(client.get("/clusters/default"))["n"] == 43
        erasure = assert_ok(client.post("/erasures", json={"patient_ids": ["p5"]}))
        assert (erasure["cases"], erasure["audit_rows"], erasure["audits_deleted"]) == (2, 4, [])
