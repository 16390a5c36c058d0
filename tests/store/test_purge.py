"""Erasure on SQLite, checked in the bytes of the home directory's files."""

import random
import re
import sqlite3
import subprocess
import sys
from contextlib import closing

import polars as pl
import pytest

from service.errors import UnavailableError
from service.settings import Settings
from service.store import cases, database, datasets, purge, revisions
from service.store.database import open_database
from service.store.sqlite_pages import PageFile
from service.workflows.admin.backups import write_backup
from service.workflows.admin.erasure import erase_patients
from tests.support.services import (
    assert_ok,
    make_image_cohort,
    post_images,
    serve_in_thread,
    wait_until,
)

PATIENT_COUNT = 4000


@pytest.fixture
def settings(tmp_path):
    return Settings(home=tmp_path / "home", database_url=None)


def find_stored_ids(settings):
    """Return the ids in the files. Closing a file in this process would release its SQLite locks."""
    script = """
import contextlib, pathlib, sys
for path in pathlib.Path().iterdir():
    with contextlib.suppress(FileNotFoundError):  # A running purge creates and deletes its marker file.
        sys.stdout.buffer.write(path.read_bytes())
"""
    contents = subprocess.check_output([sys.executable, "-I", "-c", script], cwd=settings.home)
    return {match.decode() for match in re.findall(rb"id-[0-9a-f]{12}", contents)}


def write_cases(begin_transaction):
    """Insert cases and then grow their rows, so that SQLite repacks pages. Return their patient ids."""
    rng = random.Random(0)
    ids = [f"id-{rng.getrandbits(48):012x}" for _ in range(PATIENT_COUNT)]
    with begin_transaction() as connection:
        dataset = datasets.lock_or_create_dataset(connection, "clinic")
        keys = cases.insert_cases(connection, dataset, [f"{id_}.png" for id_ in ids], ids)
    for field in ("patient_id", "attribute:note"):
        with begin_transaction() as connection:
            values = ids if field == "patient_id" else [id_ * rng.randrange(1, 9) for id_ in ids]
            changes = [(key, field, None, value) for key, value in zip(keys, values, strict=True)]
            revision = revisions.Revision(pl.DataFrame({"key": keys, field: values}), changes)
            revisions.save_revision(connection, revision, source="correction")
    return ids


def erase_from_clinic(store, patient_ids):
    return erase_patients(store, patient_ids, ["clinic"], allow_multiple_datasets=False)


def check_integrity(store):
    with store.read() as connection:
        assert connection.exec_driver_sql("PRAGMA integrity_check").scalars().all() == ["ok"]


def test_no_erased_id_remains_in_any_file(settings):
    with open_database(settings) as store:
        assert store.purge_deleted_rows()  # The full scan is over, so only checkpoints zero gaps.
        ids = write_cases(store.write)
        for offset in range(3):
            assert erase_from_clinic(store, ids[offset::10]).purged
        assert find_stored_ids(settings) & set(ids) == {
            id_ for index, id_ in enumerate(ids) if index % 10 >= 3
        }
        check_integrity(store)


def test_ids_that_secure_delete_leaves_in_gaps_are_purged_after_a_restart(settings, monkeypatch):
    with monkeypatch.context() as patch, open_database(settings) as store:
        patch.setattr(PageFile, "zero_gaps", lambda *_: None)
        erased_ids = write_cases(store.write)[::5]
        erase_from_clinic(store, erased_ids)
    assert find_stored_ids(settings) & set(erased_ids), "expected secure_delete alone to leave some ids"

    with open_database(settings) as store:
        assert store.purge_deleted_rows()
        assert not find_stored_ids(settings) & set(erased_ids)
        check_integrity(store)


def test_gaps_that_another_process_left_when_it_was_killed_during_a_checkpoint_are_purged(settings):
    script = """
import os, sys
from service.settings import Settings
from service.store.database import open_database
from service.store.sqlite_pages import PageFile
PageFile.zero_gaps = lambda *_: os._exit(9)
with open_database(Settings(home=sys.argv[1], database_url=None)) as store:
    store.purge_deleted_rows()
"""
    with open_database(settings) as store:
        assert store.purge_deleted_rows()
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(purge, "WAL_LIMIT_BYTES", 2**30)
            erased_ids = write_cases(store.write)[::5]
        assert subprocess.run([sys.executable, "-c", script, settings.home]).returncode == 9
        assert erase_from_clinic(store, erased_ids).purged
        assert not find_stored_ids(settings) & set(erased_ids)
        check_integrity(store)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot replace an open file")
def test_file_moved_over_an_open_store_is_not_written_to(settings, tmp_path):
    backup = tmp_path / "backup.db"
    with open_database(settings) as store:
        write_backup(settings, backup, lambda *_: None)
        expected = backup.read_bytes()
        ids = write_cases(store.write)
        backup.replace(store.file)
        with pytest.raises(UnavailableError, match="deleted, moved or replaced"):
            erase_from_clinic(store, ids[:1])
        store.purge_deleted_rows(wait=False)
    assert store.file.read_bytes() == expected


def test_free_space_of_a_store_written_without_secure_delete_is_purged(settings):
    with open_database(settings) as store:
        ids = write_cases(store.write)
    with closing(sqlite3.connect(store.file, isolation_level=None)) as connection:
        connection.executescript(
            "PRAGMA secure_delete=OFF; PRAGMA user_version=0; DELETE FROM case_changes;"
            "UPDATE cases SET attributes = '{}'"
        )
    with open_database(settings) as store:
        assert erase_from_clinic(store, ids[:100]).purged
        assert find_stored_ids(settings) & set(ids) == set(ids[100:])


def test_erasure_reads_no_table_in_full(settings):
    """SQLite's progress handler counts virtual machine instructions, and a scan needs several for each row."""
    instructions = []
    with open_database(settings) as store:
        ids = write_cases(store.write)
        with store.read() as connection:  # The pool has only this connection.
            connection.connection.driver_connection.set_progress_handler(lambda: instructions.append(1), 1)
        assert erase_from_clinic(store, ids[:1]).cases == 1
    assert 0 < len(instructions) < PATIENT_COUNT


def test_paused_reader_delays_only_the_purge(settings, tiny_models, monkeypatch):
    monkeypatch.setattr(database, "PURGE_TIMEOUT_SECONDS", 0.1)
    images, manifest = make_image_cohort(2)
    patient_id = "id-0123456789ab"
    with serve_in_thread(settings, tiny_models[:1]) as client, open_database(settings) as store:
        assert_ok(post_images(client, images, [row | {"patient_id": patient_id} for row in manifest]))
        with store.read() as backup:
            assert datasets.count_datasets(backup) == 1
            erasure = assert_ok(client.post("/erasures", json={"patient_ids": [patient_id]}))
            assert (erasure["cases"], erasure["purged"]) == (2, False)
            assert_ok(post_images(client, images))
            assert "fairfundus_purge_pending 1.0" in client.get("/metrics").text
            assert find_stored_ids(settings) == {patient_id}
        wait_until(lambda: "fairfundus_purge_pending 0.0" in client.get("/metrics").text)
        assert not find_stored_ids(settings)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no file size limit")
def test_erasure_on_a_full_disk_commits_and_a_restart_after_a_kill_purges_it(settings, tiny_models):
    with open_database(settings) as store:
        ids = write_cases(store.write)
    # The WAL fits under the limit, but a checkpoint cannot write the end of the database file.
    script = """
import os, resource, signal, sys
from service.settings import Settings
from service.store import database
from service.workflows.admin.erasure import erase_patients
database.PURGE_TIMEOUT_SECONDS = 0.2
resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, 2**20))
with database.open_database(Settings(home=sys.argv[1], database_url=None)) as store:
    for patient_id in sys.argv[2:]:
        erasure = erase_patients(store, [patient_id], None, allow_multiple_datasets=False)
        print(erasure.cases, erasure.purged, flush=True)
    os.kill(os.getpid(), signal.SIGKILL)
"""
    command = [sys.executable, "-c", script, settings.home, *ids[-2:]]
    assert subprocess.run(command, stdout=subprocess.PIPE, text=True).stdout == "1 False\n" * 2
    assert set(ids[-2:]) <= find_stored_ids(settings)

    with serve_in_thread(settings, tiny_models[:1]) as client:
        wait_until(lambda: not set(ids[-2:]) & find_stored_ids(settings))
        assert assert_ok(client.get("/datasets/clinic"))["cases"] == PATIENT_COUNT - 2
