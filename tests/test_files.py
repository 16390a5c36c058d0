import os
import stat

import polars as pl
import pytest

from service.files import write_private_file
from training.runtime.files import write_csv


@pytest.fixture(autouse=True)
def _permissive_umask():
    original_umask = os.umask(0)
    yield
    os.umask(original_umask)


def get_mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_new_and_overwritten_files_have_mode_0600(tmp_path):
    (tmp_path / "old.csv").write_bytes(b"longer content")
    for name in ("new.csv", "old.csv"):
        write_private_file(tmp_path / name, b"p1")
        assert (get_mode(tmp_path / name), (tmp_path / name).read_bytes()) == (0o600, b"p1")


def test_pipe_is_written_and_keeps_its_mode(tmp_path):
    os.mkfifo(tmp_path / "pipe", 0o666)
    descriptor = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    with os.fdopen(descriptor, "rb") as pipe:
        write_private_file(tmp_path / "pipe", b"p1")
        assert (get_mode(tmp_path / "pipe"), pipe.read()) == (0o666, b"p1")


def test_training_tables_have_mode_0600(tmp_path):
    write_csv(tmp_path / "out-of-fold.csv", pl.DataFrame({"patient_id": ["p1"]}))
    assert get_mode(tmp_path / "out-of-fold.csv") == 0o600
