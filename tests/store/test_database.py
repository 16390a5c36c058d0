import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from service.errors import UnavailableError
from service.settings import Settings
from service.store import cases, datasets
from service.store.database import Database
from service.store.schema import metadata
from service.store.statements import CHUNK_ROWS


@pytest.fixture
def database(new_store_settings):
    with closing(Database(new_store_settings)) as database:
        database.apply_migrations()
        yield database


def test_migrations_create_the_declared_schema(database):
    with database.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_unknown_schema_revision_is_rejected(database):
    with database.write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(UnavailableError, match="later FairFundus"):
        database.apply_migrations()


def test_failed_transaction_is_rolled_back(database):
    def run_failing_transaction():
        with database.write() as connection:
            datasets.lock_or_create_dataset(connection, "clinic")
            raise RuntimeError("simulated failure in the transaction")

    with pytest.raises(RuntimeError, match="simulated failure in the transaction"):
        run_failing_transaction()
    with database.read() as connection:
        assert datasets.count_datasets(connection) == 0


def test_reader_sees_a_snapshot_during_a_concurrent_write(database):
    with database.read() as reader:
        assert datasets.count_datasets(reader) == 0
        with database.write() as writer:
            datasets.lock_or_create_dataset(writer, "clinic")
        assert datasets.count_datasets(reader) == 0


def test_concurrent_writes_to_one_dataset_are_serialized(database):
    def toggle_scope_check(_):
        with database.write() as connection:
            dataset = datasets.lock_or_create_dataset(connection, "clinic")
            datasets.update_options(connection, dataset, scope_check=not dataset.scope_check)
            return dataset.scope_check

    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(toggle_scope_check, range(40))) == 20


def test_insert_and_load_handle_more_than_one_chunk(database):
    names = [f"directory/{number}.png" for number in range(CHUNK_ROWS + 5)]
    with database.write() as connection:
        dataset = datasets.lock_or_create_dataset(connection, "clinic")
        keys = cases.insert_cases(connection, dataset, names, ["hash"] * len(names))
        actual = cases.load_frame(connection, cases.match_file_names(connection, dataset, names))
    assert keys == sorted(keys)
    assert actual.sort("key")["key", "image"].rows() == list(zip(keys, names, strict=True))


def test_names_with_special_characters_round_trip(database):
    names = ["NULL", 'a "b", {c}', "back\\slash", "it's; --", "%s ? :name", " 名前 \N{EYES}", "1"]
    with database.write() as connection:
        dataset = datasets.lock_or_create_dataset(connection, "clinic")
        cases.insert_cases(connection, dataset, names, names)
        for name in names:
            actual = cases.list_cases(connection, cases.match_file_names(connection, dataset, [name]))
            assert [(case.image, case.content_hash) for case in actual] == [(name, name)]


def test_default_database_files_have_mode_0600(tmp_path):
    with closing(Database(Settings(home=tmp_path / "home"))) as database:
        database.apply_migrations()
        modes = {stat.S_IMODE(path.stat().st_mode) for path in (tmp_path / "home").iterdir()}
    assert modes == {0o600}
