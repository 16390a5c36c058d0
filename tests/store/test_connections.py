"""PostgreSQL servers with unusual settings, and one that stalls."""

import datetime as dt
import uuid

import psutil
import psycopg
import pytest

from service.errors import InvalidInputError, UnavailableError
from service.settings import Settings
from service.store import cases, connections, datasets
from service.store.database import open_database


def test_dates_and_floats_do_not_depend_on_the_servers_settings(postgres):
    url = postgres.create_database()
    with psycopg.connect(url) as connection:
        for setting in ("DateStyle = 'SQL, DMY'", "extra_float_digits = -10"):
            connection.execute(f"ALTER DATABASE {connection.info.dbname} SET {setting}")
    with open_database(Settings(database_url=url)) as database, database.write() as connection:
        keys = cases.insert_cases(
            connection, datasets.lock_or_create_dataset(connection, "a"), ["a.png"], ["h"]
        )
        connection.exec_driver_sql("UPDATE cases SET date = '2025-03-04'")
        assert cases.load_frame(connection, cases.match_keys(connection, keys))["date"].item() == dt.date(
            2025, 3, 4
        )
        assert connection.exec_driver_sql("SELECT 1 / 3::float8").scalar() == 1 / 3


def test_sql_ascii_database_is_rejected_with_the_cause(postgres):
    server_url, name = f"postgresql://tests@127.0.0.1:{postgres.port}", f"test_{uuid.uuid4().hex}"
    with psycopg.connect(f"{server_url}/postgres", autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name} ENCODING SQL_ASCII TEMPLATE template0")
    with (
        pytest.raises(UnavailableError, match="SQL_ASCII; expected UTF8"),
        open_database(Settings(database_url=f"{server_url}/{name}")),
    ):
        pass


def test_invalid_url_is_rejected_without_its_password():
    with pytest.raises(InvalidInputError, match="URL is invalid") as error_info:
        connections.build_url(Settings(database_url="postgresql://user:secret@127.0.0.1:port/name"))
    assert "secret" not in str(error_info.value)


def test_stalled_server_raises_until_it_resumes(postgres, monkeypatch):
    monkeypatch.setattr(connections, "PING_TIMEOUT_SECONDS", 0.2)
    with open_database(Settings(database_url=f"{postgres.create_database()}?connect_timeout=2")) as database:
        postmaster = psutil.Process(int((postgres.directory / "data/postmaster.pid").read_text().split()[0]))
        with database.read() as connection:
            backend = psutil.Process(connection.exec_driver_sql("SELECT pg_backend_pid()").scalar())
        try:
            postmaster.suspend()
            backend.suspend()
            with pytest.raises(UnavailableError, match="timeout"):
                database.check_health()
        finally:
            backend.resume()
            postmaster.resume()
        database.check_health()
