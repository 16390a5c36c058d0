"""Commands that open a store: explicit creation, read-only access to a source, and cleanup of files."""

import gzip
import os
import shutil
import signal
import sqlite3
import stat
from contextlib import closing
from pathlib import Path

import pytest

from service.errors import UnauthorizedError
from service.settings import Settings
from service.store import transfer, versions
from service.store.database import open_database
from service.workflows.admin.keys import authenticate_caller, create_key, has_valid_key, revoke_key

RELEASED_STORE = gzip.decompress(
    (Path(__file__).parents[1] / "formats/database-0001-bundle-1/fairfundus.db.gz").read_bytes()
)
on_sqlite_only = pytest.mark.parametrize("new_store_settings", ["sqlite"], indirect=True)


@pytest.fixture(autouse=True)
def _store_environment(monkeypatch, new_store_settings):
    monkeypatch.setenv("FAIRFUNDUS_HOME", str(new_store_settings.home))
    monkeypatch.setenv("FAIRFUNDUS_DATABASE_URL", new_store_settings.database_url or "")


def authenticate_secret(settings, secret):
    with open_database(settings, "write") as database:
        return authenticate_caller(database, secret)


def test_missing_store_is_an_error_and_is_not_created(fairfundus, tmp_path):
    for arguments in (
        ("keys", "create", "reader", "--scope", "read"),
        ("keys", "list"),
        ("backup", tmp_path / "backup.db"),
        ("copy", "--to", f"sqlite:///{tmp_path}/copy.db"),
    ):
        result = fairfundus(*arguments)
        assert (result.exit_code, "no FairFundus store" in result.stderr) == (1, True), arguments
    assert not list(tmp_path.iterdir())


def test_key_is_limited_to_each_comma_separated_dataset(fairfundus, new_store_settings):
    arguments = ("keys", "create", "reader", "--scope", "read", "--create-store", "--dataset")
    secret = fairfundus(*arguments, "a,b").stdout.strip()
    assert authenticate_secret(new_store_settings, secret).datasets == ["a", "b"]
    assert fairfundus(*arguments, ",").exit_code == 2


def test_restored_store_accepts_a_key_only_after_it_is_confirmed(
    fairfundus, new_store_settings, tmp_path, monkeypatch
):
    active_key, revoked_key = (
        create_key(new_store_settings, name, ["read"], [], create_store=True) for name in "ab"
    )
    backup = tmp_path / "My%20Data?.db"
    assert fairfundus("backup", backup).exit_code == 0
    revoke_key(new_store_settings, revoked_key.split("_")[1])

    monkeypatch.setenv("FAIRFUNDUS_HOME", str(tmp_path / "restored"))
    monkeypatch.setenv("FAIRFUNDUS_DATABASE_URL", "")
    assert "keys confirm" in fairfundus("copy", "--from", backup).stdout
    (tmp_path / "served").mkdir()
    shutil.copy(backup, tmp_path / "served/fairfundus.db")
    restored_settings = Settings()
    assert not has_valid_key(restored_settings)
    assert not has_valid_key(Settings(home=tmp_path / "served"))
    assert fairfundus("keys", "list").stdout.count("suspended") == 2

    assert fairfundus("keys", "confirm", active_key.split("_")[1]).exit_code == 0
    assert authenticate_secret(restored_settings, active_key).name == "a"
    for secret in (revoked_key, None):
        with pytest.raises(UnauthorizedError):
            authenticate_secret(restored_settings, secret)


def test_moved_store_has_mode_0600_and_keeps_its_keys(fairfundus, new_store_settings, tmp_path):
    secret = create_key(new_store_settings, "a", ["read"], [], create_store=True)
    url = f"sqlite:///{tmp_path}/moved.db"
    assert fairfundus("copy", "--to", url).exit_code == 0
    assert stat.S_IMODE((tmp_path / "moved.db").stat().st_mode) == 0o600
    assert authenticate_secret(Settings(database_url=url), secret).name == "a"


@pytest.mark.parametrize("is_writable", [True, False])
def test_released_store_is_restored_without_being_modified(
    fairfundus, new_store_settings, tmp_path, monkeypatch, is_writable
):
    (tmp_path / "source").mkdir()
    source = tmp_path / "source/backup.db"
    source.write_bytes(RELEASED_STORE)
    if not is_writable:
        source.chmod(0o400)
        monkeypatch.setattr(os, "access", lambda _path, mode, **_: mode != os.W_OK)  # Root ignores the mode.
    with open_database(new_store_settings) as database, database.read() as connection:
        latest_revision = versions.get_revision(connection)

    assert fairfundus("copy", "--from", source).exit_code == 0
    assert [path.read_bytes() for path in source.parent.iterdir()] == [RELEASED_STORE]
    query = "SELECT id, patient_id, label FROM cases ORDER BY key"
    with (
        closing(sqlite3.connect(source)) as reader,
        open_database(new_store_settings, "read") as database,
        database.read() as connection,
    ):
        assert connection.exec_driver_sql(query).all() == reader.execute(query).fetchall() != []
        assert versions.get_revision(connection) == latest_revision


@on_sqlite_only
@pytest.mark.parametrize(
    ("content", "cause"), [(b"", "no FairFundus store"), (b"a,b\n" * 99, "not a database")]
)
def test_source_that_is_not_a_store_is_rejected_and_unchanged(fairfundus, tmp_path, content, cause):
    (tmp_path / "source.db").write_bytes(content)
    assert cause in fairfundus("copy", "--from", tmp_path / "source.db").stderr
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [content]


@on_sqlite_only
def test_sigterm_during_a_backup_leaves_no_file(fairfundus, new_store_settings, tmp_path, monkeypatch):
    create_key(new_store_settings, "a", ["read"], [], create_store=True)
    copy_rows = transfer.copy_rows

    def copy_until_sigterm(source, target, _on_chunk):
        return copy_rows(source, target, lambda *_: signal.raise_signal(signal.SIGTERM))

    monkeypatch.setattr(transfer, "copy_rows", copy_until_sigterm)
    assert fairfundus("backup", tmp_path / "backup.db").exit_code == 128 + signal.SIGTERM
    assert list(tmp_path.iterdir()) == [new_store_settings.home]
